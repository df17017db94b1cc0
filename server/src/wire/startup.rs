//! A connection's first packets: encryption requests, a cancel request, or the start of a session.

use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use fulmar_engine::{Engine, Login, Session};
use fulmar_types::{Error, Result, SqlState, parse_bool};
use pgwire::messages::cancel::CancelRequest;
use pgwire::messages::response::{GssEncResponse, SslResponse};
use pgwire::messages::startup::{
    Authentication, BackendKeyData, GssEncRequest, NegotiateProtocolVersion, ParameterStatus, SecretKey, SslRequest,
    Startup,
};
use pgwire::messages::{DecodeContext, Message};

use super::Stop;
use super::frontend::violation;
use super::socket::Socket;

const NEWEST_MINOR_VERSION: u16 = 2;

pub async fn negotiate(socket: &mut Socket, engine: &Arc<Engine>) -> Result<Session, Stop> {
    let (mut asked_for_ssl, mut asked_for_gss) = (false, false);
    loop {
        let mut packet = socket.startup_packet().await?;
        match i32::from_be_bytes([packet[4], packet[5], packet[6], packet[7]]) {
            SslRequest::BODY_MAGIC_NUMBER if !asked_for_ssl => {
                asked_for_ssl = true;
                socket.output.send(SslResponse::Refuse);
            }
            GssEncRequest::BODY_MAGIC_NUMBER if !asked_for_gss => {
                asked_for_gss = true;
                socket.output.send(GssEncResponse::Refuse);
            }
            _ if CancelRequest::is_cancel_request_packet(&packet) => {
                // There is no answer, so that a guess learns nothing.
                if let Ok(Some(request)) = CancelRequest::decode(&mut packet, &DecodeContext::default()) {
                    engine.cancel(request.pid, &request.secret_key.to_bytes());
                }
                return Err(Stop::Gone);
            }
            version if version >> 16 == 3 => return Ok(start_session(socket, engine, packet)?),
            version => {
                let (major, minor) = ((version >> 16) as u16, version as u16);
                let message = format!("unsupported frontend protocol {major}.{minor}: server supports 3.0 to 3.2");
                return Err(Stop::Fatal(Error::new(SqlState::FeatureNotSupported, message)));
            }
        }
        socket.flush().await?;
    }
}

fn start_session(socket: &mut Socket, engine: &Arc<Engine>, mut packet: BytesMut) -> Result<Session> {
    let malformed = || violation("invalid startup packet layout: expected terminator as last byte");
    if !packet.ends_with(&[0, 0]) {
        return Err(malformed());
    }
    let startup = Startup::decode(&mut packet, &DecodeContext::default()).ok().flatten().ok_or_else(malformed)?;
    let minor = startup.protocol_number_minor.min(NEWEST_MINOR_VERSION);

    let mut login = Login { secret_bytes: if minor < 2 { 4 } else { 32 }, ..Login::default() };
    let mut extensions = Vec::new();
    for (name, value) in startup.parameters {
        match name.as_str() {
            "user" => login.user = value,
            "database" => login.database = value,
            // First, so that a parameter of its own wins.
            "options" => drop(login.settings.splice(..0, parse_options(&value)?)),
            "replication" if parse_bool(&value) == Some(false) => {}
            "replication" => return Err(Error::unsupported("replication")),
            _ if name.starts_with("_pq_.") => extensions.push(name),
            _ => login.settings.push((name, value)),
        }
    }
    if minor < startup.protocol_number_minor || !extensions.is_empty() {
        socket.output.send(NegotiateProtocolVersion::new(Startup::PROTOCOL_VERSION_3_0 | i32::from(minor), extensions));
    }
    if login.user.is_empty() {
        let message = "no PostgreSQL user name specified in startup packet";
        return Err(Error::new(SqlState::InvalidAuthorizationSpecification, message));
    }
    if login.database.is_empty() {
        login.database.clone_from(&login.user);
    }

    let mut session = engine.connect(&login)?;
    socket.output.send(Authentication::Ok);
    for (name, value) in session.take_changed_settings() {
        socket.output.send(ParameterStatus::new(name.to_owned(), value));
    }
    socket.output.send(BackendKeyData::new(session.pid(), SecretKey::Bytes(Bytes::copy_from_slice(session.secret()))));
    Ok(session)
}

/// Reads `-c name=value` and `--name=value`. A backslash keeps a space within a word.
fn parse_options(options: &str) -> Result<Vec<(String, String)>> {
    let mut words = vec![String::new()];
    let mut characters = options.chars();
    while let Some(character) = characters.next() {
        match (character, words.last_mut()) {
            ('\\', Some(word)) => word.extend(characters.next()),
            (_, Some(word)) if !character.is_ascii_whitespace() => word.push(character),
            _ => words.push(String::new()),
        }
    }
    let mut words = words.iter().map(String::as_str).filter(|word| !word.is_empty());
    let mut settings = Vec::new();
    while let Some(word) = words.next() {
        let assignment = if word == "-c" { words.next() } else { word.strip_prefix("-c").or(word.strip_prefix("--")) };
        let Some((name, value)) = assignment.and_then(|assignment| assignment.split_once('=')) else {
            let message = format!("invalid command-line argument for server process: {word}");
            return Err(Error::new(SqlState::SyntaxError, message).hint("Write each option as -c name=value."));
        };
        settings.push((name.replace('-', "_"), value.to_owned()));
    }
    Ok(settings)
}
