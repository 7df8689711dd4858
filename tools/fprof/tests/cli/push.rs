// SPDX-License-Identifier: MIT

//! The sending half of `fprof record --push`. The guest tests have it with a recording.

use crate::pprof::fitted;
use crate::store::Store;
use crate::support::*;
use fprof::exports::push::{Endpoint, Pusher};
use fprof::exports::{pprof, spool::Spool};
use fprof::model::{info, Mode};
use std::io::Write;
use std::num::NonZeroUsize;
use std::time::{Duration, Instant, SystemTime};

fn spool(folder: &Folder, name: &str) -> Spool {
    let keep = NonZeroUsize::new(2).filter(|_| name == "sent");
    Spool::open(&folder.path(name), "box", "pb.gz", keep).unwrap()
}

fn start(folder: &Folder, url: &str) -> Pusher {
    let endpoint = Endpoint::parse(url).unwrap();
    Pusher::start(endpoint, spool(folder, "queue"), spool(folder, "sent")).unwrap()
}

fn enqueue(folder: &Folder, minutes_ago: u64, file: impl Fn(Duration) -> Vec<u8>) {
    let time = SystemTime::UNIX_EPOCH.elapsed().unwrap() - Duration::from_secs(60 * minutes_ago);
    let added = spool(folder, "queue").add(time, |out| Ok(out.write_all(&file(time))?));
    added.unwrap();
}

fn enqueue_ns(folder: &Folder, minutes_ago: u64, ns: u64) {
    enqueue(folder, minutes_ago, |time| {
        let mut profile = graph(&[("t;f", ns)]);
        profile.info.set(info::STARTED_NS, time.as_nanos());
        fitted(&profile)
    });
}

/// Returns the name and the time of each profile in `store`.
fn contents(store: &Store) -> Vec<String> {
    let stored = &store.state().stored;
    let line = |s: &crate::store::Stored| format!("{} {}", s.name, s.profile.sums()[1]);
    stored.iter().map(line).collect()
}

#[track_caller]
fn wait_until(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(60));
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn profiles_arrive_once_with_the_urls_name_and_login() {
    let (folder, store) = (Folder::new(), Store::start(None));
    let pusher = start(
        &folder,
        &format!("http://ann:p%40ss@{}?name=web", store.address),
    );
    for ns in 1..=3 {
        enqueue_ns(&folder, 0, ns);
        pusher.wake();
        wait_until(|| store.state().stored.len() == ns as usize);
    }
    assert_eq!(pusher.finish(), 0);
    assert_eq!(contents(&store), ["web time=1", "web time=2", "web time=3"]);
    let login = store.state().stored[0].authorization.clone();
    assert_eq!(login.unwrap(), "Basic YW5uOnBAc3M=");
    assert_eq!(spool(&folder, "sent").list().unwrap().len(), 2);
}

#[test]
fn an_outage_loses_nothing() {
    // No answer, a redirect, a bad login, a rate limit as Pyroscope and as a proxy says it.
    for fault in [0, 302, 401, 422, 429, 503] {
        let (folder, store) = (Folder::new(), Store::start(Some(fault)));
        (1..=3).for_each(|ns| enqueue_ns(&folder, 10 - ns, ns));
        let pusher = start(&folder, &format!("http://{}", store.address));
        wait_until(|| store.state().requests > 0);
        store.state().fault = None;
        wait_until(|| store.state().stored.len() == 3);
        assert_eq!(pusher.finish(), 0);
        let mut stored = contents(&store);
        stored.sort();
        assert_eq!(
            stored,
            ["fprof time=1", "fprof time=2", "fprof time=3"],
            "{fault}"
        );
    }
}

#[test]
fn a_later_recording_sends_what_is_left_even_after_an_hour() {
    let (folder, store) = (Folder::new(), Store::start(Some(503)));
    let url = format!("http://{}/ingest", store.address);
    enqueue_ns(&folder, 90, 1);
    enqueue_ns(&folder, 30, 2);
    assert_eq!(start(&folder, &url).finish(), 2);

    store.state().fault = None;
    assert_eq!(start(&folder, &url).finish(), 0);
    assert_eq!(
        contents(&store),
        ["fprof{late=true} time=1", "fprof time=2"]
    );
    assert_eq!(store.state().stored[1].profile.age().as_secs() / 60, 30);
}

#[test]
fn a_refused_profile_stays_and_holds_up_no_other() {
    let (folder, store) = (Folder::new(), Store::start(None));
    let mut large = profile(Mode::Count);
    (0..=16_000).for_each(|n| add_hits(&mut large, 0, function(&format!("f{n}")), 1));
    enqueue(&folder, 2, |_| {
        let mut bytes = Vec::new();
        pprof::write(&mut bytes, &large, Default::default()).unwrap();
        bytes
    });
    enqueue_ns(&folder, 1, 7);
    assert_eq!(
        start(&folder, &format!("http://{}", store.address)).finish(),
        1
    );
    assert_eq!(contents(&store), ["fprof time=7"]);
}

#[test]
fn a_mistake_on_the_command_line_does_not_show_the_password() {
    let folder = Folder::new();
    let every = ["record", "--every", "1", "-o", "spool"];
    for (arguments, url, words) in [
        (&every[..], "http://ann:hunter2/x@127.0.0.1", "as %XX"),
        (&every[..], "ann:hunter2@127.0.0.1", "expected a URL"),
        (&every[..1], "http://ann:hunter2@127.0.0.1", "--every"),
    ] {
        let outcome = folder.run(&[arguments, &["--push", url]].concat());
        assert_eq!(outcome.status, Some(2));
        assert!(outcome.stderr.contains(words), "{outcome:?}");
        assert!(!outcome.stderr.contains("hunter2"), "{outcome:?}");
    }
    let push = ["--format", "fprof", "--push", "http://127.0.0.1"];
    folder.assert_error(&[&every[..], &push].concat(), "leave out --format");
}
