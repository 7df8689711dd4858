// SPDX-License-Identifier: MIT

//! A server on loopback that answers as Pyroscope's `ingest_handler.go` does.

use crate::readers::Pprof;
use percent_encoding::percent_decode_str;
use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

/// A profile that the store has taken.
pub struct Stored {
    pub name: String,
    pub authorization: Option<String>,
    pub profile: Pprof,
}

#[derive(Default)]
pub struct State {
    /// The status of every answer, where 0 closes the connection without one.
    pub fault: Option<u16>,
    pub requests: usize,
    pub stored: Vec<Stored>,
}

pub struct Store {
    pub address: SocketAddr,
    state: Arc<Mutex<State>>,
}

impl Store {
    pub fn start(fault: Option<u16>) -> Self {
        // The sender would go through any proxy that the environment names.
        std::env::set_var("NO_PROXY", "127.0.0.1");
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let store = Self {
            address: listener.local_addr().unwrap(),
            state: Arc::default(),
        };
        store.state().fault = fault;
        let state = Arc::clone(&store.state);
        thread::spawn(move || listener.incoming().for_each(|s| serve(s.unwrap(), &state)));
        store
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

fn serve(mut stream: TcpStream, state: &Mutex<State>) {
    let (mut reader, mut head) = (BufReader::new(&stream), String::new());
    while reader.read_line(&mut head).unwrap() > 2 {}
    let mut headers = [httparse::EMPTY_HEADER; 16];
    let mut request = httparse::Request::new(&mut headers);
    request.parse(head.as_bytes()).unwrap();
    let header = |name: &str| {
        let found = request
            .headers
            .iter()
            .find(|h| h.name.eq_ignore_ascii_case(name));
        found.map(|header| String::from_utf8_lossy(header.value).into_owned())
    };
    let mut body = vec![0; header("content-length").unwrap().parse().unwrap()];
    reader.read_exact(&mut body).unwrap();

    let mut state = state.lock().unwrap();
    state.requests += 1;
    let (status, text) = match (state.fault, ingest(&request, &body)) {
        (Some(0), _) => return,
        (Some(status), _) => (status, String::new()),
        (None, Err(refusal)) => refusal,
        (None, Ok((name, profile))) => {
            let authorization = header("authorization");
            state.stored.push(Stored {
                name,
                authorization,
                profile,
            });
            (200, String::new())
        }
    };
    let head = format!("HTTP/1.1 {status} -\r\nLocation: /login\r\nConnection: close");
    write!(
        stream,
        "{head}\r\nContent-Length: {}\r\n\r\n{text}",
        text.len()
    )
    .unwrap();
}

fn ingest(request: &httparse::Request, body: &[u8]) -> Result<(String, Pprof), (u16, String)> {
    let (Some("POST"), Some(query)) = (
        request.method,
        request.path.unwrap().strip_prefix("/ingest?"),
    ) else {
        return Err((404, "page not found".into()));
    };
    let query: HashMap<_, _> = query.split('&').filter_map(|p| p.split_once('=')).collect();
    let name = percent_decode_str(query.get("name").unwrap_or(&"")).decode_utf8_lossy();
    let service = name.split('{').next().unwrap();
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_.-/".contains(c);
    if service.is_empty() || !service.chars().all(is_allowed) {
        return Err((400, "name: invalid application name".into()));
    } else if query.get("format") != Some(&"pprof") {
        return Err((422, "not folded stacks".into()));
    }
    let profile = Pprof::unpack(body);
    match profile.objection() {
        Some(objection) => Err((
            422,
            format!("pushing IngestInput-pprof failed: {objection}"),
        )),
        None => Ok((name.into(), profile)),
    }
}
