//! The settings of a run.

use std::time::Duration;

use agui_core::Limits;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub heartbeat: Duration,
    pub stall_timeout: Duration,
    pub merge_window: Option<Duration>,
    pub queue_size: usize,
    pub limits: Limits,
    pub max_runs: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            heartbeat: Duration::from_secs(15),
            stall_timeout: Duration::from_secs(60),
            merge_window: None,
            queue_size: 64 << 10,
            limits: Limits::default(),
            max_runs: 16_384,
        }
    }
}

/// No shorter than the timer's tick, and short enough to add to an `Instant`.
pub(crate) fn schedulable(duration: Duration) -> Duration {
    duration.clamp(Duration::from_millis(1), Duration::from_hours(24 * 365))
}
