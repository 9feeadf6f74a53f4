//! Runs that outlive their connection.
//!
//! ```text
//! agent → recorder → log → follower (on another replica)
//!             └─→ feed ←──────┘
//!                  └─→ viewers, which read the log only to catch up
//! ```

mod feed;
mod follower;
pub mod log;
mod recorder;
mod tail;
mod terms;
mod viewer;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use http::request::Parts;
use http::{Method, StatusCode};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};
use tracing::Instrument;

use self::feed::Feeds;
use self::log::{LogError, MemoryLog, RunLog, Token};
use self::recorder::{Recorder, SizeLimit};
use self::tail::{End, Tail};
#[cfg(feature = "threads")]
pub(crate) use self::terms::run_lost;
use self::terms::{PATIENCE, RETRY_PAUSE, Terms, retry};
use self::viewer::{END_ID, Viewer};
use super::encoding::{Binding, LINES};
use super::host::Host;
use super::response::{Response, no_content, set_header};
use crate::agent::Admission;
use crate::meter::Charge;
use crate::refusal::Refusal;
use crate::session::{Session, schedulable};

const TOKEN_HEADER: &str = "agui-resume-token";
/// How long an attach waits for events that its client has, and that a failover took from the log.
const REPAIR_WAIT: Duration = Duration::from_secs(4);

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
    feeds: Arc<Feeds>,
    terms: Terms,
}

/// Settings.
impl Resumable {
    /// Keeps runs in `log`.
    pub fn new(log: impl RunLog) -> Self {
        Self { feeds: Arc::new(Feeds::new(log)), terms: Terms::default() }
    }

    /// Keeps runs in this process, in at most 256 MiB.
    pub fn in_memory() -> Self {
        Self::in_memory_of(256 << 20)
    }

    /// Keeps runs in this process, in a [`MemoryLog`] of at most `bytes`.
    pub fn in_memory_of(bytes: usize) -> Self {
        Self::new(MemoryLog::new(bytes))
    }

    /// Keeps runs in a [`RedisLog`](log::RedisLog), so that any replica can serve them.
    #[cfg(feature = "redis")]
    pub fn redis(client: ::redis::Client) -> Self {
        Self::new(log::RedisLog::new(client))
    }

    /// Keeps a run for this long after its end. The default is five minutes.
    pub fn retention(mut self, retention: Duration) -> Self {
        self.terms.retention = schedulable(retention);
        self
    }

    /// Cancels a run that nobody has watched for this long. The default is 30 s, or ten minutes on
    /// an endpoint that keeps threads.
    pub fn grace(mut self, grace: Duration) -> Self {
        self.terms.grace = Some(schedulable(grace));
        self
    }

    /// Ends a run with an error when the JSON of its events would pass this size. The default is 32 MiB.
    pub fn max_run_size(mut self, bytes: usize) -> Self {
        self.terms.max_run_size = bytes;
        self
    }

    /// Answers 503 while this many clients read runs in this process, whether they started them or
    /// attached. The default is 32,768.
    pub fn max_viewers(mut self, count: usize) -> Self {
        self.terms.max_viewers = count;
        self
    }
}

/// Requests.
impl Resumable {
    /// Starts a run, and answers with its token and its events.
    pub(crate) async fn start(
        &self,
        host: &Arc<Host>,
        admission: Admission,
        binding: Binding,
    ) -> Result<Response, Refusal> {
        let Recorded { token, session, viewer } = self.record(host, admission).await?;
        let mut response = viewer.respond(binding);
        set_header(&mut response, TOKEN_HEADER, token);
        Ok(host.with_run_headers(response, session.key))
    }

    pub(super) async fn record(
        &self,
        host: &Arc<Host>,
        admission: Admission,
    ) -> Result<Recorded, Refusal> {
        let (token, terms) = (Token(admission.token), self.terms);
        let grace = terms.grace_of(admission.has_thread());
        let counted = self.count_viewer()?;
        let create = retry(PATIENCE, || self.feeds.log.create(token, terms.keep_while_open()));
        host.launcher.unless_closed(async { create.await.map_err(log_failed) }).await?;

        // Nothing may fail once the agent runs, or the client would have no token to stop it with.
        let encoder = LINES.encoder(host.payloads(&admission.input));
        let encoder = Box::new(SizeLimit { encoder, room: terms.max_run_size });
        let (slot, (confirm, receipt)) = (admission.slot.clone(), oneshot::channel());
        let output = host.launcher.start(admission, encoder, Some(receipt));
        let session = output.0.clone();
        let (feed, _) = self.feeds.open(token, Tail::default(), Arc::downgrade(&session));
        let viewer = Viewer::new(feed.clone(), 0, host, counted);
        let recorder = Recorder { feed, terms, grace, receipt: Some(confirm) };
        let span = tracing::error_span!("recorder", agui.run.key = %session.key);
        tokio::spawn(recorder.run(output, slot).instrument(span));
        Ok(Recorded { token, session, viewer })
    }

    /// Attaches to a run, or stops it.
    pub(crate) async fn answer(
        &self,
        host: &Arc<Host>,
        token: &str,
        head: &Parts,
    ) -> Result<Response, Refusal> {
        let token = token.parse().map_err(|_| unknown())?;
        if head.method == Method::DELETE {
            return if self.stop(token).await? { Ok(no_content()) } else { Err(unknown()) };
        }
        let after = match head.headers.get("last-event-id").map(|id| id.to_str().unwrap_or("?")) {
            None | Some("") => 0,
            // This is what makes an `EventSource` stop reconnecting.
            Some(END_ID) => return Ok(no_content()),
            Some(id) => id.parse().or(Err(no_such_event()))?,
        };
        Ok(self.attach(host, token, after).await?.respond(Binding::Sse))
    }

    fn count_viewer(&self) -> Result<Charge, Refusal> {
        self.feeds
            .viewers
            .count_one(self.terms.max_viewers)
            .ok_or_else(|| Refusal::busy("max_viewers"))
    }

    async fn stop(&self, token: Token) -> Result<bool, Refusal> {
        if let Some(session) = self.feeds.get(token).and_then(|feed| feed.session.upgrade()) {
            session.cancel();
            return Ok(true);
        }
        retry(PATIENCE, || self.feeds.log.stop(token)).await.map_err(log_failed)
    }

    pub(crate) async fn attach(
        &self,
        host: &Arc<Host>,
        token: Token,
        after: u64,
    ) -> Result<Viewer, Refusal> {
        let counted = self.count_viewer()?;
        // A client that has seen events shows that the run existed, so its writer may put it back.
        let may_come_back = after > 0 && self.feeds.log.can_lose_writes();
        let deadline = Instant::now() + REPAIR_WAIT;
        let feed = loop {
            match follower::follow(&self.feeds, token, self.terms).await.map_err(log_failed)? {
                Some(feed) => break feed,
                None if may_come_back && Instant::now() < deadline => sleep(RETRY_PAUSE).await,
                None => return Err(unknown()),
            }
        };

        let mut tail = feed.tail.subscribe();
        _ = timeout(REPAIR_WAIT, tail.wait_for(|tail| after <= tail.last || tail.end.is_some()))
            .await;
        let Tail { last, end, .. } = *tail.borrow();
        match end {
            Some(End::Unreachable) => Err(log_unavailable()),
            // The viewer of a lost run is told so, whatever it has seen.
            None | Some(End::Whole) if after > last => Err(no_such_event()),
            _ => Ok(Viewer::new(feed, after, host, counted)),
        }
    }
}

/// A run that has just started, with its first viewer.
pub(super) struct Recorded {
    pub token: Token,
    pub session: Arc<Session>,
    pub viewer: Viewer,
}

/// The token of a request to attach or to stop.
pub(crate) fn token_in(head: &Parts) -> Option<&str> {
    let query = head.uri.query().filter(|_| matches!(head.method, Method::GET | Method::DELETE))?;
    query.split('&').find_map(|pair| pair.strip_prefix("resume="))
}

fn unknown() -> Refusal {
    Refusal::new(StatusCode::NOT_FOUND, "the run is unknown, or has expired")
}

fn no_such_event() -> Refusal {
    Refusal::new(StatusCode::BAD_REQUEST, "the run has no event with this Last-Event-ID")
}

fn log_failed(error: LogError) -> Refusal {
    tracing::error!(%error, "the log of runs failed");
    log_unavailable()
}

fn log_unavailable() -> Refusal {
    Refusal::unavailable("runs cannot be kept right now")
}

impl fmt::Debug for Resumable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Resumable").field("terms", &self.terms).finish_non_exhaustive()
    }
}
