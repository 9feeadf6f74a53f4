//! The log of a single process.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep_until};

use super::{Batch, LogError, PAGE_SIZE, RunLog, Status, Token};

/// About what a run costs beside its batches.
const RUN_OVERHEAD: usize = 512;
const MOMENT: Duration = Duration::from_secs(1);

/// Keeps runs in this process. Clones share them.
///
/// When it is full, the oldest ended runs make room. If that is not enough, a new run is refused, and
/// a run that grows makes the largest one fail, which may be itself.
#[derive(Clone)]
pub struct MemoryLog(Arc<Mutex<Records>>);

struct Records {
    by_token: HashMap<Token, Record>,
    /// The runs that are closed, by when they expire.
    closed: BTreeSet<(Instant, Token)>,
    /// The bytes that are free.
    room: usize,
    /// What the runs that are closed take up.
    reclaimable: usize,
}

struct Record {
    batches: Vec<Batch>,
    last: u64,
    size: usize,
    is_stopped: bool,
    written_at: Instant,
    read_at: Option<Instant>,
    expires_at: Instant,
    /// Once it is closed: the task that removes it when it expires.
    remover: Option<AbortHandle>,
}

impl MemoryLog {
    /// A log of at most `bytes`.
    pub fn new(bytes: usize) -> Self {
        Self(Arc::new(Mutex::new(Records {
            by_token: HashMap::default(),
            closed: BTreeSet::new(),
            room: bytes,
            reclaimable: 0,
        })))
    }

    fn close_record(&self, records: &mut Records, token: Token, expires_at: Instant) {
        let Some(record) = records.by_token.get_mut(&token) else { return };
        let log = Arc::downgrade(&self.0);
        let remover = tokio::spawn(async move {
            sleep_until(expires_at).await;
            if let Some(records) = log.upgrade() {
                records.lock().remove(token);
            }
        });
        record.expires_at = expires_at;
        record.remover = Some(remover.abort_handle());
        records.closed.insert((expires_at, token));
        records.reclaimable += record.size;
    }

    /// Takes `size` more bytes for the run of `token`, unless that would be the largest in a full log.
    fn grow(&self, records: &mut Records, token: Token, size: usize) -> bool {
        while !records.reserve(size) {
            let open = records.by_token.iter_mut().filter(|(_, record)| record.remover.is_none());
            let size_after = |other: &Token, record: &Record| {
                record.size + if *other == token { size } else { 0 }
            };
            let Some((&largest, record)) =
                open.max_by_key(|(other, record)| size_after(other, record))
            else {
                return false;
            };
            tracing::warn!(size = record.size, "the log of runs is full, so its largest run fails");
            let expires_at = record.expires_at;
            self.close_record(records, largest, expires_at);
            if largest == token {
                return false;
            }
        }
        true
    }
}

impl Records {
    fn get(&mut self, token: Token) -> Option<&mut Record> {
        if self.by_token.get(&token)?.expires_at <= Instant::now() {
            self.remove(token);
        }
        self.by_token.get_mut(&token)
    }

    /// Takes `size` bytes, if dropping closed runs makes room for them.
    fn reserve(&mut self, size: usize) -> bool {
        if self.room + self.reclaimable < size {
            return false;
        }
        while self.room < size
            && let Some(&(_, oldest)) = self.closed.first()
        {
            self.remove(oldest);
        }
        self.room -= size;
        true
    }

    fn remove(&mut self, token: Token) {
        let Some(record) = self.by_token.remove(&token) else { return };
        self.room += record.size;
        if let Some(remover) = record.remover {
            remover.abort();
            self.closed.remove(&(record.expires_at, token));
            self.reclaimable -= record.size;
        }
    }
}

impl Record {
    fn status(&self) -> Status {
        let now = Instant::now();
        Status {
            last: self.last,
            is_closed: self.remover.is_some(),
            is_stopped: self.is_stopped,
            has_writer: now <= self.written_at + MOMENT,
            has_viewer: self.read_at.is_some_and(|read_at| now <= read_at + MOMENT),
        }
    }
}

#[async_trait]
impl RunLog for MemoryLog {
    async fn create(&self, token: Token, keep: Duration) -> Result<(), LogError> {
        let (mut records, now) = (self.0.lock(), Instant::now());
        if records.get(token).is_some() {
            return Ok(());
        }
        if !records.reserve(RUN_OVERHEAD) {
            return Err("the log is full of runs that are under way".into());
        }
        let record = Record {
            batches: Vec::new(),
            last: 0,
            size: RUN_OVERHEAD,
            is_stopped: false,
            written_at: now,
            read_at: None,
            expires_at: now + keep,
            remover: None,
        };
        records.by_token.insert(token, record);
        Ok(())
    }

    async fn append(
        &self,
        token: Token,
        batch: Option<&Batch>,
        keep: Duration,
    ) -> Result<Option<Status>, LogError> {
        let mut records = self.0.lock();
        let Some(record) = records.get(token) else { return Ok(None) };
        if record.remover.is_some() {
            return Ok(Some(record.status()));
        }
        record.written_at = Instant::now();
        record.expires_at = record.written_at + keep;
        let batch = batch.filter(|batch| batch.first == record.last + 1);
        let batch = batch.filter(|batch| self.grow(&mut records, token, batch.size()));
        let Some(record) = records.by_token.get_mut(&token) else { return Ok(None) };
        if let Some(batch) = batch {
            record.size += batch.size();
            record.last = batch.last;
            record.batches.push(batch.clone());
        }
        Ok(Some(record.status()))
    }

    async fn close(
        &self,
        token: Token,
        last: u64,
        keep: Duration,
    ) -> Result<Option<Status>, LogError> {
        let mut records = self.0.lock();
        if records.get(token).is_some_and(|record| record.remover.is_none() && record.last == last)
        {
            self.close_record(&mut records, token, Instant::now() + keep);
        }
        Ok(records.by_token.get(&token).map(Record::status))
    }

    async fn read(
        &self,
        token: Token,
        after: u64,
    ) -> Result<Option<(Status, Vec<Batch>)>, LogError> {
        let mut records = self.0.lock();
        let Some(record) = records.get(token) else { return Ok(None) };
        record.read_at = Some(Instant::now());
        let seen = record.batches.partition_point(|batch| batch.last <= after);
        let (mut page, mut size) = (Vec::new(), 0);
        for batch in &record.batches[seen..] {
            page.push(batch.clone());
            size += batch.lines.len();
            if size >= PAGE_SIZE {
                break;
            }
        }
        Ok(Some((record.status(), page)))
    }

    async fn stop(&self, token: Token) -> Result<bool, LogError> {
        let mut records = self.0.lock();
        let Some(record) = records.get(token) else { return Ok(false) };
        record.is_stopped = true;
        Ok(true)
    }

    fn can_lose_writes(&self) -> bool {
        false
    }
}

impl std::fmt::Debug for MemoryLog {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("MemoryLog").field("room", &self.0.lock().room).finish_non_exhaustive()
    }
}
