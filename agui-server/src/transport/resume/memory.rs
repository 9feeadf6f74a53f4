//! The log of a single process.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep_until, timeout};
use uuid::Uuid;

use super::log::{Batch, Log, LogError, Reader, Terms};

/// About what a run and a batch cost beside their payloads.
const RUN_OVERHEAD: usize = 512;
const BATCH_OVERHEAD: usize = 64;
const BATCHES_IN_READ: usize = 8;

pub(super) struct Memory(Arc<Mutex<Runs>>);

struct Runs {
    by_token: HashMap<Uuid, Record>,
    /// The runs that have ended, by when they expire.
    ended: BTreeSet<(Instant, Uuid)>,
    /// The bytes that are free.
    room: usize,
    /// What the runs that have ended take up.
    reclaimable: usize,
}

struct Record {
    batches: Vec<Batch>,
    size: usize,
    changed: Arc<Notify>,
    watched_at: Instant,
    is_stopped: bool,
    /// Once no more will be added: when it expires, and the task that waits for that.
    expiry: Option<(Instant, AbortHandle)>,
}

impl Memory {
    pub fn new(room: usize) -> Self {
        Self(Arc::new(Mutex::new(Runs {
            by_token: HashMap::new(),
            ended: BTreeSet::new(),
            room,
            reclaimable: 0,
        })))
    }
}

impl Runs {
    fn reserve(&mut self, size: usize) -> Result<(), LogError> {
        if self.room + self.reclaimable < size {
            return Err(LogError("the log is full".into()));
        }
        while self.room < size
            && let Some(&(_, oldest)) = self.ended.first()
        {
            self.remove(oldest);
        }
        self.room -= size;
        Ok(())
    }

    fn remove(&mut self, token: Uuid) {
        if let Some(Record { size, expiry: Some((at, timer)), .. }) = self.by_token.remove(&token) {
            self.ended.remove(&(at, token));
            self.room += size;
            self.reclaimable -= size;
            timer.abort();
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
            expiry: None,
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
        let is_closing = batch.as_ref().is_some_and(Batch::is_closing);
        // A run must be able to close in a full log.
        let size = match &batch {
            Some(batch) if !is_closing => batch.lines.len() + BATCH_OVERHEAD,
            _ => 0,
        };
        let reserved = runs.reserve(size);
        let record = runs.get(token)?;
        if let Some(batch) = batch {
            if reserved.is_ok() {
                record.size += size;
                record.batches.push(batch);
            }
            record.changed.notify_waiters();
        }
        let is_wanted = !record.is_stopped && record.watched_at.elapsed() < terms.grace;
        if is_closing || reserved.is_err() {
            let at = Instant::now() + terms.retention;
            let size = record.size;
            let log = Arc::downgrade(&self.0);
            let timer = tokio::spawn(async move {
                sleep_until(at).await;
                if let Some(runs) = log.upgrade() {
                    runs.lock().remove(token);
                }
            });
            record.expiry = Some((at, timer.abort_handle()));
            runs.ended.insert((at, token));
            runs.reclaimable += size;
        }
        reserved.map(|()| is_wanted)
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
        let mut runs = self.0.lock();
        let Some(record) = runs.by_token.get_mut(&token) else { return Ok(false) };
        record.is_stopped = true;
        Ok(true)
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
            let seen =
                record.batches.partition_point(|batch| batch.last <= after && !batch.is_closing());
            if seen == record.batches.len() && record.expiry.is_some() {
                return Err(LogError("the log had no room for the rest".into()));
            }
            record.batches[seen..].iter().take(BATCHES_IN_READ).cloned().collect()
        };
        if batches.is_empty() {
            _ = timeout(self.terms.read_wait(), changed).await;
        }
        Ok(batches)
    }
}
