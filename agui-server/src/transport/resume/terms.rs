//! The settings of resumable runs, and how a log that fails is waited for.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use agui_core::event::RunError;
use futures_util::FutureExt;
use tokio::time::{Instant, sleep, timeout_at};

use super::log::LogError;

/// How long a log may fail before its caller gives up. It covers an outage of 4 s, and the time-out
/// of one attempt that began just before its end.
pub(super) const PATIENCE: Duration = Duration::from_millis(7500);
pub(super) const RETRY_PAUSE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug)]
pub(super) struct Terms {
    pub retention: Duration,
    /// `None` leaves it to [`grace_of`](Self::grace_of).
    pub grace: Option<Duration>,
    pub max_run_size: usize,
    pub max_viewers: usize,
}

impl Default for Terms {
    fn default() -> Self {
        Self {
            retention: Duration::from_secs(300),
            grace: None,
            max_run_size: 32 << 20,
            max_viewers: 32_768,
        }
    }
}

impl Terms {
    /// How long a run goes on while nobody watches it. One that is saved in a thread is still of use
    /// to a person who comes back much later, and its approved tools should not be cut off.
    pub fn grace_of(&self, has_thread: bool) -> Duration {
        self.grace.unwrap_or(Duration::from_secs(if has_thread { 600 } else { 30 }))
    }

    /// How long the log keeps a run that is under way, if it hears no more from its writer.
    pub fn keep_while_open(&self) -> Duration {
        self.retention + 4 * PATIENCE
    }
}

/// Calls `attempt` until it succeeds, or `patience` has run out.
pub(super) async fn retry<T, F>(
    patience: Duration,
    mut attempt: impl FnMut() -> F,
) -> Result<T, LogError>
where
    F: Future<Output = Result<T, LogError>>,
{
    let deadline = Instant::now() + patience;
    loop {
        // A log may be the user's own, and a panic in it must end runs as any other failure does.
        let attempt = AssertUnwindSafe(async { attempt().await }).catch_unwind();
        let attempt =
            attempt.map(|result| result.unwrap_or_else(|_| Err("the log panicked".into())));
        match timeout_at(deadline, attempt).await {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) if Instant::now() + 2 * RETRY_PAUSE >= deadline => return Err(error),
            Ok(Err(error)) => tracing::debug!(%error, "the log of runs failed, and is tried again"),
            Err(_) => return Err("the log of runs did not answer in time".into()),
        }
        sleep(RETRY_PAUSE).await;
    }
}

/// How a run ends whose rest will never come.
pub(crate) fn run_lost() -> RunError {
    RunError::new("The answer was interrupted. Please try again.").code("RUN_LOST")
}

/// How a stream ends whose run has ended, and has since been dropped from the log.
pub(super) fn run_expired() -> RunError {
    RunError::new("The rest of the answer is no longer kept here. Please reload.")
        .code("RUN_EXPIRED")
}
