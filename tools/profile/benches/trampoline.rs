// SPDX-License-Identifier: GPL-2.0 OR MIT

//! Times counting on this processor: in the module's trampoline, and behind a likeness of ftrace's.

#[cfg(target_arch = "x86_64")]
mod x86_64 {
    use fprof_profile::{
        global_asm_for_trampolines, local64::Local64, record::Counter, table::FlatTable,
        trail::Trail, trampoline::Counters,
    };
    use std::{
        arch::x86_64::_rdtsc,
        ptr,
        sync::atomic::{AtomicPtr, Ordering::Relaxed},
        time::Instant,
    };

    type Counts = FlatTable<&'static [Counter]>;

    /// The module's default for a distribution's kernel.
    const SLOTS: usize = 70_000;
    /// As in `trampoline.S`.
    const FUNCTIONS: u64 = 256;
    const REPEATS: u64 = 2_000;
    const ROUNDS: u64 = 50;

    #[no_mangle]
    static mut PREEMPT_COUNT: u64 = 1;
    #[no_mangle]
    static COUNTERS: AtomicPtr<Counters> = AtomicPtr::new(ptr::null_mut());
    #[no_mangle]
    static TABLE: AtomicPtr<Counts> = AtomicPtr::new(ptr::null_mut());

    global_asm_for_trampolines!(
        include_str!("../../../profile/trampoline.S"),
        include_str!("trampoline.S")
    );

    extern "sysv64" {
        fn call_unhooked();
        fn call_through_general();
        fn call_through_own();
    }

    /// The hook, as ftrace calls it.
    #[no_mangle]
    extern "sysv64" fn callback(address: usize, _caller: usize, table: &Counts) {
        // SAFETY: A `Local64` is transparently a word, and there is one thread.
        let preempt_count = unsafe { &*(&raw const PREEMPT_COUNT).cast::<Local64>() };
        preempt_count.add(1);
        let key = u64::from((address as u32).wrapping_add(5));
        if let Some((_, counter)) = table.find(key).or_else(|| add(table, key)) {
            counter.hit();
        }
        preempt_count.add(u64::MAX);
    }

    #[cold]
    #[inline(never)]
    fn add(table: &Counts, key: u64) -> Option<(usize, &Counter)> {
        table.find_or_add(key)
    }

    /// Returns the nanoseconds and the TSC cycles per call, in the best round.
    fn time(call_all: unsafe extern "sysv64" fn()) -> [f64; 2] {
        let round = |_| {
            let start = Instant::now();
            // SAFETY: `main` has set both pointers, and every x86-64 processor has a TSC.
            let cycles = unsafe {
                let first = _rdtsc();
                (0..REPEATS).for_each(|_| call_all());
                _rdtsc() - first
            };
            [start.elapsed().as_nanos() as u64, cycles]
        };
        let best = (0..ROUNDS).map(round).min().unwrap_or_default();
        best.map(|sum| sum as f64 / (REPEATS * FUNCTIONS) as f64)
    }

    pub fn main() {
        let slots: Vec<_> = (0..SLOTS).map(|_| Counter::default()).collect();
        let table = Box::leak(Box::new(Counts::new(&*slots.leak()).expect("it has slots")));
        COUNTERS.store(Box::leak(Box::new(Counters::of(table))), Relaxed);
        TABLE.store(table, Relaxed);

        println!("What counting adds to a call, on the host");
        println!("{:<20} {:>6} {:>10}", "trampoline", "ns", "TSC cycles");
        let base = time(call_unhooked);
        let general = ("like ftrace's", time(call_through_general));
        for (name, [ns, cycles]) in [general, ("the module's", time(call_through_own))] {
            println!(
                "{name:<20} {:>6.2} {:>10.1}",
                ns - base[0],
                cycles - base[1]
            );
        }
        let hits: u64 = table.slots().iter().map(Counter::hits).sum();
        assert_eq!(hits, 2 * ROUNDS * REPEATS * FUNCTIONS);
    }
}

fn main() {
    #[cfg(target_arch = "x86_64")]
    x86_64::main();
}
