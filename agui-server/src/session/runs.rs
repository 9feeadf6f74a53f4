//! The runs that are under way.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::shared::Session;

/// Cancels the runs of the endpoints that it is [given to](crate::Endpoint::runs). Clones share them.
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
}

#[derive(Debug, Default)]
struct Entries {
    sessions: HashMap<u64, Arc<Session>>,
    next_key: u64,
    is_closed: bool,
}

impl Runs {
    /// No runs yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// The number of runs whose agent or finish hook is still at work.
    pub fn active(&self) -> usize {
        self.0.entries.lock().sessions.len()
    }

    /// Stops a run's agent, closes what is open and ends the run as cancelled. Returns whether there
    /// was such a run. Clients choose both ids, so check first that the thread is the caller's.
    pub fn cancel(&self, thread_id: &str, run_id: &str) -> bool {
        self.cancel_where(|session| session.thread_id == thread_id && session.run_id == run_id)
    }

    /// Cancels every run, answers new requests with 503, and waits for the finish hooks.
    pub async fn shutdown(&self) {
        self.0.entries.lock().is_closed = true;
        self.0.closed.notify_waiters();
        let emptied = self.0.emptied.notified();
        if self.cancel_where(|_| true) {
            emptied.await;
        }
    }

    pub(crate) async fn closed(&self) {
        let closed = self.0.closed.notified();
        if !self.0.entries.lock().is_closed {
            closed.await;
        }
    }

    pub(crate) fn register(&self, session: &Arc<Session>) -> Option<Registration> {
        let mut entries = self.0.entries.lock();
        if entries.is_closed {
            return None;
        }
        entries.next_key += 1;
        let key = entries.next_key;
        entries.sessions.insert(key, session.clone());
        Some(Registration { runs: self.clone(), key })
    }

    fn cancel_where(&self, is_meant: impl Fn(&Session) -> bool) -> bool {
        // Cancelling takes each session's lock, which must not wait under this one.
        let entries = self.0.entries.lock();
        let meant =
            Vec::from_iter(entries.sessions.values().filter(|session| is_meant(session)).cloned());
        drop(entries);
        for session in &meant {
            session.cancel();
        }
        !meant.is_empty()
    }
}

pub(crate) struct Registration {
    runs: Runs,
    key: u64,
}

impl Drop for Registration {
    fn drop(&mut self) {
        let mut entries = self.runs.0.entries.lock();
        entries.sessions.remove(&self.key);
        if entries.is_closed && entries.sessions.is_empty() {
            self.runs.0.emptied.notify_waiters();
        }
    }
}
