//! Repeats what an object store fails to do, for a bounded time.
//!
//! Every operation may be repeated: a name is only ever given one content. The clock is tokio's and the jitter comes
//! from the object's name, so a simulated run replays.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use fulmar_types::{Error, Result, SqlState};
use object_store::Error as StoreError;
use tokio::time::{Instant, sleep, timeout};

/// How long the store may be silent within one attempt.
pub(super) const SILENCE: Duration = Duration::from_secs(5);
/// No attempt starts later than this after the first, unless it is the second.
pub(super) const PATIENCE: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// An upload shows no progress until it ends, so it gets the time that it would take at this rate.
const SLOWEST_BYTES_PER_SECOND: u64 = 512 << 10;

/// Why an attempt failed.
#[derive(Debug)]
pub(super) enum Failure {
    Store(StoreError),
    Silent(Duration),
}

impl Failure {
    /// The client gives 5xx, 429 and broken connections no kind of their own.
    pub fn may_pass(&self) -> bool {
        match self {
            Self::Store(StoreError::Generic { .. }) => !matches!(self.s3_code().as_deref(), Some("NoSuchBucket")),
            Self::Store(_) => false,
            Self::Silent(_) => true,
        }
    }

    /// A missing bucket is 404 too, but is not an answer about the object.
    pub fn is_no_such_object(&self) -> bool {
        matches!(self, Self::Store(StoreError::NotFound { .. })) && self.s3_code().as_deref() != Some("NoSuchBucket")
    }

    fn s3_code(&self) -> Option<String> {
        let Self::Store(error) = self else { return None };
        element(&error.to_string(), "Code").map(str::to_owned)
    }

    /// S3 may echo the key's id and the signed request, so only the code and message of its answer are kept.
    fn cause(&self) -> String {
        let error = match self {
            Self::Silent(time) => return format!("the store did not answer for {} s", time.as_secs()),
            Self::Store(_) if self.is_no_such_object() => return "no such object".into(),
            Self::Store(error) => error,
        };
        let text = error.to_string();
        if let Some(code) = element(&text, "Code") {
            return element(&text, "Message").map_or_else(|| code.into(), |message| format!("{code}: {message}"));
        }
        let innermost = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source()).last();
        let text = innermost.map_or(text, ToString::to_string);
        text.split(['<', '\n']).next().unwrap_or_default().trim_end_matches([' ', ':']).into()
    }

    pub fn into_error(self, action: &str, url: &str) -> Error {
        let message = format!("could not {action} \"{url}\": {}", self.cause());
        match self {
            _ if self.is_no_such_object() => Error::new(SqlState::UndefinedFile, message),
            Self::Store(StoreError::PermissionDenied { .. } | StoreError::Unauthenticated { .. }) => {
                Error::new(SqlState::IoError, message)
                    .hint("Check the server's AWS_* variables and the bucket's policy.")
            }
            _ => Error::new(SqlState::IoError, message),
        }
    }
}

fn element<'a>(xml: &'a str, tag: &str) -> Option<&'a str> {
    Some(xml.split_once(&format!("<{tag}>"))?.1.split_once('<')?.0)
}

/// Waits for one step of an attempt, which sends `bytes`.
pub(super) async fn answer<T>(bytes: usize, step: impl Future<Output = Result<T, StoreError>>) -> Result<T, Failure> {
    let limit = SILENCE + Duration::from_secs(bytes as u64 / SLOWEST_BYTES_PER_SECOND);
    timeout(limit, step).await.map_err(|_| Failure::Silent(limit))?.map_err(Failure::Store)
}

pub(super) async fn repeat<T, F>(action: &str, url: &str, mut attempt: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = Result<T, Failure>>,
{
    let (start, mut longest, mut attempts) = (Instant::now(), FIRST_PAUSE, 0);
    loop {
        let failure = match attempt().await {
            Ok(output) => return Ok(output),
            Err(failure) if failure.may_pass() => failure,
            Err(failure) => return Err(failure.into_error(action, url)),
        };
        attempts += 1;
        let pause = jittered(longest, url, attempts);
        if attempts > 1 && start.elapsed() + pause >= PATIENCE {
            let detail = format!("{attempts} attempts failed in {} s.", start.elapsed().as_secs());
            return Err(failure.into_error(action, url).detail(detail));
        }
        sleep(pause).await;
        longest = LONGEST_PAUSE.min(2 * longest);
    }
}

/// Between half of `longest` and all of it.
fn jittered(longest: Duration, url: &str, attempts: u32) -> Duration {
    let mut hasher = DefaultHasher::new();
    (url, attempts).hash(&mut hasher);
    longest * (128 + u32::from(hasher.finish() as u8) / 2) / 256
}
