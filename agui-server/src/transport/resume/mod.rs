//! Runs that outlive their connection: a recorder writes each to a log, and viewers read from that.

mod log;
mod memory;
mod recorder;
#[cfg(feature = "redis")]
mod redis;
#[cfg(feature = "redis")]
mod stored;
mod viewer;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use agui_core::RunInput;
use http::request::Parts;
use http::{HeaderValue, Method, StatusCode};
use uuid::Uuid;

use self::log::{Batch, Log, LogError, Terms};
use self::viewer::{END_ID, Viewer};
use super::encoding::{Binding, LINES};
use super::host::Host;
use super::response::{Refusal, Response, ResponseBody};
use crate::session::{Session, schedulable};

const TOKEN_HEADER: &str = "agui-resume-token";

/// Where [resumable](crate::Endpoint::resumable) runs are kept, and for how long. Clones share the log.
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

    /// Ends a run with an error when the JSON of its events passes this size. The default is 32 MiB.
    pub fn max_run_size(mut self, bytes: usize) -> Self {
        self.terms.max_run_size = bytes;
        self
    }

    /// Starts a run, and answers with its token and its events.
    pub(crate) async fn start(
        &self,
        host: &Host,
        input: RunInput,
        head: Parts,
        binding: Binding,
    ) -> Result<Response, Refusal> {
        let Recorded { token, viewer, .. } = self.record(host, input, head).await?;
        let mut response = viewer.respond(binding);
        let token = HeaderValue::try_from(token.simple().to_string()).expect("it is hexadecimal");
        response.headers_mut().insert(TOKEN_HEADER, token);
        Ok(response)
    }

    pub(super) async fn record(
        &self,
        host: &Host,
        input: RunInput,
        head: Parts,
    ) -> Result<Recorded, Refusal> {
        let token = Uuid::new_v4();
        self.log.create(token, self.terms).await?;
        // Nothing may fail once the agent runs, or the client would have no token to stop it with.
        let (reader, _) = self.log.open(token, self.terms).await?.ok_or_else(unknown)?;
        let output = match host.start(input, head, LINES.encoder(&*host.dialect, host.limits())) {
            Ok(output) => output,
            Err(refusal) => {
                self.log.append(token, Some(Batch::closing(0)), self.terms).await?;
                return Err(refusal);
            }
        };
        let session = output.0.clone();
        tokio::spawn(recorder::record(output, token, self.log.clone(), self.terms));
        Ok(Recorded { token, session, viewer: Viewer { reader, after: 0, host: host.clone() } })
    }

    /// Attaches to a run, or stops it.
    pub(crate) async fn answer(
        &self,
        host: &Host,
        token: &str,
        head: &Parts,
        binding: Binding,
    ) -> Result<Response, Refusal> {
        let token = Uuid::try_parse(token).map_err(|_| unknown())?;
        if head.method == Method::DELETE {
            let is_known = self.log.stop(token, self.terms).await?;
            return if is_known { Ok(no_content()) } else { Err(unknown()) };
        }
        let (reader, last) = self.log.open(token, self.terms).await?.ok_or_else(unknown)?;
        let after = match head.headers.get("last-event-id").map(|id| id.to_str().unwrap_or("?")) {
            None | Some("") => Some(0),
            // This is what makes an `EventSource` stop reconnecting.
            Some(END_ID) => return Ok(no_content()),
            Some(id) => id.parse().ok().filter(|&after| after <= last),
        };
        let after = after.ok_or_else(|| {
            Refusal::new(StatusCode::BAD_REQUEST, "the run has no event with this Last-Event-ID")
        })?;
        Ok(Viewer { reader, after, host: host.clone() }.respond(binding))
    }
}

/// A run that has just started, with its first viewer.
pub(super) struct Recorded {
    pub token: Uuid,
    #[cfg_attr(not(feature = "websocket"), expect(dead_code))]
    pub session: Arc<Session>,
    pub viewer: Viewer,
}

/// The token of a request to attach or to stop.
pub(crate) fn token_in(head: &Parts) -> Option<&str> {
    let query = head.uri.query().filter(|_| matches!(head.method, Method::GET | Method::DELETE))?;
    query.split('&').find_map(|pair| pair.strip_prefix("resume="))
}

fn no_content() -> Response {
    let mut response = Response::new(ResponseBody::empty());
    *response.status_mut() = StatusCode::NO_CONTENT;
    response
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
