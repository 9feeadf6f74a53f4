//! How long a request may take to arrive, as a body or as a WebSocket's message.

use std::time::Duration;

use tokio::time::Instant;

/// Each byte earns this much more time, so a request that trickles in is refused in the end.
const TIME_FOR_EACH_BYTE: Duration = Duration::from_micros(250);

pub(super) struct Upload {
    /// When the next byte must have come.
    pub deadline: Instant,
    stall_timeout: Duration,
}

impl Upload {
    pub fn start(stall_timeout: Duration) -> Self {
        Self { deadline: Instant::now() + stall_timeout, stall_timeout }
    }

    pub fn note(&mut self, bytes: usize) {
        let earned = TIME_FOR_EACH_BYTE.mul_f64(bytes as f64);
        self.deadline = (self.deadline + earned).min(Instant::now() + self.stall_timeout);
    }
}
