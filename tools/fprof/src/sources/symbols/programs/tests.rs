// SPDX-License-Identifier: MIT

//! Names in libraries that GCC and binutils make for each test.

use super::*;
use crate::sources::symbols::segments::{ElfFile, Segments};
use object::{Object, ObjectSymbol, ReadCache};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::mpsc::{channel, Receiver};
use std::thread;
use tempfile::TempDir;

const ID: &str = "0123456789abcdef";
const SOURCE: &str = "void hidden(void);
void exported(void) { hidden(); }
__attribute__((visibility(\"hidden\"))) void hidden(void) {}";

const WITH_LINES: [&str; 2] = ["exported:2", "hidden:3"];
const STRIPPED: [&str; 2] = ["exported:0", ""];

/// A folder with the library `full`, and its halves `stripped` and `debug`.
struct Library {
    folder: TempDir,
    offsets: Vec<u64>,
    programs: Programs,
    notes: Vec<String>,
}

impl Library {
    fn build() -> Self {
        let mut library = Self {
            folder: tempfile::tempdir().unwrap(),
            offsets: Vec::new(),
            programs: Programs::new(None),
            notes: Vec::new(),
        };
        fs::write(library.path("a.c"), SOURCE).unwrap();
        library.run(&format!(
            "gcc -g3 -shared -fPIC -Wl,--build-id=0x{ID} -o full a.c
             strip -o stripped full; objcopy --only-keep-debug full debug; mkdir -p .build-id/01"
        ));
        let bytes = ReadCache::new(File::open(library.path("full")).unwrap());
        let elf = ElfFile::parse(&bytes).unwrap();
        let offset = |name| Segments::of(&elf).offset_of(elf.symbol_by_name(name)?.address() + 1);
        library.offsets = ["exported", "hidden"].map(|f| offset(f).unwrap()).into();
        library
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn run(&self, script: &str) {
        let mut shell = Command::new("sh");
        let status = shell
            .args(["-ec", script])
            .current_dir(&self.folder)
            .status();
        assert!(status.unwrap().success(), "{script}");
    }

    fn install(&self, name: &str) {
        self.run(&format!("cp {name} .build-id/01/{}.debug", &ID[2..]));
    }

    fn use_servers(&mut self, urls: &str, silence: Duration) {
        let client = Debuginfod::new(urls, self.path("cache"), silence);
        self.programs = Programs::new(Some(client));
    }

    /// Returns `name:line` for a place in each function of the file `name`.
    fn names(&mut self, name: &str, keep: bool) -> Vec<String> {
        let query = Query {
            program: self.path(name),
            identity: name.len() as u64,
            debug_folders: vec![self.folder.path().into()],
            offsets: self.offsets.clone(),
            keep,
        };
        let found = self
            .programs
            .frames(&query, &mut |note| self.notes.push(note));
        let text = |frame: &Frame| format!("{}:{}", frame.name, frame.line);
        let found = found.iter().map(|frames| frames.first().map(text));
        found.map(Option::unwrap_or_default).collect()
    }
}

/// Gives every request the same answer. Returns its URL and the requests' first lines.
fn serve(status: u16, length: usize, body: Vec<u8>) -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (sender, requests) = channel();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let mut head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let _ = sender.send(head.remove(0));
            let head = format!("Connection: close\r\nContent-Length: {length}");
            let _ = write!(stream, "HTTP/1.1 {status} -\r\n{head}\r\n\r\n");
            let _ = stream.write_all(&body);
        }
    });
    (url, requests)
}

#[test]
fn compressed_sections_have_lines() {
    let mut library = Library::build();
    for method in ["zlib", "zstd"] {
        library.run(&format!(
            "objcopy --compress-debug-sections={method} full packed
             readelf -t packed | grep -iq {method}"
        ));
        assert_eq!(library.names("packed", false), WITH_LINES);
    }
}

#[test]
fn mini_debug_info_adds_to_the_dynamic_symbols() {
    let mut library = Library::build();
    library.run(
        "objcopy -S -K hidden -K frame_dummy debug mini; xz mini
         objcopy --add-section .gnu_debugdata=mini.xz stripped small",
    );
    assert_eq!(library.names("stripped", false), STRIPPED);
    assert_eq!(library.names("small", false), ["exported:0", "hidden:0"]);
}

#[test]
fn a_debug_file_is_found_when_it_comes_and_read_once() {
    let mut library = Library::build();
    assert_eq!(library.names("stripped", true), STRIPPED);
    library.install("debug");
    assert_eq!(library.names("stripped", true), WITH_LINES);
    library.run("rm -r .build-id");
    assert_eq!(library.names("stripped", false), WITH_LINES);
    assert_eq!(library.names("stripped", false), STRIPPED);
}

#[test]
fn a_debug_file_of_another_build_is_passed_over() {
    let mut library = Library::build();
    library.run("gcc -g -shared -fPIC -Dhidden=other -o other a.c");
    library.install("other");
    assert_eq!(library.names("stripped", false), STRIPPED);
}

#[test]
fn a_download_is_from_the_first_server_that_has_it_and_is_cached() {
    let mut library = Library::build();
    let debug = fs::read(library.path("debug")).unwrap();
    let ((lacks, _), (has, requests)) = (serve(404, 0, vec![]), serve(200, debug.len(), debug));
    let urls = format!("ima:ignore {lacks} {has}/below/");
    for _ in 0..2 {
        library.use_servers(&urls, LONGEST_IDLE);
        assert_eq!(library.names("stripped", false), WITH_LINES);
    }
    let request = format!("GET /below/buildid/{ID}/debuginfo HTTP/1.1");
    assert_eq!(Vec::from_iter(requests.try_iter()), [request]);
    assert_eq!(library.notes.len(), 1, "{:?}", library.notes);
    assert!(library.path(&format!("cache/{ID}/debuginfo")).is_file());
}

#[test]
fn no_server_hears_of_a_file_whose_lines_are_here() {
    let mut library = Library::build();
    let (url, requests) = serve(404, 0, vec![]);
    library.use_servers(&url, LONGEST_IDLE);
    library.run("objcopy --add-gnu-debuglink=debug stripped linked");
    assert_eq!(library.names("full", false), WITH_LINES);
    assert_eq!(library.names("linked", false), WITH_LINES);
    library.install("debug");
    assert_eq!(library.names("stripped", false), WITH_LINES);
    assert_eq!(requests.try_iter().count(), 0);
}

#[test]
fn a_bad_answer_is_named_and_neither_cached_nor_asked_for_again() {
    let mut library = Library::build();
    let debug = fs::read(library.path("debug")).unwrap();
    for ((url, requests), cause) in [
        (serve(503, 0, vec![]), "503"),
        (serve(200, 6, "<html>".into()), "that build id"),
        (serve(200, debug.len() + 1, debug), "disconnected"),
    ] {
        library.use_servers(&url.replace("//", "//user:secret@"), LONGEST_IDLE);
        for _ in 0..2 {
            assert_eq!(library.names("stripped", false), STRIPPED);
        }
        let note = library.notes.pop().unwrap();
        assert!(note.contains(cause) && !note.contains("secret"), "{note}");
        assert_eq!(requests.try_iter().count(), 1);
        library.run("[ -z \"$(find . -path './cache/*' -type f)\" ]");
    }
}

#[test]
fn a_silent_server_is_waited_for_once() {
    let mut library = Library::build();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    library.use_servers(&url, Duration::from_millis(100));
    library.run("gcc -s -shared -fPIC -Wl,--build-id=0xfedcba9876543210 -o other a.c");
    assert_eq!(library.names("stripped", false), STRIPPED);
    assert_eq!(library.names("other", false), STRIPPED);
    assert_eq!(library.notes.len(), 1, "{:?}", library.notes);
    assert!(library.notes[0].contains("timeout"), "{:?}", library.notes);
}
