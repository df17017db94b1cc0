//! Mixed-up ports: tells a program that is no node what it has reached, in its own protocol.

use std::io;

use bytes::BufMut;
use fulmar_types::SqlState;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

const ADVICE: &str = "this port is for the nodes of a Fulmar cluster (--cluster-listen); SQL is served at --listen";
/// How a PostgreSQL client's requests for SSL and for GSS encryption start.
const ENCRYPTION_REQUEST: [u8; 7] = [0, 0, 0, 8, 0x04, 0xd2, 0x16];
const MAX_DISCARDED_BYTES: u64 = 16 << 10;

/// Says what a server is from the `start` of its answer to our greeting.
pub fn describe_server(start: [u8; 8]) -> &'static str {
    match start {
        [b'E', 0, ..] => "that is an SQL port, not the port of --cluster-listen",
        [b'H', b'T', b'T', b'P', ..] => "that is an HTTP port, not the port of --cluster-listen",
        _ => "it is not a Fulmar node",
    }
}

/// Answers a client whose first bytes were `start`, and says what it is.
pub async fn turn_away(mut stream: TcpStream, start: [u8; 8]) -> &'static str {
    let is_sql_client = start.starts_with(&[0, 0]);
    let answered = async {
        if is_sql_client {
            answer_sql_client(&mut stream, start).await?;
        } else {
            stream.write_all(format!("HTTP/1.0 400 Bad Request\r\n\r\n{ADVICE}\n").as_bytes()).await?;
        }
        // Closing with input unread would reset the connection, and the answer could be lost.
        stream.shutdown().await?;
        tokio::io::copy(&mut stream.take(MAX_DISCARDED_BYTES), &mut tokio::io::sink()).await
    };
    // The answer is a courtesy.
    let _ = answered.await;
    if is_sql_client { "it is an SQL client, and belongs at --listen" } else { "it is not a Fulmar node" }
}

async fn answer_sql_client(stream: &mut TcpStream, mut start: [u8; 8]) -> io::Result<()> {
    // A client shows no error that comes in place of the answer to one of these.
    while start.starts_with(&ENCRYPTION_REQUEST) {
        stream.write_all(b"N").await?;
        stream.read_exact(&mut start).await?;
    }
    let fields = format!("SFATAL\0C{}\0M{ADVICE}\0\0", SqlState::ProtocolViolation.code());
    let mut message = vec![b'E'];
    message.put_u32(4 + fields.len() as u32);
    message.put_slice(fields.as_bytes());
    stream.write_all(&message).await
}
