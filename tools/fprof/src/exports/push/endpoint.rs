// SPDX-License-Identifier: MIT

//! Where a store takes profiles, and the secrets that go with that.

use base64::prelude::{Engine, BASE64_STANDARD};
use percent_encoding::{percent_decode_str, utf8_percent_encode, NON_ALPHANUMERIC};
use std::fmt;
use ureq::http::Uri;

const INGEST: &str = "/ingest";
const DEFAULT_SERVICE: &str = "fprof";
const MALFORMED: &str = "expected a URL such as http://HOST:4040; \
    in a user name or a password, write characters such as / ? # and @ as %XX";

/// The URL of Pyroscope's ingest interface. It shows as its scheme and host alone.
#[derive(Clone)]
pub struct Endpoint {
    origin: String,
    path: String,
    /// The parameters of the query, other than the service's name.
    parameters: Vec<String>,
    service: Option<String>,
    /// `USER:PASSWORD`.
    credentials: Option<String>,
}

impl Endpoint {
    /// Parses `url`. The error has no part of it.
    pub fn parse(url: &str) -> Result<Self, &'static str> {
        let uri: Uri = url.parse().map_err(|_| MALFORMED)?;
        let scheme = uri.scheme_str().filter(|s| ["http", "https"].contains(s));
        let (scheme, authority) = scheme.zip(uri.authority()).ok_or(MALFORMED)?;
        let login = authority.as_str().rsplit_once('@');
        let address = login.map_or(authority.as_str(), |(_, address)| address);
        // After a bare `/` in a password, the rest would pass for a path, and the start for a host.
        let is_whole = url.matches('@').count() == authority.as_str().matches('@').count();
        let has_valid_port = address == authority.host() || authority.port().is_some();
        if !is_whole || !has_valid_port || authority.host().is_empty() {
            return Err(MALFORMED);
        }

        let parameters = uri.query().unwrap_or("").split_terminator('&');
        let (names, parameters): (Vec<_>, _) = parameters
            .map(String::from)
            .partition(|parameter| parameter.starts_with("name="));
        let path = uri.path().trim_end_matches('/');
        Ok(Self {
            origin: format!("{scheme}://{address}"),
            path: format!("{}{INGEST}", path.strip_suffix(INGEST).unwrap_or(path)),
            parameters,
            service: names.first().map(|name| decode(&name["name=".len()..])),
            credentials: login.map(|(credentials, _)| decode(credentials)),
        })
    }

    /// Fills in what the URL has left out.
    pub fn or(self, service: Option<&str>, credentials: Option<String>) -> Self {
        Self {
            service: self.service.or(service.map(String::from)),
            credentials: self.credentials.or(credentials),
            ..self
        }
    }

    /// Returns the URL to post a profile to, with a `label` such as `a=b` for its series.
    pub(super) fn url(&self, label: Option<&str>) -> String {
        let service = self.service.as_deref().unwrap_or(DEFAULT_SERVICE);
        let name = match (label, service.split_once('{')) {
            (None, _) => service.into(),
            (Some(label), None) => format!("{service}{{{label}}}"),
            (Some(label), Some((service, others))) => format!("{service}{{{label},{others}"),
        };
        let name = utf8_percent_encode(&name, NON_ALPHANUMERIC);
        let ours = format!("format=pprof&spyName=fprof&name={name}");
        let query = [&[ours], &self.parameters[..]].concat().join("&");
        format!("{}{}?{query}", self.origin, self.path)
    }

    /// Returns the credentials as basic authentication encodes them.
    pub(super) fn token(&self) -> Option<String> {
        let credentials = self.credentials.as_ref()?;
        let colon = if credentials.contains(':') { "" } else { ":" };
        Some(BASE64_STANDARD.encode(format!("{credentials}{colon}")))
    }

    /// Returns `text` without secrets, since a proxy's answer may quote the request.
    pub(super) fn redact(&self, text: &str) -> String {
        let values = self.parameters.iter().filter_map(|p| p.split_once('='));
        let values = values.flat_map(|(_, value)| [value.into(), decode(value)]);
        let login = self.credentials.iter().flat_map(|c| c.splitn(2, ':'));
        let mut secrets: Vec<_> = values.chain(login.map(String::from)).collect();
        secrets.extend(self.token());
        secrets.retain(|secret| !secret.is_empty());
        // One may be part of another.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        let hide = |text: String, secret: &String| text.replace(secret, "***");
        secrets.iter().fold(text.into(), hide)
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.origin)
    }
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_path_and_the_name_have_defaults() {
        let url = |text, label| Endpoint::parse(text).unwrap().url(label);
        let query = "/ingest?format=pprof&spyName=fprof&name=";
        assert_eq!(
            url("http://u:p@a:1", None),
            format!("http://a:1{query}fprof")
        );
        assert_eq!(
            url("https://[::1]/b/ingest/?t=1&name=web%7Bc=d%7D", Some("e=f")),
            format!("https://[::1]/b{query}web%7Be%3Df%2Cc%3Dd%7D&t=1")
        );
    }

    #[test]
    fn what_may_be_a_mangled_password_is_refused() {
        for url in [
            "a:4040",
            "ftp://a",
            "http://u:12/34@a",
            "http://u:1#2@a",
            "http://u:pw",
        ] {
            assert!(Endpoint::parse(url).is_err(), "{url}");
        }
    }

    #[test]
    fn secrets_are_never_shown() {
        let endpoint = Endpoint::parse("http://ann:s%2Fcr@a:1/b?key=x%2Bz").unwrap();
        assert_eq!(endpoint.to_string(), "http://a:1");
        assert_eq!(endpoint.token().unwrap(), "YW5uOnMvY3I=");
        let answer = "ann s/cr YW5uOnMvY3I= x%2Bz x+z: no";
        assert_eq!(endpoint.redact(answer), "*** *** *** *** ***: no");
    }
}
