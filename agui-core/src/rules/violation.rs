//! The value that errors and warnings share.

use std::fmt;
use std::sync::Arc;

use super::rule::Rule;

/// A broken [`Rule`], and where it was broken.
///
/// It is an error when a `Result` carries it, and a warning when the stream went on.
///
/// ```
/// let mut decoder = agui_core::Decoder::new();
/// decoder.push_json(r#"{"type":"STEP_STARTED"}"#);
/// let error = decoder.next_event().unwrap_err();
/// assert_eq!((error.rule().id(), error.event(), error.pointer()), ("field.missing", Some(0), "/stepName"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    event: Option<u64>,
    detail: Arc<Detail>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Detail {
    rule: Rule,
    pointer: String,
    message: String,
}

impl Violation {
    /// A breach of `rule` at the JSON pointer `pointer`, for transports and checkers to report.
    #[cold]
    pub fn new(rule: Rule, pointer: impl Into<String>, message: impl fmt::Display) -> Self {
        let detail = Detail { rule, pointer: pointer.into(), message: message.to_string() };
        Self { event: None, detail: Arc::new(detail) }
    }

    /// An event that is past `limit`, the [`event_size`](crate::Limits::event_size).
    #[cold]
    pub fn too_large(limit: usize) -> Self {
        Self::new(Rule::EventTooLarge, "", format_args!("the event is larger than {limit} bytes"))
    }

    #[cold]
    pub(crate) fn too_deep(limit: usize) -> Self {
        Self::new(Rule::TooDeep, "", format_args!("JSON is nested more than {limit} levels deep"))
    }

    pub(crate) fn too_heavy() -> Self {
        Self::new(
            Rule::ConversationTooLarge,
            "",
            "this would take more memory than the limit `conversation_size` allows",
        )
    }

    /// Places the violation at the event with this index.
    #[must_use]
    pub fn at_event(mut self, index: u64) -> Self {
        self.event = Some(index);
        self
    }

    /// The rule that was broken.
    pub fn rule(&self) -> Rule {
        self.detail.rule
    }

    /// The index of the event in its stream, from 0. Dropped events count; a run input has none.
    pub fn event(&self) -> Option<u64> {
        self.event
    }

    /// A JSON pointer into the event. It is empty when the whole event is meant.
    pub fn pointer(&self) -> &str {
        &self.detail.pointer
    }

    /// What happened, for a developer.
    pub fn message(&self) -> &str {
        &self.detail.message
    }

    /// Makes the pointer relative to the value that holds this one under `key`.
    #[cold]
    pub(crate) fn nest(&mut self, key: &dyn fmt::Display) {
        let segment = clip(&key.to_string()).replace('~', "~0").replace('/', "~1");
        Arc::make_mut(&mut self.detail).pointer.insert_str(0, &format!("/{segment}"));
    }

    pub(crate) fn under(mut self, key: impl fmt::Display) -> Self {
        self.nest(&key);
        self
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pointer = self.pointer().escape_debug();
        match (self.event, self.pointer().is_empty()) {
            (Some(event), true) => write!(f, "event {event}: ")?,
            (Some(event), false) => write!(f, "event {event} at {pointer}: ")?,
            (None, false) => write!(f, "at {pointer}: ")?,
            (None, true) => {}
        }
        write!(f, "{} [{}]", self.message(), self.rule())
    }
}

impl std::error::Error for Violation {}

/// Warnings that wait for the application. Bounded, because it may never ask for them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Warnings(Vec<Violation>);

impl Warnings {
    const CAPACITY: usize = 1024;

    pub fn push(&mut self, warning: Violation) {
        if self.0.len() < Self::CAPACITY {
            self.0.push(warning);
        }
    }

    pub fn take(&mut self) -> Vec<Violation> {
        std::mem::take(&mut self.0)
    }
}

/// The start of a peer's text: enough to recognise it, and too little to flood a log.
pub(crate) fn clip(text: &str) -> &str {
    &text[..text.floor_char_boundary(160)]
}
