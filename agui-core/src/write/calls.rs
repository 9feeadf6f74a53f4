//! The tool calls of a thread, as far as a writer must know them to keep their ids unique.
//!
//! Some providers name the first call of every answer `call_0`. A client would then overwrite the
//! earlier call, so the later one is sent under a new id, and the events that follow it are too.

use super::arguments::Arguments;
use crate::order::{Calls, Changes, UndoMap};
use crate::types::event::{EntityKind, RunFinished, SubagentStarted, ToolCallChunk, ToolCallStart};
use crate::types::outcome::Outcome;
use crate::types::{Event, Message, MessageId, ToolCallId};

#[derive(Debug, Default)]
pub(super) struct ThreadCalls {
    known: UndoMap<ToolCallId, Known>,
    of_run: Calls,
    /// By the id that a call came with, the id that the latest such call was sent under.
    renamed: UndoMap<ToolCallId, ToolCallId>,
    /// Those of each open call.
    arguments: UndoMap<ToolCallId, Arguments>,
}

#[derive(Clone, Debug)]
struct Known {
    name: String,
    parent: Option<MessageId>,
    origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Origin {
    ThisRun,
    /// An earlier run made it, and it has had neither a result nor a user's message since.
    /// LangGraph sends such a call again when it resumes.
    Paused,
    /// Any other call of an earlier run.
    Past,
}

impl ThreadCalls {
    /// Takes note of the calls in a history.
    pub fn learn(&mut self, messages: &[Message]) {
        let mut answered = crate::hash::HashSet::default();
        let mut user_has_spoken = false;
        for message in messages.iter().rev() {
            match message {
                Message::User(_) => user_has_spoken = true,
                Message::Tool(result) if !user_has_spoken => {
                    _ = answered.insert(&result.tool_call_id)
                }
                _ => {}
            }
            for call in message.tool_calls() {
                let is_paused = !user_has_spoken && !answered.contains(&call.id);
                let known = Known {
                    name: call.function.name.clone(),
                    parent: Some(message.id().clone()),
                    origin: if is_paused { Origin::Paused } else { Origin::Past },
                };
                self.known.insert_new(call.id.clone(), known);
            }
        }
    }

    pub fn is_known(&self, id: &ToolCallId) -> bool {
        self.known.contains_key(id)
    }

    /// Whether `start` may keep its id: nothing has it, or the call that has it is being sent again.
    /// `may_reopen` is false if its sender cannot mean a call of this run.
    pub fn may_keep_id(&self, start: &ToolCallStart, may_reopen: bool) -> bool {
        let Some(known) = self.known.get(&start.tool_call_id) else { return true };
        if known.name != start.tool_call_name {
            return false;
        }
        let parent = &start.parent_message_id;
        let names_same_parent = parent.is_some() && *parent == known.parent;
        match known.origin {
            Origin::Paused => true,
            Origin::Past => names_same_parent,
            Origin::ThisRun => {
                let is_unanswered = self.of_run.is_unanswered(&start.tool_call_id);
                may_reopen && (names_same_parent || (parent.is_none() && is_unanswered))
            }
        }
    }

    pub fn rename(&mut self, given: ToolCallId, sent: ToolCallId) {
        self.renamed.insert(given, sent);
    }

    /// The id that the latest call which came with `given` was sent under, if that is another.
    #[inline]
    pub fn renamed(&self, given: &str) -> Option<&ToolCallId> {
        self.renamed.get(given)
    }

    #[inline]
    pub fn has_renames(&self) -> bool {
        !self.renamed.is_empty()
    }

    pub fn start(&mut self, start: &ToolCallStart) {
        let id = &start.tool_call_id;
        // A call that is sent again keeps the arguments that it had, unless new ones come.
        if !self.is_known(id) {
            self.arguments.insert(id.clone(), Arguments::Empty);
        }
        let known = Known {
            name: start.tool_call_name.clone(),
            parent: start.parent_message_id.clone(),
            origin: Origin::ThisRun,
        };
        self.known.insert(id.clone(), known);
        self.of_run.start(id);
    }

    /// Those of an open call.
    #[inline]
    pub fn arguments(&self, id: &ToolCallId) -> Arguments {
        self.arguments.get(id).copied().unwrap_or(Arguments::Opaque)
    }

    /// Returns whether that changed anything.
    #[inline]
    pub fn add_arguments(&mut self, id: &ToolCallId, delta: &str) -> bool {
        let before = self.arguments(id);
        let after = before.with(delta);
        if after != before {
            self.arguments.insert(id.clone(), after);
        }
        after != before
    }

    /// Notes that the arguments of a call that has just started are to come from a model or a stream.
    pub fn await_arguments(&mut self, id: &ToolCallId) {
        if self.arguments(id) == Arguments::Empty {
            self.arguments.insert(id.clone(), Arguments::Awaited);
        }
    }

    pub fn end(&mut self, id: &ToolCallId) {
        self.arguments.remove(id);
    }

    pub fn answer(&mut self, id: &ToolCallId) {
        self.of_run.answer(id);
        // Once it has its result, a start with its id is another call.
        if let Some(paused) = self.known.get(id).filter(|known| known.origin == Origin::Paused) {
            self.known.insert(id.clone(), Known { origin: Origin::Past, ..paused.clone() });
        }
    }

    pub fn of_run(&self) -> &Calls {
        &self.of_run
    }

    pub fn settle(&mut self, changes: Changes) {
        self.known.settle(changes);
        self.of_run.settle(changes);
        self.renamed.settle(changes);
        self.arguments.settle(changes);
    }
}

/// Replaces each id by which `event` refers to an earlier call, if `new_id` has another for it.
pub(super) fn replace_call_ids(event: &mut Event, new_id: impl Fn(&str) -> Option<ToolCallId>) {
    let replace = |id: &mut ToolCallId| {
        if let Some(new) = new_id(id) {
            *id = new;
        }
    };
    match event {
        Event::ToolCallArgs(args) => replace(&mut args.tool_call_id),
        Event::ToolCallEnd(end) => replace(&mut end.tool_call_id),
        Event::ToolCallResult(result) => replace(&mut result.tool_call_id),
        Event::ToolCallChunk(ToolCallChunk { tool_call_id: Some(id), .. })
        | Event::SubagentStarted(SubagentStarted { parent_tool_call_id: Some(id), .. }) => {
            replace(id)
        }
        Event::ReasoningEncryptedValue(value) if value.subtype == EntityKind::ToolCall => {
            if let Some(new) = new_id(&value.entity_id) {
                value.entity_id = new.into();
            }
        }
        Event::RunFinished(RunFinished {
            outcome: Some(Outcome::Interrupt(interrupted)), ..
        }) => {
            for interrupt in &mut interrupted.interrupts {
                if let Some(id) = &mut interrupt.tool_call_id {
                    replace(id);
                }
            }
        }
        _ => {}
    }
}
