//! How long to wait: for the next bytes, and before the next attempt.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use crate::platform::{Instant, Sleep, sleep};

pub(crate) const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(300);
/// A browser's timer rings at once if it is set much further ahead than this.
pub(crate) const MAX_WAIT: Duration = Duration::from_hours(21 * 24);
/// A connection that lasted this long was a good one, even if it had no event.
const HEALTHY_AGE: Duration = Duration::from_secs(10);

/// Rings when a reader has waited too long. Time that the reader spends elsewhere does not count.
pub(crate) struct IdleTimer {
    pub timeout: Duration,
    waiting_since: Option<Instant>,
    /// Moving it for each chunk would cost more than waking early now and then.
    alarm: Option<Pin<Box<Sleep>>>,
}

impl IdleTimer {
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, waiting_since: None, alarm: None }
    }

    #[inline]
    pub fn note_arrival(&mut self) {
        self.waiting_since = None;
    }

    /// Call it whenever nothing has arrived.
    pub fn poll_expired(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let deadline = *self.waiting_since.get_or_insert_with(Instant::now) + self.timeout;
        let alarm = self.alarm.get_or_insert_with(|| Box::pin(sleep(self.timeout)));
        loop {
            ready!(alarm.as_mut().poll(cx));
            let left = deadline.saturating_duration_since(Instant::now());
            if left.is_zero() {
                return Poll::Ready(());
            }
            alarm.set(sleep(left));
        }
    }
}

/// Pauses that double while attempts in a row bring nothing, and that come to an end.
pub(crate) struct Backoff {
    pub first: Duration,
    pub longest: Duration,
    pub max_attempts: u32,
    attempts: u32,
}

impl Backoff {
    pub fn new(first: Duration, longest: Duration, max_attempts: u32) -> Self {
        Self { first, longest, max_attempts, attempts: 0 }
    }

    /// The pause before the next attempt, or `None` if there is to be none. It is never shorter than
    /// `first`, which a server may have asked for.
    pub fn next_pause(&mut self) -> Option<Duration> {
        // A pause of zero would stay so, however often it doubles.
        const MIN_STEP: Duration = Duration::from_millis(50);
        if self.attempts >= self.max_attempts {
            return None;
        }
        let doubled = match self.attempts {
            0 => self.first,
            count => self.first.max(MIN_STEP).saturating_mul(2u32.saturating_pow(count)),
        };
        self.attempts += 1;
        let pause = doubled.min(self.longest).max(self.first).min(MAX_WAIT / 2);
        // Jitter keeps the clients that one outage cut off from all coming back together.
        Some(pause.mul_f64(1.0 + fastrand::f64() / 4.0))
    }

    /// Starts over if the connection that was made at `connected_at` has been of use.
    pub fn note_reading(&mut self, has_events: bool, connected_at: Instant) {
        if self.attempts > 0 && (has_events || connected_at.elapsed() >= HEALTHY_AGE) {
            self.attempts = 0;
        }
    }
}
