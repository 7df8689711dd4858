// SPDX-License-Identifier: MIT

//! One file's `.eh_frame`, which is anybody's.
//!
//! framehop runs DWARF expressions without a limit, and follows the frame pointer without a word
//! where it finds no rule. So each row is looked at here first, and it gets only the plain ones.

use super::arch::{Arch, Stepper};
use super::signing;
use fprof_profile::user_stack::Registers;
use framehop::{ExplicitModuleSectionInfo, FrameAddress, Module};
use gimli::{
    BaseAddresses, CfaRule, CieOrFde, CommonInformationEntry, EhFrameHdr, EhFrameOffset, Encoding,
    EndianSlice, FrameDescriptionEntry, LittleEndian, Operation, RegisterRule, UnwindContext,
    UnwindExpression, UnwindSection,
};
use std::collections::BTreeMap;
use std::ops::{Deref, Range};
use std::sync::Arc;

/// Longer entries would make each lookup slow. Compilers stay far below.
const LONGEST_CIE: u32 = 1 << 10;
const LONGEST_FDE: usize = 1 << 18;
const LONGEST_EXPRESSION: usize = 32;

type Slice<'a> = EndianSlice<'a, LittleEndian>;
type EhFrame<'a> = gimli::EhFrame<Slice<'a>>;
type Fde<'a> = FrameDescriptionEntry<Slice<'a>>;

/// Contents that framehop shares.
#[derive(Clone, Default)]
pub struct Bytes(Arc<Vec<u8>>);

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

/// A section, with the address that it was linked for.
#[derive(Clone, Default)]
pub struct Section {
    pub address: u64,
    pub bytes: Vec<u8>,
}

/// How to get from a place in code to its caller.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Rule {
    /// [`CallFrameInfo::step`] knows, by the row that has this address.
    Row(u64),
    /// The same, but nothing has saved a return address. On arm64 a leaf need not.
    Unsaved(u64),
    /// There is no caller: the program or the thread began here.
    Entry,
    /// It is a stub that jumps on, and so has no frame.
    Stub,
    /// It is where a signal handler returns to.
    Signal,
    /// Nothing describes the frame in terms that can be used, so only a frame pointer can tell.
    Undescribed,
    /// It takes a register that was not recorded.
    Unknowable,
}

pub struct CallFrameInfo {
    arch: Arch,
    eh_frame: Bytes,
    header: Bytes,
    bases: BaseAddresses,
    stepper: Stepper,
    /// The rows that have been looked at, by their starts, each with its end.
    rows: BTreeMap<u64, (u64, Rule)>,
}

impl CallFrameInfo {
    /// `header` is `.eh_frame_hdr`, which static programs lack.
    pub fn new(arch: Arch, mut eh_frame: Section, header: Option<Section>) -> Self {
        let mut bases = BaseAddresses::default().set_eh_frame(eh_frame.address);
        if arch == Arch::Arm64 {
            let programs = Vec::from_iter(fdes(&eh_frame.bytes, &bases).filter_map(program_of));
            for program in programs {
                eh_frame.bytes.get_mut(program).map(signing::remove);
            }
        }
        let header = header.unwrap_or_else(|| index(&eh_frame, &bases));
        bases = bases
            .set_eh_frame_hdr(header.address)
            .set_text(0)
            .set_got(0);

        let starts = [&eh_frame, &header].map(|section| Some(section.address..section.address));
        let [eh_frame, header] = [eh_frame, header].map(|section| Bytes(section.bytes.into()));
        let [eh_frame_svma, eh_frame_hdr_svma] = starts;
        let sections = ExplicitModuleSectionInfo {
            eh_frame: Some(eh_frame.clone()),
            eh_frame_hdr: Some(header.clone()),
            eh_frame_svma,
            eh_frame_hdr_svma,
            ..ExplicitModuleSectionInfo::default()
        };
        Self {
            stepper: Stepper::new(arch, Module::new(String::new(), 0..u64::MAX, 0, sections)),
            rows: BTreeMap::new(),
            arch,
            eh_frame,
            header,
            bases,
        }
    }

    pub fn bytes(&self) -> usize {
        self.eh_frame.len() + self.header.len()
    }

    /// Returns the rule for a linked address, unless no entry covers it.
    pub fn rule(&mut self, address: u64) -> Option<Rule> {
        let before = self.rows.range(..=address).next_back();
        if let Some((_, (_, rule))) = before.filter(|(_, (end, _))| address < *end) {
            return Some(*rule);
        }
        // framehop's addresses within a file have 32 bits.
        let (row, rule) = self.look_at(u32::try_from(address).ok()?.into())?;
        self.rows.insert(row.start, (row.end, rule));
        Some(rule)
    }

    /// Follows a [`Rule::Row`]. `is_interrupted` says that the frame has not made a call.
    pub fn step(
        &mut self,
        row: u64,
        is_interrupted: bool,
        from: Registers,
        read: impl Fn(u64) -> Option<u64>,
    ) -> Result<Option<Registers>, framehop::Error> {
        let as_caller = FrameAddress::from_return_address(row + 1).filter(|_| !is_interrupted);
        let address = as_caller.unwrap_or(FrameAddress::from_instruction_pointer(row));
        self.stepper.step(address, from, read)
    }

    fn look_at(&self, address: u64) -> Option<(Range<u64>, Rule)> {
        let (section, fde) = (section(&self.eh_frame), self.fde(address)?);
        if fde.is_signal_trampoline() {
            return Some((fde.initial_address()..fde.end_address(), Rule::Signal));
        }
        let mut context = UnwindContext::new();
        let row = fde.unwind_info_for_address(&section, &self.bases, &mut context, address);
        let row = row.ok()?;

        let [sp, fp, return_address] = self.arch.registers();
        let is_near = |offset: &i64| i32::try_from(*offset).is_ok();
        let is_plain = |register| match row.register(register) {
            RegisterRule::Offset(offset) => is_near(&offset),
            rule => matches!(rule, RegisterRule::Undefined | RegisterRule::SameValue),
        };
        let is_unsaved = row.register(return_address) == RegisterRule::Undefined;
        let rule = match row.cfa() {
            _ if is_unsaved && self.arch == Arch::X86_64 => Rule::Entry,
            CfaRule::Expression(cfa) if !is_sum(cfa, &section, fde.cie().encoding()) => {
                Rule::Undescribed
            }
            CfaRule::RegisterAndOffset { register, offset }
                if ![sp, fp].contains(register) || *offset < 0 || !is_near(offset) =>
            {
                Rule::Unknowable
            }
            _ if !is_plain(return_address) || !is_plain(fp) => Rule::Unknowable,
            _ if is_unsaved => Rule::Unsaved(address),
            _ => Rule::Row(address),
        };
        Some((row.start_address()..row.end_address(), rule))
    }

    /// Finds the entry that framehop will.
    fn fde(&self, address: u64) -> Option<Fde<'_>> {
        let header = EhFrameHdr::new(&self.header, LittleEndian);
        let header = header.parse(&self.bases, 8).ok()?;
        let table = header.table()?;
        let fde = table.lookup(address, &self.bases).ok()?.direct().ok()?;
        let offset = fde.checked_sub(header.eh_frame_ptr().direct().ok()?)?;
        let offset = EhFrameOffset(u32::try_from(offset).ok()? as usize);
        let fde = section(&self.eh_frame).fde_from_offset(&self.bases, offset, short_cie);
        fde.ok()
            .filter(|fde| fde.contains(address) && fde.entry_len() <= LONGEST_FDE)
    }
}

fn section(bytes: &[u8]) -> EhFrame<'_> {
    let mut section = EhFrame::new(bytes, LittleEndian);
    section.set_address_size(8);
    section
}

fn short_cie<'a>(
    section: &EhFrame<'a>,
    bases: &BaseAddresses,
    offset: EhFrameOffset,
) -> gimli::Result<CommonInformationEntry<Slice<'a>>> {
    let rest = gimli::Section::reader(section).slice().get(offset.0..);
    match rest.and_then(<[u8]>::first_chunk) {
        Some(length) if u32::from_le_bytes(*length) <= LONGEST_CIE => {
            section.cie_from_offset(bases, offset)
        }
        _ => Err(gimli::Error::BadLength),
    }
}

/// Returns the entries up to the first that cannot be told from the next.
fn fdes<'a>(bytes: &'a [u8], bases: &'a BaseAddresses) -> impl Iterator<Item = Fde<'a>> {
    let mut entries = section(bytes).entries(bases);
    std::iter::from_fn(move || entries.next().ok()?).filter_map(|entry| match entry {
        CieOrFde::Cie(_) => None,
        CieOrFde::Fde(partial) => partial.parse(short_cie).ok(),
    })
}

/// Returns where the section has an entry's instructions, if its fields have the usual sizes.
fn program_of(fde: Fde<'_>) -> Option<Range<usize>> {
    let size = |encoding: gimli::DwEhPe| match encoding.format() {
        gimli::DW_EH_PE_sdata4 | gimli::DW_EH_PE_udata4 => Some(4),
        gimli::DW_EH_PE_sdata8 | gimli::DW_EH_PE_udata8 | gimli::DW_EH_PE_absptr => Some(8),
        _ => None,
    };
    let lsda = fde.cie().lsda_encoding().map_or(Some(0), size)?;
    // Its length, its CIE, its code's start and length, and its augmentation with a length.
    let fields = 4 + 4 + 2 * size(fde.cie().fde_address_encoding()?)? + 1 + lsda;
    Some(fde.offset() + fields..fde.offset() + 4 + fde.entry_len())
}

/// Makes the `.eh_frame_hdr` that the linker did not.
fn index(eh_frame: &Section, bases: &BaseAddresses) -> Section {
    let row = |fde: Fde<'_>| {
        let place = eh_frame.address.wrapping_add(fde.offset() as u64);
        [fde.initial_address(), place]
    };
    let mut rows = Vec::from_iter(fdes(&eh_frame.bytes, bases).map(row));
    rows.sort_unstable();

    let (version, encoding) = (1, gimli::DW_EH_PE_udata8.0);
    let mut bytes = vec![version, encoding, encoding, encoding];
    for word in [eh_frame.address, rows.len() as u64]
        .iter()
        .chain(rows.as_flattened())
    {
        bytes.extend(word.to_le_bytes());
    }
    Section { address: 0, bytes }
}

/// Whether an expression is only a little arithmetic on registers, as that of a PLT is.
fn is_sum(expression: &UnwindExpression<usize>, section: &EhFrame<'_>, encoding: Encoding) -> bool {
    let code = expression.get(section).ok();
    let Some(code) = code.filter(|code| code.0.len() <= LONGEST_EXPRESSION) else {
        return false;
    };
    let mut operations = code.operations(encoding);
    std::iter::from_fn(|| operations.next().transpose()).all(|operation| {
        use Operation::{And, Ge, Plus, RegisterOffset, Shl, UnsignedConstant};
        matches!(
            operation,
            Ok(RegisterOffset { .. } | UnsignedConstant { .. } | And | Ge | Shl | Plus)
        )
    })
}
