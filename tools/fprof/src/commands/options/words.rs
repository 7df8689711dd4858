// SPDX-License-Identifier: MIT

//! Telling files from functions, which a verb takes in the same place.

use fprof_profile::snapshot::MAGIC;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

/// What a word is if it names a file that could also be a function's namesake, such as `main`.
#[derive(Clone, Copy, Eq, PartialEq)]
pub enum InDoubt {
    File,
    Function,
}

/// Returns the files among `words`, and the functions.
pub fn split(words: &[PathBuf], in_doubt: InDoubt) -> (Vec<PathBuf>, Vec<String>) {
    let (files, functions): (_, Vec<_>) = words.iter().cloned().partition(|word| {
        is_spelled_as_file(word) || is_profile(word) || in_doubt == InDoubt::File && word.exists()
    });
    let functions = functions.iter().map(|word| word.to_string_lossy().into());
    (files, functions.collect())
}

/// A slash alone does not tell, since Go and Java have it in their names.
fn is_spelled_as_file(word: &Path) -> bool {
    word == Path::new("-")
        || word.is_absolute()
        || word.extension().is_some_and(|end| end == "fprof")
        || word.parent().is_some_and(Path::is_dir)
}

fn is_profile(word: &Path) -> bool {
    let mut start = [0; MAGIC.len()];
    word.is_file()
        && File::open(word).is_ok_and(|mut file| file.read_exact(&mut start).is_ok())
        && start == MAGIC
}
