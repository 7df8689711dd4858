// SPDX-License-Identifier: MIT

use super::super::processes::{Code, Processes};
use super::super::Scope;
use super::arch::Arch;
use super::cfi::{CallFrameInfo, Rule, Section};
use super::chains::{ChainId, Chains, Frame, FrameId};
use super::graft::{Graft, Role};
use super::ledger::{Ledger, Share};
use super::table::Table;
use super::walk::{Memory, Walker};
use fprof_profile::snapshot::Node;
use fprof_profile::user_stack::{
    window_index, Credit, Handle, Lane, Registers, Stack, StackId, WINDOW_BYTES, WINDOW_WORDS,
};
use proptest::prelude::*;
use std::fs::File;
use std::hint::black_box;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::sync::atomic::AtomicU64;
use std::sync::Mutex;

const CODE: u64 = 0x1000;

/// Returns an `.eh_frame` with one entry of 256 bytes at [`CODE`].
fn eh_frame(arch: Arch, program: &[u8]) -> Section {
    let rules: &[u8] = match arch {
        Arch::X86_64 => &[1, 0x78, 16, 1, 0x03, 0x0c, 7, 8, 0x90, 1],
        Arch::Arm64 => &[1, 0x78, 30, 1, 0x03, 0x0c, 31, 0],
    };
    let entry = |parts: &[&[u8]]| {
        let body = parts.concat();
        [&(body.len() as u32).to_le_bytes()[..], &body].concat()
    };
    let cie = entry(&[&[0, 0, 0, 0, 1], b"zR\0", rules]);
    let fields = [cie.len() as u32 + 4, CODE as u32, 256].map(u32::to_le_bytes);
    let fde = entry(&[fields.as_flattened(), &[0], program]);
    Section {
        address: 0x9000,
        bytes: [cie, fde].concat(),
    }
}

fn rule_of(arch: Arch, program: &[u8]) -> Option<Rule> {
    CallFrameInfo::new(arch, eh_frame(arch, program), None).rule(CODE)
}

#[test]
fn only_plain_rows_reach_framehop() {
    let x86 = |program| rule_of(Arch::X86_64, program);
    assert_eq!(x86(&[]), Some(Rule::Row(CODE)));
    assert_eq!(x86(&[0x07, 16]), Some(Rule::Entry));
    // The frame's address is in rbx.
    assert_eq!(x86(&[0x0d, 3]), Some(Rule::Unknowable));
    // `DW_OP_skip` to itself, for the frame's address and for the return address.
    assert_eq!(x86(&[0x0f, 3, 0x2f, 0xfd, 0xff]), Some(Rule::Undescribed));
    assert_eq!(
        x86(&[0x10, 16, 3, 0x2f, 0xfd, 0xff]),
        Some(Rule::Unknowable)
    );
    let plt = [
        0x0f, 11, 0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22,
    ];
    assert_eq!(x86(&plt), Some(Rule::Row(CODE)));
}

#[test]
fn a_signed_return_address_is_followed_without_its_signature() {
    // The frame's size has the value of the instruction that signs, and must stay.
    let program = [0x44, 0x2d, 0x44, 0x0e, 0x80, 0x2d, 0x9d, 2, 0x9e, 1];
    let mut frames = CallFrameInfo::new(Arch::Arm64, eh_frame(Arch::Arm64, &program), None);
    assert_eq!(frames.rule(CODE), Some(Rule::Unsaved(CODE)));
    assert_eq!(frames.rule(CODE + 8), Some(Rule::Row(CODE + 8)));

    let (sp, size) = (0x10_0000, 0x2d << 7);
    let saved = |address| match sp + size - address {
        16 => Some(0x20_0000),
        8 => Some(0x005a_0000_0000_4444),
        _ => None,
    };
    let from = Registers {
        sp,
        ..Registers::default()
    };
    let caller = frames.step(CODE + 8, false, from, saved).unwrap().unwrap();
    assert_eq!(
        (caller.ip, caller.sp, caller.fp),
        (0x4444, sp + size, 0x20_0000)
    );
}

proptest! {
    #[test]
    fn damaged_frame_information_is_survived(
        arch in prop_oneof![Just(Arch::X86_64), Just(Arch::Arm64)],
        program in prop::collection::vec(prop_oneof![0..0x30_u8, any::<u8>()], 0..24),
        damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 0..3),
        word: u64,
    ) {
        let mut section = eh_frame(arch, &program);
        for (place, byte) in damage {
            *place.get_mut(&mut section.bytes) = byte;
        }
        let mut frames = CallFrameInfo::new(arch, section, None);
        let from = Registers { ip: CODE, sp: 0x8000, fp: word & !7, lr: word };
        for address in CODE..CODE + 64 {
            if let Some(Rule::Row(row) | Rule::Unsaved(row)) = frames.rule(address) {
                prop_assert!((CODE..=address).contains(&row));
                let _ = frames.step(row, address % 2 == 0, from, |_| Some(word));
            }
        }
    }
}

#[test]
fn a_file_that_is_cut_or_no_program_has_no_table() {
    let program = std::fs::read("/bin/sh").unwrap();
    let table_of = |bytes: &[u8]| {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(bytes).unwrap();
        Table::read(&file, false)
    };
    assert!(table_of(&program).unwrap().frames.bytes() > 1000);
    assert!(table_of(&program[..program.len() / 2]).is_none());
    assert!(table_of(b"#!/bin/sh\n").is_none());
}

/// The running thread's stack, as the module would send it.
struct Copy(Stack, Vec<u64>);

#[inline(never)]
fn copy_own_stack() -> Copy {
    let (ip, sp, fp): (u64, u64, u64);
    // SAFETY: This only reads registers.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("lea rax, [rip]", "mov rcx, rsp", "mov rdx, rbp",
            out("rax") ip, out("rcx") sp, out("rdx") fp);
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("adr x0, .", "mov x1, sp", "mov x2, x29",
            out("x0") ip, out("x1") sp, out("x2") fp);
    }
    let (memory, mut window) = (File::open("/proc/self/mem").unwrap(), vec![0; WINDOW_WORDS]);
    let (mut end, mut word) = (sp, [0; 8]);
    while end < sp + WINDOW_BYTES && memory.read_exact_at(&mut word, end).is_ok() {
        window[window_index(end)] = u64::from_ne_bytes(word);
        end += 8;
    }
    let stack = Stack {
        id: StackId(0),
        is_held: false,
        pid: std::process::id(),
        time_ns: 1,
        registers: Registers { ip, sp, fp, lr: 0 },
        end,
    };
    Copy(stack, window)
}

#[inline(never)]
fn nested(depth: u32, innermost: fn() -> Copy) -> Copy {
    black_box(match depth {
        0 => innermost(),
        _ => nested(depth - 1, innermost),
    })
}

/// Returns each frame's offset in its file, from the innermost, and none for a cut.
fn unwind(copy: &Copy) -> Vec<Option<u64>> {
    unwind_with(
        &mut Walker::default(),
        &mut Processes::new(Scope::All),
        copy,
    )
}

fn unwind_with(
    walker: &mut Walker,
    processes: &mut Processes,
    Copy(stack, window): &Copy,
) -> Vec<Option<u64>> {
    let links = &[];
    let memory = Memory {
        stack,
        window,
        links,
    };
    let chain = walker.walk(&memory, processes);
    let offset = |frame: &Frame| match frame {
        Frame::At(_, Some(Code::File(_, offset))) => Some(*offset),
        _ => None,
    };
    walker.chains.frames(chain.unwrap()).map(offset).collect()
}

fn longest_recursion(chain: &[Option<u64>]) -> usize {
    chain.chunk_by(|a, b| a == b).map(<[_]>::len).max().unwrap()
}

#[test]
fn our_own_thread_is_unwound_to_its_start_or_says_that_it_was_cut() {
    let mut copy = nested(20, copy_own_stack);
    let whole = unwind(&copy);
    assert!(whole.iter().all(Option::is_some), "{whole:x?}");
    assert_eq!(longest_recursion(&whole), 20);

    copy.0.end = (copy.0.registers.sp + copy.0.end) / 2;
    while unwind(&copy) == whole {
        copy.0.end = (copy.0.registers.sp + copy.0.end) / 2;
    }
    let part = unwind(&copy);
    let (cut, found) = part.split_last().unwrap();
    assert!(cut.is_none() && whole.starts_with(found));
}

#[test]
fn a_walk_is_the_same_whatever_was_walked_before() {
    let elsewhere = || nested(2, copy_own_stack);
    let mut copies = vec![nested(5, copy_own_stack), nested(5, copy_own_stack)];
    copies.extend([9, 3, 3, 5].map(|depth| nested(depth, copy_own_stack)));
    copies.extend([3, 6, 6].map(|depth| nested(depth, elsewhere)));
    // Any one word may differ, and the copy may end anywhere.
    let Copy(stack, window) = nested(6, elsewhere);
    for address in (stack.registers.sp..stack.end).step_by(8).take(150) {
        let mut damaged = window.clone();
        damaged[window_index(address)] = 0;
        let end = address;
        copies.extend([Copy(stack, damaged), Copy(stack, window.clone())]);
        copies.extend([
            Copy(Stack { end, ..stack }, window.clone()),
            Copy(stack, window.clone()),
        ]);
    }

    let (mut used, mut fresh) = (Walker::default(), Walker::default());
    let mut processes = Processes::new(Scope::All);
    for (copy, thread) in copies.iter_mut().zip(1..) {
        let chain = unwind_with(&mut used, &mut processes, copy);
        copy.0.id = StackId(thread << 40);
        assert_eq!(chain, unwind_with(&mut fresh, &mut processes, copy));
    }
}

#[test]
fn a_signal_handler_is_unwound_into_what_it_interrupted() {
    static IN_HANDLER: Mutex<Option<Copy>> = Mutex::new(None);

    fn by_signal() -> Copy {
        let handler = || *IN_HANDLER.lock().unwrap() = Some(copy_own_stack());
        // SAFETY: The signal comes only within `raise`, where this thread holds no lock.
        unsafe { signal_hook::low_level::register(libc::SIGUSR2, handler) }.unwrap();
        signal_hook::low_level::raise(libc::SIGUSR2).unwrap();
        IN_HANDLER.lock().unwrap().take().unwrap()
    }

    let chain = unwind(&nested(20, by_signal));
    assert!(chain.iter().all(Option::is_some), "{chain:x?}");
    assert_eq!(longest_recursion(&chain), 20);
}

/// Returns one read of a lane to which `write` has written.
fn read_of(lane: u16, write: impl FnOnce(&mut fprof_profile::user_stack::Writer<'_>)) -> Vec<u64> {
    let zeros = |length| Ok::<Vec<_>, ()>((0..length).map(|_| AtomicU64::new(0)).collect());
    let lane = Lane::new(lane, 256, zeros).unwrap();
    write(&mut lane.writer().unwrap());
    lane.records(lane.unread()).collect()
}

#[test]
fn credits_find_a_held_stack_of_another_cpu_and_interval() {
    let (mut ledger, mut processes) = (Ledger::default(), Processes::new(Scope::All));
    let stack = |id, is_held| Stack {
        id: StackId(id),
        is_held,
        ..copy_own_stack().0
    };
    let credit = |id, serial| {
        let (stack, node) = (StackId(id), Handle::new(serial, false, 5));
        read_of(2, |lane| {
            lane.credit(Credit {
                stack,
                node,
                time: 7,
            })
            .unwrap()
        })
    };
    let send = |stack| read_of(0, |lane| lane.stack(&stack).unwrap());
    let booked = |ledger: &Ledger| {
        let shares = ledger.shares().into_values().flatten();
        Vec::from_iter(
            shares.map(|(chain, share)| (chain != ChainId::CUT, share.calls, share.time)),
        )
    };

    ledger.add(&credit(1, 1), &mut processes);
    ledger.add(&send(stack(1, true)), &mut processes);
    assert_eq!(booked(&ledger), [(true, 1, 7)]);
    for id in 2..6 {
        ledger.add(&send(stack(id, false)), &mut processes);
    }
    ledger.add(&credit(1, 2), &mut processes);
    ledger.close(1);
    ledger.add(&[credit(1, 2), credit(2, 2)].concat(), &mut processes);
    ledger.add(&send(stack(6, false)), &mut processes);
    assert_eq!((booked(&ledger), ledger.lost), (vec![(true, 2, 14)], 1));
}

#[test]
fn a_graft_shares_out_calls_and_time_and_loses_neither() {
    let (mut chains, cut) = (Chains::default(), FrameId::CUT);
    let user = chains.frame_id(Frame::At(0, None)).unwrap();
    let [short, long] = [1, 2].map(|depth| chains.chain_id(&[user, user][..depth]).unwrap());
    let node = |parent: u32, symbol: char, calls: u64, ns: u64| Node {
        parent: parent.into(),
        symbol: u32::from(symbol).into(),
        calls: calls.into(),
        self_ns: ns.into(),
    };
    let old = [
        node(Node::NO_PARENT, 't', 0, 1),
        node(0, '?', 0, 0),
        node(1, 'k', 5, 1000),
        node(2, 's', 4, 80),
        node(1, 'n', 1, 9),
        node(0, 'f', 2, 3),
    ];
    use Role::{Orphan, Other};
    let roles = [Other, Role::Stack, Other, Other, Other, Orphan];
    let share = |chain: ChainId, calls, time| (chain, Share { calls, time });
    let shares = [share(short, 3, 10), share(long, 1, 30)];
    let symbol_of = |frame| u32::from(if frame == cut { '~' } else { 'u' });
    let new =
        Graft::new(&old, &chains, symbol_of)
            .apply(&roles, |index| if index == 2 { &shares } else { &[] });

    let (mut paths, mut lines) = (Vec::<String>::new(), Vec::new());
    for node in new {
        let mut path = paths
            .get(node.parent.get() as usize)
            .cloned()
            .unwrap_or_default();
        path.extend(char::from_u32(node.symbol.get()));
        lines
            .extend((node.self_ns != 0).then(|| format!("{path} {} {}", node.calls, node.self_ns)));
        paths.push(path);
    }
    assert_eq!(
        lines.join(", "),
        "t 0 1, tuk 3 200, tuuk 1 600, t~k 1 200, tuks 3 20, tuuks 1 60, t~n 1 9, t~f 2 3"
    );
}
