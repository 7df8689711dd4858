// SPDX-License-Identifier: MIT

//! The HTTP client.

use std::sync::Arc;
use std::time::Duration;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::Agent;

/// Returns a client that trusts the system's certificates, and gives up after that much `silence`.
#[allow(
    deprecated,
    reason = "aws-lc, which rustls prefers to ring, is far more C to build"
)]
pub fn agent(silence: Duration) -> Agent {
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    Agent::config_builder()
        .user_agent(concat!("fprof/", env!("CARGO_PKG_VERSION")))
        .tls_config(tls.build())
        .timeout_resolve(Some(silence))
        .timeout_connect(Some(silence))
        .timeout_per_read(Some(silence))
        .timeout_per_write(Some(silence))
        .build()
        .new_agent()
}
