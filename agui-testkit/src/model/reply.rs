//! What the model answers.

use std::fmt;
use std::time::Duration;

/// One answer of the model: its parts in order, and how it ends.
#[must_use]
pub struct Reply {
    pub(super) parts: Vec<Part>,
    pub(super) end: End,
    pub(super) pace: Duration,
    pub(super) held: Option<Box<dyn Send>>,
    piece_len: usize,
}

pub(super) struct Part {
    pub id: String,
    pub kind: Kind,
    /// The text, or a call's arguments.
    pub text: String,
}

#[derive(PartialEq)]
pub(super) enum Kind {
    Reasoning,
    Text,
    /// With the tool's name.
    Call(String),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum End {
    Done,
    Length,
    Failure,
    Cut,
    Silence,
    Refusal { status: u16, retry_after: Option<u64> },
}

impl Reply {
    /// An answer with nothing in it yet. It streams four characters at a time, with no pause.
    pub fn new() -> Self {
        Self { parts: Vec::new(), end: End::Done, pace: Duration::ZERO, held: None, piece_len: 4 }
    }

    /// An error status in place of an answer, perhaps with a `Retry-After` of so many seconds.
    pub fn refusal(status: u16, retry_after: Option<u64>) -> Self {
        Self::new().ending(End::Refusal { status, retry_after })
    }

    /// Adds reasoning.
    pub fn reasoning(self, text: impl Into<String>) -> Self {
        self.add(new_id("rs"), Kind::Reasoning, text.into())
    }

    /// Adds text.
    pub fn text(self, text: impl Into<String>) -> Self {
        self.add(new_id("msg"), Kind::Text, text.into())
    }

    /// Adds a call of a tool, with an id that no other has.
    pub fn call(self, name: &str, arguments: impl Into<String>) -> Self {
        self.call_with_id(&new_id("call"), name, arguments)
    }

    /// Adds a call with this id. Real providers use some ids again.
    pub fn call_with_id(self, id: &str, name: &str, arguments: impl Into<String>) -> Self {
        self.add(id.into(), Kind::Call(name.into()), arguments.into())
    }

    /// Ends as an answer does that has run out of tokens.
    pub fn then_run_out(self) -> Self {
        self.ending(End::Length)
    }

    /// Ends with the provider's error, inside the stream.
    pub fn then_fail(self) -> Self {
        self.ending(End::Failure)
    }

    /// Ends the response with no sign that the answer is whole.
    pub fn then_cut(self) -> Self {
        self.ending(End::Cut)
    }

    /// Falls silent, and keeps the connection open.
    pub fn then_hang(self) -> Self {
        self.ending(End::Silence)
    }

    /// Streams `characters` at a time, and pauses before each payload.
    pub fn paced(mut self, characters: usize, pause: Duration) -> Self {
        (self.piece_len, self.pace) = (characters.max(1), pause);
        self
    }

    /// Drops `guard` when the stream has ended or the agent has left, so that a test can tell.
    pub fn holding(mut self, guard: impl Send + 'static) -> Self {
        self.held = Some(Box::new(guard));
        self
    }

    fn add(mut self, id: String, kind: Kind, text: String) -> Self {
        self.parts.push(Part { id, kind, text });
        self
    }

    fn ending(mut self, end: End) -> Self {
        self.end = end;
        self
    }

    pub(super) fn pieces(&self, part: &Part) -> Vec<String> {
        Vec::from_iter(part.text.chars()).chunks(self.piece_len).map(String::from_iter).collect()
    }

    pub(super) fn has_calls(&self) -> bool {
        self.parts.iter().any(|part| matches!(part.kind, Kind::Call(_)))
    }

    /// Whether the stream closes its last part, and says why it stops.
    pub(super) fn is_finished(&self) -> bool {
        matches!(self.end, End::Done | End::Length)
    }

    /// Whether the stream gets past the end of the part at `index`.
    pub(super) fn closes(&self, index: usize) -> bool {
        self.is_finished() || index + 1 < self.parts.len()
    }

    /// A piece stands for a token.
    pub(super) fn output_tokens(&self) -> usize {
        self.parts.iter().map(|part| part.text.chars().count().div_ceil(self.piece_len)).sum()
    }
}

impl Default for Reply {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.parts.iter().map(|part| &part.text)).finish()
    }
}

pub(super) fn new_id(prefix: &str) -> String {
    format!("{prefix}_{}", uuid::Uuid::new_v4().simple())
}
