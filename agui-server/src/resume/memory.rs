//! The log of a single process.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until, timeout};
use uuid::Uuid;

use super::log::{Batch, Log, LogError, Reader, Terms};

/// About what a run and a batch cost beside their frames.
const RUN_OVERHEAD: usize = 512;
const BATCH_OVERHEAD: usize = 64;
const BATCHES_IN_READ: usize = 16;

pub(super) struct Memory(Arc<Mutex<Runs>>);

struct Runs {
    by_token: HashMap<Uuid, Record>,
    /// The runs that have ended, by when they expire.
    ended: BTreeSet<(Instant, Uuid)>,
    room: usize,
}

struct Record {
    batches: Vec<Batch>,
    size: usize,
    changed: Arc<Notify>,
    watched_at: Instant,
    is_stopped: bool,
}

impl Memory {
    pub fn new(room: usize) -> Self {
        Self(Arc::new(Mutex::new(Runs { by_token: HashMap::new(), ended: BTreeSet::new(), room })))
    }
}

impl Runs {
    fn reserve(&mut self, size: usize) -> Result<(), LogError> {
        while self.room < size {
            let (_, oldest) =
                self.ended.pop_first().ok_or_else(|| LogError("the log is full".into()))?;
            self.remove(oldest);
        }
        self.room -= size;
        Ok(())
    }

    fn remove(&mut self, token: Uuid) {
        if let Some(record) = self.by_token.remove(&token) {
            self.room += record.size;
            record.changed.notify_waiters();
        }
    }

    fn get(&mut self, token: Uuid) -> Result<&mut Record, LogError> {
        self.by_token
            .get_mut(&token)
            .ok_or_else(|| LogError("the run has been dropped from the log".into()))
    }
}

#[async_trait]
impl Log for Memory {
    async fn create(&self, token: Uuid, _: Terms) -> Result<(), LogError> {
        let mut runs = self.0.lock();
        runs.reserve(RUN_OVERHEAD)?;
        let record = Record {
            batches: Vec::new(),
            size: RUN_OVERHEAD,
            changed: Arc::default(),
            watched_at: Instant::now(),
            is_stopped: false,
        };
        runs.by_token.insert(token, record);
        Ok(())
    }

    async fn append(
        &self,
        token: Uuid,
        batch: Option<Batch>,
        terms: Terms,
    ) -> Result<bool, LogError> {
        let mut runs = self.0.lock();
        let size = batch
            .as_ref()
            .filter(|batch| !batch.frames.is_empty())
            .map_or(0, |batch| batch.frames.len() + BATCH_OVERHEAD);
        runs.get(token)?;
        runs.reserve(size).inspect_err(|_| runs.remove(token))?;
        if batch.as_ref().is_some_and(|batch| batch.frames.is_empty()) {
            let (expiry, log) = (Instant::now() + terms.retention, Arc::downgrade(&self.0));
            runs.ended.insert((expiry, token));
            tokio::spawn(async move {
                sleep_until(expiry).await;
                let Some(log) = log.upgrade() else { return };
                let mut runs = log.lock();
                runs.ended.remove(&(expiry, token));
                runs.remove(token);
            });
        }
        let record = runs.get(token)?;
        if let Some(batch) = batch {
            record.size += size;
            record.batches.push(batch);
            record.changed.notify_waiters();
        }
        Ok(!record.is_stopped && record.watched_at.elapsed() < terms.grace)
    }

    async fn open(
        &self,
        token: Uuid,
        terms: Terms,
    ) -> Result<Option<(Box<dyn Reader>, u64)>, LogError> {
        let runs = self.0.lock();
        let Some(record) = runs.by_token.get(&token) else { return Ok(None) };
        let reader = Cursor { runs: self.0.clone(), changed: record.changed.clone(), token, terms };
        Ok(Some((Box::new(reader), record.batches.last().map_or(0, |batch| batch.last))))
    }

    async fn stop(&self, token: Uuid, _: Terms) -> Result<bool, LogError> {
        Ok(self.0.lock().get(token).map(|record| record.is_stopped = true).is_ok())
    }
}

struct Cursor {
    runs: Arc<Mutex<Runs>>,
    changed: Arc<Notify>,
    token: Uuid,
    terms: Terms,
}

#[async_trait]
impl Reader for Cursor {
    async fn read(&mut self, after: u64) -> Result<Vec<Batch>, LogError> {
        let changed = self.changed.notified();
        let batches: Vec<_> = {
            let mut runs = self.runs.lock();
            let record = runs.get(self.token)?;
            record.watched_at = Instant::now();
            let seen = record
                .batches
                .partition_point(|batch| batch.last <= after && !batch.frames.is_empty());
            record.batches[seen..].iter().take(BATCHES_IN_READ).cloned().collect()
        };
        if batches.is_empty() {
            _ = timeout(self.terms.read_wait(), changed).await;
        }
        Ok(batches)
    }
}
