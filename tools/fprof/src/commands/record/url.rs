// SPDX-License-Identifier: MIT

//! The value of `--push`.

use crate::exports::push::Endpoint;
use clap::builder::TypedValueParser;
use clap::error::{Error, ErrorKind};
use std::ffi::OsStr;

/// clap's own message would quote the value, with its password.
#[derive(Clone)]
pub struct UrlParser;

impl TypedValueParser for UrlParser {
    type Value = Endpoint;

    fn parse_ref(
        &self,
        command: &clap::Command,
        _: Option<&clap::Arg>,
        value: &OsStr,
    ) -> Result<Endpoint, Error> {
        Endpoint::parse(&value.to_string_lossy()).map_err(|reason| {
            let message = format!("invalid value for '--push <URL>': {reason}\n");
            Error::raw(ErrorKind::ValueValidation, message).with_cmd(command)
        })
    }
}
