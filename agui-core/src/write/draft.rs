//! One tool call of a model, as far as its pieces have told it.
//!
//! Invariants:
//! - Unless the tool takes text, `text` never goes past the end of the first JSON value. What comes
//!   after that is kept in `surplus`, and is not sent.
//! - Once the call has been started, all of `text` has been sent, and it only grows.

use serde::de::IgnoredAny;
use serde_json::Value;

use super::piece::CallPiece;
use crate::json::JsonNesting;
use crate::types::{Metadata, ToolCallId};

#[derive(Debug, Default)]
pub(super) struct Draft {
    pub index: Option<u64>,
    pub given_id: Option<ToolCallId>,
    /// Empty until it has come.
    pub name: String,
    pub takes_text: bool,
    pub text: String,
    nesting: JsonNesting,
    surplus: String,
    /// All of the arguments, if the provider has stated them. They count before the pieces.
    pub whole: Option<String>,
    /// It has had arguments, if only a placeholder.
    pub has_arguments: bool,
    /// Each piece repeats those before it.
    is_cumulative: bool,
    pub relation: Option<Relation>,
    pub sent: Option<Sent>,
    pub is_answered: bool,
    pub sealed: Option<String>,
    pub metadata: Option<Metadata>,
}

/// How a call stands to an earlier one of the same tool, which is named by its position.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Relation {
    /// It came under the same address after that was whole, so it may be that call sent again.
    MayRepeat(usize),
    /// It came under the same index or id before that was whole, so it may be the rest of that call.
    MayContinue(usize),
}

/// What `TOOL_CALL_START` said.
#[derive(Debug)]
pub(super) struct Sent {
    pub id: ToolCallId,
    pub name: String,
}

/// What the arguments of one piece add to a draft.
pub(super) struct Addition<'a> {
    pub text: &'a str,
    pub surplus: &'a str,
    nesting: JsonNesting,
    is_cumulative: bool,
}

impl Draft {
    /// Whether a bracket has been opened and closed again.
    pub fn is_closed(&self) -> bool {
        !self.takes_text && self.nesting.depth() == 0 && begins_value(&self.text)
    }

    pub fn is_half_written(&self) -> bool {
        !self.takes_text && self.nesting.depth() > 0
    }

    /// Works out what `piece` adds, and changes nothing.
    #[inline]
    pub fn addition<'a>(&self, piece: &'a CallPiece) -> Addition<'a> {
        let mut added = Addition {
            text: "",
            surplus: "",
            nesting: self.nesting,
            is_cumulative: self.is_cumulative,
        };
        let mut arguments = piece.arguments.as_str();
        if piece.is_whole && !self.text.is_empty() {
            return added;
        }
        if self.takes_text || piece.takes_text {
            added.text = arguments;
            return added;
        }

        if self.text.is_empty() {
            arguments = without_placeholder(arguments);
        } else if let Some(rest) = arguments.strip_prefix(&self.text)
            && (self.is_cumulative || !could_become_json(&[&self.text, arguments].concat()))
        {
            added.is_cumulative = true;
            arguments = rest;
        }
        if self.is_closed() {
            added.surplus = arguments;
            return added;
        }

        let mut end = arguments.len();
        for (at, byte) in arguments.bytes().enumerate() {
            let was_open = added.nesting.depth() > 0;
            added.nesting.push(byte);
            if was_open && added.nesting.depth() == 0 {
                end = at + 1;
                break;
            }
        }
        (added.text, added.surplus) = arguments.split_at(end);
        added
    }

    #[inline]
    pub fn add(&mut self, piece: &CallPiece, added: &Addition<'_>) {
        self.text.push_str(added.text);
        self.surplus.push_str(added.surplus);
        self.nesting = added.nesting;
        self.is_cumulative = added.is_cumulative;
        self.takes_text |= piece.takes_text;
        self.has_arguments |= !piece.arguments.trim_ascii_start().is_empty();
        if piece.is_whole {
            self.whole = Some(piece.arguments.to_string());
        }
    }

    /// The arguments that the model meant, or `None` if its pieces make no single JSON value.
    /// They are empty if it gave none.
    pub fn arguments(&self) -> Option<&str> {
        if self.takes_text {
            return Some(self.whole.as_deref().unwrap_or(&self.text));
        }
        if let Some(whole) = &self.whole {
            let whole = without_placeholder(whole);
            if !whole.is_empty() && !is_json(whole) {
                return None;
            }
            // A provider that parses the arguments writes them anew, with other spaces.
            return Some(if is_same_value(&self.text, whole) { &self.text } else { whole });
        }
        if without_placeholder(&self.text).is_empty() {
            let real = without_placeholder(&self.surplus);
            if real.is_empty() {
                return Some(if self.is_closed() { &self.text } else { "" });
            }
            return is_json(real).then_some(real);
        }
        (is_json(&self.text) && self.only_repeats_itself()).then_some(&self.text)
    }

    /// Whether all that came after the first value is that value again, or a placeholder.
    fn only_repeats_itself(&self) -> bool {
        if self.surplus.trim_ascii().is_empty() {
            return true;
        }
        let mut values =
            serde_json::Deserializer::from_str(&self.surplus).into_iter::<IgnoredAny>();
        let mut start = 0;
        while let Some(value) = values.next() {
            let text = without_placeholder(&self.surplus[start..values.byte_offset()]);
            if value.is_err() || !(text.is_empty() || is_same_value(&self.text, text)) {
                return false;
            }
            start = values.byte_offset();
        }
        true
    }
}

/// Drops leading white space, and the `{}` or `null` that some gateways send in place of no
/// arguments, or before the real ones.
pub(super) fn without_placeholder(arguments: &str) -> &str {
    let arguments = arguments.trim_ascii_start();
    for placeholder in ["{}", "null", r#""""#] {
        if let Some(rest) = arguments.strip_prefix(placeholder).map(str::trim_ascii_start)
            && (rest.is_empty() || begins_value(rest))
        {
            return rest;
        }
    }
    arguments
}

pub(super) fn begins_value(arguments: &str) -> bool {
    arguments.trim_ascii_start().starts_with(['{', '['])
}

pub(super) fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

fn could_become_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).map_or_else(|error| error.is_eof(), |_| true)
}

pub(super) fn is_same_value(first: &str, second: &str) -> bool {
    /// Longer texts count as different, since their trees could take a hundred times the memory.
    const MAX_LEN: usize = 1 << 20;
    let tree = |text: &str| serde_json::from_str::<Value>(text).ok();
    let is_short = first.len().max(second.len()) <= MAX_LEN;
    first == second || (is_short && tree(first).is_some_and(|first| Some(first) == tree(second)))
}
