//! What `--store` names.

use std::env;
use std::path::PathBuf;
use std::sync::Arc;

use fulmar_types::{Error, Result, SqlState};
use object_store::ObjectStore;
use object_store::path::Path;
use url::Url;

use super::{Objects, s3};

#[derive(Clone, Debug, Default)]
pub enum StoreLocation {
    /// `files` in the data folder.
    #[default]
    Default,
    Folder(PathBuf),
    Objects(Objects),
}

impl StoreLocation {
    /// A path, `file:///path` or `s3://bucket/prefix`. The last reads the `AWS_*` variables, and makes no request.
    pub fn parse(text: &str) -> Result<Self> {
        let variables =
            env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        Self::parse_with(text, variables)
    }

    /// All of an object store. Errors call it `name`.
    pub fn objects(store: Arc<dyn ObjectStore>, name: &str) -> Self {
        Self::Objects(Objects::new(store, Path::default(), name))
    }

    pub(super) fn parse_with(text: &str, variables: impl Iterator<Item = (String, String)>) -> Result<Self> {
        let invalid = |why: &str| {
            Error::new(SqlState::InvalidParameterValue, format!("invalid store \"{text}\": {why}"))
                .hint("A store is a folder or s3://bucket/prefix.")
        };
        let Some((scheme, rest)) = text.split_once("://") else {
            return match text {
                "" => Err(invalid("it is empty")),
                _ if text.starts_with("s3:") => Err(invalid("two slashes must follow \"s3:\"")),
                _ => Ok(Self::Folder(text.into())),
            };
        };
        // Not echoed, since it may hold a key.
        let has_user = rest.split_once('@').is_some_and(|(before, _)| before.contains(':') || !before.contains('/'));
        if scheme != "file" && has_user {
            let message = "a store's URL cannot hold keys: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";
            return Err(Error::new(SqlState::InvalidParameterValue, message));
        }
        let url = Url::parse(text).map_err(|error| invalid(&error.to_string()))?;
        if url.query().is_some() || url.fragment().is_some() {
            return Err(invalid("it cannot have a query or a fragment"));
        }
        match url.scheme() {
            "file" => url.to_file_path().map(Self::Folder).map_err(|()| invalid("it names no local folder")),
            "s3" if url.port().is_some() => Err(invalid("a server's address belongs in AWS_ENDPOINT_URL")),
            "s3" => {
                let bucket =
                    url.host_str().filter(|name| !name.is_empty()).ok_or_else(|| invalid("it has no bucket"))?;
                if !bucket.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte)) {
                    return Err(invalid("a bucket's name has only letters, digits, dots, hyphens and underscores"));
                }
                let prefix = Path::from_url_path(url.path()).map_err(|error| invalid(&error.to_string()))?;
                let name = format!("s3://{bucket}/{prefix}");
                let name = name.trim_end_matches('/');
                let client = s3::client(bucket, variables).map_err(|why| {
                    Error::new(SqlState::InvalidParameterValue, format!("cannot use store \"{name}\": {why}"))
                })?;
                Ok(Self::Objects(Objects::new(Arc::new(client), prefix, name)))
            }
            other => Err(invalid(&format!("scheme \"{other}\" is not supported"))),
        }
    }
}
