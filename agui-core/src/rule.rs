//! The catalogue of what a stream can do wrong.

use std::fmt;

/// How firmly a [`Rule`] binds a producer.
///
/// This is not the same as what a consumer does about it: consumers must survive some breaches of
/// a `Must`, such as a patch that does not apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Level {
    /// A producer that breaks the rule does not conform.
    Must,
    /// Breaking the rule needs a reason, such as a peer of another version.
    Should,
}

macro_rules! rules {
    ($( #[doc = $summary:literal] $name:ident = $id:literal, $level:ident; )*) => {
        /// A rule of the protocol, or one of this library's [`Limits`](crate::Limits).
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Rule {
            $( #[doc = $summary] $name, )*
        }

        impl Rule {
            /// Every rule.
            pub const ALL: &[Self] = &[$( Self::$name ),*];

            /// The stable id, such as `item.not-open`.
            pub fn id(self) -> &'static str {
                match self { $( Self::$name => $id, )* }
            }

            /// How firmly the rule binds a producer.
            pub fn level(self) -> Level {
                match self { $( Self::$name => Level::$level, )* }
            }

            /// The rule in one sentence.
            pub fn summary(self) -> &'static str {
                match self { $( Self::$name => $summary.trim_ascii(), )* }
            }
        }
    };
}

rules! {
    /// The last event is followed by a blank line, like every other.
    UnterminatedFrame = "frame.unterminated", Must;
    /// Each payload is one JSON object.
    InvalidJson = "json.invalid", Must;
    /// Required fields are present.
    MissingField = "field.missing", Must;
    /// A known field holds a value that the schema allows.
    MalformedField = "field.malformed", Must;
    /// An optional field without a value is omitted, not `null`.
    NullField = "field.null", Must;
    /// Objects hold only the fields that the schema describes.
    UnknownField = "field.unknown", Must;
    /// Roles, outcomes, content parts and patch operations are of a kind that the schema names.
    UnknownMember = "field.unknown-member", Must;
    /// Events are of a type that the schema names.
    UnknownEvent = "event.unknown", Must;
    /// Shapes that 1.0 retired are no longer sent.
    RetiredShape = "event.retired", Must;
    /// A declared protocol version is one that the reader knows.
    UnknownVersion = "version.unknown", Should;
    /// A stream begins with `RUN_STARTED` or `RUN_ERROR`.
    RunNotStarted = "run.not-started", Must;
    /// A run ends before the next one starts.
    RunAlreadyStarted = "run.already-started", Must;
    /// Only `RUN_STARTED`, or one late `RUN_ERROR`, follows the end of a run.
    RunAlreadyEnded = "run.already-ended", Must;
    /// `RUN_FINISHED` names the thread and the run that `RUN_STARTED` named.
    RunIdMismatch = "run.id-mismatch", Must;
    /// An interrupted run has at least one interrupt, and their ids differ.
    InvalidInterrupts = "run.interrupts", Must;
    /// A message, tool call, reasoning span, step or subagent is not opened while it is open.
    AlreadyOpen = "item.already-open", Must;
    /// Only an open item is continued or closed.
    NotOpen = "item.not-open", Must;
    /// Every item is closed before `RUN_FINISHED`.
    LeftOpen = "item.left-open", Must;
    /// An id keeps naming the same kind of message, or a call of the same tool.
    IdConflict = "item.id-conflict", Must;
    /// An event that amends a message or tool call names one that exists.
    UnknownTarget = "item.unknown-target", Must;
    /// The first chunk of an item has its id, and for a tool call the tool's name.
    IncompleteFirstChunk = "chunk.incomplete-first", Must;
    /// A later chunk repeats a field of the first only with the same value.
    ConflictingChunk = "chunk.conflict", Must;
    /// A chunk says which item it continues when several subagents are streaming.
    AmbiguousChunk = "chunk.ambiguous", Must;
    /// Events that continue an item agree about the subagent that owns it.
    OwnerMismatch = "subagent.owner-mismatch", Must;
    /// A subagent's run id is used for one invocation in a run.
    SubagentReused = "subagent.reused", Must;
    /// A subagent's parent was announced in the same run.
    UnknownParent = "subagent.unknown-parent", Must;
    /// A patch applies to the value that the consumer holds.
    PatchFailed = "patch.failed", Must;
    /// An event is no larger than the reader's limit.
    EventTooLarge = "limit.event-size", Should;
    /// JSON is nested no deeper than the reader's limit.
    TooDeep = "limit.depth", Should;
    /// No more items are open at once than the reader's limit.
    TooManyOpen = "limit.open-items", Should;
    /// An id is no longer than the reader's limit.
    IdTooLong = "limit.id-size", Should;
    /// Patches do not grow state and activities past the reader's limit.
    StateTooLarge = "limit.state-size", Should;
}

impl Rule {
    pub(crate) fn is_limit(self) -> bool {
        self.id().starts_with("limit.")
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.id())
    }
}
