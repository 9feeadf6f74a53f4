//! Judges each event that a run sends, learns from it, and queues it.
//!
//! Every event passes through [`Ledger::emit`], whoever made it. So what is learnt here holds for
//! forwarded events too: which message a call joins, which calls lack arguments, and who shares a step.

use std::collections::VecDeque;

use arcstr::ArcStr;

use super::calls::{ThreadCalls, replace_call_ids};
use crate::json::check_within;
use crate::order::{Changes, Item, Kind, Owner, Phase, RunState, UndoMap};
use crate::rules::Violation;
use crate::types::event::ToolCallStart;
use crate::types::message::Role;
use crate::types::{Event, MessageId, ToolCallId};

#[derive(Debug, Default)]
pub(super) struct Ledger {
    pub run: RunState,
    pub calls: ThreadCalls,
    pub events: VecDeque<Event>,
    /// How many events have left the queue.
    pub drained: u64,
    pub id_prefix: ArcStr,
    pub ids_made: u64,
    /// Something other than the queue has changed since the last call of `settle`. Most writes are
    /// one delta, which changes nothing else, and so has nothing to settle.
    pub is_unsettled: bool,
    /// For the agent and each subagent, the message that its next call joins.
    last_messages: UndoMap<Owner, MessageId>,
    /// For each step that was started while it was open, how many ends it takes beside the last.
    step_sharers: UndoMap<Item, usize>,
}

impl Ledger {
    /// Takes an event that is not a chunk.
    #[inline]
    pub fn emit(&mut self, mut event: Event) -> Result<(), Violation> {
        if self.calls.has_renames() {
            self.follow_renames(&mut event);
        }
        let Some(delta) = event.delta() else { return self.emit_other(event) };
        check_within(&event, &self.run.limits)?;
        self.run.advance(&event)?;
        if let Event::ToolCallArgs(args) = &event
            && !delta.is_empty()
            && self.calls.remove_bare(&args.tool_call_id)
        {
            self.is_unsettled = true;
        }
        if !event.is_empty_delta() {
            self.events.push_back(event);
        }
        Ok(())
    }

    fn emit_other(&mut self, mut event: Event) -> Result<(), Violation> {
        self.is_unsettled = true;
        // An open call keeps its id, and so is refused: later arguments could mean either call.
        if let Event::ToolCallStart(start) = &mut event
            && !self.is_call_open(&start.tool_call_id)
            && !self.calls.may_keep_id(start, true)
        {
            self.rename(start);
        }
        check_within(&event, &self.run.limits)?;
        if self.shares_step(&event) {
            return Ok(());
        }
        self.emit_of_any_size(event)
    }

    /// For the first and the last event of a run, which must be sent whatever the limits are.
    pub fn emit_of_any_size(&mut self, event: Event) -> Result<(), Violation> {
        self.is_unsettled = true;
        self.run.advance(&event)?;
        self.learn(&event);
        self.events.push_back(event);
        Ok(())
    }

    /// Ends a call, whose arguments are `{}` if it has had none.
    pub fn end_call(&mut self, id: &ToolCallId, owner: Owner) -> Result<(), Violation> {
        self.is_unsettled = true;
        if self.calls.remove_bare(id) {
            let arguments = Event::tool_call_args(id, "{}");
            self.emit(attributed(arguments, &owner))?;
        }
        self.emit(Item::new(Kind::ToolCall, &id.0).end(owner))
    }

    pub fn is_call_open(&self, id: &ToolCallId) -> bool {
        self.run.can_continue(Kind::ToolCall, &id.0)
    }

    pub fn new_id<T: From<String>>(&mut self) -> T {
        self.ids_made += 1;
        format!("{}-{}", self.id_prefix, self.ids_made).into()
    }

    /// Gives `start` an id that the thread does not have.
    pub fn rename(&mut self, start: &mut ToolCallStart) {
        let mut sent = self.new_id();
        while self.calls.is_known(&sent) {
            sent = self.new_id();
        }
        let given = std::mem::replace(&mut start.tool_call_id, ToolCallId::clone(&sent));
        self.calls.rename(given, sent);
        self.is_unsettled = true;
    }

    /// The id that arguments for `given` must have: its own if that call is open, or else that of
    /// the call which was renamed from it.
    pub fn open_call_meant(&self, given: &str) -> Option<ToolCallId> {
        let sent = self.calls.renamed(given)?;
        (!self.is_call_open(&given.into())).then(|| sent.clone())
    }

    /// The same for a result, which an unanswered call takes before one that was renamed.
    pub fn unanswered_call_meant(&self, given: &str) -> Option<ToolCallId> {
        let sent = self.calls.renamed(given)?;
        (!self.calls.of_run().is_unanswered(given)).then(|| sent.clone())
    }

    pub fn last_message(&self, owner: &Owner) -> Option<&MessageId> {
        self.last_messages.get(owner)
    }

    /// Keeps the next call of `owner` out of its last message.
    pub fn forget_last_message(&mut self, owner: &Owner) {
        self.is_unsettled = true;
        self.last_messages.remove(owner);
    }

    /// Lets the next end of each step close it, however many share it.
    pub fn forget_step_sharers(&mut self) {
        self.is_unsettled = true;
        self.step_sharers.clear();
    }

    pub fn settle(&mut self, changes: Changes) {
        self.run.settle(changes);
        self.calls.settle(changes);
        self.last_messages.settle(changes);
        self.step_sharers.settle(changes);
        self.is_unsettled = false;
    }

    #[cold]
    fn follow_renames(&self, event: &mut Event) {
        if matches!(event, Event::ToolCallArgs(_) | Event::ToolCallEnd(_)) {
            replace_call_ids(event, |given| self.open_call_meant(given));
        } else {
            replace_call_ids(event, |given| self.unanswered_call_meant(given));
        }
    }

    /// The protocol lets a step's name be open only once, so parallel work of one name shares it.
    /// Returns whether `event` only joins or leaves a shared step, and so is not sent.
    fn shares_step(&mut self, event: &Event) -> bool {
        if !matches!(event, Event::StepStarted(_) | Event::StepFinished(_)) {
            return false;
        }
        let Some((step, phase)) = Item::of(event) else { return false };
        if !self.run.is_open(&step) {
            return false;
        }
        match (phase, self.step_sharers.get(&step).copied().unwrap_or(0)) {
            (Phase::Start, sharers) => self.step_sharers.insert(step, sharers + 1),
            (_, 0) => return false,
            (_, sharers) => self.step_sharers.insert(step, sharers - 1),
        }
        true
    }

    fn learn(&mut self, event: &Event) {
        let owner = event.subagent_run_id().cloned();
        match event {
            Event::TextMessageStart(start) if start.role.unwrap_or_default() == Role::Assistant => {
                self.last_messages.insert(owner, start.message_id.clone());
            }
            Event::TextMessageStart(_) => self.forget_last_message(&owner),
            Event::ToolCallStart(start) => {
                self.calls.start(start);
                if let Some(parent) = &start.parent_message_id {
                    self.last_messages.insert(owner, parent.clone());
                }
            }
            Event::ToolCallEnd(end) => _ = self.calls.remove_bare(&end.tool_call_id),
            Event::ToolCallResult(result) => {
                self.calls.answer(&result.tool_call_id);
                self.forget_last_message(&owner);
            }
            Event::MessagesSnapshot(snapshot) => self.calls.learn(&snapshot.messages),
            _ => {}
        }
    }
}

#[inline]
pub(super) fn attributed(event: Event, owner: &Owner) -> Event {
    match owner {
        Some(subagent) => event.attributed_to(subagent),
        None => event,
    }
}
