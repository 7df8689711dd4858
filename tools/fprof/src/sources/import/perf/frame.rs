// SPDX-License-Identifier: MIT

//! The frames that `perf script` prints: `ADDRESS NAME+0xOFFSET (FILE+0xOFFSET)`.

use crate::model::{Symbol, SymbolKind};
use crate::sources::import::{is_digits, is_hex, UNKNOWN};

/// Where the kernel's half of a 64-bit address space starts, at the lowest.
pub const KERNEL_ADDRESSES: u64 = 0xff00_0000_0000_0000;
/// Some releases of perf print offsets in files, and others addresses, which mostly lie above this.
const FILE_OFFSETS: u64 = 1 << 32;
/// Mappings of a process whose names are in brackets, as those of kernel modules are.
const USER_MAPPINGS: [&str; 8] = [
    "unknown", "vdso", "vsyscall", "heap", "stack", "anon", "uprobes", "JIT",
];

/// One entry of a callchain.
pub struct Frame {
    pub address: u64,
    pub symbol: Symbol,
    pub inlined: bool,
}

impl Frame {
    /// Parses a frame, of which only the address must be there.
    pub fn parse(line: &str) -> Option<Self> {
        let line = line.trim();
        let (address, rest) = line.split_once(' ').unwrap_or((line, ""));
        let address = u64::from_str_radix(address, 16).ok()?;
        let host = rest.strip_suffix("(inlined)");
        let (name, file) = split_file(host.map_or(rest, str::trim_end))?;
        let (name, offset) = split_offset(name.trim());
        let name = if name == UNKNOWN { "" } else { name };
        let (file, file_offset) = split_offset(file);
        let file = file.trim_end_matches(" (deleted)");
        let symbol = match kernel_module(file, address) {
            Some(module) => kernel_symbol(name, module, offset),
            None => user_symbol(name, file, file_offset.unwrap_or(address)),
        };
        Some(Self {
            address,
            symbol,
            inlined: host.is_some(),
        })
    }

    /// Takes the line that `-F +srcline` puts below a frame, if this is one.
    pub fn add_source(&mut self, line: &str) -> bool {
        let line = line.trim();
        let host = line.strip_suffix(" (inlined)");
        let place = host.unwrap_or(line);
        let is_source = match place.rsplit_once(':') {
            // Without debug information it is `file[address]` or `function+offset`.
            _ if is_bare_place(place) => true,
            Some((file, number)) if is_digits(number) || file == "??" => {
                self.set_line(file, number.parse().unwrap_or(0));
                true
            }
            _ => false,
        };
        self.inlined |= is_source && host.is_some();
        is_source
    }

    fn set_line(&mut self, file: &str, line: u32) {
        if line > 0 {
            (self.symbol.file, self.symbol.line) = (file.into(), line);
            if self.symbol.kind == SymbolKind::Function {
                self.symbol.kind = SymbolKind::KernelCode;
            }
        }
    }
}

fn is_bare_place(place: &str) -> bool {
    match place.strip_suffix(']').and_then(|p| p.rsplit_once('[')) {
        Some((file, address)) => is_hex(address) && !file.ends_with(' '),
        None => place.rsplit_once('+').is_some_and(|(_, n)| is_digits(n)),
    }
}

/// Splits `NAME (FILE)`, either of which can have parentheses, unless the file's name is cut.
pub fn split_file(text: &str) -> Option<(&str, &str)> {
    let Some(inner) = text.strip_suffix(')') else {
        let is_cut = |(_, file): (_, &str)| file.starts_with(['/', '[']) && !file.contains(')');
        return (!text.rsplit_once(" (").is_some_and(is_cut)).then_some((text, ""));
    };
    let mut depth = 1;
    let opening = inner.bytes().rposition(|byte| {
        depth += i32::from(byte == b')') - i32::from(byte == b'(');
        depth == 0
    });
    let opening = opening.or_else(|| Some(inner.rfind(" (/")? + 1));
    Some(match opening {
        Some(at) if at == 0 || inner[..at].ends_with(' ') => (&inner[..at], &inner[at + 1..]),
        _ => (text, ""),
    })
}

fn split_offset(text: &str) -> (&str, Option<u64>) {
    let digits = text.bytes().rev().take_while(u8::is_ascii_hexdigit).count();
    let (before, hex) = text.split_at(text.len() - digits);
    let split = before.strip_suffix("+0x");
    split.map_or((text, None), |name| {
        (name, u64::from_str_radix(hex, 16).ok())
    })
}

/// Returns the module of kernel code as the kernel names it, which for its own is empty.
fn kernel_module(file: &str, address: u64) -> Option<String> {
    let base = file.rsplit('/').next().unwrap_or(file);
    let bracketed = file.strip_prefix('[').and_then(|name| name.split_once(']'));
    let compressed = base.split_once(".ko.").map(|(name, _)| name);
    let module = match bracketed.map(|(name, _)| name) {
        Some("vsyscall") => return None,
        Some(name) if name.contains("kernel.") => "",
        Some(name) if !USER_MAPPINGS.iter().any(|user| name.starts_with(user)) => name,
        _ => match base.strip_suffix(".ko").or(compressed) {
            Some(name) => name,
            None if base.starts_with("vmlinux") || address >= KERNEL_ADDRESSES => "",
            None => return None,
        },
    };
    Some(module.replace('-', "_"))
}

/// The address is left out, since profiles get attached to bug reports.
fn kernel_symbol(name: &str, module: String, offset: Option<u64>) -> Symbol {
    let kind = offset.map_or(SymbolKind::Function, |_| SymbolKind::KernelCode);
    Symbol {
        module,
        offset: offset.unwrap_or(0),
        ..Symbol::new(kind, if name.is_empty() { UNKNOWN } else { name })
    }
}

fn user_symbol(name: &str, file: &str, offset: u64) -> Symbol {
    // Code without a name goes by its file and offset, if those could be looked up.
    let has_place = file.starts_with(['/', '[']) && offset < FILE_OFFSETS;
    let (name, file, offset) = match (name, file) {
        ("", "" | UNKNOWN) => ("", UNKNOWN, 0),
        ("", _) if !has_place => (UNKNOWN, file, offset),
        _ => (name, file, offset),
    };
    Symbol {
        module: file.into(),
        offset,
        ..Symbol::new(SymbolKind::UserCode, name)
    }
}

/// perf names no file for an inlined frame: it is in that of the next frame at its address.
pub fn root_first(frames: Vec<Frame>) -> impl Iterator<Item = Symbol> {
    let mut host: Option<(u64, String)> = None;
    frames.into_iter().rev().map(move |frame| {
        let mut symbol = frame.symbol;
        match &host {
            Some((address, module)) if frame.inlined && *address == frame.address => {
                // Only a path tells inlined user code from the kernel's.
                if symbol.is_kernel() || module.contains('/') {
                    (symbol.kind, symbol.offset) = (SymbolKind::Inlined, 0);
                }
                symbol.module.clone_from(module);
            }
            _ => host = Some((frame.address, symbol.module.clone())),
        }
        symbol
    })
}
