//! A connection's first packets: encryption requests, a cancel request, or a login.

use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use fulmar_engine::{Engine, Login, Proof, Session};
use fulmar_types::{Error, Result, SqlState, parse_bool};
use pgwire::messages::cancel::CancelRequest;
use pgwire::messages::response::{GssEncResponse, SslResponse};
use pgwire::messages::startup::{
    Authentication, BackendKeyData, GssEncRequest, NegotiateProtocolVersion, ParameterStatus, SASLInitialResponse,
    SecretKey, SslRequest, Startup,
};
use pgwire::messages::{DecodeContext, Message};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::encryption::{ALPN, Encryption};
use super::frontend::{decode, violation};
use super::scram::{self, Scram};
use super::socket::Socket;
use super::stream::Stream;
use super::{Host, Stop};

const NEWEST_MINOR_VERSION: u16 = 2;
const TLS_HANDSHAKE_RECORD: u8 = 0x16;

/// Starts TLS if the server has it and the client asks. Nothing is read ahead until that is settled, so no byte that
/// came in the clear can pass for an encrypted one. None if the client has left or its handshake failed.
pub async fn open(mut stream: TcpStream, encryption: Option<&Encryption>) -> Option<Socket> {
    let Some(encryption) = encryption else { return Some(Socket::new(Stream::Plain(stream))) };
    let mut first = [0];
    stream.peek(&mut first).await.ok()?;
    let is_direct = first == [TLS_HANDSHAKE_RECORD];
    if !is_direct {
        let request = |code: i32| (8 << 32 | code as u64).to_be_bytes();
        let mut start = [0; 8];
        stream.read_exact(&mut start).await.ok()?;
        if start == request(GssEncRequest::BODY_MAGIC_NUMBER) {
            stream.write_all(b"N").await.ok()?;
            stream.read_exact(&mut start).await.ok()?;
        }
        if start != request(SslRequest::BODY_MAGIC_NUMBER) {
            return Some(Socket::new(Stream::Plain(stream)).after_reading(&start));
        }
        stream.write_all(b"S").await.ok()?;
    }
    let stream = encryption.acceptor.accept(stream).await.ok()?;
    (!is_direct || stream.get_ref().1.alpn_protocol() == Some(ALPN)).then(|| Socket::new(Stream::Tls(stream.into())))
}

pub async fn negotiate(
    socket: &mut Socket,
    host: &Host,
    is_loopback: bool,
    encryption: Option<&Encryption>,
) -> Result<Session, Stop> {
    let (mut asked_for_ssl, mut asked_for_gss) = (encryption.is_some(), encryption.is_some());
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
                if let Ok(Some(request)) = CancelRequest::decode(&mut packet, &DecodeContext::default())
                    && let Ok(engine) = host
                {
                    engine.cancel(request.pid, &request.secret_key.to_bytes());
                }
                return Err(Stop::Gone);
            }
            version if version >> 16 == 3 => {
                let login = Login { offers_tls: encryption.is_some(), ..read_login(socket, packet)? };
                let engine = host.as_ref().map_err(|refusal| refusal())?;
                Box::pin(sign_in(socket, engine, &login.user, is_loopback, encryption)).await?;
                return Ok(start_session(socket, engine, &login)?);
            }
            version => {
                let (major, minor) = ((version >> 16) as u16, version as u16);
                let message = format!("unsupported frontend protocol {major}.{minor}: server supports 3.0 to 3.2");
                return Err(Stop::Fatal(Error::new(SqlState::FeatureNotSupported, message)));
            }
        }
        socket.flush().await?;
    }
}

pub fn serves_data_only() -> Error {
    Error::new(SqlState::CannotConnectNow, "this node takes no clients without the root role")
        .detail("It is a data server.")
        .hint("Connect to a root, which fulmar.nodes lists.")
}

pub fn starting_up() -> Error {
    Error::new(SqlState::CannotConnectNow, "the database system is starting up")
        .detail("This node is waiting to hear from a majority of its cluster, or is catching up with it.")
}

fn read_login(socket: &mut Socket, mut packet: BytesMut) -> Result<Login> {
    let malformed = || violation("invalid startup packet layout: expected terminator as last byte");
    if !packet.ends_with(&[0, 0]) {
        return Err(malformed());
    }
    let startup = Startup::decode(&mut packet, &DecodeContext::default()).ok().flatten().ok_or_else(malformed)?;
    let minor = startup.protocol_number_minor.min(NEWEST_MINOR_VERSION);

    let (client, server) = (socket.stream().tcp().peer_addr().ok(), socket.stream().tcp().local_addr().ok());
    let encryption = socket.stream().encryption();
    let mut login =
        Login { secret_bytes: if minor < 2 { 4 } else { 32 }, client, server, encryption, ..Login::default() };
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
    Ok(login)
}

/// A role that does not exist fails as a wrong password does, so that a guess learns nothing.
async fn sign_in(
    socket: &mut Socket,
    engine: &Engine,
    user: &str,
    is_loopback: bool,
    encryption: Option<&Encryption>,
) -> Result<(), Stop> {
    if encryption.is_some_and(|encryption| encryption.is_required) && !socket.is_encrypted() {
        let error = Error::new(SqlState::InvalidAuthorizationSpecification, "this server requires TLS");
        return Err(Stop::Fatal(error.hint("Connect with sslmode=verify-full or sslmode=require.")));
    }
    let binding =
        encryption.filter(|_| socket.is_encrypted()).and_then(|encryption| encryption.channel_binding.as_deref());
    match engine.proof_for(user, is_loopback).await {
        Proof::Nothing => Ok(()),
        Proof::Password(verifier) => authenticate(socket, user, Scram::new(&verifier, binding)?).await,
        Proof::Impossible(secret) => authenticate(socket, user, Scram::impossible(&secret, user, binding)).await,
    }
}

async fn authenticate(socket: &mut Socket, user: &str, scram: Scram<'_>) -> Result<(), Stop> {
    let text = |bytes: &[u8]| String::from_utf8(bytes.to_vec()).map_err(|_| scram::malformed());
    socket.output.send(Authentication::SASL(scram.mechanisms()));
    let first: SASLInitialResponse = decode(socket.sasl_response().await?)?;
    let challenge = scram.challenge(&first.auth_method, &text(&first.data.unwrap_or_default())?)?;
    socket.output.send(Authentication::SASLContinue(challenge.message.clone().into()));
    let last = text(&socket.sasl_response().await?)?;
    let Some(signature) = scram.verify(&challenge, &last)? else {
        let error = Error::new(SqlState::InvalidPassword, format!("password authentication failed for user {user:?}"));
        tracing::warn!("{error}");
        return Err(Stop::Fatal(error));
    };
    socket.output.send(Authentication::SASLFinal(signature.into()));
    Ok(())
}

fn start_session(socket: &mut Socket, engine: &Arc<Engine>, login: &Login) -> Result<Session> {
    let mut session = engine.connect(login)?;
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
