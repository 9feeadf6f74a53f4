//! Runs that outlive their connection: a recorder writes each to a log, and viewers read from that.

mod log;
mod memory;
mod recorder;
#[cfg(feature = "redis")]
mod redis;
mod viewer;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use agui_core::RunInput;
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use uuid::Uuid;

use self::log::{Batch, END_ID, Log, LogError, Terms};
use crate::Endpoint;
use crate::body::RunBody;
use crate::endpoint::schedulable;
use crate::request::Refusal;

const TOKEN_HEADER: &str = "agui-resume-token";

/// Where [resumable](Endpoint::resumable) runs are kept, and for how long. Clones share the log.
///
/// Whoever has a run's token may read and stop it.
///
/// ```
/// use agui_server::{Endpoint, Resumable};
///
/// let endpoint = Endpoint::new(|_, run| async move { run.say("Hello").await })
///     .resumable(Resumable::in_memory().grace(std::time::Duration::from_secs(10)));
/// ```
#[derive(Clone)]
#[must_use]
pub struct Resumable {
    log: Arc<dyn Log>,
    terms: Terms,
}

impl Resumable {
    /// Keeps runs in this process, in at most 256 MiB.
    pub fn in_memory() -> Self {
        Self::in_memory_of(256 << 20)
    }

    /// Keeps runs in this process, in at most `bytes`. The oldest ended runs make room for others.
    pub fn in_memory_of(bytes: usize) -> Self {
        Self { log: Arc::new(memory::Memory::new(bytes)), terms: Terms::default() }
    }

    /// Keeps runs in Redis Streams, so that any replica can serve them. It connects when first used.
    #[cfg(feature = "redis")]
    pub fn redis(client: ::redis::Client) -> Self {
        Self { log: Arc::new(redis::Redis::new(client)), terms: Terms::default() }
    }

    /// Keeps a run for this long after its end. The default is five minutes.
    pub fn retention(mut self, retention: Duration) -> Self {
        self.terms.retention = schedulable(retention);
        self
    }

    /// Cancels a run that nobody has watched for this long. The default is 30 s.
    pub fn grace(mut self, grace: Duration) -> Self {
        self.terms.grace = schedulable(grace);
        self
    }

    /// Ends a run with an error when its frames pass this size. The default is 32 MiB.
    pub fn max_run_size(mut self, bytes: usize) -> Self {
        self.terms.max_run_size = bytes;
        self
    }

    pub(crate) async fn start(
        &self,
        endpoint: &Endpoint,
        input: RunInput,
        head: Parts,
    ) -> Result<Response, Refusal> {
        let token = Uuid::new_v4();
        self.log.create(token, self.terms).await?;
        // Nothing may fail once the agent runs, or the client would have no token to stop it with.
        let (reader, _) = self.log.open(token, self.terms).await?.ok_or_else(unknown)?;
        let run = match endpoint.start(input, head) {
            Ok(session) => RunBody(session),
            Err(refusal) => {
                self.log
                    .append(token, Some(Batch { last: 0, frames: Bytes::new() }), self.terms)
                    .await?;
                return Err(refusal);
            }
        };
        tokio::spawn(recorder::record(run, token, self.clone()));
        Ok(([(TOKEN_HEADER, token.simple().to_string())], viewer::respond(reader, 0, endpoint))
            .into_response())
    }

    /// Attaches to a run, or stops it.
    pub(crate) async fn answer(
        &self,
        endpoint: &Endpoint,
        token: &str,
        head: &Parts,
    ) -> Result<Response, Refusal> {
        let token = Uuid::try_parse(token).map_err(|_| unknown())?;
        if head.method == Method::DELETE {
            return self
                .log
                .stop(token, self.terms)
                .await?
                .then(|| StatusCode::NO_CONTENT.into_response())
                .ok_or_else(unknown);
        }
        let (reader, last) = self.log.open(token, self.terms).await?.ok_or_else(unknown)?;
        let after = match head.headers.get("last-event-id").map(|id| id.to_str().unwrap_or("?")) {
            None | Some("") => Some(0),
            // This is what makes an `EventSource` stop reconnecting.
            Some(END_ID) => return Ok(StatusCode::NO_CONTENT.into_response()),
            Some(id) => id.parse().ok().filter(|&after| after <= last),
        };
        let after = after.ok_or_else(|| {
            Refusal::new(StatusCode::BAD_REQUEST, "the run has no event with this Last-Event-ID")
        })?;
        Ok(viewer::respond(reader, after, endpoint))
    }
}

/// The token of a request to attach or to stop.
pub(crate) fn token_in(head: &Parts) -> Option<&str> {
    let query = head.uri.query().filter(|_| matches!(head.method, Method::GET | Method::DELETE))?;
    query.split('&').find_map(|pair| pair.strip_prefix("resume="))
}

fn unknown() -> Refusal {
    Refusal::new(StatusCode::NOT_FOUND, "the run is unknown, or has expired")
}

impl From<LogError> for Refusal {
    fn from(LogError(error): LogError) -> Self {
        tracing::error!(%error, "the log of runs failed");
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "runs cannot be kept right now")
    }
}

impl fmt::Debug for Resumable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Resumable").field("terms", &self.terms).finish_non_exhaustive()
    }
}
