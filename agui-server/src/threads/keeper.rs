//! The store as this process uses it: with time-outs, and with the leases of its runs kept alive.

use std::sync::{Arc, Weak};
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};

use super::recent::{Recent, Remembered};
use super::record::{Extent, Loaded};
use super::store::{Lease, StoreError, Stored, ThreadKey, ThreadStore};
use crate::refusal::Refusal;
use crate::session::Session;

/// How long the thread of a replica that has died stays busy.
pub(super) const LEASE: Duration = Duration::from_secs(5);
/// This is also how soon a run learns that another replica was asked to stop it.
const RENEWAL_PERIOD: Duration = Duration::from_millis(500);
const CALL_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Keeper {
    pub store: Box<dyn ThreadStore>,
    pub recent: Mutex<Recent>,
    held: Mutex<Held>,
}

#[derive(Default)]
struct Held {
    /// The runs of this process that have a lease, by the name that they hold it under.
    runs: HashMap<String, (ThreadKey, Weak<Session>)>,
    is_renewing: bool,
}

impl Keeper {
    pub fn new(store: impl ThreadStore) -> Self {
        Self { store: Box::new(store), recent: Mutex::default(), held: Mutex::default() }
    }

    pub async fn load(
        &self,
        key: &ThreadKey,
        extent: Extent,
    ) -> Result<Option<Loaded>, StoreError> {
        let stored = in_time(self.store.load(key, 0)).await?;
        let is_alive = |holder: &str| self.held.lock().runs.contains_key(holder);
        stored.map(|stored| Loaded::read(&key.id, stored, extent, is_alive)).transpose()
    }

    /// The thread as this process left it, if it is free and nobody has written it since. Its list
    /// of open `interrupts` is not kept up.
    pub async fn take_recent(&self, key: &ThreadKey) -> Result<Option<Loaded>, StoreError> {
        let Some(Remembered { loaded, last_record }) = self.recent.lock().take(key) else {
            return Ok(None);
        };
        let stored = in_time(self.store.load(key, loaded.record_count - 1)).await?;
        Ok((stored == Some(Stored { records: vec![last_record], lease: None })).then_some(loaded))
    }

    /// Renews the holder's lease until it is [forgotten](Self::forget).
    pub fn hold(self: &Arc<Self>, holder: &str, key: &ThreadKey) {
        let mut held = self.held.lock();
        held.runs.insert(holder.into(), (key.clone(), Weak::new()));
        if !held.is_renewing {
            held.is_renewing = true;
            tokio::spawn(self.clone().renew_all());
        }
    }

    /// Lets the holder's run be stopped.
    pub fn set_session(&self, holder: &str, session: &Arc<Session>) {
        if let Some((_, known)) = self.held.lock().runs.get_mut(holder) {
            *known = Arc::downgrade(session);
        }
    }

    pub fn forget(&self, holder: &str) {
        self.held.lock().runs.remove(holder);
    }

    /// Whether the lease's run has been stopped or has ended, as far as this process can tell.
    pub fn is_stopping(&self, lease: &Lease) -> bool {
        let here = self.session_of(&lease.holder);
        lease.is_stopped || here.is_some_and(|session| session.lock().is_stopped())
    }

    /// The holder's run, if that is in this process.
    fn session_of(&self, holder: &str) -> Option<Arc<Session>> {
        self.held.lock().runs.get(holder)?.1.upgrade()
    }

    /// Stops the thread's run at once if that is in this process, and returns whether it is.
    pub fn cancel_here(&self, key: &ThreadKey) -> bool {
        let held = self.held.lock();
        let own = held.runs.values().filter(|(other, _)| other == key);
        let sessions = Vec::from_iter(own.filter_map(|(_, session)| session.upgrade()));
        drop(held);
        for session in &sessions {
            session.cancel();
        }
        !sessions.is_empty()
    }

    /// One write renews them all, however many runs there are.
    async fn renew_all(self: Arc<Self>) {
        loop {
            sleep(RENEWAL_PERIOD).await;
            let holders = {
                let mut held = self.held.lock();
                held.is_renewing = !held.runs.is_empty();
                Vec::from_iter(held.runs.keys().cloned())
            };
            if holders.is_empty() {
                return;
            }
            let leases = match in_time(self.store.renew(&holders, LEASE)).await {
                Ok(leases) => leases,
                Err(error) => {
                    tracing::warn!(%error, "the leases on threads could not be renewed");
                    continue;
                }
            };
            // A run whose lease is gone has had its thread deleted or taken over.
            let wanted = leases.iter().filter(|lease| !lease.is_stopped);
            let wanted: HashSet<_> = wanted.map(|lease| &lease.holder).collect();
            for holder in holders.iter().filter(|holder| !wanted.contains(holder)) {
                if let Some(session) = self.session_of(holder) {
                    session.cancel();
                }
            }
        }
    }
}

pub(super) async fn in_time<T>(
    call: impl Future<Output = Result<T, StoreError>>,
) -> Result<T, StoreError> {
    timeout(CALL_TIMEOUT, call)
        .await
        .unwrap_or_else(|_| Err("the store did not answer in time".into()))
}

pub(super) fn store_failed(error: StoreError) -> Refusal {
    tracing::error!(%error, "the store of threads failed");
    Refusal::unavailable("conversations cannot be reached right now")
}
