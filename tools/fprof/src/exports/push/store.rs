// SPDX-License-Identifier: MIT

//! Posting one profile to Pyroscope's ingest interface.

use super::Endpoint;
use crate::exports::pprof;
use crate::http;
use crate::text::shorten;
use std::time::Duration;
use ureq::http::StatusCode;
use ureq::Agent;

pub const TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_ANSWER: u64 = 1 << 16;
/// What Pyroscope says of a profile that is older than it takes: by default, an hour.
const OUT_OF_WINDOW: &str = "outside of ingestion window";
/// The label of a profile that was given a later time for that reason.
const LATE: &str = "late=true";

/// How a profile was taken.
pub enum Taken {
    AsItIs,
    Redated,
}

/// Why a profile was not taken, in words that have no secrets.
pub enum Failure {
    /// Another may be. Pyroscope answers alike to a bad profile and to one too many in a second.
    Profile(String),
    /// No other would be now.
    Store(String),
}

pub struct Store {
    pub endpoint: Endpoint,
    agent: Agent,
}

impl Store {
    pub fn new(endpoint: Endpoint) -> Self {
        let agent = http::agent(TIMEOUT);
        Self { endpoint, agent }
    }

    pub fn send(&self, file: &[u8]) -> Result<Taken, Failure> {
        let (mut answer, mut taken) = (self.post(file, None)?, Taken::AsItIs);
        if answer.1.contains(OUT_OF_WINDOW) {
            let file = pprof::redated(file).map_err(|e| Failure::Profile(e.to_string()))?;
            (answer, taken) = (self.post(&file, Some(LATE))?, Taken::Redated);
        }
        let (status, text) = answer;
        let reason = || {
            format!(
                "{status} {}",
                shorten(self.endpoint.redact(&text).trim(), 300)
            )
        };
        match status.as_u16() {
            200..300 => Ok(taken),
            400 | 413 | 422 => Err(Failure::Profile(reason())),
            _ => Err(Failure::Store(reason())),
        }
    }

    fn post(&self, file: &[u8], label: Option<&str>) -> Result<(StatusCode, String), Failure> {
        let mut request = (self.agent.post(self.endpoint.url(label)).config())
            .timeout_global(Some(TIMEOUT))
            .http_status_as_error(false)
            // A login page would answer 200 to a profile that nobody has stored.
            .max_redirects(0)
            .build();
        if let Some(token) = self.endpoint.token() {
            request = request.header("Authorization", format!("Basic {token}"));
        }
        let response = request.content_type("application/octet-stream").send(file);
        let mut response =
            response.map_err(|error| Failure::Store(self.endpoint.redact(&error.to_string())))?;
        // The status decides, so an answer that is too long or breaks off only lacks its text.
        let body = response.body_mut().with_config().limit(LONGEST_ANSWER);
        let text = body.lossy_utf8(true).read_to_string().unwrap_or_default();
        Ok((response.status(), text))
    }
}
