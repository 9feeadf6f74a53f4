//! What all formats share: one run, which ends once.

use agui_core::{Event, Producer};
use serde_json::Value;

use crate::ai_sdk::AiSdk;
use crate::error::{Error, ErrorKind};
use crate::langchain::LangChain;
use crate::openai::OpenAi;
use crate::output::Output;

/// What the upstream speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Chat Completions chunks, of OpenAI and those who follow it.
    OpenAi,
    /// `astream_events` of LangChain and LangGraph, v1 or v2, through `dumps` or `model_dump`.
    LangChain,
    /// The UI message stream of the Vercel AI SDK.
    AiSdk,
}

/// Reads the payloads of one upstream response and writes one run.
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
    out: Output,
    reader: Reader,
    count: u64,
    /// The last bytes that were watched, since a field's name may be cut between two chunks.
    watched_tail: Vec<u8>,
    hidden_error: Option<String>,
}

#[derive(Debug)]
enum Reader {
    OpenAi(OpenAi),
    LangChain(LangChain),
    AiSdk(AiSdk),
}

impl Adapter {
    /// Writes to `producer`, which has the run's ids and limits.
    pub fn new(format: Format, producer: Producer) -> Self {
        let mut out = Output::new(producer);
        let reader = match format {
            Format::OpenAi => Reader::OpenAi(OpenAi::new(&mut out)),
            Format::LangChain => Reader::LangChain(LangChain::default()),
            Format::AiSdk => Reader::AiSdk(AiSdk::default()),
        };
        Self { out, reader, count: 0, watched_tail: vec![b'\n'], hidden_error: None }
    }

    /// Reads one payload: the data of an SSE frame, or a JSON line.
    pub fn push_json(&mut self, payload: &str) -> Result<(), Error> {
        let payload = payload.trim_ascii();
        if payload.is_empty() || self.out.has_ended() {
            return Ok(());
        }
        self.count += 1;
        let result = if payload == "[DONE]" {
            self.read_done()
        } else {
            self.out.read(payload, |out| match &mut self.reader {
                Reader::OpenAi(reader) => reader.read(out, payload),
                Reader::AiSdk(reader) => reader.read(out, payload),
                Reader::LangChain(reader) => reader.read(out, payload),
            })
        };
        result.map_err(|error| self.fail(error.at(self.count - 1, || name_of(payload))))
    }

    fn read_done(&mut self) -> Result<(), Error> {
        if let Some(text) = self.hidden_error.take() {
            return Err(Error::reported(&text.into()));
        }
        match &mut self.reader {
            Reader::OpenAi(reader) => reader.end(&mut self.out, true),
            Reader::AiSdk(reader) => reader.end(&mut self.out, true),
            Reader::LangChain(_) => Err(Error::cut()),
        }
    }

    /// Looks at an SSE body's bytes, before their payloads are pushed. llama.cpp has reported errors in
    /// a field named `error`, which SSE parsers drop, and then ended as if all were well.
    pub fn watch(&mut self, chunk: &[u8]) {
        const FIELD: &[u8] = b"\nerror:";
        self.watched_tail.extend(chunk.iter().take(FIELD.len()));
        let found = [chunk, &self.watched_tail]
            .into_iter()
            .find_map(|bytes| Some(&bytes[memchr::memmem::find(bytes, FIELD)? + 1..]));
        if let Some(field) = found {
            self.hidden_error =
                Some(String::from_utf8_lossy(&field[..field.len().min(1000)]).into());
        }
        let last = if chunk.len() < FIELD.len() { &self.watched_tail } else { chunk };
        self.watched_tail = last[last.len().saturating_sub(FIELD.len())..].into();
    }

    /// Learns that no more comes. `rest` is a payload that was begun and not ended, if any.
    /// Unless the upstream has said that it is done, this is an error.
    pub fn end(&mut self, rest: &str) -> Result<(), Error> {
        let rest = rest.trim_ascii();
        let is_whole = ["", "[DONE]"].contains(&rest)
            || serde_json::from_str::<serde::de::IgnoredAny>(rest).is_ok();
        if is_whole {
            self.push_json(rest)?;
        }
        let result = match &mut self.reader {
            _ if self.out.has_ended() => Ok(()),
            Reader::OpenAi(reader) if is_whole => reader.end(&mut self.out, false),
            Reader::AiSdk(reader) if is_whole => reader.end(&mut self.out, false),
            _ => Err(Error::cut()),
        };
        result.map_err(|error| self.fail(error))
    }

    /// Ends the run with an error that the stream does not hold, such as [`Error::from_status`].
    /// Returns it, for the log.
    pub fn fail(&mut self, error: Error) -> Error {
        if let Reader::OpenAi(reader) = &mut self.reader {
            reader.report_usage(&mut self.out);
        }
        self.out.run().fail(error.event());
        error
    }

    /// Whether the run has ended, so that the upstream need not be read further.
    pub fn has_ended(&self) -> bool {
        self.out.has_ended()
    }

    /// Takes the events that are ready, in order.
    #[inline]
    pub fn drain(&mut self) -> impl Iterator<Item = Event> {
        self.out.drain()
    }
}

/// The name of an event, or else its first characters.
fn name_of(payload: &str) -> String {
    let value: Value = serde_json::from_str(payload).unwrap_or_default();
    let name = ["event", "type", "object"].iter().find_map(|key| value[key].as_str());
    name.unwrap_or(payload).chars().take(60).collect()
}

impl Error {
    fn at(self, index: u64, name: impl FnOnce() -> String) -> Self {
        match self.kind() {
            ErrorKind::Malformed => {
                Self::malformed(format!("upstream event {index} ({}) is malformed: {self}", name()))
            }
            _ => self,
        }
    }
}
