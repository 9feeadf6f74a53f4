//! A response's body, with an idle timeout and a way to close it from elsewhere.

use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use bytes::Bytes;
use http_body::Body;
use parking_lot::Mutex;
use tokio::time::{Instant, Sleep, sleep};

use crate::Error;

#[derive(Debug)]
pub(crate) struct Connection {
    shared: Arc<Mutex<Shared>>,
    idle_timeout: Duration,
    timer: Pin<Box<Sleep>>,
    is_waiting: bool,
    /// The run has ended, and heartbeats no longer keep the connection alive.
    is_lingering: bool,
}

#[derive(Debug)]
struct Shared {
    body: Option<reqwest::Body>,
    reader: Option<Waker>,
}

/// Stops a run from another task, or a button.
#[derive(Clone, Debug)]
pub struct StopHandle(Weak<Mutex<Shared>>);

impl StopHandle {
    /// Closes the connection at once, which stops the agent. The run yields the events that had
    /// already arrived, and ends without an error.
    pub fn stop(&self) {
        if let Some(shared) = self.0.upgrade() {
            let mut shared = shared.lock();
            shared.body = None;
            shared.reader.take().into_iter().for_each(Waker::wake);
        }
    }
}

impl Connection {
    pub fn new(body: reqwest::Body, idle_timeout: Duration) -> Self {
        let shared = Arc::new(Mutex::new(Shared { body: Some(body), reader: None }));
        Self {
            shared,
            idle_timeout,
            timer: Box::pin(sleep(idle_timeout)),
            is_waiting: false,
            is_lingering: false,
        }
    }

    pub fn stop_handle(&self) -> StopHandle {
        StopHandle(Arc::downgrade(&self.shared))
    }

    /// After the last event only a late error or the end of the response may come, and soon.
    pub fn expect_end(&mut self, is_expected: bool) {
        const GRACE: Duration = Duration::from_secs(10);
        (self.is_lingering, self.is_waiting) = (is_expected, false);
        self.timer.as_mut().reset(Instant::now() + self.idle_timeout.min(GRACE));
    }

    /// The next chunk, or `None` at a clean end.
    pub fn poll_chunk(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Bytes>, Error>> {
        let mut shared = self.shared.lock();
        let body = shared.body.as_mut().ok_or(Error::Stopped)?;
        if let Poll::Ready(frame) = Pin::new(body).poll_frame(cx)? {
            self.is_waiting = false;
            return Poll::Ready(Ok(frame.map(|frame| frame.into_data().unwrap_or_default())));
        }
        shared.reader = Some(cx.waker().clone());
        drop(shared);
        // Only time spent waiting counts, and not time that the caller spends between events.
        if !std::mem::replace(&mut self.is_waiting, true) && !self.is_lingering {
            self.timer.as_mut().reset(Instant::now() + self.idle_timeout);
        }
        ready!(self.timer.as_mut().poll(cx));
        Poll::Ready(Err(Error::Idle(self.idle_timeout)))
    }
}
