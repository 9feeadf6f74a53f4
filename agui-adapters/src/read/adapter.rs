//! One upstream response as a whole run.

use agui_core::{Event, Producer};

use super::feed::Feed;
use super::reader::Reader;
use crate::error::Error;

/// Reads one upstream response and writes one run.
///
/// When a method returns an error, the run has ended with the matching `RUN_ERROR`, which is
/// waiting in [`drain`](Self::drain). What comes after the run's end is ignored.
///
/// ```
/// use agui_adapters::{Adapter, ErrorKind, Format};
///
/// let mut adapter = Adapter::new(Format::AiSdk, agui_core::Producer::new("thread", "run"));
/// adapter.push_json(r#"{"type":"text-delta","id":"0","delta":"Half a"}"#)?;
/// assert_eq!(adapter.end("").unwrap_err().kind(), ErrorKind::Cut);
/// assert_eq!(adapter.drain().last().unwrap().kind(), "RUN_ERROR");
/// # Ok::<(), agui_adapters::Error>(())
/// ```
#[derive(Debug)]
pub struct Adapter {
    feed: Feed,
    producer: Producer,
}

impl Adapter {
    /// Writes to `producer`, which has the run's ids and limits. `source` is a
    /// [`Format`](crate::Format), a reference to a [`Provider`](crate::Provider), or a boxed [`Reader`].
    pub fn new(source: impl Into<Box<dyn Reader>>, producer: Producer) -> Self {
        Self { feed: Feed::new(source).with_limits(producer.limits()), producer }
    }

    /// Reads the next bytes of the body. It may be SSE, JSON Lines, or JSON that is not streamed.
    pub fn push_bytes(&mut self, chunk: &[u8]) -> Result<(), Error> {
        self.feed.push_bytes(chunk);
        self.write()
    }

    /// Reads one payload, if you decode the body yourself.
    pub fn push_json(&mut self, payload: &str) -> Result<(), Error> {
        self.feed.push_json(payload);
        self.write()
    }

    /// Learns that no more comes. Unless the upstream has said that it is done, this is an error.
    /// With [`push_json`](Self::push_json), `rest` is a payload that was begun and not ended, if any.
    pub fn end(&mut self, rest: &str) -> Result<(), Error> {
        self.feed.end(rest);
        self.write()
    }

    /// Ends the run with an error that the stream does not hold, such as [`Error::from_status`].
    /// Returns it, for the log.
    pub fn fail(&mut self, error: Error) -> Error {
        self.feed.fail(error.clone());
        self.write().err().unwrap_or(error)
    }

    /// Whether the run has ended, so that the upstream need not be read further.
    pub fn has_ended(&self) -> bool {
        self.producer.has_ended()
    }

    /// Takes the events that are ready, in order.
    #[inline]
    pub fn drain(&mut self) -> impl Iterator<Item = Event> {
        self.producer.drain()
    }

    /// The kinds of event and content that were not understood, each with how often it came.
    pub fn skipped(&self) -> impl Iterator<Item = (&str, u64)> {
        self.feed.skipped()
    }

    #[inline]
    fn write(&mut self) -> Result<(), Error> {
        let result = match self.feed.write_to(&mut self.producer) {
            Ok(None) => return Ok(()),
            Ok(Some(finished)) => self.producer.finish_with(*finished).map_err(Error::from),
            Err(error) => Err(error),
        };
        result.inspect_err(|error| self.producer.fail(error.event()))
    }
}
