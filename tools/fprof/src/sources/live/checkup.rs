// SPDX-License-Identifier: MIT

//! What the running kernel offers, found out without changing anything.

use super::settings::SWITCH;
use super::Tracefs;
use foldhash::HashSet;
use std::fs;

/// How much a finding matters.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Verdict {
    /// Nothing is wrong.
    Fine,
    /// Recording works, but could be better.
    Limited,
    /// Recording does not work.
    Missing,
}

/// One fact about the machine.
#[derive(Clone, Debug)]
pub struct Finding {
    /// What it is about.
    pub subject: &'static str,
    /// How much it matters.
    pub verdict: Verdict,
    /// The fact, and any remedy.
    pub text: String,
}

type Outcome = (Verdict, String);

fn fine(text: impl Into<String>) -> Outcome {
    (Verdict::Fine, text.into())
}

fn limited(text: impl Into<String>) -> Outcome {
    (Verdict::Limited, text.into())
}

fn missing(text: impl Into<String>) -> Outcome {
    (Verdict::Missing, text.into())
}

fn read(path: &str) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into()
}

/// Looks at everything that recording depends on.
pub fn examine() -> Vec<Finding> {
    // Anybody may read the names, and unlike the configuration they are always there.
    let kallsyms = read("/proc/kallsyms");
    let symbols = Kallsyms(
        kallsyms
            .lines()
            .filter_map(|line| line.split(' ').nth(2))
            .collect(),
    );
    let tracefs = Tracefs::find();
    let mount = match &tracefs {
        Ok(tracefs) => match tracefs.ensure_writable() {
            Ok(()) => fine(format!("mounted at {}", tracefs.root().display())),
            Err(error) => missing(error.to_string()),
        },
        Err(error) => missing(error.to_string()),
    };
    let tracefs = tracefs.ok();

    let outcomes = [
        ("kernel", kernel(&symbols)),
        ("privileges", privileges(tracefs.is_some())),
        ("tracefs", mount),
        ("lockdown", lockdown()),
        ("module", module(tracefs.as_ref())),
        ("count mode", ftrace(&symbols, tracefs.as_ref())),
        ("time, graph", return_hook(&symbols)),
        ("sample mode", sampler(&symbols)),
        ("cgroups", cgroups()),
        ("own profiler", own_profiler(&symbols)),
    ];
    outcomes
        .map(|(subject, (verdict, text))| Finding {
            subject,
            verdict,
            text,
        })
        .into()
}

struct Kallsyms<'a>(HashSet<&'a str>);

impl Kallsyms<'_> {
    fn has(&self, name: &str) -> bool {
        self.0.contains(name)
    }
}

fn kernel(symbols: &Kallsyms<'_>) -> Outcome {
    let release = rustix::system::uname()
        .release()
        .to_string_lossy()
        .into_owned();
    match symbols.has("rust_fmt_argument") {
        true => fine(format!("Linux {release}, with Rust")),
        false if symbols.0.is_empty() => missing(format!(
            "Linux {release} lists no symbols; mount /proc, or enable CONFIG_KALLSYMS"
        )),
        false => missing(format!(
            "Linux {release} has no Rust; boot Linux 7.2 or later with CONFIG_RUST=y"
        )),
    }
}

fn privileges(has_tracefs: bool) -> Outcome {
    match rustix::process::geteuid().is_root() {
        true => fine("root"),
        false if has_tracefs => limited("not root, which loading the module needs; use sudo"),
        false => missing("not root; run fprof with sudo"),
    }
}

fn lockdown() -> Outcome {
    let state = read("/sys/kernel/security/lockdown");
    if state.contains("[confidentiality]") {
        missing("confidentiality lockdown forbids tracing; boot with lockdown=integrity or none")
    } else if state.contains("[integrity]") {
        limited("integrity lockdown loads only signed modules; sign it with an enrolled key")
    } else {
        fine("none in sight")
    }
}

fn module(tracefs: Option<&Tracefs>) -> Outcome {
    let Some(tracefs) = tracefs.filter(|tracefs| tracefs.has_module()) else {
        return match Tracefs::module_source() {
            _ if fs::exists("/sys/module/rust_fprof").unwrap_or(false) => {
                fine("rust_fprof is loaded")
            }
            Ok(source) => fine(format!(
                "rust_fprof is not loaded; record will load it {source}"
            )),
            Err(error) => missing(error.to_string()),
        };
    };
    match (tracefs.status("state"), tracefs.status("owner")) {
        (Err(error), _) | (_, Err(error)) => missing(error.to_string()),
        (_, Ok(pid)) if pid != "none" => limited(format!("rust_fprof is in use by process {pid}")),
        (Ok(state), _) if state == "running" => limited(format!(
            "rust_fprof is running; record needs `echo 0 > {}` first",
            tracefs.module_file(SWITCH).display()
        )),
        _ => fine("rust_fprof is loaded and idle"),
    }
}

fn ftrace(symbols: &Kallsyms<'_>, tracefs: Option<&Tracefs>) -> Outcome {
    if !symbols.has("ftrace_set_filter_ips") {
        return missing(
            "no dynamic ftrace; enable CONFIG_FUNCTION_TRACER and CONFIG_DYNAMIC_FTRACE",
        );
    }
    if read("/proc/sys/kernel/ftrace_enabled").trim() == "0" {
        return missing("ftrace is switched off; run `sysctl kernel.ftrace_enabled=1`");
    }
    match tracefs.and_then(|tracefs| tracefs.functions().ok()) {
        Some(functions) => fine(format!("ftrace can hook {} functions", functions.len())),
        None => fine("ftrace is there"),
    }
}

fn return_hook(symbols: &Kallsyms<'_>) -> Outcome {
    // Each patch adds a function.
    if symbols.has("fgraph_uses_fast_path") {
        fine("fgraph's fast path, through both patches")
    } else if symbols.has("ftrace_graph_sleep_time") {
        limited("fgraph, through the export patch; the second in patches/ halves its cost")
    } else if symbols.has("register_fprobe_ips") {
        limited("fprobe; fgraph costs about a quarter as much, and needs a kernel with the patches in patches/")
    } else {
        limited("no hook for returns; enable CONFIG_FPROBE, or apply the patches in patches/")
    }
}

fn sampler(symbols: &Kallsyms<'_>) -> Outcome {
    let mut units = fs::read_dir("/sys/bus/event_source/devices")
        .into_iter()
        .flatten()
        .flatten();
    let counts_cycles = |unit: fs::DirEntry| {
        ["events/cpu-cycles", "events/cpu_cycles"]
            .iter()
            .any(|event| unit.path().join(event).exists())
    };
    if !symbols.has("perf_event_create_kernel_counter") {
        limited("no perf events; enable CONFIG_PERF_EVENTS")
    } else if units.any(counts_cycles) {
        fine("perf, on the cycles counter")
    } else {
        limited(
            "perf, on cpu-clock, which misses code that has interrupts off; in a VM, give the \
             guest a PMU (QEMU: -cpu host)",
        )
    }
}

fn cgroups() -> Outcome {
    match read("/proc/filesystems").contains("\tcgroup2\n") {
        true => fine("cgroup v2, for --cgroup"),
        false => limited("no cgroup v2, so --cgroup cannot work; enable CONFIG_CGROUPS"),
    }
}

fn own_profiler(symbols: &Kallsyms<'_>) -> Outcome {
    match symbols.has("ftrace_profile_write") {
        true => fine("the kernel has one, so the module's files are only in rust_fprof/"),
        false => fine("the kernel has none, so the module also provides trace_stat/"),
    }
}
