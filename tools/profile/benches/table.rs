// SPDX-License-Identifier: GPL-2.0 OR MIT

//! Times the record tables on this processor, whose cache misses no instruction count shows.

use fprof_profile::{
    frames::Call,
    record::{Counter, Timer},
    table::{FlatTable, Record},
};
use std::{hint::black_box, time::Instant};

/// About as many as a distribution's kernel has, all of which a table has room for.
const FUNCTIONS: usize = 47_000;
const CALLS: usize = 1 << 20;
const ROUNDS: usize = 9;

/// Returns the keys of calls that are spread evenly over `live` functions, in no order.
fn calls(live: usize) -> Vec<u64> {
    let mut state = 1u64;
    let mut random = move |limit: usize| {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (state >> 33) as usize % limit
    };
    let functions: Vec<_> = (0..live)
        .map(|_| 0x8100_0000 + 16 * random(1 << 20) as u64)
        .collect();
    (0..CALLS).map(|_| functions[random(live)]).collect()
}

/// Returns the nanoseconds per call of the best round, in a table of the module's default size.
fn time<R: Record + Default>(bytes_per_function: usize, keys: &[u64], update: impl Fn(&R)) -> f64 {
    let length = FUNCTIONS * bytes_per_function / size_of::<R>();
    let slots: Vec<_> = (0..length).map(|_| R::default()).collect();
    let table = FlatTable::new(&slots[..]).expect("the length is valid");
    let round = |_| {
        let start = Instant::now();
        for &key in keys {
            let key = u64::from(black_box(key) as u32);
            let found = table.find(key).or_else(|| table.find_or_add(key));
            update(found.expect("there is room for every function").1);
        }
        start.elapsed()
    };
    (0..ROUNDS)
        .map(round)
        .min()
        .unwrap_or_default()
        .as_secs_f64()
        * 1e9
        / keys.len() as f64
}

fn main() {
    let call = Call {
        total: 300,
        self_time: 200,
        subtracted: 0,
    };
    println!("Nanoseconds per lookup and update, on the host");
    println!("{:>14} {:>6} {:>6}", "live functions", "count", "time");
    for live in [100, 20_000] {
        let keys = calls(live);
        let count = time(24, &keys, Counter::hit);
        let time = time(100, &keys, |timer: &Timer| {
            if !timer.add_ordinary(&black_box(call)) {
                timer.add_call(call);
            }
        });
        println!("{live:>14} {count:>6.1} {time:>6.1}");
    }
}
