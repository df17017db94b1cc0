//! Makes an S3 client from the `AWS_*` variables.

use std::io;
use std::sync::LazyLock;
use std::time::Duration;

use fulmar_raft::cores;
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::client::SpawnedReqwestConnector;
use object_store::{BackoffConfig, ClientOptions, RetryConfig};
use tokio::runtime::{Builder, Runtime};
use url::Url;

/// The client repeats a single request, such as one part of an upload, a few times in quick succession. Waiting out a
/// longer failure is left to [`super::retry`], as are all time limits.
const QUICK_RETRIES: RetryConfig = RetryConfig {
    backoff: BackoffConfig {
        init_backoff: Duration::from_millis(20),
        max_backoff: Duration::from_millis(200),
        base: 2.0,
    },
    max_retries: 2,
    retry_timeout: Duration::from_secs(10),
};

/// A pooled connection is driven by the runtime that opened it. Were that the caller's, a lookup's request could wait
/// behind a scan or a merge on their low-priority threads.
static CONNECTIONS: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
    Builder::new_multi_thread().worker_threads(cores().min(8)).thread_name("store").enable_all().build()
});

/// The error says which variable is wrong, and never holds a key.
pub(super) fn client(bucket: &str, variables: impl Iterator<Item = (String, String)>) -> Result<AmazonS3, String> {
    // Whoever names an http:// endpoint has asked for plain text. AWS_ALLOW_HTTP=false still forbids it.
    let options = ClientOptions::new().with_timeout_disabled().with_allow_http(true);
    let mut builder = AmazonS3Builder::new().with_client_options(options).with_retry(QUICK_RETRIES);
    for (name, value) in variables.filter(|(name, value)| name.starts_with("AWS_") && !value.is_empty()) {
        let Ok(key) = name.to_ascii_lowercase().parse() else { continue };
        check_value(key, &value).map_err(|why| format!("{name} {why}"))?;
        builder = builder.with_config(key, value);
    }
    require_credentials(&builder)?;
    let runtime = CONNECTIONS.as_ref().map_err(|error| format!("could not start its threads: {error}"))?;
    let connector = SpawnedReqwestConnector::new(runtime.handle().clone());
    builder.with_http_connector(connector).with_bucket_name(bucket).build().map_err(|error| error.to_string())
}

/// The client panics when it signs a request whose address or headers are malformed.
fn check_value(key: Key, value: &str) -> Result<(), &'static str> {
    let is_printable = value.bytes().all(|byte| byte.is_ascii_graphic());
    match key {
        Key::Endpoint | Key::S3Endpoint => match Url::parse(value) {
            Ok(url) if !url.username().is_empty() || url.password().is_some() => Err("cannot hold a user or password"),
            Ok(url) if is_printable && matches!(url.scheme(), "http" | "https") => Ok(()),
            _ => Err("must be an http:// or https:// URL"),
        },
        Key::AccessKeyId | Key::Token | Key::Region | Key::DefaultRegion if !is_printable => {
            Err("has a space or an unprintable character")
        }
        _ => Ok(()),
    }
}

/// Left to itself, a client without keys asks the link-local metadata address for them.
fn require_credentials(builder: &AmazonS3Builder) -> Result<(), &'static str> {
    let has = |key| builder.get_config_value(&key).is_some();
    let has_role = (has(Key::WebIdentityTokenFile) && has(Key::RoleArn))
        || has(Key::ContainerCredentialsRelativeUri)
        || (has(Key::ContainerCredentialsFullUri) && has(Key::ContainerAuthorizationTokenFile))
        || has(Key::MetadataEndpoint);
    match (has(Key::AccessKeyId), has(Key::SecretAccessKey)) {
        (true, false) => Err("AWS_SECRET_ACCESS_KEY is not set"),
        (false, true) => Err("AWS_ACCESS_KEY_ID is not set"),
        (false, false) if !has_role => {
            Err("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_METADATA_ENDPOINT to use the machine's role")
        }
        _ => Ok(()),
    }
}
