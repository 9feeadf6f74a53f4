//! A run's transport, with an idle timeout and a way to close it from elsewhere.

use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use agui_core::RunId;
use futures_util::FutureExt;
use futures_util::future::{AbortHandle, BoxFuture, RemoteHandle, abortable};
use parking_lot::Mutex;

use super::transport::{Flow, Rest, STOP_TIMEOUT, Started, Transport};
use crate::error::Error;
use crate::platform::Runtime;
use crate::waiting::IdleTimer;

/// After a run's last event only a late error or the end of the response may come, and soon.
const LINGER: Duration = Duration::from_secs(10);

/// It outlasts each response, since a run that calls the application's tools has several.
pub(crate) struct Connection {
    shared: Arc<Mutex<Shared>>,
    /// That of the first poll.
    runtime: Option<Runtime>,
    idle_timeout: Duration,
    timer: IdleTimer,
    stop_timer: IdleTimer,
    /// The run has ended, and heartbeats no longer keep the connection alive.
    is_lingering: bool,
}

#[derive(Default)]
struct Shared {
    open: Option<(Box<dyn Transport>, Runtime)>,
    is_stopped: bool,
    /// Telling the server to stop, where leaving does not.
    stopping: Option<Stopping>,
    reader: Option<Waker>,
}

/// Work in the background, which goes on if the run is dropped.
struct Stopping {
    done: Option<RemoteHandle<()>>,
    abort: AbortHandle,
}

impl Drop for Stopping {
    fn drop(&mut self) {
        if let Some(done) = self.done.take() {
            done.forget();
        }
    }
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
#[derive(Clone, Debug, Default)]
pub struct StopHandle(Weak<Mutex<Shared>>);

impl StopHandle {
    /// Stops the agent, on any transport. The run yields the events that had
    /// already arrived, and ends without an error.
    pub fn stop(&self) {
        let Some(shared) = self.0.upgrade() else { return };
        let mut shared = shared.lock();
        shared.is_stopped = true;
        shared.stop_transport();
        if let Some(reader) = shared.reader.take() {
            reader.wake();
        }
    }
}

impl Shared {
    fn stop_transport(&mut self) {
        if let Some((transport, runtime)) = self.open.take()
            && let Some(stop) = transport.stop()
        {
            let (stop, abort) = abortable(stop);
            let (work, done) = stop.map(drop).remote_handle();
            runtime.spawn(work);
            self.stopping = Some(Stopping { done: Some(done), abort });
        }
    }
}

impl Connection {
    pub fn new(idle_timeout: Duration) -> Self {
        Self {
            shared: Arc::default(),
            runtime: None,
            idle_timeout,
            timer: IdleTimer::new(idle_timeout),
            stop_timer: IdleTimer::new(STOP_TIMEOUT),
            is_lingering: false,
        }
    }

    pub fn stop_handle(&self) -> StopHandle {
        StopHandle(Arc::downgrade(&self.shared))
    }

    /// Waits for the head of a response. A request that is stopped once it has been sent is given a
    /// moment more, since only its response can say how to stop a run that outlives its connection.
    pub fn poll_request(
        &mut self,
        cx: &mut Context<'_>,
        response: &mut BoxFuture<'static, Result<Started, Error>>,
        was_sent: bool,
    ) -> Poll<Result<Started, Error>> {
        match ready!(self.poll_work(cx, |cx| response.poll_unpin(cx))) {
            Err(Error::Stopped) if was_sent => {}
            result => return Poll::Ready(result?),
        }
        self.runtime()?.clone().enter(|| match response.poll_unpin(cx) {
            Poll::Ready(started) => Poll::Ready(started.or(Err(Error::Stopped))),
            Poll::Pending => self.stop_timer.poll_expired(cx).map(|()| Err(Error::Stopped)),
        })
    }

    /// Polls other work than reading, such as a request or a tool, unless the run has been stopped.
    pub fn poll_work<T>(
        &mut self,
        cx: &mut Context<'_>,
        work: impl FnOnce(&mut Context<'_>) -> Poll<T>,
    ) -> Poll<Result<T, Error>> {
        let mut shared = self.shared.lock();
        if shared.is_stopped {
            return Poll::Ready(Err(Error::Stopped));
        }
        shared.reader = Some(cx.waker().clone());
        drop(shared);
        self.runtime()?.enter(|| work(cx)).map(Ok)
    }

    pub fn open(&mut self, transport: Box<dyn Transport>) -> Result<(), Error> {
        self.expect_end(false);
        let runtime = self.runtime()?.clone();
        let mut shared = self.shared.lock();
        shared.open = Some((transport, runtime));
        if shared.is_stopped {
            shared.stop_transport();
        }
        Ok(())
    }

    /// Learns whether the last event so far may be the last of all.
    pub fn expect_end(&mut self, is_expected: bool) {
        self.is_lingering = is_expected;
        let limit = if is_expected { LINGER } else { Duration::MAX };
        self.timer = IdleTimer::new(self.idle_timeout.min(limit));
    }

    /// Learns which run is under way on a thread that is followed.
    pub fn note_followed_run(&mut self, id: &RunId) {
        if let Some((transport, _)) = &mut self.shared.lock().open {
            transport.note_followed_run(id);
        }
    }

    /// Learns that the last event of the run that was asked for has been read.
    pub fn note_run_ended(&mut self) {
        let mut shared = self.shared.lock();
        if let Some((transport, _)) = &mut shared.open {
            transport.note_run_ended();
        }
        // A stop would wait in vain for an event that has already come.
        if let Some(stopping) = shared.stopping.take() {
            stopping.abort.abort();
        }
    }

    /// Closes the connection, and returns what had arrived of a payload that never ended.
    pub fn close(&mut self) -> Rest {
        let open = self.shared.lock().open.take();
        open.map_or(Rest::Text(String::new()), |(mut transport, _)| transport.rest())
    }

    /// Calls `each` with the next payloads.
    pub fn poll_payloads(
        &mut self,
        cx: &mut Context<'_>,
        each: &mut dyn FnMut(&str),
    ) -> Poll<Result<Flow, Error>> {
        let shared = &mut *self.shared.lock();
        let Some((transport, runtime)) = &mut shared.open else {
            if let Some(Stopping { done: Some(done), .. }) = &mut shared.stopping {
                ready!(done.poll_unpin(cx));
                shared.stopping = None;
            }
            return Poll::Ready(Err(Error::Stopped));
        };
        runtime.enter(|| {
            if let Poll::Ready(flow) = transport.poll_payloads(cx, each) {
                if !self.is_lingering {
                    self.timer.note_arrival();
                }
                return Poll::Ready(flow);
            }
            shared.reader = Some(cx.waker().clone());
            ready!(self.timer.poll_expired(cx));
            Poll::Ready(Err(Error::Idle(self.idle_timeout)))
        })
    }

    fn runtime(&mut self) -> Result<&Runtime, Error> {
        let runtime = self.runtime.take().map_or_else(Runtime::current, Ok)?;
        Ok(self.runtime.insert(runtime))
    }
}
