//! One upstream response, from its bytes to the events of a run that someone else owns.

use std::fmt;

use agui_core::event::RunFinished;
use agui_core::outcome::TokenUsage;
use agui_core::{JsonIndex, Limits, Producer, SubagentRunId};

use super::body::{Body, UNNAMED_EVENT};
use super::payloads::{DONE, Payloads};
use super::pieces::Pieces;
use super::reader::Reader;
use super::writer::Writer;
use crate::error::Error;

/// Reads one upstream response into a run that goes on after it. For a run that is only that
/// response, [`Adapter`](crate::Adapter) is simpler.
///
/// Pushing only reads. What it finds waits for [`write_to`](Self::write_to), and so do its errors.
///
/// ```
/// use agui_adapters::{Feed, Format};
///
/// let mut run = agui_core::Producer::new("thread", "run");
/// for text in ["One.", "Two."] {
///     let mut feed = Feed::new(Format::Gemini);
///     feed.push_json(&format!(r#"{{"candidates":[{{"content":{{"parts":[{{"text":"{text}"}}]}},"finishReason":"STOP"}}]}}"#));
///     feed.end("");
///     assert!(feed.write_to(&mut run)?.is_some());
/// }
/// run.finish();
/// # Ok::<(), agui_adapters::Error>(())
/// ```
pub struct Feed {
    body: Body,
    max_size: usize,
    payloads: Payloads,
    writer: Writer,
}

impl Feed {
    /// `source` is a [`Format`](crate::Format), a reference to a [`Provider`](crate::Provider), or a
    /// boxed [`Reader`].
    pub fn new(source: impl Into<Box<dyn Reader>>) -> Self {
        let limits = Limits::default();
        Self {
            body: Body::default(),
            max_size: limits.event_size,
            payloads: Payloads::new(source.into(), Pieces::new(limits.open_items)),
            writer: Writer::default(),
        }
    }

    /// Sets the limits on the size of a payload, and on the parts that may be open at once.
    #[must_use]
    pub fn with_limits(mut self, limits: Limits) -> Self {
        self.max_size = limits.event_size;
        self.payloads.out.max_lanes = limits.open_items;
        self
    }

    /// Attributes its events to a subagent.
    #[must_use]
    pub fn with_subagent(mut self, subagent: impl Into<Option<SubagentRunId>>) -> Self {
        self.writer.subagent = subagent.into();
        self
    }

    /// Reads the next bytes of the body. It may be SSE, JSON Lines, or JSON that is not streamed.
    pub fn push_bytes(&mut self, chunk: &[u8]) {
        if !self.payloads.out.has_ended {
            self.body.push(chunk, self.max_size, &mut self.payloads);
        }
    }

    /// Reads one payload, if you decode the body yourself.
    #[inline]
    pub fn push_json(&mut self, payload: &str) {
        self.payloads.push(UNNAMED_EVENT, payload);
    }

    /// Learns that no more comes. Unless the upstream has said that it is done, that is an error.
    /// With [`push_json`](Self::push_json), `rest` is a payload that was begun and not ended, if any.
    pub fn end(&mut self, rest: &str) {
        if self.payloads.out.has_ended {
            return;
        }
        let (event, unfinished) = self.body.end();
        if let Some(error) = self.body.stray_error() {
            return self.payloads.fail(error);
        }
        for (event, payload) in [(&*event, &*unfinished), (UNNAMED_EVENT, rest)] {
            match payload.trim_ascii() {
                "" => {}
                whole if whole == DONE || JsonIndex::default().read(whole).is_ok() => {
                    self.payloads.push(event, whole);
                }
                _ => self.payloads.fail(Error::cut()),
            }
        }
        self.payloads.end(false);
    }

    /// Ends with an error that the body does not hold, such as a time-out.
    pub fn fail(&mut self, error: Error) {
        self.payloads.fail(self.body.stray_error().unwrap_or(error));
    }

    /// Sends the events for what has been read. It runs no code of a [`Reader`].
    ///
    /// At the response's end it returns the event that would end the run there, and has added the
    /// usage to `run`. After an error, either fail the run or call [`abandon`](Self::abandon).
    #[inline]
    pub fn write_to(&mut self, run: &mut Producer) -> Result<Option<Box<RunFinished>>, Error> {
        while let Some((lane, step)) = self.payloads.out.steps.front_mut() {
            let written = self.writer.write(run, *lane, step);
            self.payloads.out.steps.pop_front();
            if !matches!(written, Ok(None)) {
                self.stop(run);
                return written;
            }
        }
        Ok(None)
    }

    /// For a run that goes on although the response has failed. Each of its calls that has no result
    /// gets an error as one, so that nobody runs it.
    pub fn abandon(&mut self, run: &mut Producer) -> Result<(), Error> {
        self.stop(run);
        self.writer.abandon(run)
    }

    /// The usage that has not been added to the run, for a response that you give up in the middle.
    pub fn take_usage(&mut self) -> Option<TokenUsage> {
        self.writer.usage.take()
    }

    /// The kinds of event and content that were not understood, each with how often it came.
    pub fn skipped(&self) -> impl Iterator<Item = (&str, u64)> {
        self.payloads.out.skipped.iter().map(|(kind, count)| (kind.as_str(), *count))
    }

    #[cold]
    fn stop(&mut self, run: &mut Producer) {
        self.payloads.out.has_ended = true;
        self.payloads.out.steps.clear();
        if let Some(usage) = self.take_usage() {
            run.add_usage(usage);
        }
    }
}

impl fmt::Debug for Feed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Feed").field("writer", &self.writer).finish_non_exhaustive()
    }
}
