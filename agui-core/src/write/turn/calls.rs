//! The tool calls of a turn: sending what their pieces add, and settling them at the end.

use super::{Latest, Turn};
use crate::order::{Item, Kind};
use crate::rules::{Rule, Violation};
use crate::types::content::Content;
use crate::types::event::{EntityKind, ToolCallStart};
use crate::types::{Event, MessageId, ToolCallId};
use crate::write::assembly::{Fault, Route};
use crate::write::draft::{Draft, Sent};
use crate::write::output::Output;
use crate::write::piece::CallPiece;
use crate::write::stop::StopReason;

impl Turn {
    #[inline]
    pub(in crate::write) fn call(
        &mut self,
        out: &mut Output,
        mut piece: CallPiece,
    ) -> Result<(), Violation> {
        piece.id.take_if(|id| id.is_empty());
        piece.name.take_if(|name| name.is_empty());
        let (position, new_name) = match self.assembly.route(&piece) {
            Route::Continues(position) => (position, None),
            Route::Renames(position, name) => (position, Some(name)),
            Route::Starts(relation) => {
                if piece.id.is_none() && piece.name.is_none() && piece.arguments.is_empty() {
                    return Ok(());
                }
                let mut draft = Draft::default();
                draft.index = piece.index;
                draft.relation = relation;
                return self.add_draft(out, draft, piece);
            }
        };
        self.extend_draft(out, position, new_name, &piece)
    }

    fn add_draft(
        &mut self,
        out: &mut Output,
        draft: Draft,
        piece: CallPiece,
    ) -> Result<(), Violation> {
        let (drafts, limit) = (&mut self.assembly.drafts, out.ledger.run.limits.open_items);
        if drafts.iter().filter(|draft| !draft.is_answered).count() >= limit {
            let message = format_args!("an answer has more than {limit} tool calls");
            return Err(Violation::new(Rule::TooManyOpen, "", message));
        }
        let position = drafts.len();
        drafts.push(draft);
        let result = self.extend_draft(out, position, piece.name.clone(), &piece);
        if result.is_err() {
            self.assembly.drafts.pop();
        }
        result
    }

    #[inline]
    fn extend_draft(
        &mut self,
        out: &mut Output,
        position: usize,
        new_name: Option<String>,
        piece: &CallPiece,
    ) -> Result<(), Violation> {
        let draft = &self.assembly.drafts[position];
        let added = draft.addition(piece);
        let name = new_name.as_deref().unwrap_or(&draft.name);
        let is_waiting = draft.sent.is_none()
            && (name.is_empty() || self.assembly.only_repeats(draft, added.text));

        // What is not sent is not counted by the run's limits, so it has one of its own.
        let unsent_len = self.assembly.unsent_len
            + added.surplus.len()
            + if is_waiting { added.text.len() } else { 0 };
        if unsent_len.max(name.len()) > out.ledger.run.limits.event_size {
            return Err(Violation::too_large(out.ledger.run.limits.event_size));
        }

        if let Some(sent) = &draft.sent {
            self.send(out, Event::tool_call_args(&sent.id, added.text))?;
        } else if !is_waiting {
            let given_id = draft.given_id.as_ref().or(piece.id.as_ref());
            let arguments = [&draft.text, added.text].concat();
            let (sent, parent) = self.start_own_call(out, given_id, name, &arguments)?;
            if let Some(given_id) = given_id {
                self.sent_ids.insert(given_id.clone(), sent.id.clone());
            }
            self.parent = Some(parent);
            self.last_call_id = Some(sent.id.clone());
            self.assembly.drafts[position].sent = Some(sent);
        }

        self.assembly.unsent_len = unsent_len;
        self.latest = Latest::Call(position);
        let draft = &mut self.assembly.drafts[position];
        draft.add(piece, &added);
        if draft.given_id.is_none() {
            draft.given_id.clone_from(&piece.id);
        }
        if let Some(name) = new_name {
            draft.name = name;
        }
        Ok(())
    }

    /// Returns what was sent, and the message that has the call.
    fn start_own_call(
        &self,
        out: &mut Output,
        given_id: Option<&ToolCallId>,
        name: &str,
        arguments: &str,
    ) -> Result<(Sent, MessageId), Violation> {
        let id = given_id.cloned().unwrap_or_else(|| out.ledger.new_id());
        let parent = self.parent.clone().unwrap_or_else(|| out.ledger.new_id());
        let id = self.open_call(out, ToolCallStart::new(id, name).parent_message_id(&parent))?;
        out.ledger.calls.await_arguments(&id);
        self.send(out, Event::tool_call_args(&id, arguments))?;
        Ok((Sent { id, name: name.into() }, parent))
    }

    pub(in crate::write) fn start_call(
        &mut self,
        out: &mut Output,
        id: ToolCallId,
        name: String,
    ) -> Result<(), Violation> {
        let (sent_id, parent) = self.open_call_in_last_message(out, id.clone(), name.clone())?;
        self.parent = Some(parent);
        self.sent_ids.insert(id.clone(), sent_id.clone());
        self.last_call_id = Some(sent_id.clone());
        self.latest = Latest::Call(self.assembly.drafts.len());

        // The agent says itself what its arguments are, and when they are whole.
        let mut draft = Draft::default();
        draft.takes_text = true;
        draft.given_id = Some(id);
        draft.name.clone_from(&name);
        draft.sent = Some(Sent { id: sent_id, name });
        self.assembly.drafts.push(draft);
        Ok(())
    }

    /// Returns the id that the call was sent under, and its message. It leaves the turn as it is.
    pub(in crate::write) fn open_call_in_last_message(
        &self,
        out: &mut Output,
        id: ToolCallId,
        name: String,
    ) -> Result<(ToolCallId, MessageId), Violation> {
        if out.ledger.is_call_open(&id) {
            return Err(Item::new(Kind::ToolCall, &id.0).already_open());
        }
        let last = out.ledger.last_message(&self.subagent).cloned();
        let parent = last.unwrap_or_else(|| out.ledger.new_id());
        let sent_id =
            self.open_call(out, ToolCallStart::new(id, name).parent_message_id(&parent))?;
        Ok((sent_id, parent))
    }

    fn open_call(
        &self,
        out: &mut Output,
        mut start: ToolCallStart,
    ) -> Result<ToolCallId, Violation> {
        self.end_message(out)?;
        if !out.ledger.calls.may_keep_id(&start, false) {
            out.ledger.rename(&mut start);
        }
        let sent_id = start.tool_call_id.clone();
        self.send(out, start.into())?;
        Ok(sent_id)
    }

    pub(in crate::write) fn answer(
        &mut self,
        out: &mut Output,
        id: ToolCallId,
        content: Content,
    ) -> Result<(), Violation> {
        let own = self.sent_ids.get(&id).cloned();
        let id = own.or_else(|| out.ledger.unanswered_call_meant(&id)).unwrap_or(id);
        let has_id = |draft: &Draft| draft.sent.as_ref().is_some_and(|sent| sent.id == id);
        let position = self.assembly.drafts.iter().rposition(has_id);
        self.end_message(out)?;
        if out.ledger.is_call_open(&id) {
            match position {
                Some(position) => self.end_own_call(out, &id, &self.assembly.drafts[position])?,
                None => out.ledger.end_call(&id, self.subagent.clone(), None)?,
            }
        }
        let message_id: MessageId = out.ledger.new_id();
        self.send(out, Event::tool_call_result(message_id, &id, content))?;

        if let Some(position) = position {
            self.assembly.drafts[position].is_answered = true;
        }
        if self.assembly.drafts.iter().all(|draft| draft.is_answered) {
            self.assembly = Default::default();
        }
        self.forwarded.retain(|call| call.sent_id != id);
        self.last_call_id.take_if(|last| *last == id);
        self.latest = Latest::Nothing;
        self.parent = None;
        Ok(())
    }

    /// Ends each call that pieces made. Returns the provider's id and the client's for those to run.
    pub(super) fn settle_calls(
        &self,
        out: &mut Output,
        stop: &StopReason,
    ) -> Result<Vec<(ToolCallId, ToolCallId)>, Violation> {
        let mut ids = Vec::new();
        let mut replacements = Vec::new();
        for (position, draft) in self.assembly.drafts.iter().enumerate() {
            let Some(sent) = draft.sent.as_ref().filter(|sent| out.ledger.is_call_open(&sent.id))
            else {
                continue;
            };
            let arguments = match self.assembly.verdict(position, stop) {
                Ok(arguments) => arguments,
                Err(fault) => {
                    out.ledger.refuse_call(&sent.id, &self.subagent, fault)?;
                    continue;
                }
            };
            // A delta cannot be taken back, so a call that was sent wrong is sent again as a new one.
            match arguments.strip_prefix(&draft.text).filter(|_| sent.name == draft.name) {
                Some(rest) => {
                    self.send(out, Event::tool_call_args(&sent.id, rest))?;
                    self.end_own_call(out, &sent.id, draft)?;
                    ids.extend(draft.given_id.clone().map(|given| (given, sent.id.clone())));
                }
                None => {
                    out.ledger.refuse_call(&sent.id, &self.subagent, Fault::Replaced)?;
                    replacements.push((draft, arguments));
                }
            }
        }
        for (draft, arguments) in replacements {
            let given_id = draft.given_id.as_ref();
            let (sent, _) = self.start_own_call(out, given_id, &draft.name, &arguments)?;
            self.end_own_call(out, &sent.id, draft)?;
            ids.extend(given_id.map(|given| (given.clone(), sent.id)));
        }
        Ok(ids)
    }

    fn end_own_call(
        &self,
        out: &mut Output,
        id: &ToolCallId,
        draft: &Draft,
    ) -> Result<(), Violation> {
        if let Some(value) = &draft.sealed {
            let kind = EntityKind::ToolCall;
            self.send(out, Event::reasoning_encrypted_value(kind, id.as_str(), value))?;
        }
        out.ledger.end_call(id, self.subagent.clone(), draft.metadata.clone())
    }
}
