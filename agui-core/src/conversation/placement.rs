//! Puts tool results where providers want them: in the turn of their call.

use foldhash::HashMap;

use crate::types::{Message, ToolCallId};

/// Of two messages with the same place, one that has moved there comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Arrival {
    Moved,
    Stayed,
}

/// Moves each result that another turn separates from its call to the end of the call's own turn.
pub(super) fn results_after_calls(messages: Vec<Message>) -> Vec<Message> {
    // By call id, the messages that made such a call and have no result for it in their own turn.
    let mut callers = HashMap::<&ToolCallId, Vec<usize>>::default();
    let mut strays = Vec::new();
    let mut turn = None;
    for (index, message) in messages.iter().enumerate() {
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

    let mut places: Vec<_> = (0..messages.len()).map(|index| (index, Arrival::Stayed)).collect();
    let mut turn_ends = HashMap::default();
    for (index, id) in strays {
        let Some(waiting) = callers.get_mut(id).filter(|waiting| !waiting.is_empty()) else {
            continue;
        };
        // An id may repeat, so a result goes to the nearest call before it, or else to the first.
        let nearest = waiting.partition_point(|&caller| caller < index).saturating_sub(1);
        let caller = waiting.remove(nearest);
        let end = *turn_ends.entry(caller).or_insert_with(|| end_of_results(&messages, caller));
        places[index] = (end, Arrival::Moved);
    }
    if turn_ends.is_empty() {
        return messages;
    }
    let mut placed: Vec<_> = places.into_iter().zip(messages).collect();
    placed.sort_by_key(|&(place, _)| place);
    placed.into_iter().map(|(_, message)| message).collect()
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
