//! What a store of runs must do.

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use uuid::Uuid;

use crate::transport::encoding::payloads;

/// How long runs are kept, and how large they may be.
#[derive(Clone, Copy, Debug)]
pub(super) struct Terms {
    pub retention: Duration,
    pub grace: Duration,
    pub max_run_size: usize,
}

impl Default for Terms {
    fn default() -> Self {
        Self {
            retention: Duration::from_secs(300),
            grace: Duration::from_secs(30),
            max_run_size: 32 << 20,
        }
    }
}

impl Terms {
    /// The longest that one read waits. Each read marks the run as watched, so several must fit in
    /// the grace period.
    pub fn read_wait(&self) -> Duration {
        (self.grace / 3).clamp(Duration::from_millis(1), Duration::from_secs(1))
    }
}

#[derive(Debug)]
pub(crate) struct LogError(pub String);

/// Events of a run that were written together. Ids count from 1.
#[derive(Clone, Debug)]
pub(super) struct Batch {
    /// The id of the last event so far.
    pub last: u64,
    /// One JSON payload on each line.
    pub lines: Bytes,
    /// It ends the run. Only the closing batch follows, once the finish hook has returned.
    #[cfg_attr(not(feature = "redis"), expect(dead_code))]
    pub has_last_event: bool,
}

impl Batch {
    /// The batch without events that comes after all others.
    pub fn closing(last: u64) -> Self {
        Self { last, lines: Bytes::new(), has_last_event: false }
    }

    pub fn is_closing(&self) -> bool {
        self.lines.is_empty()
    }

    /// The id of its first event.
    pub fn first(&self) -> u64 {
        (self.last + 1).saturating_sub(payloads(&self.lines).count() as u64)
    }
}

#[async_trait]
pub(super) trait Log: Send + Sync {
    async fn create(&self, token: Uuid, terms: Terms) -> Result<(), LogError>;

    /// Shows that the recorder lives, with or without a batch. Returns whether the run is still
    /// wanted: watched within the grace period, and not stopped.
    async fn append(
        &self,
        token: Uuid,
        batch: Option<Batch>,
        terms: Terms,
    ) -> Result<bool, LogError>;

    /// A reader, and the last id so far.
    async fn open(
        &self,
        token: Uuid,
        terms: Terms,
    ) -> Result<Option<(Box<dyn Reader>, u64)>, LogError>;

    /// Returns whether there is such a run.
    async fn stop(&self, token: Uuid, terms: Terms) -> Result<bool, LogError>;
}

#[async_trait]
pub(super) trait Reader: Send {
    /// The next batches that have anything past the id `after`, or none after a while. It is an
    /// error if none will ever come.
    async fn read(&mut self, after: u64) -> Result<Vec<Batch>, LogError>;
}
