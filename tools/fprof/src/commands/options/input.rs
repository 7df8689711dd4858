// SPDX-License-Identifier: MIT

//! Choosing a profile, and the paths in it.

use super::words::{self, InDoubt};
use super::DEFAULT_PROFILE;
use crate::analysis::calls::Story;
use crate::analysis::{with_key, without_inlined, Key, Narrowing, Paths, Wanted};
use crate::model::{Cpus, Profile};
use crate::output::spare_inputs;
use crate::sources::file;
use anyhow::{bail, ensure, Result};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Lens {
    #[command(flatten)]
    pub narrowing: Narrowing,

    /// What makes two sampled frames the same
    #[arg(long, value_enum, default_value_t)]
    pub key: Key,

    /// Count inlined functions as part of their callers
    #[arg(long)]
    no_inline: bool,
}

impl Lens {
    /// Returns `profile` with the frames that the user tells apart.
    pub fn frames(&self, mut profile: Profile) -> Profile {
        if self.no_inline {
            profile = without_inlined(profile);
        }
        with_key(profile, self.key)
    }
}

#[derive(clap::Args)]
pub struct Input {
    /// A file, as with -i, or a function, as with --focus
    #[arg(value_name = "FILE|FUNCTION")]
    words: Vec<PathBuf>,

    /// The profile, or trace_stat tables in one or more files or a folder; - is standard input
    /// [default: profile.fprof]
    #[arg(short, long, value_name = "FILE")]
    input: Vec<PathBuf>,

    #[command(flatten)]
    pub lens: Lens,
}

impl Input {
    /// Reads and narrows the profile, unless the result would overwrite it by going to `output`.
    pub fn read(&self, cpus: Cpus, output: Option<&Path>) -> Result<Profile> {
        let (files, functions) = words::split(&self.words, InDoubt::File);
        self.read_files(&files, &functions, cpus, output)
    }

    /// The same for a verb that has its own use for functions, which it gets too.
    pub fn read_with_functions(&self, output: Option<&Path>) -> Result<(Profile, Vec<String>)> {
        let (files, functions) = words::split(&self.words, InDoubt::Function);
        Ok((
            self.read_files(&files, &[], Cpus::Merged, output)?,
            functions,
        ))
    }

    /// The same with the stories of the calls that it kept, if any.
    pub fn read_with_stories(&self, output: Option<&Path>) -> Result<(Profile, Vec<Story>)> {
        let (files, functions) = words::split(&self.words, InDoubt::File);
        let (mut profile, narrowing) = self.load(&files, &functions, Cpus::Merged, output)?;
        // A kept call has its task and its waits in any mode.
        if profile.kept.is_empty() {
            narrowing.check_kind(&profile)?;
        }
        narrowing.check_names(&profile)?;
        let stories = narrowing.apply_with_stories(&mut profile);
        Ok((profile, stories))
    }

    /// The same for a verb that is about nothing else.
    pub fn read_calls(&self, output: Option<&Path>) -> Result<(Profile, Vec<Story>)> {
        let (profile, stories) = self.read_with_stories(output)?;
        ensure!(
            profile.info.keeps_calls() || !stories.is_empty(),
            "the profile has no single calls; record with --slowest N or --failed N"
        );
        Ok((profile, stories))
    }

    fn read_files(
        &self,
        files: &[PathBuf],
        focus: &[String],
        cpus: Cpus,
        output: Option<&Path>,
    ) -> Result<Profile> {
        let (mut profile, narrowing) = self.load(files, focus, cpus, output)?;
        narrowing.check_kind(&profile)?;
        narrowing.check_names(&profile)?;
        narrowing.apply(&mut profile);
        Ok(profile)
    }

    /// Returns the whole profile, and how it is to be narrowed.
    fn load(
        &self,
        files: &[PathBuf],
        focus: &[String],
        cpus: Cpus,
        output: Option<&Path>,
    ) -> Result<(Profile, Narrowing)> {
        let usual = Path::new(DEFAULT_PROFILE);
        let files = match ([&self.input, files].concat().as_slice(), focus) {
            ([], [word, ..]) if !usual.exists() => bail!(
                "{word}: no such file, and no {DEFAULT_PROFILE} to look for such a function in; check its name"
            ),
            ([], _) if matches!(usual.try_exists(), Ok(false)) => bail!(
                "{DEFAULT_PROFILE}: no such file; make a profile with `fprof record`, \
                 or name one with -i"
            ),
            ([], _) => file::files_of(&[usual]),
            (named, _) => file::files_of(named),
        }?;
        spare_inputs(output, &files)?;

        let profile = self.lens.frames(file::read_all(&files, cpus)?);
        let mut narrowing = self.lens.narrowing.clone();
        narrowing.focus.extend_from_slice(focus);
        Ok((profile, narrowing))
    }
}

#[derive(clap::Args)]
pub struct PathInput {
    #[command(flatten)]
    pub input: Input,

    /// Use the samples of a profile that also has exact paths
    #[arg(long)]
    pub samples: bool,
}

impl PathInput {
    /// Takes the `usual` tree, unless the user asked for samples.
    pub fn select(&self, profile: Profile, usual: Wanted) -> Result<Paths> {
        Paths::new(profile, if self.samples { Wanted::Samples } else { usual })
    }
}
