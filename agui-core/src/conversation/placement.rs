//! Puts tool results where providers want them: in the turn of their call.

use crate::hash::HashMap;
use crate::types::{Message, ToolCallId};

/// Of two messages with the same place, one that has moved there comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Arrival {
    Moved,
    Stayed,
}

/// For each result that another turn separates from its call: its index, and the end of the call's
/// own turn, where it belongs.
pub(super) struct Moves(Vec<(usize, usize)>);

impl Moves {
    /// `indexes` are in order, and may leave out reasoning and activities.
    pub fn find(messages: &[Message], indexes: impl Iterator<Item = usize>) -> Self {
        // By call id, the messages that made such a call and have no result for it in their own turn.
        let mut callers = HashMap::<&ToolCallId, Vec<usize>>::default();
        let mut strays = Vec::new();
        let mut turn = None;
        for index in indexes {
            let message = &messages[index];
            if starts_turn(message) {
                turn = Some(index);
                for call in message.tool_calls() {
                    callers.entry(&call.id).or_default().push(index);
                }
            } else if let Message::Tool(result) = message {
                match callers.get_mut(&result.tool_call_id) {
                    Some(waiting) if turn.is_some() && waiting.last() == turn.as_ref() => {
                        _ = waiting.pop()
                    }
                    _ => strays.push((index, &result.tool_call_id)),
                }
            }
        }

        let mut moves = Vec::new();
        let mut turn_ends = HashMap::default();
        for (index, id) in strays {
            let Some(waiting) = callers.get_mut(id).filter(|waiting| !waiting.is_empty()) else {
                continue;
            };
            // An id may repeat, so a result goes to the nearest call before it, or else to the first.
            let nearest = waiting.partition_point(|&caller| caller < index).saturating_sub(1);
            let caller = waiting.remove(nearest);
            let end = *turn_ends.entry(caller).or_insert_with(|| end_of_results(messages, caller));
            moves.push((index, end));
        }
        Self(moves)
    }

    /// The first index that changes, if any does.
    pub fn start(&self) -> Option<usize> {
        self.0.iter().map(|&(from, to)| from.min(to)).min()
    }

    pub fn apply(&self, messages: &mut Vec<Message>) {
        let Some(start) = self.start() else { return };
        let mut places =
            Vec::from_iter((start..messages.len()).map(|index| (index, Arrival::Stayed)));
        for &(from, to) in &self.0 {
            places[from - start] = (to, Arrival::Moved);
        }
        let mut placed: Vec<_> = places.into_iter().zip(messages.drain(start..)).collect();
        placed.sort_by_key(|&(place, _)| place);
        messages.extend(placed.into_iter().map(|(_, message)| message));
    }
}

fn starts_turn(message: &Message) -> bool {
    !matches!(message, Message::Tool(_) | Message::Activity(_) | Message::Reasoning(_))
}

/// The index after the last result in the turn of `caller`, and after the activities that follow it.
fn end_of_results(messages: &[Message], caller: usize) -> usize {
    let mut end = caller + 1;
    for (index, message) in messages.iter().enumerate().skip(caller + 1) {
        match message {
            Message::Tool(_) => end = index + 1,
            Message::Activity(_) if end == index => end += 1,
            _ if starts_turn(message) => break,
            _ => {}
        }
    }
    end
}
