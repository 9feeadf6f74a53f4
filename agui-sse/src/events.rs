//! Bytes to AG-UI events.

use std::io::Read;

use agui_core::{Decoder, Event, Limits, Violation};
use futures_core::Stream;

use crate::adapter::{Decode, DecodeReader, DecodeStream};
use crate::payloads::PayloadDecoder;

/// Decodes an SSE stream into AG-UI events, without judging their order or expanding chunks.
///
/// What it does not know is dropped with a warning. An application that acts on the events wants a
/// [`RunDecoder`](crate::RunDecoder). Events own their text and never pin the chunk.
///
/// ```
/// use agui_core::Event;
///
/// let mut decoder = agui_sse::EventDecoder::new();
/// decoder.push(br#"data: {"type":"STEP_STARTED","#);
/// assert_eq!(decoder.next_event()?, None);
/// decoder.push(b"\"stepName\":\"plan\"}\n\n");
/// assert_eq!(decoder.next_event()?, Some(Event::step_started("plan")));
/// # Ok::<(), agui_core::Violation>(())
/// ```
#[derive(Debug, Default)]
pub struct EventDecoder {
    payloads: PayloadDecoder,
    decoder: Decoder,
}

impl EventDecoder {
    /// A decoder with the default limits.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the limits.
    #[must_use]
    pub fn with_limits(self, limits: Limits) -> Self {
        Self {
            payloads: self.payloads.with_limits(limits),
            decoder: self.decoder.with_limits(limits),
        }
    }

    /// Takes the next chunk. Its events wait for [`next_event`](Self::next_event).
    #[inline]
    pub fn push(&mut self, chunk: &[u8]) {
        if let Err(error) = self.payloads.push(chunk, |json| self.decoder.push_json(json)) {
            self.decoder.push_error(error);
        }
    }

    /// Ends the stream, which may release last events: one that lacks only its blank line is accepted.
    pub fn end(&mut self) {
        self.decoder.end(&self.payloads.end());
    }

    /// The next event, or `None` when it needs another chunk. An error stands for one event, and
    /// later ones can still be read, unless it was too large.
    #[inline]
    pub fn next_event(&mut self) -> Result<Option<Event>, Violation> {
        self.decoder.next_event()
    }

    /// The warnings since the last call, for the events read so far.
    pub fn take_warnings(&mut self) -> Vec<Violation> {
        self.decoder.take_warnings()
    }

    /// The events of a body that arrives as a stream of chunks.
    pub fn stream<S: Stream>(self, body: S) -> DecodeStream<S, Self> {
        DecodeStream::new(body, self)
    }

    /// The events of a file, a pipe or a blocking response.
    pub fn read<R: Read>(self, reader: R) -> DecodeReader<R, Self> {
        DecodeReader::new(reader, self)
    }
}

impl Decode for EventDecoder {
    type Item = Event;
    type Error = Violation;

    #[inline]
    fn push(&mut self, chunk: &[u8]) {
        self.push(chunk);
    }

    fn end(&mut self) {
        self.end();
    }

    #[inline]
    fn next_item(&mut self) -> Result<Option<Event>, Violation> {
        self.next_event()
    }
}
