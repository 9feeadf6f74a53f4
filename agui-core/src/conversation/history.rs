//! The ordered messages, with an index by message id and by tool call id.

use super::placement::Moves;
use super::scope::{Kinds, Scope};
use crate::hash::{HashMap, HashSet};
use crate::types::event::MessagesSnapshot;
use crate::types::message::{AssistantMessage, ToolCall};
use crate::types::{Message, MessageId, ToolCallId};

/// A result goes next to its call when the call is this near the end. Further back, moving the
/// messages in between for each result would take quadratic time.
const MAX_RESULT_DISTANCE: usize = 2048;

/// Where an id repeats, events mean the first message with it, and the last call.
#[derive(Clone, Debug, Default)]
pub(super) struct History {
    messages: Vec<Message>,
    by_id: HashMap<MessageId, usize>,
    calls: HashMap<ToolCallId, CallPlace>,
    answered: HashSet<ToolCallId>,
    /// The message that was last looked up, which the next delta most likely wants.
    recent: usize,
    kinds: Kinds,
}

/// Where a tool call is: the index of its message, and its index among that message's calls.
#[derive(Clone, Copy, Debug)]
pub(super) struct CallPlace {
    pub message: usize,
    pub call: usize,
}

impl FromIterator<Message> for History {
    fn from_iter<I: IntoIterator<Item = Message>>(messages: I) -> Self {
        let mut history = Self { messages: messages.into_iter().collect(), ..Self::default() };
        history.by_id.reserve(history.messages.len());
        for index in 0..history.messages.len() {
            history.index(index);
        }
        history
    }
}

impl History {
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    pub fn into_messages(self) -> Vec<Message> {
        self.messages
    }

    pub fn find(&self, id: &str) -> Option<usize> {
        self.by_id.get(id).copied()
    }

    pub fn find_call(&self, id: &str) -> Option<CallPlace> {
        self.calls.get(id).copied()
    }

    #[inline]
    pub fn message_mut(&mut self, id: &str) -> Option<(usize, &mut Message)> {
        if self.messages.get(self.recent).is_none_or(|recent| recent.id() != id) {
            self.recent = self.find(id)?;
        }
        Some((self.recent, &mut self.messages[self.recent]))
    }

    pub fn call_mut(&mut self, id: &str) -> Option<(usize, &mut ToolCall)> {
        let CallPlace { message, call } = self.find_call(id)?;
        Some((message, self.calls_mut(message)?.get_mut(call)?))
    }

    /// Returns the new message's index.
    pub fn add(&mut self, message: Message) -> usize {
        let at = match &message {
            Message::Tool(result) => self.place_for_result(&result.tool_call_id),
            _ => self.messages.len(),
        };
        // The later messages move up by one. Going backwards keeps an index from moving twice
        // when an id repeats.
        for (index, later) in self.messages.iter().enumerate().skip(at).rev() {
            if let Some(known) = self.by_id.get_mut(later.id())
                && *known == index
            {
                *known += 1;
            }
            for call in later.tool_calls() {
                if let Some(known) = self.calls.get_mut(&call.id)
                    && known.message == index
                {
                    known.message += 1;
                }
            }
        }
        self.kinds.forget_from(at);
        self.messages.insert(at, message);
        self.recent = self.index(at);
        at
    }

    pub fn add_call(&mut self, message: usize, call: ToolCall) {
        self.answered.remove(&call.id);
        let place = CallPlace { message, call: self.messages[message].tool_calls().len() };
        self.calls.insert(call.id.clone(), place);
        self.calls_mut(message).expect("the caller found an assistant message").push(call);
    }

    /// Replaces a message by one with the same id and no tool calls.
    pub fn replace(&mut self, index: usize, message: Message) {
        if self.messages[index].kind() != message.kind() {
            self.kinds.forget_from(index);
        }
        for call in std::mem::replace(&mut self.messages[index], message).tool_calls() {
            if self.calls.get(&call.id).is_some_and(|place| place.message == index) {
                self.calls.remove(&call.id);
            }
        }
    }

    pub fn is_answered(&self, id: &ToolCallId) -> bool {
        self.answered.contains(id)
    }

    pub fn drop_unanswered_calls(&mut self) {
        let mut kept = Vec::new();
        for (index, mut message) in std::mem::take(&mut self.messages).into_iter().enumerate() {
            if let Message::Assistant(assistant) = &mut message
                && let Some(calls) = &mut assistant.tool_calls
                && !calls.is_empty()
            {
                // A call whose id a later one took over is left as it is.
                let is_superseded = |call: &ToolCall| {
                    self.find_call(&call.id).is_some_and(|latest| latest.message != index)
                };
                calls.retain(|call| self.is_answered(&call.id) || is_superseded(call));
                if calls.is_empty() {
                    assistant.tool_calls = None;
                    if assistant.content.as_ref().is_none_or(String::is_empty) {
                        continue;
                    }
                }
            }
            kept.push(message);
        }
        *self = kept.into_iter().collect();
    }

    pub fn append_unknown(&mut self, messages: &[Message]) {
        for message in messages {
            if self.find(message.id()).is_none() {
                self.messages.push(message.clone());
                self.index(self.messages.len() - 1);
            }
        }
    }

    /// Known messages keep their places, new ones are appended, and absent ones go. Reasoning and
    /// activities stay if the snapshot has none, since many producers do not track those.
    ///
    /// It returns the ids that have gone. It costs the snapshot, and the messages from the first
    /// one that goes or moves; those that only stay before that are never visited.
    pub fn reconcile(&mut self, snapshot: &MessagesSnapshot) -> Vec<MessageId> {
        let scope = Scope::of(snapshot);
        self.kinds.catch_up(&self.messages);
        // A message that the snapshot restates may be of a kind that it does not speak for.
        let named = snapshot.messages.iter().filter_map(|message| self.find(message.id()));
        let visited = Vec::from_iter(self.kinds.in_scope(&scope).chain(named));
        let mut first_gone = self.messages.len();
        for index in visited {
            let known = &mut self.messages[index];
            match scope.restated.get(known.id()) {
                Some(&restated) if known == restated => {}
                Some(&restated) => {
                    if known.kind() != restated.kind() {
                        self.kinds.forget_from(index);
                    }
                    *known = restated.clone();
                }
                None if scope.drops(known) => first_gone = first_gone.min(index),
                None => {}
            }
        }

        let is_new = |message: &&Message| self.find(message.id()).is_none();
        let new = Vec::from_iter(snapshot.messages.iter().filter(is_new).cloned());
        let mut gone = Vec::new();
        self.rewrite_from(first_gone, |messages| {
            let dropped = messages.extract_if(first_gone.., |message| scope.drops(message));
            gone.extend(dropped.map(|message| message.id().clone()));
            messages.extend(new);
        });
        // New maps, since clearing one costs its capacity.
        self.calls = HashMap::default();
        self.answered = HashSet::default();
        let is_about_call = |message: &Message| {
            matches!(message, Message::Tool(_)) || !message.tool_calls().is_empty()
        };
        if !snapshot.messages.iter().any(is_about_call) {
            return gone;
        }
        let moves = Moves::find(&self.messages, self.kinds.ordinary());
        if let Some(start) = moves.start() {
            self.rewrite_from(start, |messages| moves.apply(messages));
        }
        for index in Vec::from_iter(self.kinds.ordinary()) {
            self.index(index);
        }
        gone
    }

    /// Lets `rewrite` change the messages from `start` on, and brings `by_id` and `kinds` up to date.
    fn rewrite_from(&mut self, start: usize, rewrite: impl FnOnce(&mut Vec<Message>)) {
        for message in &self.messages[start..] {
            if self.find(message.id()).is_some_and(|first| first >= start) {
                self.by_id.remove(message.id());
            }
        }
        rewrite(&mut self.messages);
        for (index, message) in self.messages.iter().enumerate().skip(start) {
            self.by_id.entry(message.id().clone()).or_insert(index);
        }
        self.recent = 0;
        self.kinds.forget_from(start);
        self.kinds.catch_up(&self.messages);
    }

    /// Adds a message to the maps, and returns the index of the first message with the same id.
    fn index(&mut self, index: usize) -> usize {
        let message = &self.messages[index];
        let first = self.by_id.entry(message.id().clone()).or_insert(index);
        *first = index.min(*first);
        let first = *first;
        for (position, call) in message.tool_calls().iter().enumerate() {
            self.answered.remove(&call.id);
            self.calls.insert(call.id.clone(), CallPlace { message: index, call: position });
        }
        if let Message::Tool(result) = message {
            self.answered.insert(result.tool_call_id.clone());
        }
        first
    }

    fn calls_mut(&mut self, message: usize) -> Option<&mut Vec<ToolCall>> {
        match &mut self.messages[message] {
            Message::Assistant(AssistantMessage { tool_calls, .. }) => {
                Some(tool_calls.get_or_insert_default())
            }
            _ => None,
        }
    }

    /// After the message that made the call and the results that it has: providers want them together.
    fn place_for_result(&self, id: &ToolCallId) -> usize {
        let end = self.messages.len();
        let Some(CallPlace { message: caller, .. }) = self.find_call(id) else { return end };
        if end - caller > MAX_RESULT_DISTANCE {
            return end;
        }
        let is_in_turn =
            |later: &&Message| matches!(later, Message::Tool(_) | Message::Activity(_));
        caller + 1 + self.messages[caller + 1..].iter().take_while(is_in_turn).count()
    }
}
