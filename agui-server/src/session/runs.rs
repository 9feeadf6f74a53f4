//! The runs that are under way.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::key::RunKey;
use super::shared::Session;
use crate::meter::Meter;
use crate::refusal::Refusal;

/// Stops the runs of the endpoints that it is [given to](crate::Endpoint::runs). Clones share them.
/// Those endpoints also count together for their [limits](crate::Endpoint::max_runs).
///
/// ```no_run
/// # use agui_server::{Endpoint, Runs};
/// # async fn serve(endpoint: Endpoint, signal: impl Future<Output = ()> + Send + 'static) -> std::io::Result<()> {
/// let runs = Runs::new();
/// let app = axum::Router::new().route_service("/agent", endpoint.runs(&runs));
/// let shutdown = async move {
///     signal.await;
///     runs.shutdown().await;
/// };
/// axum::serve(agui_server::listen("127.0.0.1:3000").await?, app).with_graceful_shutdown(shutdown).await
/// # }
/// ```
#[derive(Clone, Debug, Default)]
pub struct Runs(Arc<Registry>);

#[derive(Debug, Default)]
struct Registry {
    entries: Mutex<Entries>,
    closed: Notify,
    emptied: Notify,
    request_bytes: Meter,
    #[cfg(feature = "websocket")]
    sockets: Meter,
}

#[derive(Debug, Default)]
struct Entries {
    /// A run that is still being admitted has no session.
    sessions: HashMap<RunKey, Option<Arc<Session>>>,
    /// Those that were stopped while they were being admitted.
    stopped_early: HashSet<RunKey>,
    is_closed: bool,
}

impl Runs {
    /// No runs yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// The number of runs whose agent or hooks are still at work.
    pub fn active(&self) -> usize {
        self.0.entries.lock().sessions.len()
    }

    /// Stops a run's agent, closes what is open and ends the run as cancelled. Returns whether this
    /// process has such a run.
    pub fn stop(&self, key: RunKey) -> bool {
        let mut entries = self.0.entries.lock();
        match entries.sessions.get(&key).cloned() {
            Some(Some(session)) => {
                drop(entries);
                session.cancel();
            }
            Some(None) => _ = entries.stopped_early.insert(key),
            None => return false,
        }
        true
    }

    /// [Stops](Self::stop) the run that a client gave these ids, for a front end that knows no others.
    /// Check first that the thread is the caller's.
    ///
    /// If several runs have these ids, none is stopped, since any may be another user's.
    pub fn cancel(&self, thread_id: &str, run_id: &str) -> bool {
        let meant = self
            .sessions_where(|session| session.thread_id == thread_id && session.run_id == run_id);
        let [session] = &meant[..] else { return false };
        session.cancel();
        true
    }

    /// Cancels every run, and answers new requests with 503. It returns once the finish hooks have
    /// returned, and the endings of resumable runs are in their log.
    pub async fn shutdown(&self) {
        self.0.entries.lock().is_closed = true;
        self.0.closed.notify_waiters();
        for session in self.sessions_where(|_| true) {
            session.cancel();
        }
        self.drained().await;
    }

    /// Waits until shutdown has begun.
    pub(crate) async fn closed(&self) {
        let closed = self.0.closed.notified();
        if !self.0.entries.lock().is_closed {
            closed.await;
        }
    }

    /// Waits until shutdown has begun, and no run is left.
    pub(crate) async fn drained(&self) {
        self.closed().await;
        let emptied = self.0.emptied.notified();
        if self.active() > 0 {
            emptied.await;
        }
    }

    /// Makes room for one more run, unless there are `limit` already.
    pub(crate) fn reserve(&self, limit: usize) -> Result<Slot, Refusal> {
        let key = RunKey::random();
        let mut entries = self.0.entries.lock();
        if entries.is_closed {
            return Err(Refusal::shutting_down());
        }
        if entries.sessions.len() >= limit {
            drop(entries);
            return Err(Refusal::busy("max_runs"));
        }
        entries.sessions.insert(key, None);
        Ok(Slot { runs: self.clone(), key })
    }

    pub(crate) fn request_bytes(&self) -> &Meter {
        &self.0.request_bytes
    }

    #[cfg(feature = "websocket")]
    pub(crate) fn sockets(&self) -> &Meter {
        &self.0.sockets
    }

    /// Copies, since cancelling takes each session's lock, which must not wait under this one.
    fn sessions_where(&self, is_meant: impl Fn(&Session) -> bool) -> Vec<Arc<Session>> {
        let entries = self.0.entries.lock();
        entries.sessions.values().flatten().filter(|session| is_meant(session)).cloned().collect()
    }
}

/// A run's place among the [`Runs`]. Shutdown waits until it is dropped.
#[derive(Debug)]
pub(crate) struct Slot {
    runs: Runs,
    pub key: RunKey,
}

impl Slot {
    /// Lets the session be stopped. It is so at once if that was asked for in the meantime.
    pub fn fill(&self, session: &Arc<Session>) {
        let mut entries = self.runs.0.entries.lock();
        entries.sessions.insert(self.key, Some(session.clone()));
        if entries.is_closed || entries.stopped_early.contains(&self.key) {
            drop(entries);
            session.cancel();
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut entries = self.runs.0.entries.lock();
        entries.sessions.remove(&self.key);
        entries.stopped_early.remove(&self.key);
        if entries.is_closed && entries.sessions.is_empty() {
            self.runs.0.emptied.notify_waiters();
        }
    }
}
