//! Holds a whole conversation to `Limits::conversation_size`.
//!
//! Counting every change exactly would slow each event. Instead each event is taken to add all of
//! its own weight, and only when that could have used up the room is the conversation counted.

use crate::hash::HashSet;
use crate::json::{Json, weight, weight_of};
use crate::rules::{Limits, Violation};
use crate::types::{Event, Message};

/// What a message takes beside its strings: its place in the list, and in the indexes.
const MESSAGE: usize = 2 * size_of::<Message>() + 128;

#[derive(Clone, Debug, Default)]
pub(super) struct Budget {
    /// The weight that may be added before the next count.
    room: usize,
    /// The memory that the conversation's owner needs for the stream besides.
    pub outside: usize,
}

impl Budget {
    /// For a change that no event makes.
    pub fn recount_next(&mut self) {
        self.room = 0;
    }

    /// Returns whether there is surely room for `weight`.
    #[inline(always)]
    pub fn take(&mut self, weight: usize) -> bool {
        let Some(room) = self.room.checked_sub(weight) else { return false };
        self.room = room;
        true
    }

    /// For a patch whose copies have added more than its own text.
    pub fn take_growth(&mut self, weight: usize) {
        self.room = self.room.saturating_sub(weight);
    }

    /// Starts again from a count of the conversation, and fails if that is too much.
    pub fn reset(&mut self, counted: usize, limits: &Limits) -> Result<(), Violation> {
        let Some(room) = limits.tolerated_weight().checked_sub(self.outside + counted) else {
            return Err(Violation::too_heavy());
        };
        // Near the limit, a count for each event would take quadratic time.
        self.room = room.max(limits.conversation_size / 32);
        Ok(())
    }
}

/// The weight of the messages and the state, without those that `next` is about to replace.
#[inline(never)]
pub(super) fn count(messages: &[Message], state: &Json, next: Option<&Event>) -> usize {
    let mut total = if let Some(Event::StateSnapshot(_)) = next { 0 } else { weight_of(state) };
    let restated: HashSet<_> = match next {
        Some(Event::MessagesSnapshot(snapshot)) => {
            snapshot.messages.iter().map(Message::id).collect()
        }
        _ => HashSet::default(),
    };
    for message in messages {
        if !next.is_some_and(|next| replaces(next, message)) && !restated.contains(message.id()) {
            total += message_weight(message);
        }
    }
    total
}

pub(crate) fn message_weight(message: &Message) -> usize {
    MESSAGE + weight_of(message)
}

/// The most that applying `event` can add, unless it is a patch that copies.
#[inline(always)]
pub(crate) fn added_weight(event: &Event) -> usize {
    match event.delta() {
        Some(delta) if event.metadata().is_none() => weight::of_appended(delta.len()),
        _ => other_weight(event),
    }
}

fn other_weight(event: &Event) -> usize {
    match event {
        Event::MessagesSnapshot(snapshot) => snapshot.messages.len() * MESSAGE + weight_of(event),
        _ => MESSAGE + weight_of(event),
    }
}

fn replaces(event: &Event, message: &Message) -> bool {
    match event {
        Event::ActivitySnapshot(snapshot) => {
            snapshot.message_id == *message.id() && snapshot.replace != Some(false)
        }
        // A snapshot without reasoning or activities leaves those in place.
        Event::MessagesSnapshot(_) => {
            !matches!(message, Message::Reasoning(_) | Message::Activity(_))
        }
        _ => false,
    }
}
