//! Which messages a `MESSAGES_SNAPSHOT` speaks for, and where those are.

use serde_json::Value;

use crate::hash::{HashMap, HashSet};
use crate::types::event::MessagesSnapshot;
use crate::types::{Message, MessageId};

pub(super) struct Scope<'a> {
    pub restated: HashMap<&'a MessageId, &'a Message>,
    has_reasoning: bool,
    /// The types of activity that it speaks for, or `None` for all.
    activity_types: Option<HashSet<&'a str>>,
}

impl<'a> Scope<'a> {
    pub fn of(snapshot: &'a MessagesSnapshot) -> Self {
        let messages = || snapshot.messages.iter();
        // The official client reads the types from the metadata.
        let declared = snapshot
            .metadata
            .as_ref()
            .and_then(|metadata| metadata.get("@ag-ui/client")?.get("authoritativeActivityTypes"));
        let activity_types = match declared {
            None if messages().any(|message| matches!(message, Message::Activity(_))) => None,
            Some(Value::Null) => None,
            Some(Value::Array(listed)) => Some(listed.iter().filter_map(Value::as_str).collect()),
            _ => Some(HashSet::default()),
        };
        Self {
            restated: messages().map(|message| (message.id(), message)).collect(),
            has_reasoning: messages().any(|message| matches!(message, Message::Reasoning(_))),
            activity_types,
        }
    }

    /// Whether `message` is one that the snapshot would have if it still existed.
    pub fn drops(&self, message: &Message) -> bool {
        let is_spoken_for = match (message, &self.activity_types) {
            (Message::Reasoning(_), _) => self.has_reasoning,
            (Message::Activity(activity), Some(types)) => types.contains(&*activity.activity_type),
            _ => true,
        };
        is_spoken_for && !self.restated.contains_key(message.id())
    }
}

/// The indexes of the messages of each kind, in order. It is brought up to date only for a
/// snapshot, so a stream without any pays nothing.
#[derive(Clone, Debug, Default)]
pub(super) struct Kinds {
    ordinary: Vec<usize>,
    reasoning: Vec<usize>,
    activities: Vec<usize>,
    /// The lists are right about the messages before this index.
    known_len: usize,
}

impl Kinds {
    /// Notes that the messages from `index` on have moved, or are of other kinds.
    #[inline]
    pub fn forget_from(&mut self, index: usize) {
        self.known_len = self.known_len.min(index);
    }

    pub fn catch_up(&mut self, messages: &[Message]) {
        for list in [&mut self.ordinary, &mut self.reasoning, &mut self.activities] {
            list.truncate(list.partition_point(|&index| index < self.known_len));
        }
        for (index, message) in messages.iter().enumerate().skip(self.known_len) {
            match message {
                Message::Reasoning(_) => self.reasoning.push(index),
                Message::Activity(_) => self.activities.push(index),
                _ => self.ordinary.push(index),
            }
        }
        self.known_len = messages.len();
    }

    /// All but reasoning and activities. Every snapshot speaks for these.
    pub fn ordinary(&self) -> impl Iterator<Item = usize> {
        self.ordinary.iter().copied()
    }

    /// The messages that a snapshot could drop.
    pub fn in_scope(&self, scope: &Scope<'_>) -> impl Iterator<Item = usize> {
        let has_activities = scope.activity_types.as_ref().is_none_or(|types| !types.is_empty());
        let reasoning = if scope.has_reasoning { &self.reasoning[..] } else { &[] };
        let activities = if has_activities { &self.activities[..] } else { &[] };
        self.ordinary.iter().chain(reasoning).chain(activities).copied()
    }
}
