//! The vocabularies that a server can speak. A dialect is chosen once, as one value.
//!
//! An agent always writes AG-UI events. A [`Dialect`] reads its own kind of request, and gives a
//! [`Translator`] that turns those events into its own.
//!
//! ```
//! use agui_core::Event;
//! use agui_core::dialect::{Compact, Dialect};
//!
//! let mut payloads = Vec::new();
//! let event = Event::text_message_content("m", "Hi");
//! Compact.translator().translate(&event, &mut |payload| payloads.push(payload.to_json()));
//! assert_eq!(payloads, [r#"{"type":"text_delta","delta":"Hi","messageId":"m"}"#]);
//! ```

use std::fmt::Debug;

use crate::compact;
use crate::json::ToJson;
use crate::rules::{Limits, Violation};
use crate::types::{Event, Message, RunInput};

/// A vocabulary of requests and events, each of which is one JSON object.
pub trait Dialect: Debug + Send + Sync {
    /// Reads a request's body. The warnings name what was dropped or translated. `new_id` makes the
    /// ids that the request does not carry.
    fn read_request(
        &self,
        json: &str,
        limits: &Limits,
        new_id: fn() -> String,
    ) -> Result<(RunInput, Vec<Violation>), Violation>;

    /// A translator for one stream.
    fn translator(&self) -> Box<dyn Translator>;

    /// A translator for the run that answers `input`, if what its client has already matters.
    fn translator_for(&self, _input: &RunInput) -> Box<dyn Translator> {
        self.translator()
    }

    /// What its clients expect of a response over HTTP, beyond SSE.
    fn conventions(&self) -> Conventions {
        Conventions::default()
    }
}

/// What a dialect's clients expect of a response over HTTP.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Conventions {
    /// Headers of a stream, with names in lower case.
    pub headers: &'static [(&'static str, &'static str)],
    /// The data of a frame that follows a run's last event.
    pub last_frame: Option<&'static str>,
    /// Its clients show a refusal's body as it is, so that is plain text and not JSON.
    pub refuses_in_text: bool,
}

/// Turns the events of one valid stream into the payloads of a [`Dialect`].
pub trait Translator: Debug + Send {
    /// Calls `emit` with each payload that `event` gives, which may be none or several. The event
    /// that ends a run must give one. A server calls this under the run's lock, so it must not block.
    fn translate(&mut self, event: &Event, emit: &mut dyn FnMut(&dyn ToJson));
}

/// AG-UI 1.0 itself.
#[derive(Clone, Copy, Debug)]
pub struct AgUi;

impl Dialect for AgUi {
    fn read_request(
        &self,
        json: &str,
        limits: &Limits,
        _: fn() -> String,
    ) -> Result<(RunInput, Vec<Violation>), Violation> {
        RunInput::from_json(json, limits)
    }

    fn translator(&self) -> Box<dyn Translator> {
        Box::new(Self)
    }
}

impl Translator for AgUi {
    fn translate(&mut self, event: &Event, emit: &mut dyn FnMut(&dyn ToJson)) {
        if !event.is_empty_delta() {
            emit(event);
        }
    }
}

/// The [`compact`] dialect. Its request becomes an input with new ids, the `message` as its only
/// message, and any other members as its `forwarded_props`.
#[derive(Clone, Copy, Debug)]
pub struct Compact;

impl Dialect for Compact {
    fn read_request(
        &self,
        json: &str,
        limits: &Limits,
        new_id: fn() -> String,
    ) -> Result<(RunInput, Vec<Violation>), Violation> {
        let request = compact::Request::from_json(json, limits)?;
        let mut input =
            RunInput::new(new_id(), new_id(), [Message::user(new_id(), request.message)]);
        if !request.extra.is_empty() {
            input.forwarded_props = Some(request.extra.as_json().clone());
        }
        Ok((input, Vec::new()))
    }

    fn translator(&self) -> Box<dyn Translator> {
        Box::new(compact::Writer::new())
    }
}

impl Translator for compact::Writer {
    fn translate(&mut self, event: &Event, emit: &mut dyn FnMut(&dyn ToJson)) {
        self.push(event);
        for payload in self.drain() {
            emit(&payload);
        }
    }
}

/// What the Vercel AI SDK's `useChat` posts and reads: the UI message stream. The chat's id is the
/// thread's. `docs/front-ends.md` says what each event becomes.
#[cfg(feature = "ai-sdk")]
#[derive(Clone, Copy, Debug)]
pub struct AiSdk;

#[cfg(feature = "ai-sdk")]
impl Dialect for AiSdk {
    fn read_request(
        &self,
        json: &str,
        limits: &Limits,
        new_id: fn() -> String,
    ) -> Result<(RunInput, Vec<Violation>), Violation> {
        crate::ai_sdk::read(json, limits, new_id)
    }

    fn translator(&self) -> Box<dyn Translator> {
        Box::new(crate::ai_sdk::Writer::default())
    }

    fn translator_for(&self, input: &RunInput) -> Box<dyn Translator> {
        Box::new(crate::ai_sdk::Writer::answering(input))
    }

    fn conventions(&self) -> Conventions {
        Conventions {
            headers: &[("x-vercel-ai-ui-message-stream", "v1")],
            last_frame: Some("[DONE]"),
            refuses_in_text: true,
        }
    }
}

#[cfg(feature = "ai-sdk")]
impl Translator for crate::ai_sdk::Writer {
    fn translate(&mut self, event: &Event, emit: &mut dyn FnMut(&dyn ToJson)) {
        self.write(event, emit);
    }
}
