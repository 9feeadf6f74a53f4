//! Keeps an answer and reasoning apart when a producer gives them the same id.
//!
//! Appending one to the other would hide the answer, or show the reasoning as one. So whichever
//! comes second goes to a message of its own, whose id is the shared one with a suffix.

use crate::order::Kind;
use crate::types::{Message, MessageId};

const ANSWER_SUFFIX: &str = "~answer";
const REASONING_SUFFIX: &str = "~reasoning";

/// Whether text of this kind has no place in `message`.
#[inline]
pub(super) fn is_needed(kind: Kind, message: &Message) -> bool {
    match message {
        Message::Reasoning(_) => kind != Kind::Reasoning,
        Message::Tool(_) => true,
        // Text for an activity is skipped, as the official client does.
        Message::Activity(_) => false,
        _ => kind == Kind::Reasoning,
    }
}

pub(super) fn id(kind: Kind, original: &MessageId) -> MessageId {
    let suffix = if kind == Kind::Reasoning { REASONING_SUFFIX } else { ANSWER_SUFFIX };
    format!("{original}{suffix}").into()
}

/// The id that the producer gave.
pub(super) fn original(id: &str) -> &str {
    id.strip_suffix(ANSWER_SUFFIX).or(id.strip_suffix(REASONING_SUFFIX)).unwrap_or(id)
}
