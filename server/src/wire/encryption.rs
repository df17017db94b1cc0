//! TLS for SQL clients.

use std::sync::Arc;

use fulmar_raft::Tls;
use sha2::{Digest, Sha256, Sha384, Sha512};
use tokio_rustls::TlsAcceptor;

/// A client that starts with TLS, and no SSLRequest, must ask for this protocol.
pub const ALPN: &[u8] = b"postgresql";

// The object identifiers of signature algorithms, but for their last byte.
const RSA: &[u8] = &[0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 0x01, 0x01];
const ECDSA: &[u8] = &[0x2a, 0x86, 0x48, 0xce, 0x3d, 0x04, 0x03];

pub struct Encryption {
    pub acceptor: TlsAcceptor,
    /// What ties a password's proof to this server's certificate. Not every kind of certificate has one.
    pub channel_binding: Option<Vec<u8>>,
    pub is_required: bool,
}

impl Encryption {
    pub fn new(tls: &Tls, is_required: bool) -> Self {
        let mut config = tls.server_config();
        config.alpn_protocols = vec![ALPN.to_vec()];
        Self { acceptor: Arc::new(config).into(), channel_binding: end_point_hash(tls.certificate()), is_required }
    }
}

/// RFC 5929's `tls-server-end-point`: the certificate under the hash of its own signature, or SHA-256 for a weak one.
fn end_point_hash(certificate: &[u8]) -> Option<Vec<u8>> {
    let (fields, _) = der_value(certificate)?;
    let (_signed_part, rest) = der_value(fields)?;
    let (identifier, _) = der_value(der_value(rest)?.0)?;
    match identifier.split_last()? {
        (4 | 5 | 11, RSA) | (2, ECDSA) => Some(Sha256::digest(certificate).to_vec()),
        (12, RSA) | (3, ECDSA) => Some(Sha384::digest(certificate).to_vec()),
        (13, RSA) | (4, ECDSA) => Some(Sha512::digest(certificate).to_vec()),
        _ => None,
    }
}

/// The contents of the first DER value, and what follows it.
fn der_value(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    match *bytes {
        [_, length @ ..=0x7f, ref rest @ ..] => rest.split_at_checked(length.into()),
        [_, 0x81, length, ref rest @ ..] => rest.split_at_checked(length.into()),
        [_, 0x82, high, low, ref rest @ ..] => rest.split_at_checked(u16::from_be_bytes([high, low]).into()),
        _ => None,
    }
}
