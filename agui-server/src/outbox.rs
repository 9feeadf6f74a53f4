//! The bytes that wait for the connection, and the clocks that watch them.

use std::task::{Poll, Waker};

use agui_core::{Event, Rule, Violation, compact};
use agui_sse::{HEARTBEAT, encode_event};
use bytes::Bytes;
use tokio::time::Instant;

use crate::endpoint::{Dialect, Settings};
use crate::merge::Merger;

#[derive(Debug)]
pub(crate) struct Outbox {
    settings: Settings,
    merger: Option<Box<Merger>>,
    queue: Queue,
    link: Link,
    reader: Option<Waker>,
    /// When the queue last became empty or stopped being so: the start of a silence or of a stall.
    since: Instant,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Link {
    Open,
    /// The last event is queued, and the response stays open while the finish hook runs.
    Saving,
    /// The response ends with what is queued.
    Closing,
    Disconnected,
    Stalled,
}

#[derive(Debug)]
struct Queue {
    bytes: Vec<u8>,
    /// The reader takes the whole buffer, so an idle stream holds none. This sizes the next.
    last_len: usize,
    encoding: Encoding,
    max_event_size: usize,
    has_refused: bool,
}

#[derive(Debug)]
enum Encoding {
    Json,
    Compact(Box<compact::Writer>),
    #[cfg(feature = "protobuf")]
    Protobuf,
}

impl Queue {
    #[inline]
    fn encode(&mut self, event: &Event) {
        if self.bytes.capacity() == 0 {
            self.bytes.reserve(self.last_len + 256);
        }
        let start = self.bytes.len();
        match &mut self.encoding {
            #[cfg(feature = "protobuf")]
            Encoding::Protobuf => agui_proto::encode_event(event, &mut self.bytes),
            Encoding::Json => encode_event(event, &mut self.bytes),
            Encoding::Compact(writer) => {
                writer.push(event);
                writer.drain().for_each(|event| encode_event(&event, &mut self.bytes));
            }
        }
        let size = (self.bytes.len() - start).saturating_sub("data: \n\n".len());
        if size > self.max_event_size
            && !matches!(event, Event::RunFinished(_) | Event::RunError(_))
        {
            self.bytes.truncate(start);
            self.has_refused = true;
        }
    }
}

impl Outbox {
    pub fn new(settings: Settings, now: Instant) -> Self {
        let encoding = match settings.dialect {
            Dialect::AgUi => Encoding::Json,
            Dialect::Compact => Encoding::Compact(Box::default()),
            #[cfg(feature = "protobuf")]
            Dialect::Protobuf => Encoding::Protobuf,
        };
        let merger = settings.merge_window.map(|window| Box::new(Merger::new(window)));
        let queue = Queue {
            bytes: Vec::new(),
            last_len: 0,
            encoding,
            max_event_size: settings.limits.event_size,
            has_refused: false,
        };
        Self { settings, merger, queue, link: Link::Open, reader: None, since: now }
    }

    pub fn link(&self) -> Link {
        self.link
    }

    pub fn is_empty(&self) -> bool {
        self.queue.bytes.is_empty()
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.queue.bytes.len() >= self.settings.queue_size
    }

    #[inline]
    pub fn push(&mut self, event: Event, now: Instant) {
        self.append(now, |queue, merger| match merger {
            None => queue.encode(&event),
            Some(merger) => merger.push(event, now, |event| queue.encode(event)),
        });
    }

    /// Fails if an event has been left out because clients would reject the stream for its size.
    #[inline]
    pub fn take_refusal(&mut self) -> Result<(), Violation> {
        if !std::mem::take(&mut self.queue.has_refused) {
            return Ok(());
        }
        Err(Violation::new(
            Rule::EventTooLarge,
            "",
            format_args!("the event is larger than {} bytes", self.queue.max_event_size),
        ))
    }

    /// When a merged delta is due, if one is held.
    #[inline]
    pub fn merge_deadline(&self) -> Option<Instant> {
        self.merger.as_ref()?.deadline()
    }

    /// Does what is due, and says when to call again.
    pub fn tick(&mut self, now: Instant) -> Instant {
        let Settings { heartbeat, stall_timeout, .. } = self.settings;
        self.append(now, |queue, merger| {
            merger.into_iter().for_each(|merger| merger.tick(now, |event| queue.encode(event)))
        });
        if self.is_empty() && now >= self.since + heartbeat {
            self.since = now;
            self.append(now, |queue, _| queue.bytes.extend_from_slice(HEARTBEAT));
        } else if !self.is_empty() && now >= self.since + stall_timeout {
            self.set_link(Link::Stalled);
        }
        // The queue may fill or empty without another tick, which starts the other clock.
        let (running, other) =
            if self.is_empty() { (heartbeat, stall_timeout) } else { (stall_timeout, heartbeat) };
        let next = (self.since + running).min(now + other);
        self.merge_deadline().map_or(next, |due| due.min(next))
    }

    pub fn set_link(&mut self, link: Link) {
        if !matches!(self.link, Link::Disconnected | Link::Stalled) {
            self.link = link;
        }
        if matches!(link, Link::Disconnected | Link::Stalled) {
            self.queue.bytes = Vec::new();
        }
        self.reader.take().into_iter().for_each(Waker::wake);
    }

    /// Takes all that is queued, or `None` when nothing more will come.
    pub fn poll_take(&mut self, waker: &Waker) -> Poll<Option<Bytes>> {
        if !self.is_empty() {
            self.since = Instant::now();
            self.queue.last_len = self.queue.bytes.len().min(self.settings.queue_size);
            return Poll::Ready(Some(std::mem::take(&mut self.queue.bytes).into()));
        }
        if !matches!(self.link, Link::Open | Link::Saving) {
            return Poll::Ready(None);
        }
        self.reader = Some(waker.clone());
        Poll::Pending
    }

    #[inline]
    fn append(&mut self, now: Instant, write: impl FnOnce(&mut Queue, Option<&mut Merger>)) {
        if self.link != Link::Open {
            return;
        }
        let was_empty = self.is_empty();
        write(&mut self.queue, self.merger.as_deref_mut());
        if was_empty && !self.is_empty() {
            self.since = now;
            self.reader.take().into_iter().for_each(Waker::wake);
        }
    }
}

/// The JSON of each event in a chunk of the queue's SSE.
#[cfg(any(feature = "resume", feature = "websocket"))]
pub(crate) fn payloads(chunk: &[u8]) -> impl Iterator<Item = &str> {
    str::from_utf8(chunk)
        .unwrap_or_default()
        .split('\n')
        .filter_map(|line| line.strip_prefix("data: "))
}

/// The JSON of an error that no run's queue can send.
#[cfg(any(feature = "resume", feature = "websocket"))]
pub(crate) fn error_payload(dialect: Dialect, code: &str, message: &str) -> String {
    use agui_core::ToJson;
    match dialect {
        Dialect::Compact => compact::Event::from(compact::Error::new(message).code(code)).to_json(),
        _ => Event::from(agui_core::event::RunError::new(message).code(code)).to_json(),
    }
}
