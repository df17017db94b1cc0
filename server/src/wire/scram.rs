//! The server's side of SCRAM-SHA-256 (RFC 5802 and 7677), with PostgreSQL's form of verifier and of channel binding.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;
use fulmar_types::password::{MECHANISM, ScramKeys};
use fulmar_types::{Error, Result, SqlState};
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

use super::frontend::violation;

const MECHANISM_WITH_BINDING: &str = "SCRAM-SHA-256-PLUS";
const NONCE_BYTES: usize = 18;
/// Those of the verifiers that the server makes.
const SALT_BYTES: usize = 16;
const ITERATIONS: u32 = 4096;

pub struct Scram<'a> {
    keys: ScramKeys,
    /// The hash of the certificate that this connection's TLS showed.
    binding: Option<&'a [u8]>,
}

/// The server's first message, and what the client's answer to it must repeat.
pub struct Challenge {
    pub message: String,
    client_first: String,
    expected_binding: String,
    nonce: String,
}

impl<'a> Scram<'a> {
    pub fn new(verifier: &str, binding: Option<&'a [u8]>) -> Result<Self> {
        let malformed = || Error::new(SqlState::DataCorrupted, "the stored password verifier is malformed");
        Ok(Self { keys: ScramKeys::parse(verifier).ok_or_else(malformed)?, binding })
    }

    /// Runs as for a role with a password, which nobody knows.
    pub fn impossible(secret: &str, user: &str, binding: Option<&'a [u8]>) -> Self {
        let salt = Sha256::new().chain_update(secret).chain_update(user).finalize()[..SALT_BYTES].to_vec();
        Self {
            keys: ScramKeys { iterations: ITERATIONS, salt, stored_key: rand::random(), server_key: rand::random() },
            binding,
        }
    }

    pub fn mechanisms(&self) -> Vec<String> {
        self.binding.map(|_| MECHANISM_WITH_BINDING).into_iter().chain([MECHANISM]).map(str::to_owned).collect()
    }

    pub fn challenge(&self, mechanism: &str, message: &str) -> Result<Challenge> {
        self.challenge_with(mechanism, message, &BASE64.encode(rand::random::<[u8; NONCE_BYTES]>()))
    }

    fn challenge_with(&self, mechanism: &str, message: &str, server_nonce: &str) -> Result<Challenge> {
        let (flag, client_first) = message.split_once(",,").ok_or_else(malformed)?;
        let bound_data = match (mechanism, flag, self.binding) {
            (MECHANISM_WITH_BINDING, "p=tls-server-end-point", Some(hash)) => hash,
            (MECHANISM, "n", _) | (MECHANISM, "y", None) => &[],
            (MECHANISM, "y", Some(_)) => {
                let error = violation("SCRAM channel binding negotiation error");
                return Err(error.detail("The client was not shown the server's offer of channel binding."));
            }
            _ => return Err(violation("client selected an invalid SASL mechanism or channel binding")),
        };
        // The user is the one that the start-up packet named.
        let mut attributes = client_first.split(',');
        attribute(attributes.next(), "n=")?;
        let nonce = [attribute(attributes.next(), "r=")?, server_nonce].concat();
        Ok(Challenge {
            message: format!("r={nonce},s={},i={}", BASE64.encode(&self.keys.salt), self.keys.iterations),
            client_first: client_first.to_owned(),
            expected_binding: BASE64.encode([flag.as_bytes(), b",,", bound_data].concat()),
            nonce,
        })
    }

    /// The server's last message, or None if the password is wrong.
    pub fn verify(&self, challenge: &Challenge, message: &str) -> Result<Option<String>> {
        let (without_proof, proof) = message.rsplit_once(",p=").ok_or_else(malformed)?;
        let proof: [u8; 32] =
            BASE64.decode(proof).ok().and_then(|proof| proof.try_into().ok()).ok_or_else(malformed)?;
        let mut attributes = without_proof.split(',');
        if attribute(attributes.next(), "c=")? != challenge.expected_binding {
            return Err(Error::new(SqlState::InvalidAuthorizationSpecification, "SCRAM channel binding check failed"));
        }
        if attribute(attributes.next(), "r=")? != challenge.nonce {
            return Err(malformed().detail("The nonce does not match."));
        }
        let transcript = [&challenge.client_first, &challenge.message, without_proof].join(",");
        let sign = |key: &[u8]| {
            let mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
            mac.chain_update(&transcript).finalize()
        };
        let signature = sign(&self.keys.stored_key);
        let client_key: Vec<u8> = proof.iter().zip(signature.as_bytes()).map(|(a, b)| a ^ b).collect();
        // The keys are equal if their signatures are, and those are compared in constant time.
        let is_right = sign(&Sha256::digest(client_key)) == signature;
        Ok(is_right.then(|| format!("v={}", BASE64.encode(sign(&self.keys.server_key).into_bytes()))))
    }
}

fn attribute<'a>(text: Option<&'a str>, name: &str) -> Result<&'a str> {
    text.and_then(|text| text.strip_prefix(name)).ok_or_else(malformed)
}

pub fn malformed() -> Error {
    violation("malformed SCRAM message")
}

#[cfg(test)]
mod tests {
    use super::*;

    // The example of RFC 7677, whose password is "pencil".
    const VERIFIER: &str = "SCRAM-SHA-256$4096:W22ZaJ0SNY7soEsUEjb6gQ==$\
        WG5d8oPm3OtcPnkdi4Uo7BkeZkBFzpcXkuLmtbsT4qY=:wfPLwcE6nTWhTAmQ7tl2KeoiWGPlZqQxSrmfPwDl2dU=";
    const FIRST: &str = "n,,n=user,r=rOprNGfwEbeRWgbNEkqO";
    const SERVER_NONCE: &str = "%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0";
    const LAST: &str =
        "c=biws,r=rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0,p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=";

    #[test]
    fn the_standards_example_passes_and_nothing_near_it() {
        let scram = Scram::new(VERIFIER, None).unwrap();
        let challenge = scram.challenge_with(MECHANISM, FIRST, SERVER_NONCE).unwrap();
        assert_eq!(scram.verify(&challenge, LAST).unwrap().unwrap(), "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=");
        for at in 0..LAST.len() {
            for altered in [LAST[..at].to_owned(), [&LAST[..at], "0", &LAST[at + 1..]].concat()] {
                assert!(altered == LAST || !matches!(scram.verify(&challenge, &altered), Ok(Some(_))), "{altered}");
            }
        }
        let another = scram.challenge(MECHANISM, FIRST).unwrap();
        assert!(scram.verify(&another, LAST).is_err(), "a recorded login works again");
    }

    #[test]
    fn channel_binding_cannot_be_stripped_or_claimed() {
        let (bound, plain) = (Scram::new(VERIFIER, Some(b"hash")).unwrap(), Scram::new(VERIFIER, None).unwrap());
        for (scram, mechanism, flag, is_accepted) in [
            (&bound, MECHANISM_WITH_BINDING, "p=tls-server-end-point", true),
            (&bound, MECHANISM_WITH_BINDING, "n", false),
            (&bound, MECHANISM, "n", true),
            (&bound, MECHANISM, "y", false),
            (&plain, MECHANISM, "y", true),
            (&plain, MECHANISM_WITH_BINDING, "p=tls-server-end-point", false),
        ] {
            assert_eq!(scram.challenge(mechanism, &format!("{flag},,n=,r=x")).is_ok(), is_accepted, "{flag}");
        }
    }
}
