//! A run's transport, with an idle timeout and a way to close it from elsewhere.

use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;
use tokio::time::{Instant, Sleep, sleep};

use crate::error::Error;
use crate::transport::{Flow, Rest, Transport};
pub(crate) struct Connection {
    shared: Arc<Mutex<Shared>>,
    idle_timeout: Duration,
    timer: Pin<Box<Sleep>>,
    /// The last poll found nothing, so the timer is running.
    is_waiting: bool,
    /// The run has ended, and heartbeats no longer keep the connection alive.
    is_lingering: bool,
}

struct Shared {
    /// `None` once the run has been stopped.
    transport: Option<Box<dyn Transport>>,
    /// Telling the server to stop, where leaving does not.
    stopping: Option<JoinHandle<()>>,
    runtime: Handle,
    reader: Option<Waker>,
}

/// Stops a run from another task, or a button.
///
/// ```
/// # async fn example(thread: &mut agui_client::Thread) -> Result<(), agui_client::Error> {
/// let run = thread.send("Write a novel").await?;
/// let handle = run.stop_handle();
/// tokio::spawn(async move {
///     tokio::time::sleep(std::time::Duration::from_secs(5)).await;
///     handle.stop();
/// });
/// println!("{}", run.finish().await.ending);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct StopHandle(Weak<Mutex<Shared>>);

impl StopHandle {
    /// Stops the agent, on any transport. The run yields the events that had
    /// already arrived, and ends without an error.
    pub fn stop(&self) {
        let Some(shared) = self.0.upgrade() else { return };
        let mut shared = shared.lock();
        if let Some(stop) = shared.transport.take().and_then(Transport::stop) {
            shared.stopping = Some(shared.runtime.spawn(stop));
        }
        if let Some(reader) = shared.reader.take() {
            reader.wake();
        }
    }
}

impl Connection {
    pub fn new(transport: Box<dyn Transport>, idle_timeout: Duration) -> Self {
        let shared = Arc::new(Mutex::new(Shared {
            transport: Some(transport),
            stopping: None,
            runtime: Handle::current(),
            reader: None,
        }));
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
        self.is_lingering = is_expected;
        self.is_waiting = false;
        self.timer.as_mut().reset(Instant::now() + self.idle_timeout.min(GRACE));
    }

    /// Learns that the last event of the run that was asked for has been read.
    pub fn note_run_ended(&mut self) {
        let mut shared = self.shared.lock();
        if let Some(transport) = &mut shared.transport {
            transport.note_run_ended();
        }
        // A stop would wait in vain for an event that has already come.
        if let Some(stopping) = shared.stopping.take() {
            stopping.abort();
        }
    }

    /// Closes the connection, and returns what had arrived of a payload that never ended.
    pub fn close(self) -> Rest {
        let transport = self.shared.lock().transport.take();
        transport.map_or(Rest::Text(String::new()), |mut transport| transport.rest())
    }

    /// Calls `each` with the next payloads.
    pub fn poll_payloads(
        &mut self,
        cx: &mut Context<'_>,
        each: &mut dyn FnMut(&str),
    ) -> Poll<Result<Flow, Error>> {
        let mut shared = self.shared.lock();
        let Some(transport) = &mut shared.transport else {
            if let Some(stopping) = &mut shared.stopping {
                _ = ready!(stopping.poll_unpin(cx));
                shared.stopping = None;
            }
            return Poll::Ready(Err(Error::Stopped));
        };
        if let Poll::Ready(flow) = transport.poll_payloads(cx, each) {
            self.is_waiting = false;
            return Poll::Ready(flow);
        }
        shared.reader = Some(cx.waker().clone());
        drop(shared);
        // Only time spent waiting counts, and not time that the caller spends between events.
        if !self.is_waiting && !self.is_lingering {
            self.timer.as_mut().reset(Instant::now() + self.idle_timeout);
        }
        self.is_waiting = true;
        ready!(self.timer.as_mut().poll(cx));
        Poll::Ready(Err(Error::Idle(self.idle_timeout)))
    }
}
