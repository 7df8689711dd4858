// SPDX-License-Identifier: MIT

//! Debug files from debuginfod servers, in the cache that gdb and perf use for them.
//!
//! The `debuginfod` crate drops the path of a server's URL, and caches whatever the server sends.

use super::debug_file::BuildId;
use super::handle::Handle;
use crate::http;
use anyhow::{ensure, Context, Result};
use foldhash::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs, io};
use tempfile::NamedTempFile;
use ureq::Agent;

/// A server may have to unpack a large package before it answers.
const DEFAULT_SILENCE: Duration = Duration::from_secs(30);
/// How long a server that failed is left alone, so that not every file waits for it.
const PAUSE: Duration = Duration::from_secs(600);

/// The servers that the user has named.
pub struct Debuginfod {
    servers: Vec<Server>,
    cache: PathBuf,
    agent: Agent,
}

struct Server {
    url: String,
    /// The files that it has answered for.
    asked: HashSet<BuildId>,
    failed: Option<Instant>,
}

impl Debuginfod {
    /// Reads the variables that elfutils defines. Without `DEBUGINFOD_URLS` there is no client.
    pub fn from_env() -> Result<Option<Self>> {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
        let Some(urls) = variable("DEBUGINFOD_URLS") else {
            return Ok(None);
        };
        let below = |name, folder| Some(Path::new(&variable(name)?).join(folder));
        let cache = (variable("DEBUGINFOD_CACHE_PATH").map(PathBuf::from))
            .or_else(|| below("XDG_CACHE_HOME", "debuginfod_client"))
            .or_else(|| below("HOME", ".cache/debuginfod_client"))
            .context("DEBUGINFOD_URLS needs a cache; set HOME or DEBUGINFOD_CACHE_PATH")?;
        let silence = match variable("DEBUGINFOD_TIMEOUT") {
            None => DEFAULT_SILENCE,
            Some(seconds) => {
                let seconds = seconds.to_string_lossy().parse::<i32>();
                let seconds = seconds.context("DEBUGINFOD_TIMEOUT is not a number of seconds")?;
                // To elfutils, zero or less means never.
                Duration::from_secs(if seconds > 0 { seconds } else { i32::MAX } as u64)
            }
        };
        Ok(Some(Self::new(&urls.to_string_lossy(), cache, silence)))
    }

    pub fn new(urls: &str, cache: PathBuf, silence: Duration) -> Self {
        let server = |url: &str| Server {
            url: url.trim_end_matches('/').into(),
            asked: HashSet::default(),
            failed: None,
        };
        // Fedora puts its policy for signatures among the URLs.
        let urls = urls.split_whitespace();
        let urls = urls.filter(|word| !word.starts_with("ima:"));
        Self {
            servers: urls.map(server).collect(),
            cache,
            agent: http::agent(silence),
        }
    }

    /// Returns the debug file from the cache, or from the first server that has it.
    pub fn find(&mut self, id: &BuildId, note: &mut dyn FnMut(String)) -> Option<Handle> {
        let path = self.cache.join(id.as_str()).join("debuginfo");
        if let Some(file) = id.open(&path) {
            return Some(file);
        }
        for server in &mut self.servers {
            let is_paused = server.failed.is_some_and(|time| time.elapsed() < PAUSE);
            if is_paused || !server.asked.insert(id.clone()) {
                continue;
            }
            let name = server.name();
            let url = format!("{}/buildid/{}/debuginfo", server.url, id.as_str());
            let response = self.agent.get(url).call();
            let stored = response.map_err(Into::into).and_then(|response| {
                note(format!(
                    "downloading debug file {} from {name}",
                    id.as_str()
                ));
                store(response.into_body().into_reader(), id, &path)
            });
            let Err(error) = stored else {
                return id.open(&path);
            };
            match error.downcast_ref() {
                Some(ureq::Error::StatusCode(404)) => continue,
                Some(ureq::Error::StatusCode(_)) | None => {}
                // The fault is not this file's.
                Some(_) => {
                    server.asked.remove(id);
                    server.failed = Some(Instant::now());
                }
            }
            note(format!(
                "no debug file {} from {name}, which DEBUGINFOD_URLS names: {error:#}",
                id.as_str()
            ));
        }
        None
    }
}

impl Server {
    /// Returns the URL without any password, for messages.
    fn name(&self) -> String {
        self.url.rsplit('@').next().unwrap_or_default().into()
    }
}

/// The file appears whole or not at all, since other programs trust the cache.
fn store(mut body: impl io::Read, id: &BuildId, path: &Path) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    let unwritable = || format!("cannot write to {}", folder.display());
    let file = fs::create_dir_all(folder).and_then(|()| NamedTempFile::new_in(folder));
    let mut file = file.with_context(unwritable)?;
    io::copy(&mut body, &mut file).map_err(ureq::Error::from)?;
    ensure!(
        id.open(file.path()).is_some(),
        "what it sent does not have that build id"
    );
    file.persist(path).with_context(unwritable)?;
    Ok(())
}
