//! Events to the bytes of a response.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};

use agui_core::{Event, ToJson, compact};
use bytes::Bytes;
use futures_core::Stream;

/// Events that are ready together share a chunk, until it is this large.
const BATCH_SIZE: usize = 16 << 10;

/// An event of AG-UI or of the compact dialect.
pub trait Payload: ToJson {
    /// Whether it adds nothing to its item. Such an event is not written, since readers from before
    /// 1.0 reject it.
    fn is_empty_delta(&self) -> bool;
}

impl Payload for Event {
    #[inline]
    fn is_empty_delta(&self) -> bool {
        self.is_empty_delta()
    }
}

impl Payload for compact::Event {
    fn is_empty_delta(&self) -> bool {
        matches!(self, Self::TextDelta(text) if text.delta.is_empty())
    }
}

/// Appends an event as one `data: ` line and a blank one. An empty delta is omitted.
///
/// ```
/// let mut out = Vec::new();
/// agui_sse::encode_event(&agui_core::Event::step_started("plan"), &mut out);
/// assert_eq!(out, b"data: {\"type\":\"STEP_STARTED\",\"stepName\":\"plan\"}\n\n");
/// ```
#[inline]
pub fn encode_event(event: &impl Payload, out: &mut Vec<u8>) {
    if !event.is_empty_delta() {
        out.extend_from_slice(b"data: ");
        event.write_json(out);
        out.extend_from_slice(b"\n\n");
    }
}

/// Turns a stream of events into the body of a response, to be sent with [`HEADERS`](crate::HEADERS).
///
/// No event waits for a later one, and events that are ready together share a chunk. Chunks hold
/// whole frames, so a [`HEARTBEAT`](crate::HEARTBEAT) may go between any two.
///
/// ```
/// use futures_util::{FutureExt, StreamExt, stream};
///
/// let events = stream::iter(["plan", "act"].map(agui_core::Event::step_started));
/// let chunks = agui_sse::encode_stream(events).collect::<Vec<_>>().now_or_never().unwrap();
/// assert_eq!(chunks.len(), 1);
/// ```
pub fn encode_stream<S: Stream<Item: Payload>>(events: S) -> EncodeStream<S> {
    EncodeStream { events, last_size: 0, has_ended: false }
}

pin_project_lite::pin_project! {
    /// The stream that [`encode_stream`] returns.
    #[derive(Debug)]
    #[must_use = "streams do nothing unless polled"]
    pub struct EncodeStream<S> {
        #[pin]
        events: S,
        last_size: usize,
        has_ended: bool,
    }
}

impl<S: Stream<Item: Payload>> Stream for EncodeStream<S> {
    type Item = Result<Bytes, Infallible>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let mut this = self.project();
        let mut chunk = Vec::new();
        while !*this.has_ended && chunk.len() < BATCH_SIZE {
            match this.events.as_mut().poll_next(cx) {
                Poll::Ready(Some(event)) => {
                    if chunk.is_empty() {
                        chunk.reserve((*this.last_size).min(BATCH_SIZE) + 256);
                    }
                    encode_event(&event, &mut chunk);
                }
                Poll::Ready(None) => *this.has_ended = true,
                Poll::Pending if chunk.is_empty() => return Poll::Pending,
                Poll::Pending => break,
            }
        }
        *this.last_size = chunk.len();
        if chunk.is_empty() { Poll::Ready(None) } else { Poll::Ready(Some(Ok(chunk.into()))) }
    }
}
