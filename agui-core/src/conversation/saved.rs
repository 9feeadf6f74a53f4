//! A whole thread as one value, which a server or a client can store.
//!
//! ```
//! use agui_core::saved::SavedThread;
//! use agui_core::{Conversation, Message};
//!
//! let mut thread = SavedThread::new("thread");
//! thread.record(&Conversation::from_iter([Message::user("1", "Hi")]));
//! thread.record(&Conversation::from_iter([Message::user("2", "Hello")])); // an edit
//!
//! let json = serde_json::to_string(&thread)?;
//! let thread: SavedThread = serde_json::from_str(&json)?;
//! assert_eq!(thread.messages.len(), 2);
//! assert_eq!(thread.conversation().messages()[0].text(), "Hello");
//! # Ok::<(), serde_json::Error>(())
//! ```

use serde_json::{Map, Value};

use super::progress::{Key, STATUSES_KEY};
use super::{Conversation, Status};
use crate::hash::{HashMap, HashSet};
use crate::json::{Json, record};
use crate::types::event::{RunError, RunFinished, RunStarted};
use crate::types::input::Resume;
use crate::types::outcome::{FINISH_REASON_KEY, Interrupt, Outcome, TokenUsage};
use crate::types::{Event, Message, MessageId, RunId, ThreadId, ToolCallId};

/// The key in a snapshot's metadata for each run's `finishReason`, by the id of its last message.
const FINISH_REASONS_KEY: &str = "agui.finishReasons";

record! {
    /// Every message of every branch of a thread, with its state and how each run ended.
    ///
    /// The messages form a tree, since an edit or a second try starts a branch and deletes nothing.
    pub struct SavedThread {
        required {
            /// The thread.
            thread_id: ThreadId = "threadId",
        }
        optional {
            /// The last message of the newest branch.
            head: MessageId = "head",
            /// The shared state; absent means `{}`.
            state: Json = "state",
        }
        lists(omit_empty = false) {
            /// The messages of all branches, in the order in which they were first saved.
            messages: SavedMessage = "messages",
            /// What the newest branch waits for.
            interrupts: Interrupt = "interrupts",
            /// Its runs, oldest first. The last one says why the thread stopped.
            runs: SavedRun = "runs",
        }
    }

    /// A message, with its place in the thread and how far it got.
    pub struct SavedMessage {
        required {
            /// The message.
            message: Message = "message",
            /// How far it got.
            status: Status = "status",
        }
        optional {
            /// The message before it; absent for the first of a branch.
            parent: MessageId = "parent",
        }
        lists(omit_empty = true) {
            /// Its tool calls whose arguments are not whole.
            cut_tool_call_ids: ToolCallId = "cutToolCallIds",
        }
    }

    /// A run. One that is under way has neither an outcome nor an error.
    pub struct SavedRun {
        required {
            /// The run, as the client named it.
            run_id: RunId = "runId",
        }
        optional {
            /// The last message of its branch, when it ended.
            head: MessageId = "head",
            /// How it ended, if it did not fail.
            outcome: Outcome = "outcome",
            /// How it failed.
            error: RunError = "error",
            /// Why its model stopped early, such as `length`.
            finish_reason: String = "finishReason",
            /// Its return value.
            result: Json = "result",
        }
        lists(omit_empty = true) {
            /// The answers to interrupts that it began with.
            answers: Resume = "answers",
            /// The tool calls that it left for the client to answer.
            pending_tool_call_ids: ToolCallId = "pendingToolCallIds",
            /// What it cost.
            usage: TokenUsage = "usage",
        }
    }
}

impl SavedThread {
    /// The newest branch, with its statuses and the state.
    pub fn conversation(&self) -> Conversation {
        self.conversation_at(self.head.as_ref())
    }

    /// The branch that ends with the message `last`, with its statuses and the state.
    pub fn conversation_at(&self, last: Option<&MessageId>) -> Conversation {
        let branch = self.branch(last);
        let mut conversation =
            Conversation::from_iter(branch.iter().map(|saved| saved.message.clone()));
        for saved in branch.iter().filter(|saved| saved.status != Status::Done) {
            conversation.progress.restore(Key::Message(saved.message.id().clone()), saved.status);
            for call in &saved.cut_tool_call_ids {
                conversation.progress.restore(Key::Call(call.clone()), saved.status);
            }
        }
        if let Some(state) = &self.state {
            conversation.set_state(state.clone());
        }
        conversation
    }

    /// Makes `conversation` the newest branch, and returns the messages that are new or have changed.
    pub fn record(&mut self, conversation: &Conversation) -> Vec<SavedMessage> {
        let is_saved = |saved: &SavedMessage, message: &Message, parent: Option<&MessageId>| {
            saved.parent.as_ref() == parent
                && saved.status == conversation.status(message)
                && saved.message == *message
        };
        // Most threads only grow at their end, and what lies before that needs no look-up.
        let (mut parent, mut unchanged) = (None, 0);
        for (saved, message) in self.messages.iter().zip(conversation.messages()) {
            if !is_saved(saved, message, parent) {
                break;
            }
            (parent, unchanged) = (Some(message.id()), unchanged + 1);
        }
        let (known, mut changed) = (self.places_from(unchanged), Vec::new());
        for (index, message) in conversation.messages().iter().enumerate().skip(unchanged) {
            // A second message with the same id would be its own ancestor.
            if conversation.history.find(message.id()) != Some(index) {
                continue;
            }
            let saved = known.get(message.id()).map(|&place| &self.messages[place]);
            if !saved.is_some_and(|saved| is_saved(saved, message, parent)) {
                let calls = message.tool_calls().iter();
                let cut = calls.filter(|call| conversation.tool_call_status(call) != Status::Done);
                let mut saved = SavedMessage::new(message.clone(), conversation.status(message))
                    .cut_tool_call_ids(cut.map(|call| &call.id));
                saved.parent = parent.cloned();
                changed.push(saved);
            }
            parent = Some(message.id());
        }
        let places =
            Vec::from_iter(changed.iter().map(|saved| known.get(saved.message.id()).copied()));
        for (saved, place) in changed.iter().zip(places) {
            match place {
                Some(place) => self.messages[place] = saved.clone(),
                None => self.messages.push(saved.clone()),
            }
        }
        self.head = parent.cloned();
        changed
    }

    /// The interrupts that nobody has answered, each with the run that raised it.
    pub fn unanswered_interrupts(&self) -> Vec<(&SavedRun, &Interrupt)> {
        let answers = self.runs.iter().flat_map(|run| &run.answers);
        let answered: HashSet<_> = answers.map(|answer| &answer.interrupt_id).collect();
        let raised =
            self.runs.iter().flat_map(|run| run.interrupts().iter().map(move |asked| (run, asked)));
        raised.filter(|(_, asked)| !answered.contains(&asked.id)).collect()
    }

    /// One run that gives any client the newest branch, the state and the last run's ending.
    ///
    /// If that run is under way, it gives the history alone, and the run's own events may follow.
    pub fn to_events(&self) -> Vec<Event> {
        let run_id: RunId = match self.runs.last() {
            Some(run) if run.has_ended() => run.run_id.clone(),
            Some(run) => format!("{}-history", run.run_id).into(),
            None => "history".into(),
        };
        let started = RunStarted::new(&self.thread_id, &run_id);
        let mut events = vec![started.protocol_version(crate::rules::PROTOCOL_VERSION).into()];
        events.extend(self.restate(&run_id));
        events
    }

    /// What [`to_events`](Self::to_events) has after `RUN_STARTED`, for a run with this id.
    pub fn restate(&self, run_id: &RunId) -> [Event; 3] {
        let branch = self.branch(self.head.as_ref());
        let mut statuses = Map::new();
        for saved in branch.iter().filter(|saved| saved.status != Status::Done) {
            let calls = saved.cut_tool_call_ids.iter().map(ToolCallId::as_str);
            for id in calls.chain([saved.message.id().as_str()]) {
                statuses.insert(id.into(), saved.status.as_str().into());
            }
        }
        let finish_reasons = self.runs.iter().filter_map(|run| {
            Some((run.head.as_deref()?.to_owned(), Value::from(run.finish_reason.as_deref()?)))
        });
        let messages = Vec::from_iter(branch.iter().map(|saved| saved.message.clone()));
        let snapshot = Event::messages_snapshot(messages)
            .with_metadata(STATUSES_KEY, statuses)
            .with_metadata(FINISH_REASONS_KEY, Map::from_iter(finish_reasons));
        let state = self.state.clone().unwrap_or_else(|| Map::new().into());
        [snapshot, Event::state_snapshot(state), self.last_event(run_id)]
    }

    fn last_event(&self, run_id: &RunId) -> Event {
        let finished = RunFinished::new(&self.thread_id, run_id);
        if !self.interrupts.is_empty() {
            return finished.outcome(Outcome::interrupt(self.interrupts.clone())).into();
        }
        let Some(run) = self.runs.last() else { return finished.into() };
        if let Some(error) = &run.error {
            return error.clone().into();
        }
        let mut finished = finished;
        finished.result.clone_from(&run.result);
        // Interrupts that are no longer open have expired.
        finished.outcome = match &run.outcome {
            Some(Outcome::Interrupt(_)) => Some(Outcome::cancelled()),
            outcome => outcome.clone(),
        };
        match &run.finish_reason {
            Some(reason) => Event::from(finished).with_metadata(FINISH_REASON_KEY, reason.as_str()),
            None => finished.into(),
        }
    }

    /// The messages from the first one to `last`.
    fn branch(&self, last: Option<&MessageId>) -> Vec<&SavedMessage> {
        let mut places = self.places_from(0);
        let (mut next, mut branch) = (last, Vec::new());
        // Taking each out ends the walk even in a damaged thread, whose parents form a circle.
        while let Some(place) = next.and_then(|id| places.remove(id)) {
            branch.push(&self.messages[place]);
            next = self.messages[place].parent.as_ref();
        }
        branch.reverse();
        branch
    }

    fn places_from(&self, start: usize) -> HashMap<&MessageId, usize> {
        let messages = self.messages.iter().enumerate().skip(start);
        messages.map(|(place, saved)| (saved.message.id(), place)).collect()
    }
}

impl SavedRun {
    /// Whether it has an outcome or an error.
    pub fn has_ended(&self) -> bool {
        self.outcome.is_some() || self.error.is_some()
    }

    /// The interrupts that it ended with, answered since or not.
    pub fn interrupts(&self) -> &[Interrupt] {
        match &self.outcome {
            Some(Outcome::Interrupt(interrupted)) => &interrupted.interrupts,
            _ => &[],
        }
    }

    /// Notes the run's last event. `conversation` is as that event left it.
    pub fn end(&mut self, event: &Event, conversation: &Conversation) {
        match event {
            Event::RunError(error) => {
                let mut error = error.clone();
                self.usage = std::mem::take(&mut error.usage);
                self.error = Some(error);
            }
            Event::RunFinished(finished) => {
                let reason = finished.metadata.as_ref().and_then(|all| all.get(FINISH_REASON_KEY));
                self.finish_reason = reason.and_then(Value::as_str).map(String::from);
                self.result.clone_from(&finished.result);
                self.usage.clone_from(&finished.usage);
                self.outcome = Some(finished.outcome.clone().unwrap_or_else(Outcome::success));
                if !matches!(self.outcome, Some(Outcome::Cancelled(_))) {
                    let asked =
                        self.interrupts().iter().filter_map(|asked| asked.tool_call_id.as_ref());
                    let asked: HashSet<_> = asked.collect();
                    let left = conversation.pending_tool_calls(&[]).into_iter().map(|call| call.id);
                    self.pending_tool_call_ids = left.filter(|id| !asked.contains(id)).collect();
                }
            }
            _ => {}
        }
    }
}
