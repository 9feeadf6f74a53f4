//! One answer of a model. Several may be under way at once, each with messages of its own.

use agui_core::event::{EntityKind, TextMessageStart, ToolCallStart};
use agui_core::message::Role;
use agui_core::{Event, MessageId, ToolCallId, strip_controls};
use serde_json::value::RawValue;

use crate::Error;
use crate::json::{Lazy, Pieces, is_string, required};
use crate::output::Output;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Voice {
    Text,
    Reasoning,
}

#[derive(Debug, Default)]
pub(crate) struct Turn {
    open: Option<(Voice, MessageId)>,
    pieces: Pieces,
    /// The message that tool calls belong to.
    pub parent: Option<MessageId>,
    last_reasoning: Option<MessageId>,
    calls: Vec<Call>,
    /// The id of a call whose name has not come yet.
    nameless: Option<String>,
}

/// A piece of a tool call. Providers differ in which members they repeat.
#[derive(Default)]
pub(crate) struct CallPiece<'a> {
    pub index: Option<u64>,
    pub id: Option<&'a str>,
    pub name: Option<&'a str>,
    pub arguments: Lazy<'a>,
}

#[derive(Debug)]
pub(crate) struct Call {
    pub id: ToolCallId,
    pub name: String,
    index: Option<u64>,
    has_arguments: bool,
    pieces: Pieces,
}

impl Turn {
    #[inline]
    pub fn say(&mut self, out: &mut Output, voice: Voice, raw: &RawValue) -> Result<(), Error> {
        let text = self.pieces.read(out, raw)?;
        let text = strip_controls(&text);
        if text.is_empty() {
            return Ok(());
        }
        let id = match &self.open {
            Some((open, id)) if *open == voice => id.clone(),
            _ => self.start_message(out, voice)?,
        };
        out.send_delta(
            raw,
            match voice {
                Voice::Text => Event::text_message_content(id, &*text),
                Voice::Reasoning => Event::reasoning_message_content(id, &*text),
            },
        )
    }

    /// Attaches what a provider wants back with its reasoning in the next request.
    pub fn seal_reasoning(&mut self, out: &mut Output, value: &str) -> Result<(), Error> {
        let id = match self.last_reasoning.take() {
            Some(id) => id,
            None => self.start_message(out, Voice::Reasoning)?,
        };
        self.last_reasoning = None;
        Ok(out.send(Event::reasoning_encrypted_value(EntityKind::Message, id.as_str(), value))?)
    }

    fn start_message(&mut self, out: &mut Output, voice: Voice) -> Result<MessageId, Error> {
        self.end_message(out)?;
        let id: MessageId = out.new_id();
        if voice == Voice::Text {
            out.send(TextMessageStart::new(&id).role(Role::Assistant))?;
            self.parent = Some(id.clone());
        } else {
            out.send(Event::reasoning_start(&id))?;
            out.send(Event::reasoning_message_start(&id))?;
            self.last_reasoning = Some(id.clone());
        }
        self.open = Some((voice, id.clone()));
        Ok(id)
    }

    fn end_message(&mut self, out: &mut Output) -> Result<(), Error> {
        match self.open.take() {
            Some((Voice::Text, id)) => out.send(Event::text_message_end(id))?,
            Some((Voice::Reasoning, id)) => {
                out.send(Event::reasoning_message_end(&id))?;
                out.send(Event::reasoning_end(id))?;
            }
            None => {}
        }
        Ok(())
    }

    pub fn call(&mut self, out: &mut Output, piece: CallPiece<'_>) -> Result<(), Error> {
        let [id, name] = [piece.id, piece.name].map(|text| text.filter(|text| !text.is_empty()));
        let is_known_id = self.calls.iter().any(|call| id == Some(&call.id));
        let fits_index = |call: &Call| piece.index.is_none() || piece.index == call.index;
        let known = self.calls.iter().rposition(|call| match (id, name, piece.index) {
            // Some give every call the index 0, and others a new id to every piece.
            (Some(id), Some(_), _) => call.id == id && fits_index(call),
            (Some(id), None, _) if is_known_id || piece.index.is_none() => call.id == id,
            (None, Some(_), None) => false,
            _ => fits_index(call),
        });
        let call = match known {
            Some(known) => &mut self.calls[known],
            None if name.is_none() && piece.arguments.is_none_or(|raw| raw.get() == r#""""#) => {
                self.nameless = id.map(String::from);
                return Ok(());
            }
            None => {
                let early = self.nameless.take();
                self.start_call(out, piece.index, id.or(early.as_deref()), required(name, "name")?)?
            }
        };
        let Some(raw) = piece.arguments else { return Ok(()) };
        let arguments = if is_string(raw) { call.pieces.read(out, raw)? } else { raw.get().into() };
        call.has_arguments |= !arguments.is_empty();
        out.send_delta(raw, Event::tool_call_args(&call.id, &*arguments))
    }

    fn start_call(
        &mut self,
        out: &mut Output,
        index: Option<u64>,
        id: Option<&str>,
        name: &str,
    ) -> Result<&mut Call, Error> {
        self.end_message(out)?;
        let id = id.filter(|&id| self.calls.iter().all(|call| call.id != id));
        let id = id.map_or_else(|| out.new_id(), ToolCallId::from);
        let parent = self.parent.get_or_insert_with(|| out.new_id());
        out.send(ToolCallStart::new(&id, name).parent_message_id(&*parent))?;
        let pieces = Pieces::default();
        Ok(self.calls.push_mut(Call { id, name: name.into(), index, has_arguments: false, pieces }))
    }

    pub fn has_arguments(&self) -> bool {
        self.calls.iter().any(|call| call.has_arguments)
    }

    /// Whether there is nothing to continue.
    pub fn is_blank(&self) -> bool {
        self.open.is_none() && self.calls.is_empty() && !self.pieces.is_holding()
    }

    /// Ends an answer that stopped for length, in the middle of its last call if it has one.
    pub fn cut_last_call(&mut self, out: &mut Output) -> Result<(), Error> {
        self.calls.pop().map_or(Ok(()), |call| call.abandon(out))
    }

    /// Ends an answer that will not be finished.
    pub fn abandon(&mut self, out: &mut Output) -> Result<(), Error> {
        self.calls.drain(..).try_for_each(|call| call.abandon(out))?;
        self.end_message(out)
    }

    /// Closes the message and the calls, and returns the calls.
    pub fn end(&mut self, out: &mut Output) -> Result<Vec<Call>, Error> {
        self.end_message(out)?;
        for call in &self.calls {
            if !call.has_arguments {
                out.send(Event::tool_call_args(&call.id, "{}"))?;
            }
            out.send(Event::tool_call_end(&call.id))?;
        }
        Ok(std::mem::take(&mut self.calls))
    }
}

impl Call {
    /// Without a result the call would be pending, and a client would run half of it.
    fn abandon(self, out: &mut Output) -> Result<(), Error> {
        out.send(Event::tool_call_end(&self.id))?;
        Ok(out.tool_result(self.id, "Error: the call was cut off, and was not run.")?)
    }
}
