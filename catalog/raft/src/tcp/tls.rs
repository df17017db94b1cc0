//! A node's certificate, and TLS between nodes.
//!
//! Nodes do not check who issued each other's certificates. The handshake binds its proof of the cluster key to the TLS
//! session, so whoever relays between two sessions fails that proof, whatever certificate it shows.

use std::fmt::Display;
use std::io;
use std::path::Path;
use std::sync::Arc;

use fulmar_types::{Error, Result, SqlState};
use tokio::net::TcpStream;
use tokio_rustls::rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use tokio_rustls::rustls::crypto::{self, WebPkiSupportedAlgorithms};
use tokio_rustls::rustls::pki_types::pem::{self, PemObject};
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use tokio_rustls::rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio_rustls::rustls::{self, ClientConfig, DigitallySignedStruct, ServerConfig, SignatureScheme, version};
use tokio_rustls::{TlsAcceptor, TlsConnector, TlsStream};

const EXPORTER_LABEL: &[u8] = b"EXPORTER-fulmar-cluster-key";

/// A secret that only the two ends of one TLS session share.
pub(super) type SessionSecret = [u8; 32];

#[derive(Clone, Debug)]
pub struct Tls {
    identity: Arc<CertifiedKey>,
    server: Arc<ServerConfig>,
    client: Arc<ClientConfig>,
}

impl Tls {
    /// Reads two PEM files: a chain that starts with the node's own certificate, and that certificate's private key.
    pub fn load(certificate: &Path, key: &Path) -> Result<Self> {
        let unreadable = |what: &str, path: &Path, error| {
            let reason = match error {
                pem::Error::NoItemsFound => "the file has none in PEM form".to_owned(),
                pem::Error::Io(error) => error.to_string(),
                other => other.to_string(),
            };
            invalid(format_args!("cannot read {what} from {}: {reason}", path.display()))
        };
        let chain = CertificateDer::pem_file_iter(certificate)
            .and_then(Iterator::collect::<Result<Vec<_>, _>>)
            .and_then(|chain| if chain.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(chain) })
            .map_err(|error| unreadable("a certificate", certificate, error))?;
        let secret = PrivateKeyDer::from_pem_file(key).map_err(|error| unreadable("a private key", key, error))?;
        Self::new(chain, secret).map_err(|error| {
            let (certificate, key) = (certificate.display(), key.display());
            invalid(format_args!("cannot use the certificate in {certificate} with the key in {key}: {error}"))
        })
    }

    pub(super) fn new(chain: Vec<CertificateDer<'static>>, key: PrivateKeyDer<'static>) -> Result<Self, rustls::Error> {
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but the store's client links it already")]
        let provider = Arc::new(crypto::ring::default_provider());
        let identity = Arc::new(CertifiedKey::from_der(chain, key, &provider)?);
        let server = ServerConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(identity.clone())));
        // In earlier versions a relay could give two sessions the same secret.
        let client = ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&[&version::TLS13])?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(AnyIssuer(provider.signature_verification_algorithms)))
            .with_no_client_auth();
        Ok(Self { identity, server: Arc::new(server), client: Arc::new(client) })
    }

    /// For serving another protocol under the same certificate.
    pub fn server_config(&self) -> ServerConfig {
        (*self.server).clone()
    }

    /// The node's own certificate, in DER.
    pub fn certificate(&self) -> &[u8] {
        &self.identity.cert[0]
    }

    pub(super) async fn connect(&self, stream: TcpStream) -> io::Result<(TlsStream<TcpStream>, SessionSecret)> {
        let name = ServerName::from(stream.peer_addr()?.ip());
        let stream = TlsConnector::from(self.client.clone()).connect(name, stream).await?;
        let secret = stream.get_ref().1.export_keying_material([0; 32], EXPORTER_LABEL, None);
        Ok((stream.into(), secret.map_err(io::Error::other)?))
    }

    pub(super) async fn accept(&self, stream: TcpStream) -> io::Result<(TlsStream<TcpStream>, SessionSecret)> {
        let stream = TlsAcceptor::from(self.server.clone()).accept(stream).await?;
        let secret = stream.get_ref().1.export_keying_material([0; 32], EXPORTER_LABEL, None);
        Ok((stream.into(), secret.map_err(io::Error::other)?))
    }
}

fn invalid(message: impl Display) -> Error {
    Error::new(SqlState::ConfigFileError, message.to_string())
}

/// Accepts any certificate whose private key the server holds.
#[derive(Debug)]
struct AnyIssuer(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AnyIssuer {
    fn verify_server_cert(
        &self,
        _end_entity: &CertificateDer<'_>,
        _intermediates: &[CertificateDer<'_>],
        _server_name: &ServerName<'_>,
        _ocsp_response: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
