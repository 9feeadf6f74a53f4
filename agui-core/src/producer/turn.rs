//! A model's turn: text, reasoning and tool calls, with their messages opened and closed as needed.

use std::hash::{DefaultHasher, Hasher};

use super::Producer;
use crate::content::Content;
use crate::event::{TextMessageStart, ToolCallStart};
use crate::message::Role;
use crate::run::{Item, Kind};
use crate::{Delta, Event, MessageId, ToolCallId, Violation};

impl Producer {
    /// Appends to the assistant's current message. After reasoning or a tool call it starts a new one.
    pub fn text(&mut self, delta: impl Into<Delta>) -> Result<(), Violation> {
        let delta = delta.into();
        if delta.is_empty() {
            return Ok(());
        }
        let id = self.continue_message(Kind::Text)?;
        self.spoken.add(&delta);
        self.send(Event::text_message_content(id, delta))
    }

    /// Ends the assistant's current message, given all of its text, as providers repeat it at the end.
    /// Only what [`text`](Self::text) has not sent yet is sent. If `whole` does not start with what
    /// was sent, it is another message, and is sent as one.
    pub fn final_text(&mut self, whole: &str) -> Result<(), Violation> {
        match self.spoken.strip_from(whole) {
            Some(rest) => self.text(rest)?,
            None => self.end_message().and_then(|()| self.text(whole))?,
        }
        self.spoken = Digest::default();
        self.end_message()
    }

    /// Appends to the current reasoning message, which it opens inside a span of its own.
    pub fn reasoning(&mut self, delta: impl Into<Delta>) -> Result<(), Violation> {
        let delta = delta.into();
        if delta.is_empty() {
            return Ok(());
        }
        let id = self.continue_message(Kind::Reasoning)?;
        self.send(Event::reasoning_message_content(id, delta))
    }

    /// Ends the message that [`text`](Self::text) or [`reasoning`](Self::reasoning) is writing, if any.
    pub fn end_message(&mut self) -> Result<(), Violation> {
        let Some((kind, id)) = self.current.take() else { return Ok(()) };
        let span = (kind == Kind::Reasoning).then_some(Kind::Span);
        let items = [kind].into_iter().chain(span).map(|kind| Item::new(kind, &id.0));
        items.into_iter().try_for_each(|item| {
            if self.output.run.is_open(&item) { self.send(item.end(None)) } else { Ok(()) }
        })
    }

    /// Ends the current message, and keeps later tool calls apart from it.
    pub(crate) fn end_turn(&mut self) -> Result<(), Violation> {
        (self.turn, self.spoken) = (None, Digest::default());
        self.end_message()
    }

    /// Ends the current message and opens a tool call, which shares a message with the text and calls before it.
    /// Continue with `TOOL_CALL_ARGS`; several calls may be open at once.
    pub fn start_tool_call(
        &mut self,
        id: impl Into<ToolCallId>,
        name: impl Into<String>,
    ) -> Result<(), Violation> {
        self.end_message()?;
        let parent = self.turn.take().unwrap_or_else(|| self.new_id());
        self.turn = Some(parent.clone());
        self.send(ToolCallStart::new(id, name).parent_message_id(parent))
    }

    /// Sends a whole tool call. Empty arguments are sent as `{}`.
    pub fn tool_call(
        &mut self,
        id: impl Into<ToolCallId>,
        name: impl Into<String>,
        arguments: &str,
    ) -> Result<(), Violation> {
        let id = id.into();
        self.start_tool_call(&id, name)?;
        self.send(Event::tool_call_args(&id, if arguments.is_empty() { "{}" } else { arguments }))?;
        self.send(Event::tool_call_end(id))
    }

    /// Answers a tool call that the agent ran itself. What follows is a new turn of the assistant.
    pub fn tool_result(
        &mut self,
        id: impl Into<ToolCallId>,
        content: impl Into<Content>,
    ) -> Result<(), Violation> {
        self.end_turn()?;
        let message_id: MessageId = self.new_id();
        self.send(Event::tool_call_result(message_id, id, content))
    }

    #[inline]
    fn continue_message(&mut self, kind: Kind) -> Result<MessageId, Violation> {
        match &self.current {
            Some((current, id)) if *current == kind => Ok(id.clone()),
            _ => {
                let id = self.new_id();
                self.start_message(kind, id)
            }
        }
    }

    pub(crate) fn start_message(
        &mut self,
        kind: Kind,
        id: MessageId,
    ) -> Result<MessageId, Violation> {
        self.end_message()?;
        if kind == Kind::Text {
            self.send(TextMessageStart::new(&id).role(Role::Assistant))?;
            (self.turn, self.spoken) = (Some(id.clone()), Digest::default());
        } else {
            self.send(Event::reasoning_start(&id))?;
            self.send(Event::reasoning_message_start(&id))?;
        }
        self.current = Some((kind, id.clone()));
        Ok(id)
    }

    pub(crate) fn current_message(&self) -> Option<&MessageId> {
        self.current.as_ref().map(|(_, id)| id)
    }
}

/// Recognises a text without keeping it.
#[derive(Debug, Default)]
pub(super) struct Digest {
    length: usize,
    hasher: DefaultHasher,
}

impl Digest {
    fn add(&mut self, text: &str) {
        self.length += text.len();
        self.hasher.write(text.as_bytes());
    }

    /// What follows the digested text in `whole`, if it starts with that.
    fn strip_from<'a>(&self, whole: &'a str) -> Option<&'a str> {
        let (start, rest) = whole.split_at_checked(self.length)?;
        let mut theirs = Self::default();
        theirs.add(start);
        (theirs.hasher.finish() == self.hasher.finish()).then_some(rest)
    }
}
