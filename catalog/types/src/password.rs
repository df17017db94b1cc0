//! A password as the catalog keeps it: PostgreSQL's form of a SCRAM-SHA-256 verifier, which is enough to check the
//! password and not enough to sign in.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

pub const MECHANISM: &str = "SCRAM-SHA-256";

pub struct ScramKeys {
    pub iterations: u32,
    pub salt: Vec<u8>,
    pub stored_key: [u8; 32],
    pub server_key: [u8; 32],
}

impl ScramKeys {
    pub fn parse(verifier: &str) -> Option<Self> {
        let [MECHANISM, iterations, salt, stored_key, server_key] = verifier.split(['$', ':']).collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let key = |text| BASE64.decode(text).ok()?.try_into().ok();
        let (iterations, salt) = (iterations.parse().ok()?, BASE64.decode(salt).ok()?);
        Some(Self { iterations, salt, stored_key: key(stored_key)?, server_key: key(server_key)? })
    }
}

/// With a new salt. A client may send a verifier in place of a password, as psql's `\password` does.
pub fn verifier_of(password: &[u8]) -> String {
    match str::from_utf8(password) {
        Ok(verifier) if ScramKeys::parse(verifier).is_some() => verifier.to_owned(),
        _ => postgres_protocol::password::scram_sha_256(password),
    }
}
