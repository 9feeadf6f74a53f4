//! Where [resumable](crate::Resumable) runs are kept.
//!
//! Implement [`RunLog`] to keep them in a store of your own, and test it with
//! `agui_testkit::stores::check_run_log`. A log only stores. The server tries again after an error, sends
//! again what a log has lost, and decides when a run is given up.

mod memory;
#[cfg(feature = "redis")]
mod redis;
#[cfg(feature = "redis")]
mod stored;

use std::time::Duration;

pub use async_trait::async_trait;
use bytes::Bytes;
use uuid::Uuid;

pub use self::memory::MemoryLog;
#[cfg(feature = "redis")]
pub use self::redis::RedisLog;
use crate::transport::encoding::payloads;

/// Any failure of a log. The call is tried again for a few seconds.
pub type LogError = crate::error::BoxError;

/// A read returns batches until they add up to this many bytes.
pub const PAGE_SIZE: usize = 64 << 10;

/// Names a run in a log. Whoever has it may read and stop the run, so keep it out of your logging.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Token(pub(super) Uuid);

impl Token {
    /// A token that nobody can guess.
    pub fn random() -> Self {
        Self(Uuid::new_v4())
    }
}

impl std::str::FromStr for Token {
    type Err = uuid::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(Self)
    }
}

/// 32 hexadecimal digits.
impl std::fmt::Display for Token {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.simple().fmt(f)
    }
}

impl std::fmt::Debug for Token {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Token(..)")
    }
}

/// Events of a run that were written together. A run's events have the ids 1, 2, 3 and so on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Batch {
    /// The id of its first event.
    pub first: u64,
    /// The id of its last event.
    pub last: u64,
    /// The JSON of each event, followed by a line feed.
    pub lines: Bytes,
    /// Its last event ends the run.
    pub has_ending: bool,
}

impl Batch {
    /// The batch that comes after the id `after`.
    pub fn new(after: u64, lines: impl Into<Bytes>, has_ending: bool) -> Self {
        let lines = lines.into();
        let last = after + payloads(&lines).count() as u64;
        Self { first: after + 1, last, lines, has_ending }
    }

    /// Whether a reader that has the events up to `after` can go on with this batch.
    pub(super) fn continues(&self, after: u64) -> bool {
        (self.first..=self.last).contains(&(after + 1))
    }

    /// About the memory that it takes.
    pub(super) fn size(&self) -> usize {
        self.lines.len() + 96
    }
}

/// What a log knows of a run, once the call that returns this has had its effect.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Status {
    /// The id of the last event in the log, or 0.
    pub last: u64,
    /// The run has been [closed](RunLog::close).
    pub is_closed: bool,
    /// Someone has asked to [stop](RunLog::stop) the run.
    pub is_stopped: bool,
    /// [`create`](RunLog::create) or [`append`](RunLog::append) was called a moment ago. A moment is
    /// at least one second, and at most three.
    pub has_writer: bool,
    /// [`read`](RunLog::read) was called a moment ago.
    pub has_viewer: bool,
}

/// A store of runs that all replicas share.
///
/// Each call must be atomic, and safe to repeat. One that returns an `Option` gives `None` for a run
/// that the log does not have. `keep` says how long after the call the log forgets the run, unless a
/// later call changes that. A call that has no effect on a closed run does not.
#[async_trait]
pub trait RunLog: Send + Sync + 'static {
    /// Adds a run that has no events, unless it is there already.
    async fn create(&self, token: Token, keep: Duration) -> Result<(), LogError>;

    /// Adds `batch` if the run is not closed, and the batch begins right after its last event.
    /// Otherwise it adds nothing, which the caller sees from the status. An idle writer calls this
    /// without a batch, four times a second.
    async fn append(
        &self,
        token: Token,
        batch: Option<&Batch>,
        keep: Duration,
    ) -> Result<Option<Status>, LogError>;

    /// Closes the run for good if it is open, and its last event has the id `last`.
    async fn close(
        &self,
        token: Token,
        last: u64,
        keep: Duration,
    ) -> Result<Option<Status>, LogError>;

    /// The batches that have an event past the id `after`, in order and as they were appended. It
    /// ends with the one that reaches [`PAGE_SIZE`], or earlier. It does not wait for any. `after` may be
    /// past the last event, up to `i64::MAX`.
    async fn read(
        &self,
        token: Token,
        after: u64,
    ) -> Result<Option<(Status, Vec<Batch>)>, LogError>;

    /// Notes that the run should stop, for its writer to see. Returns whether there is such a run.
    async fn stop(&self, token: Token) -> Result<bool, LogError>;

    /// Waits until there may be more to [read](Self::read), for half a second at most, and returns
    /// `true`. If the store cannot tell, return `false` at once, and the server will poll it.
    async fn wait(&self, _token: Token, _after: u64) -> bool {
        false
    }

    /// Whether the store can lose a write that it has confirmed, as one does that fails over to a
    /// replica. The server then checks an ended run for ten seconds more, and writes it again.
    fn can_lose_writes(&self) -> bool {
        true
    }
}
