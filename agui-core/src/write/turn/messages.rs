//! The text and the reasoning of a turn, and what a provider wants back with them.

use super::{Latest, Turn};
use crate::order::{Item, Kind};
use crate::rules::Violation;
use crate::types::event::{EntityKind, TextMessageStart};
use crate::types::message::Role;
use crate::types::{Delta, Event, MessageId, Metadata};
use crate::write::output::Output;

impl Turn {
    /// Sends more of the message that is streaming, or else gives the delta back.
    #[inline(always)]
    pub(in crate::write) fn stream(
        &mut self,
        out: &mut Output,
        kind: Kind,
        delta: Delta,
    ) -> Option<Delta> {
        let Some((open, id)) = &self.message else { return Some(delta) };
        let is_latest = !matches!(self.latest, Latest::Call(_));
        if *open != kind || !is_latest || !out.admit_delta(kind, id, &self.subagent, delta.len()) {
            return Some(delta);
        }
        let event = out.ledger.events.push_back_mut(content(kind, id, delta));
        if let Some(subagent) = &self.subagent {
            *event = event.clone().attributed_to(subagent);
        }
        if let Some(transcript) = &mut self.transcript {
            transcript.apply(event);
        }
        None
    }

    #[inline]
    pub(in crate::write) fn say(
        &mut self,
        out: &mut Output,
        kind: Kind,
        delta: Delta,
    ) -> Result<(), Violation> {
        if delta.is_empty() {
            return Ok(());
        }
        match self.open_message(out) {
            Some((open, id)) if open == kind => {
                self.send(out, content(kind, id, delta))?;
                if let Latest::Call(_) = self.latest {
                    self.latest = Latest::Message;
                }
                Ok(())
            }
            _ => {
                let id = out.ledger.new_id();
                self.start_message(out, kind, id, |id| Some(content(kind, id, delta)))
            }
        }
    }

    pub(in crate::write) fn seal(
        &mut self,
        out: &mut Output,
        value: String,
    ) -> Result<(), Violation> {
        if let Latest::Call(position) = self.latest
            && let sealed @ None = &mut self.assembly.drafts[position].sealed
        {
            *sealed = Some(value);
            return Ok(());
        }
        let sealed = |id: &MessageId| {
            Event::reasoning_encrypted_value(EntityKind::Message, id.as_str(), value)
        };
        match self.open_message(out) {
            Some((_, id)) if self.latest == Latest::Message => self.send(out, sealed(id))?,
            // A message holds one value, so each further one needs a message of its own.
            _ => {
                let id = out.ledger.new_id();
                self.start_message(out, Kind::Reasoning, id, |id| Some(sealed(id)))?;
            }
        }
        self.latest = Latest::SealedMessage;
        Ok(())
    }

    pub(in crate::write) fn annotate(&mut self, metadata: Metadata) {
        let known = match self.latest {
            Latest::Nothing => return,
            Latest::Message | Latest::SealedMessage => &mut self.message_metadata,
            Latest::Call(position) => &mut self.assembly.drafts[position].metadata,
        };
        match known {
            Some(known) => known.merge(&metadata),
            None => *known = Some(metadata),
        }
    }

    /// Ends the open message and starts another. `first` makes its first event, if it has one yet.
    pub(in crate::write) fn start_message(
        &mut self,
        out: &mut Output,
        kind: Kind,
        id: MessageId,
        first: impl FnOnce(&MessageId) -> Option<Event>,
    ) -> Result<(), Violation> {
        self.end_message(out)?;
        if kind == Kind::Text {
            self.send(out, TextMessageStart::new(&id).role(Role::Assistant).into())?;
        } else {
            self.send(out, Event::reasoning_start(&id))?;
            self.send(out, Event::reasoning_message_start(&id))?;
        }
        if let Some(event) = first(&id) {
            self.send(out, event)?;
        }
        // A call that follows reasoning gets a new message, so that the history keeps their order.
        self.parent = (kind == Kind::Text).then(|| id.clone());
        self.message = Some((kind, id));
        self.message_metadata = None;
        self.latest = Latest::Message;
        Ok(())
    }

    /// Ends the open message, so that nothing more is added to what was written last.
    pub(in crate::write) fn end_block(&mut self, out: &mut Output) -> Result<(), Violation> {
        self.end_message(out)?;
        self.latest = Latest::Nothing;
        Ok(())
    }

    pub(in crate::write) fn end_message(&self, out: &mut Output) -> Result<(), Violation> {
        let Some((kind, id)) = self.open_message(out) else { return Ok(()) };
        let mut end = Item::new(kind, &id.0).end(self.subagent.clone());
        end.metadata_mut().clone_from(&self.message_metadata);
        out.send(end)?;
        let span = Item::new(Kind::Span, &id.0);
        if kind == Kind::Reasoning && out.ledger.run.is_open(&span) {
            out.send(span.end(self.subagent.clone()))?;
        }
        Ok(())
    }

    #[inline]
    pub(in crate::write) fn open_message(&self, out: &Output) -> Option<(Kind, &MessageId)> {
        let (kind, id) = self.message.as_ref()?;
        out.ledger.run.can_continue(*kind, &id.0).then_some((*kind, id))
    }
}

#[inline(always)]
fn content(kind: Kind, id: &MessageId, delta: Delta) -> Event {
    match kind {
        Kind::Reasoning => Event::reasoning_message_content(id, delta),
        _ => Event::text_message_content(id, delta),
    }
}
