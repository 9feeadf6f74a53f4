//! What a store of runs must do.

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use uuid::Uuid;

/// The id after a run's last event.
pub(super) const END_ID: &str = "end";
/// How often an idle recorder shows that it lives, and learns of a stop.
pub(super) const PULSE: Duration = Duration::from_millis(250);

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
    /// The longest that a reader waits, so that it shows within the grace period that it watches.
    pub fn read_wait(&self) -> Duration {
        (self.grace / 3).clamp(Duration::from_millis(1), Duration::from_secs(1))
    }
}

#[derive(Debug)]
pub(crate) struct LogError(pub String);

/// Whole SSE frames, up to the one with the id `last`. A run's final batch has none.
#[derive(Clone, Debug)]
pub(super) struct Batch {
    pub last: u64,
    pub frames: Bytes,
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
