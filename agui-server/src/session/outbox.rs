//! The bytes that wait for the connection, and the clocks that watch them.

use std::task::{Poll, Waker};

use agui_core::{Event, Violation};
use bytes::Bytes;
use tokio::time::Instant;

use super::encoder::Encoder;
use super::merge::Merger;
use super::pace::Pacer;
use super::settings::Settings;

pub(super) struct Outbox {
    settings: Settings,
    pacer: Pacer,
    merger: Option<Box<Merger>>,
    queue: Queue,
    link: Link,
    reader: Option<Waker>,
    /// When the queue last became empty or stopped being so: the start of a silence or of a stall.
    since: Instant,
    /// The reader gets nothing for now.
    is_held_back: bool,
}

/// The state of the connection. It only moves down this list, and the last two are final.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Link {
    Open,
    /// The last event is queued, and the response stays open while the finish hook runs.
    Saving,
    /// The response ends with what is queued.
    Closing,
    Disconnected,
    Stalled,
}

struct Queue {
    bytes: Vec<u8>,
    /// The reader takes the whole buffer, so an idle stream holds none. This sizes the next.
    last_len: usize,
    encoder: Box<dyn Encoder>,
    /// An event has grown past the limit in this encoding, although its AG-UI JSON is within it.
    /// The client lacks that event, so nothing may follow but the run's failure.
    overflow: Option<Violation>,
}

impl Queue {
    #[inline]
    fn encode(&mut self, event: &Event) {
        let is_failure = matches!(event, Event::RunError(_));
        if self.overflow.is_some() && !is_failure {
            return;
        }
        if self.bytes.capacity() == 0 {
            self.bytes.reserve(self.last_len + 256);
        }
        let start = self.bytes.len();
        if let Err(overflow) = self.encoder.encode(event, &mut self.bytes)
            && !is_failure
        {
            self.bytes.truncate(start);
            self.overflow = Some(overflow);
        }
    }
}

impl Outbox {
    pub fn new(settings: Settings, encoder: Box<dyn Encoder>, now: Instant) -> Self {
        let merger =
            settings.merge_window.map(|window| Box::new(Merger::new(window, &settings.limits)));
        let queue = Queue { bytes: Vec::new(), last_len: 0, encoder, overflow: None };
        Self {
            settings,
            pacer: Pacer::default(),
            merger,
            queue,
            link: Link::Open,
            reader: None,
            since: now,
            is_held_back: false,
        }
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
    pub fn overflow(&self) -> Option<&Violation> {
        self.queue.overflow.as_ref()
    }

    #[inline]
    pub fn push(&mut self, event: Event, now: Instant) {
        if !self.pacer.lets_pass(&event) {
            self.release_paced(now);
        }
        self.push_now(event, now);
    }

    /// For a change to a document, which may wait for a later one to take its place.
    pub fn push_paced(&mut self, event: Event, now: Instant) {
        let mut pacer = std::mem::take(&mut self.pacer);
        pacer.push(event, now, |event| self.push_now(event, now));
        self.pacer = pacer;
    }

    #[cold]
    fn release_paced(&mut self, now: Instant) {
        let mut pacer = std::mem::take(&mut self.pacer);
        pacer.release(now, |event| self.push_now(event, now));
        self.pacer = pacer;
    }

    #[inline]
    fn push_now(&mut self, event: Event, now: Instant) {
        self.append(now, |queue, merger| match merger {
            None => queue.encode(&event),
            Some(merger) => merger.push(event, now, |event| queue.encode(event)),
        });
    }

    /// When the first of the events that are held back is due.
    #[inline]
    pub fn deadline(&self) -> Option<Instant> {
        let merged = self.merger.as_ref().and_then(|merger| merger.deadline());
        match (merged, self.pacer.deadline()) {
            (Some(merged), Some(paced)) => Some(merged.min(paced)),
            (merged, paced) => merged.or(paced),
        }
    }

    /// Does what is due, and says when to call again.
    pub fn tick(&mut self, now: Instant) -> Instant {
        let Settings { heartbeat, stall_timeout, .. } = self.settings;
        if self.pacer.deadline().is_some_and(|due| now >= due) {
            self.release_paced(now);
        }
        self.append(now, |queue, merger| {
            if let Some(merger) = merger {
                merger.tick(now, |event| queue.encode(event));
            }
        });
        if self.is_empty() && now >= self.since + heartbeat {
            self.since = now;
            self.append(now, |queue, _| queue.bytes.extend_from_slice(queue.encoder.heartbeat()));
        } else if !self.is_empty() && now >= self.since + stall_timeout {
            self.set_link(Link::Stalled);
        }
        // The queue may fill or empty without another tick, which starts the other clock.
        let (running, other) =
            if self.is_empty() { (heartbeat, stall_timeout) } else { (stall_timeout, heartbeat) };
        let next = (self.since + running).min(now + other);
        self.deadline().map_or(next, |due| due.min(next))
    }

    pub fn set_link(&mut self, link: Link) {
        if !matches!(self.link, Link::Disconnected | Link::Stalled) {
            self.link = link;
        }
        if matches!(link, Link::Disconnected | Link::Stalled) {
            self.queue.bytes = Vec::new();
        }
        self.wake_reader();
    }

    pub fn note_progress(&mut self) {
        self.since = Instant::now();
    }

    pub fn hold_back(&mut self, is_held_back: bool) {
        if std::mem::replace(&mut self.is_held_back, is_held_back) {
            self.wake_reader();
        }
    }

    /// Takes all that is queued, or `None` when nothing more will come.
    pub fn poll_take(&mut self, waker: &Waker) -> Poll<Option<Bytes>> {
        if !self.is_empty() && !self.is_held_back {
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
            self.wake_reader();
        }
    }

    fn wake_reader(&mut self) {
        if let Some(reader) = self.reader.take() {
            reader.wake();
        }
    }
}
