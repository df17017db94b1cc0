//! A client that sends exactly the bytes it is told to, and prints each answer as a few words.

use std::io::{BufReader, Read, Write};
use std::net::TcpStream;

use bytes::Buf;

use crate::server::PATIENCE;

pub const VERSION_3_0: u32 = 3 << 16;

pub fn message(kind: u8, parts: &[&[u8]]) -> Vec<u8> {
    [&[kind][..], &packet(parts)].concat()
}

/// A message with no type, as at start-up.
pub fn packet(parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    [&(body.len() as u32 + 4).to_be_bytes()[..], &body].concat()
}

pub fn startup(version: u32, parameters: &[(&str, &str)]) -> Vec<u8> {
    let pairs: String = parameters.iter().map(|(name, value)| format!("{name}\0{value}\0")).collect();
    packet(&[&version.to_be_bytes(), pairs.as_bytes(), &[0]])
}

pub fn query(sql: &str) -> Vec<u8> {
    message(b'Q', &[sql.as_bytes(), &[0]])
}

pub fn parse(name: &str, sql: &str) -> Vec<u8> {
    message(b'P', &[format!("{name}\0{sql}\0\0\0").as_bytes()])
}

pub fn bind(portal: &str, statement: &str, parameters: &[&str]) -> Vec<u8> {
    bind_as(portal, statement, &[], &parameters.iter().map(|text| text.as_bytes()).collect::<Vec<_>>(), &[])
}

pub fn bind_as(portal: &str, statement: &str, formats: &[u16], values: &[&[u8]], results: &[u16]) -> Vec<u8> {
    let codes = |codes: &[u16]| -> Vec<u8> {
        [codes.len() as u16].iter().chain(codes).flat_map(|code| code.to_be_bytes()).collect()
    };
    let mut body = [format!("{portal}\0{statement}\0").into_bytes(), codes(formats)].concat();
    body.extend((values.len() as u16).to_be_bytes());
    for value in values {
        body.extend((value.len() as u32).to_be_bytes().iter().chain(*value));
    }
    message(b'B', &[&body, &codes(results)])
}

pub fn execute(portal: &str, max_rows: u32) -> Vec<u8> {
    message(b'E', &[portal.as_bytes(), &[0], &max_rows.to_be_bytes()])
}

/// Parse, Bind and Execute, all unnamed.
pub fn run(sql: &str) -> Vec<u8> {
    [parse("", sql), bind("", "", &[]), execute("", 0)].concat()
}

/// `target` is `S` or `P`, and then the name.
pub fn describe(target: &str) -> Vec<u8> {
    message(b'D', &[target.as_bytes(), &[0]])
}

pub fn close(target: &str) -> Vec<u8> {
    message(b'C', &[target.as_bytes(), &[0]])
}

pub fn sync() -> Vec<u8> {
    message(b'S', &[])
}

pub fn flush() -> Vec<u8> {
    message(b'H', &[])
}

pub struct Client {
    pub stream: BufReader<TcpStream>,
    /// The process id and secret of BackendKeyData.
    pub key: Vec<u8>,
    /// The fields of the last error, each after its code.
    pub error: Vec<String>,
}

impl Client {
    /// Has sent nothing yet.
    pub fn open(address: &str) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_nodelay(true).unwrap();
        Self { stream: BufReader::new(stream), key: Vec::new(), error: Vec::new() }
    }

    pub fn connect(address: &str) -> Self {
        let mut client = Self::open(address);
        let greeting = client.exchange(&[startup(VERSION_3_0, &[("user", "postgres")])]);
        assert!(greeting.ends_with("Z I"), "{greeting}");
        client
    }

    pub fn send(&mut self, messages: &[Vec<u8>]) {
        self.stream.get_mut().write_all(&messages.concat()).unwrap();
    }

    pub fn query(&mut self, sql: &str) -> String {
        self.exchange(&[query(sql)])
    }

    /// Sends the messages in one write, and returns the answers up to ReadyForQuery.
    pub fn exchange(&mut self, messages: &[Vec<u8>]) -> String {
        self.send(messages);
        self.until("Z")
    }

    /// The answers up to the first that starts with `last`, or else up to `closed`.
    pub fn until(&mut self, last: &str) -> String {
        let mut answers = vec![self.next()];
        while answers.last().is_some_and(|answer| !answer.starts_with(last) && answer != "closed") {
            answers.push(self.next());
        }
        answers.join(", ")
    }

    pub fn next(&mut self) -> String {
        let mut header = [0; 5];
        if let Err(error) = self.stream.read_exact(&mut header) {
            assert_ne!(error.kind(), std::io::ErrorKind::WouldBlock, "the server does not answer");
            return "closed".to_owned();
        }
        let mut body = vec![0; (&header[1..]).get_u32() as usize - 4];
        self.stream.read_exact(&mut body).unwrap();
        let words = [char::from(header[0]).to_string()].into_iter().chain(self.summarize(header[0], &body));
        words.collect::<Vec<_>>().join(" ")
    }

    fn summarize(&mut self, kind: u8, mut body: &[u8]) -> Vec<String> {
        let printable = |bytes: &[u8]| bytes.escape_ascii().to_string();
        let strings = |body: &[u8]| body.split(|&byte| byte == 0).map(printable).collect::<Vec<_>>();
        match kind {
            b'C' | b'S' => strings(&body[..body.len() - 1]),
            b'Z' | b'd' => vec![printable(body)],
            b'v' => [format!("{:#x}", body.get_u32())].into_iter().chain(strings(&body[4..])).collect(),
            b't' => (0..body.get_u16()).map(|_| body.get_u32().to_string()).collect(),
            b'E' | b'N' => {
                self.error = strings(body);
                let field = |code| self.error.iter().find_map(|field| field.strip_prefix(code)).unwrap().to_owned();
                vec![field('S'), field('C')]
            }
            b'K' => {
                self.key = body.to_vec();
                Vec::new()
            }
            b'T' => (0..body.get_u16())
                .map(|_| {
                    let name = strings(body).swap_remove(0);
                    let mut field = body.split_off(..name.len() + 19).unwrap();
                    field.advance(name.len() + 7);
                    format!("{name}:{}{}", field.get_u32(), if field[7] == 1 { ":binary" } else { "" })
                })
                .collect(),
            b'D' => (0..body.get_u16())
                .map(|_| match usize::try_from(body.get_i32()) {
                    Ok(length) => printable(body.split_off(..length).unwrap()),
                    Err(_) => "NULL".to_owned(),
                })
                .collect(),
            _ => Vec::new(),
        }
    }
}
