//! Judges each event that a run sends, learns from it, and queues it.
//!
//! Every event passes through [`Ledger::emit`], whoever made it. So what is learnt here holds for
//! forwarded events too: which message a call joins, which calls lack arguments, and who shares a step.

use std::collections::VecDeque;

use arcstr::ArcStr;

use super::assembly::Fault;
use super::calls::{ThreadCalls, replace_call_ids};
use crate::conversation::added_weight;
use crate::json::{check_within, weight, weight_of};
use crate::order::{Changes, Item, Kind, Owner, Phase, RunState, UndoMap};
use crate::rules::Violation;
use crate::types::event::ToolCallStart;
use crate::types::message::Role;
use crate::types::{Event, MessageId, Metadata, SubagentRunId, ToolCallId};

/// The plain values of a ledger. A write that is refused puts back a copy.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tally {
    ids_made: u64,
    /// The request had no state, and none has been sent. The official client then has nothing to
    /// apply a patch to.
    pub lacks_state: bool,
    /// The memory that a reader needs for the messages, other than activities.
    pub kept_weight: usize,
    /// What the current write adds to that, and the events in it that a reader only looks at.
    pub write_weight: usize,
}

#[derive(Debug, Default)]
pub(super) struct Ledger {
    pub run: RunState,
    pub calls: ThreadCalls,
    pub events: VecDeque<Event>,
    /// How many events have left the queue.
    pub drained: u64,
    pub id_prefix: ArcStr,
    pub tally: Tally,
    /// Something other than the queue has changed since the last call of `settle`. Most writes are
    /// one delta, which changes nothing else, and so has nothing to settle.
    pub is_unsettled: bool,
    /// For the agent and each subagent, the message that its next call joins.
    last_messages: UndoMap<Owner, MessageId>,
    /// For each step that was started while it was open, how many ends it takes beside the last.
    step_sharers: UndoMap<Item, usize>,
    /// By the hash of its keys, the heaviest metadata that a delta has had.
    merged_weights: UndoMap<u64, usize>,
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
            && self.calls.add_arguments(&args.tool_call_id, delta)
        {
            self.is_unsettled = true;
        }
        self.tally.write_weight += added_weight(&event);
        self.tally.kept_weight += weight::of_appended(delta.len());
        if let Some(metadata) = event.metadata() {
            self.weigh_merged(metadata);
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
        match &event {
            Event::StateDelta(delta) if self.tally.lacks_state => {
                let snapshot = Event::state_snapshot(Metadata::new());
                self.emit(attributed(snapshot, &delta.subagent_run_id))?;
            }
            Event::SubagentError(error) => self.cut_off_calls_of(&error.subagent_run_id)?,
            _ => {}
        }
        self.weigh(&event);
        self.emit_of_any_size(event)
    }

    /// A reader merges the metadata of deltas, so the same keys again take no more memory.
    fn weigh_merged(&mut self, metadata: &Metadata) {
        let (keys, weight) = (metadata.hash_of_keys(), weight_of(metadata));
        let known = self.merged_weights.get(&keys).copied().unwrap_or(0);
        if weight > known {
            self.is_unsettled = true;
            self.merged_weights.insert(keys, weight);
            self.tally.kept_weight += weight - known;
        }
    }

    fn weigh(&mut self, event: &Event) {
        let weight = added_weight(event);
        match event {
            // The documents are weighed where they are kept.
            Event::StateSnapshot(_)
            | Event::StateDelta(_)
            | Event::ActivitySnapshot(_)
            | Event::ActivityDelta(_) => return,
            Event::MessagesSnapshot(_) => self.tally.kept_weight = weight,
            Event::Custom(_) | Event::Raw(_) | Event::StepStarted(_) | Event::StepFinished(_) => {}
            _ => self.tally.kept_weight += weight,
        }
        self.tally.write_weight += weight;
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
    pub fn end_call(
        &mut self,
        id: &ToolCallId,
        owner: Owner,
        metadata: Option<Metadata>,
    ) -> Result<(), Violation> {
        if self.calls.arguments(id).are_missing() {
            let arguments = Event::tool_call_args(id, "{}");
            self.emit(attributed(arguments, &owner))?;
        }
        let mut end = Item::new(Kind::ToolCall, &id.0).end(owner);
        *end.metadata_mut() = metadata;
        self.emit(end)
    }

    /// Ends a call with a result that keeps anyone from running it.
    pub fn refuse_call(
        &mut self,
        id: &ToolCallId,
        owner: &Owner,
        fault: Fault,
    ) -> Result<(), Violation> {
        self.emit(Item::new(Kind::ToolCall, &id.0).end(owner.clone()))?;
        self.answer_with_fault(id, owner, fault)
    }

    pub fn answer_with_fault(
        &mut self,
        id: &ToolCallId,
        owner: &Owner,
        fault: Fault,
    ) -> Result<(), Violation> {
        let message_id: MessageId = self.new_id();
        self.emit(attributed(Event::tool_call_result(message_id, id, fault.result()), owner))
    }

    /// A subagent that fails would leave the thread with calls that nobody answers.
    fn cut_off_calls_of(&mut self, subagent: &SubagentRunId) -> Result<(), Violation> {
        for (item, owner) in self.run.open_items() {
            if item.kind == Kind::ToolCall && owner.as_ref() == Some(subagent) {
                self.refuse_call(&ToolCallId(item.id), &owner, Fault::CutOff)?;
            }
        }
        Ok(())
    }

    pub fn is_call_open(&self, id: &ToolCallId) -> bool {
        self.run.can_continue(Kind::ToolCall, &id.0)
    }

    pub fn new_id<T: From<String>>(&mut self) -> T {
        self.tally.ids_made += 1;
        format!("{}-{}", self.id_prefix, self.tally.ids_made).into()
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
        self.merged_weights.settle(changes);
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
            Event::ToolCallEnd(end) => self.calls.end(&end.tool_call_id),
            Event::StateSnapshot(_) => self.tally.lacks_state = false,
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
