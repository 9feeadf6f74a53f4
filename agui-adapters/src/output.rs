//! The run that is being written, and a short cut for its deltas.
//!
//! Nearly every payload is the one before it with another delta. So when a payload has led to one
//! delta and nothing else, its bytes are kept, and the next is compared with them instead of parsed.

use std::ops::{Deref, DerefMut, Range};

use agui_core::{Event, Producer, strip_controls};
use serde_json::value::RawValue;

use crate::Error;
use crate::json::{Lazy, string};

#[derive(Debug)]
pub(crate) struct Output {
    producer: Producer,
    /// How often the current payload has used the producer.
    uses: usize,
    /// What the current payload would be as a pattern. Its holes are addresses, and not yet offsets.
    draft: Pattern,
    pattern: Pattern,
}

#[derive(Debug, Default)]
struct Pattern {
    /// A delta's event, while it can be sent again with another text.
    event: Option<Event>,
    payload: String,
    /// The members that may differ.
    holes: Vec<Hole>,
}

#[derive(Debug)]
struct Hole {
    place: Range<usize>,
    is_delta: bool,
}

impl Output {
    pub fn new(producer: Producer) -> Self {
        Self { producer, uses: 0, draft: Pattern::default(), pattern: Pattern::default() }
    }

    /// Sends `event`, whose delta is the text of the member `source`.
    pub fn send_delta(&mut self, source: &RawValue, event: Event) -> Result<(), Error> {
        self.mark(source, true);
        self.draft.event = Some(event.clone()).filter(|event| !event.is_empty_delta());
        Ok(self.send(event)?)
    }

    /// Notes that a member of the current payload has no effect, whatever its value.
    pub fn ignore(&mut self, member: Lazy<'_>) {
        member.into_iter().for_each(|member| self.mark(member, false));
    }

    /// Keeps the current payload from becoming the pattern.
    pub fn forget(&mut self) {
        self.uses += 1;
    }

    fn mark(&mut self, member: &RawValue, is_delta: bool) {
        let start = member.get().as_ptr().addr();
        self.draft.holes.push(Hole { place: start..start + member.get().len(), is_delta });
    }

    /// Takes the short cut if `payload` allows it, and otherwise calls `read`.
    #[inline]
    pub fn read(
        &mut self,
        payload: &str,
        read: impl FnOnce(&mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if let Some(event) = self.pattern.repeat(payload) {
            return Ok(self.producer.send(event)?);
        }
        (self.uses, self.draft.event) = (0, None);
        self.draft.holes.clear();
        read(self)?;
        match self.uses {
            0 => {}
            1 if self.draft.event.is_some() => {
                std::mem::swap(&mut self.pattern, &mut self.draft);
                self.pattern.bind(payload);
            }
            _ => self.pattern.event = None,
        }
        Ok(())
    }
}

impl Pattern {
    fn bind(&mut self, payload: &str) {
        payload.clone_into(&mut self.payload);
        let base = payload.as_ptr().addr();
        self.holes
            .iter_mut()
            .for_each(|Hole { place, .. }| *place = place.start - base..place.end - base);
        self.holes.sort_unstable_by_key(|hole| hole.place.start);
    }

    #[inline]
    fn repeat(&self, mut payload: &str) -> Option<Event> {
        let (event, mut end, mut delta) = (self.event.as_ref()?, 0, None);
        for hole in &self.holes {
            payload = payload.strip_prefix(self.payload.get(end..hole.place.start)?)?;
            let (member, text) = first_value(payload)?;
            (payload, end) = (&payload[member.len()..], hole.place.end);
            if hole.is_delta {
                delta = text
                    .map(Into::into)
                    .or_else(|| string(serde_json::from_str(member).ok()?).ok());
            }
        }
        let delta = delta.filter(|delta| !delta.is_empty() && payload == &self.payload[end..])?;
        match event {
            Event::TextMessageContent(last) => {
                Some(Event::text_message_content(&last.message_id, &*strip_controls(&delta)))
            }
            Event::ReasoningMessageContent(last) => {
                Some(Event::reasoning_message_content(&last.message_id, &*strip_controls(&delta)))
            }
            Event::ToolCallArgs(last) => Some(Event::tool_call_args(&last.tool_call_id, &*delta)),
            _ => None,
        }
    }
}

/// The value that `json` starts with, and its text if it is a string without escapes.
#[inline]
fn first_value(json: &str) -> Option<(&str, Option<&str>)> {
    let is_special = |byte| matches!(byte, b'"' | b'\\' | ..0x20);
    if let Some(inside) = json.strip_prefix('"')
        && let Some(length) = inside.bytes().position(is_special)
        && inside.as_bytes()[length] == b'"'
    {
        return Some((&json[..length + 2], Some(&inside[..length])));
    }
    let mut values = serde_json::Deserializer::from_str(json).into_iter::<serde::de::IgnoredAny>();
    values.next()?.ok().map(|_| (&json[..values.byte_offset()], None))
}

impl Deref for Output {
    type Target = Producer;

    fn deref(&self) -> &Producer {
        &self.producer
    }
}

/// Counts every use, so that a reader cannot forget to report an effect.
impl DerefMut for Output {
    #[inline]
    fn deref_mut(&mut self) -> &mut Producer {
        self.uses += 1;
        &mut self.producer
    }
}
