//! Sends a run to one client.
//!
//! Each viewer has a task, which goes on when the connection no longer asks for bytes. So a stalled
//! client is dropped, and with it the events that it held.

use std::io::{self, Write};
use std::sync::Arc;
use std::task::{Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, stream};
use tokio::sync::{mpsc, watch};
use tokio::time::{sleep, timeout};

use super::feed::Feed;
use super::log::Batch;
use super::tail::{End, Tail};
use super::terms::{PATIENCE, retry, run_expired, run_lost};
use crate::meter::Charge;
use crate::transport::encoding::{Binding, error_line, payloads};
use crate::transport::host::Host;
use crate::transport::response::{Response, ResponseBody};

/// The id after a run's last event.
pub(super) const END_ID: &str = "end";
/// A comment that no empty line follows. After a frame with an id, Python's httpx-sse would take
/// each empty line for an event.
const SSE_HEARTBEAT: &[u8] = b": keep-alive\n";
const CHUNK_SIZE: usize = 32 << 10;
/// At shutdown, the time to send the endings of this replica's runs, once they are stored.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(1);

pub(crate) struct Viewer {
    feed: Arc<Feed>,
    tail: watch::Receiver<Tail>,
    /// The id of the last event that the client has.
    after: u64,
    host: Arc<Host>,
    _counted: Charge,
}

/// How events are framed.
enum Form {
    Sse,
    #[cfg(feature = "websocket")]
    Lines,
    #[cfg(feature = "protobuf")]
    Protobuf(Box<agui_core::Decoder>, Box<dyn crate::session::Encoder>),
}

/// The bytes on their way to the client. An empty chunk is the clean end of the stream.
struct Outlet {
    form: Form,
    buffer: Vec<u8>,
    chunks: mpsc::Sender<Bytes>,
    stall_timeout: Duration,
}

/// Why a viewer stopped before the end. The client may attach again.
enum Cut {
    ClientLeft,
    ByServer(&'static str),
}

impl Viewer {
    pub(super) fn new(feed: Arc<Feed>, after: u64, host: &Arc<Host>, counted: Charge) -> Self {
        Self { tail: feed.tail.subscribe(), feed, after, host: host.clone(), _counted: counted }
    }

    pub(super) fn respond(self, binding: Binding) -> Response {
        let form = match binding {
            Binding::Sse => Form::Sse,
            #[cfg(feature = "protobuf")]
            Binding::Protobuf => {
                let decoder = agui_core::Decoder::new().with_limits(*self.host.limits());
                let payloads = self.host.payloads(&agui_core::RunInput::new("", "", []));
                Form::Protobuf(Box::new(decoder), binding.encoder(payloads))
            }
        };
        binding.response(ResponseBody::of_stream(self.spawn(form)))
    }

    #[cfg(feature = "threads")]
    pub fn into_sse(self) -> impl Stream<Item = io::Result<Bytes>> + Send {
        self.spawn(Form::Sse)
    }

    /// The payloads alone, one on each line. Whoever counts them knows their ids.
    #[cfg(feature = "websocket")]
    pub fn into_lines(self) -> impl Stream<Item = io::Result<Bytes>> + Send {
        self.spawn(Form::Lines)
    }

    /// A stream that is cut ends with an error, so that no client takes it for a whole one.
    fn spawn(self, form: Form) -> impl Stream<Item = io::Result<Bytes>> + Send {
        let (chunks, mut receiver) = mpsc::channel(1);
        let stall_timeout = match form {
            // A socket takes whole events, which may take long. It has its own clock for stalls.
            #[cfg(feature = "websocket")]
            Form::Lines => crate::session::schedulable(Duration::MAX),
            _ => self.host.launcher.settings.stall_timeout,
        };
        tokio::spawn(self.run(Outlet { form, buffer: Vec::new(), chunks, stall_timeout }));
        stream::poll_fn(move |cx| {
            Poll::Ready(match ready!(receiver.poll_recv(cx)) {
                Some(chunk) if chunk.is_empty() => None,
                Some(chunk) => Some(Ok(chunk)),
                None => Some(Err(io::ErrorKind::ConnectionAborted.into())),
            })
        })
    }

    async fn run(mut self, mut outlet: Outlet) {
        let (runs, chunks) = (self.host.launcher.runs.clone(), outlet.chunks.clone());
        let shutdown = async {
            runs.drained().await;
            sleep(SHUTDOWN_GRACE).await;
        };
        let result = tokio::select! {
            biased;
            result = self.send_run(&mut outlet) => result,
            () = chunks.closed() => Err(Cut::ClientLeft),
            () = shutdown => Err(Cut::ByServer("the server is shutting down")),
        };
        if let Err(Cut::ByServer(reason)) = result {
            tracing::info!(reason, "closed the stream of a viewer");
        }
    }

    async fn send_run(&mut self, outlet: &mut Outlet) -> Result<(), Cut> {
        let heartbeat = self.host.launcher.settings.heartbeat;
        let end = loop {
            let (mut batches, last, end) = {
                let tail = self.tail.borrow_and_update();
                (Vec::from_iter(tail.since(self.after).cloned()), tail.last, tail.end)
            };
            if batches.is_empty() && self.after < last {
                // Boxed, so that a viewer that is up to date does not carry this future's size.
                match Box::pin(self.catch_up()).await {
                    Ok(page) => batches = page,
                    Err(_) if end == Some(End::Lost) => break End::Lost,
                    Err(end) => break end,
                }
            }
            if !batches.is_empty() {
                self.send_batches(batches, outlet).await?;
            } else if let Some(end) = end {
                break end;
            } else if timeout(heartbeat, self.tail.changed()).await.is_err() {
                outlet.send_heartbeat().await?;
            }
        };
        match end {
            End::Whole if matches!(outlet.form, Form::Sse) => {
                if let Some(data) = self.host.dialect.conventions().last_frame {
                    outlet.buffer.extend(format!("data: {data}\n").bytes());
                }
                outlet.write_id(END_ID);
            }
            End::Whole => {}
            End::Lost => {
                // A run that ended well must not be asked for again, though its events are gone.
                let error = if self.tail.borrow().has_ending { run_expired() } else { run_lost() };
                outlet.write(&error_line(&*self.host.dialect, error), None).await?;
            }
            End::Unreachable => return Err(Cut::ByServer("the log of runs is out of reach")),
        }
        outlet.flush().await?;
        outlet.send(Bytes::new()).await
    }

    /// The next batches from the log. One that lacks them is given time, since its writer may be
    /// about to send them again.
    async fn catch_up(&self) -> Result<Vec<Arc<Batch>>, End> {
        let end = parking_lot::Mutex::new(End::Unreachable);
        let patience = if self.feed.feeds.log.can_lose_writes() { PATIENCE } else { PATIENCE / 10 };
        let read = retry(patience, || async {
            let page = self.feed.catch_up(self.after).await;
            *end.lock() = if page.is_ok() { End::Lost } else { End::Unreachable };
            Some(page?).filter(|page| !page.is_empty()).ok_or("the log lacks an event".into())
        });
        read.await.map_err(|error| {
            tracing::error!(%error, "a viewer could not catch up");
            *end.lock()
        })
    }

    async fn send_batches(
        &mut self,
        batches: Vec<Arc<Batch>>,
        outlet: &mut Outlet,
    ) -> Result<(), Cut> {
        for batch in batches {
            // A client may have had the start of a batch before its connection broke.
            let seen = payloads(&batch.lines).take((self.after + 1 - batch.first) as usize);
            let seen_len: usize = seen.map(|payload| payload.len() + 1).sum();
            outlet.write(&batch.lines.slice(seen_len..), Some(self.after + 1)).await?;
            self.after = batch.last;
        }
        outlet.flush().await
    }
}

impl Outlet {
    /// `first` is the id of the first line, or `None` for an error that is not in the log.
    async fn write(&mut self, lines: &Bytes, first: Option<u64>) -> Result<(), Cut> {
        match &mut self.form {
            Form::Sse => return self.write_sse(lines, first).await,
            #[cfg(feature = "websocket")]
            Form::Lines => return self.send(lines.clone()).await,
            #[cfg(feature = "protobuf")]
            Form::Protobuf(decoder, encoder) => {
                for payload in payloads(lines) {
                    decoder.push_json(&String::from_utf8_lossy(payload));
                    let event = decoder.next_event().ok().flatten();
                    if event.is_none_or(|event| encoder.encode(&event, &mut self.buffer).is_err()) {
                        // The client then attaches over SSE.
                        return Err(Cut::ByServer("an event is too large as protobuf"));
                    }
                }
                Ok(())
            }
        }
    }

    async fn write_sse(&mut self, lines: &[u8], first: Option<u64>) -> Result<(), Cut> {
        for (payload, index) in payloads(lines).zip(0..) {
            if self.buffer.capacity() == 0 {
                self.buffer.reserve(CHUNK_SIZE.min(lines.len() + lines.len() / 4) + 256);
            }
            self.buffer.extend_from_slice(b"data: ");
            // In pieces, so that no viewer has a copy of its own of a large event.
            for piece in payload.chunks(CHUNK_SIZE) {
                self.buffer.extend_from_slice(piece);
                if self.buffer.len() >= CHUNK_SIZE {
                    self.flush().await?;
                }
            }
            self.buffer.push(b'\n');
            match first {
                Some(first) => self.write_id(first + index),
                None => self.write_id(END_ID),
            }
        }
        Ok(())
    }

    fn write_id(&mut self, id: impl std::fmt::Display) {
        write!(self.buffer, "id: {id}\n\n").expect("a `Vec` takes any bytes");
    }

    async fn send_heartbeat(&mut self) -> Result<(), Cut> {
        self.buffer.extend_from_slice(match &self.form {
            Form::Sse => SSE_HEARTBEAT,
            #[cfg(feature = "websocket")]
            Form::Lines => b"",
            #[cfg(feature = "protobuf")]
            Form::Protobuf(_, encoder) => encoder.heartbeat(),
        });
        self.flush().await
    }

    async fn flush(&mut self) -> Result<(), Cut> {
        if self.buffer.is_empty() {
            return Ok(());
        }
        let chunk = std::mem::take(&mut self.buffer).into();
        self.send(chunk).await
    }

    async fn send(&mut self, chunk: Bytes) -> Result<(), Cut> {
        match timeout(self.stall_timeout, self.chunks.send(chunk)).await {
            Ok(sent) => sent.or(Err(Cut::ClientLeft)),
            Err(_) => Err(Cut::ByServer("the peer has stopped reading")),
        }
    }
}
