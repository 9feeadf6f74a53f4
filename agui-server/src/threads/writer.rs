//! Appends one run's records to its thread, each exactly once.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tokio::time::{Instant, sleep};

use super::keeper::{Keeper, LEASE, in_time};
use super::record::{Loaded, Record};
use super::store::{Append, StoreError, ThreadKey};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const MAX_PAUSE: Duration = Duration::from_secs(1);

pub(super) struct Writer {
    pub keeper: Arc<Keeper>,
    pub key: ThreadKey,
    pub holder: String,
    pub token: Option<String>,
    /// How many records the thread has.
    pub index: u64,
    /// The bytes of its records, with those that are queued.
    pub size: usize,
    pub last_written: String,
    unsent: VecDeque<Unsent>,
    /// The first of those was sent without an answer, so the store may have it.
    is_in_doubt: bool,
}

struct Unsent {
    json: String,
    title: String,
    lease: Duration,
}

#[derive(Debug)]
pub(super) enum WriteError {
    /// Another run has written the thread, or it has been deleted.
    Conflict,
    Store(StoreError),
}

impl Writer {
    pub fn new(keeper: &Arc<Keeper>, key: &ThreadKey, holder: String, loaded: &Loaded) -> Self {
        let (keeper, key) = (keeper.clone(), key.clone());
        Self {
            keeper,
            key,
            holder,
            token: None,
            index: loaded.record_count,
            size: loaded.size,
            last_written: String::new(),
            unsent: VecDeque::new(),
            is_in_doubt: false,
        }
    }

    /// Queues a record. Unless it `keeps_lease`, it must be the last.
    pub fn push(&mut self, record: &Record, keeps_lease: bool) {
        let json = serde_json::to_string(record).expect("a record has only strings as keys");
        let lease = if keeps_lease { LEASE } else { Duration::ZERO };
        self.size += json.len();
        self.unsent.push_back(Unsent { json, title: record.title(), lease });
    }

    /// Writes what is queued. A store that fails is tried again until `patience` has run out.
    pub async fn flush(&mut self, patience: Duration) -> Result<(), WriteError> {
        let (deadline, mut pause) = (Instant::now() + patience, FIRST_PAUSE);
        while !self.unsent.is_empty() {
            match self.write_first().await {
                Ok(true) => {}
                Ok(false) => return Err(WriteError::Conflict),
                Err(error) if Instant::now() + pause > deadline => {
                    return Err(WriteError::Store(error));
                }
                Err(error) => {
                    tracing::warn!(%error, "a thread could not be saved, and is tried again");
                    sleep(pause).await;
                    pause = MAX_PAUSE.min(pause * 2);
                }
            }
        }
        Ok(())
    }

    /// Finds out, without writing, whether the store has all that was queued.
    pub async fn confirm(&mut self) -> Result<bool, StoreError> {
        if self.is_in_doubt {
            let stored = in_time(self.keeper.store.load(&self.key, self.index)).await?;
            let found = stored.as_ref().and_then(|stored| stored.records.first());
            if found.is_some() && found == self.unsent.front().map(|first| &first.json) {
                self.advance();
            }
        }
        Ok(self.unsent.is_empty())
    }

    async fn write_first(&mut self) -> Result<bool, StoreError> {
        let (index, first) = (self.index, &self.unsent[0]);
        let append = Append {
            key: &self.key,
            index,
            record: &first.json,
            holder: &self.holder,
            token: self.token.as_deref(),
            lease: first.lease,
            title: &first.title,
            updated: SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros()
                as i64,
        };
        let was_in_doubt = std::mem::replace(&mut self.is_in_doubt, true);
        if in_time(self.keeper.store.append(append)).await? {
            self.advance();
        } else if was_in_doubt {
            self.confirm().await?;
        }
        self.is_in_doubt = false;
        Ok(self.index > index)
    }

    fn advance(&mut self) {
        self.last_written = self.unsent.pop_front().map(|first| first.json).unwrap_or_default();
        self.index += 1;
        self.is_in_doubt = false;
    }
}
