//! The 31 events of AG-UI 1.0.
//!
//! Each has a struct with public fields, `new` for the required ones and a setter for each optional
//! one. [`Event`] has a short constructor for each.
//!
//! ```
//! use agui_core::event::{Event, TextMessageStart};
//! use agui_core::{ToJson, message::Role};
//!
//! let start = Event::from(TextMessageStart::new("m1").role(Role::User).name("Support"));
//! let delta = Event::text_message_content("m1", "Hi");
//! assert_eq!(delta.to_json(), r#"{"type":"TEXT_MESSAGE_CONTENT","messageId":"m1","delta":"Hi"}"#);
//! ```

use crate::json::{RawJson, tagged};
use crate::types::{Delta, Metadata, SubagentRunId};

/// Declares events: records with the fields of the envelope after their own. An `attributed` event may
/// name the subagent that produced it, a `subagent` event is about one, and a `run` event names none.
macro_rules! events {
    ($(
        $(#[doc = $doc:literal])*
        pub $scope:ident $name:ident: $short:ident {
            required { $($required:tt)* }
            $( optional { $($optional:tt)* } )?
            $( lists { $($lists:tt)* } )?
            $( fixed { $($fixed:tt)* } )?
        }
    )*) => {$(
        events!(@$scope [$(#[doc = $doc])*] $name $short [$($required)*] [$($($optional)*)?]
            [$( lists(omit_empty = true) { $($lists)* } )? $( fixed { $($fixed)* } )?]);
    )*};

    (@attributed $meta:tt $name:ident $short:ident $required:tt [$($optional:tt)*] $rest:tt) => {
        events!(@declare $meta $name $short $required [
            $($optional)*
            /// The subagent that produced the event; absent for the agent itself.
            subagent_run_id: $crate::types::SubagentRunId = "subagentRunId",
        ] $rest |event| (event.subagent_run_id.as_ref(), Some(&mut event.subagent_run_id)));
    };
    (@subagent $meta:tt $name:ident $short:ident $required:tt $optional:tt $rest:tt) => {
        events!(@declare $meta $name $short $required $optional $rest |_event| (Some(&_event.subagent_run_id), None));
    };
    (@run $meta:tt $name:ident $short:ident $required:tt $optional:tt $rest:tt) => {
        events!(@declare $meta $name $short $required $optional $rest |_event| (None, None));
    };

    (@declare [$($meta:tt)*] $name:ident $short:ident [$($required:tt)*] [$($optional:tt)*] [$($rest:tt)*]
        |$event:ident| ($subagent:expr, $tag:expr)
    ) => {
        $crate::json::record! {
            $($meta)*
            pub struct $name: Event::$short {
                required { $($required)* }
                optional {
                    $($optional)*
                    /// When the event was made, by convention in milliseconds since the Unix epoch.
                    timestamp: i64 = "timestamp",
                    /// The provider's own event that this one was translated from.
                    raw_event: $crate::json::RawJson = "rawEvent",
                    /// Data that the protocol does not model. It merges into what the event builds.
                    metadata: $crate::types::Metadata = "metadata",
                }
                $($rest)*
            }
        }

        impl $name {
            #[inline]
            pub(super) fn attribution(&self) -> Option<&$crate::types::SubagentRunId> {
                let $event = self;
                $subagent
            }

            pub(super) fn tag_mut(&mut self) -> Option<&mut Option<$crate::types::SubagentRunId>> {
                let $event = self;
                $tag
            }
        }
    };
}

mod lifecycle;
mod passthrough;
mod reasoning;
mod state;
mod subagent;
mod text;
mod tool;

pub use self::lifecycle::*;
pub use self::passthrough::*;
pub use self::reasoning::*;
pub use self::state::*;
pub use self::subagent::*;
pub use self::text::*;
pub use self::tool::*;

macro_rules! event_union {
    ($( $name:ident = $tag:literal, )*) => {
        tagged! {
            /// One event of an AG-UI stream.
            ///
            /// Its serde implementations work with any self-describing format, and inside your own
            /// tagged, untagged and flattened types. They drop unknown fields in silence and refuse
            /// unknown events; [`Decoder`](crate::Decoder) warns about both, and is faster.
            ///
            /// ```
            /// use agui_core::Event;
            ///
            /// match serde_json::from_str(r#"{"type":"STEP_STARTED","stepName":"plan"}"#)? {
            ///     Event::StepStarted(step) => assert_eq!(step.step_name, "plan"),
            ///     other => panic!("{}", other.kind()),
            /// }
            /// # Ok::<(), serde_json::Error>(())
            /// ```
            pub enum Event by "type" else UnknownEvent {
                $( $name($name) = $tag, )*
            }
        }

        impl Event {
            /// When the event was made, by convention in milliseconds since the Unix epoch.
            pub fn timestamp(&self) -> Option<i64> {
                match self { $( Self::$name(event) => event.timestamp, )* }
            }

            /// The provider's own event that this one was translated from.
            pub fn raw_event(&self) -> Option<&RawJson> {
                match self { $( Self::$name(event) => event.raw_event.as_ref(), )* }
            }

            /// Data that the protocol does not model.
            #[inline]
            pub fn metadata(&self) -> Option<&Metadata> {
                match self { $( Self::$name(event) => event.metadata.as_ref(), )* }
            }

            /// The subagent that produced the event, or that a `SUBAGENT_*` event is about.
            #[inline]
            pub fn subagent_run_id(&self) -> Option<&SubagentRunId> {
                match self { $( Self::$name(event) => event.attribution(), )* }
            }

            /// Sets the timestamp.
            #[must_use]
            pub fn with_timestamp(mut self, timestamp: i64) -> Self {
                match &mut self { $( Self::$name(event) => event.timestamp = Some(timestamp), )* }
                self
            }

            /// Attributes the event to a subagent, if its type allows that and it names none yet.
            #[must_use]
            pub fn attributed_to(mut self, subagent: &SubagentRunId) -> Self {
                let tag = match &mut self { $( Self::$name(event) => event.tag_mut(), )* };
                if let Some(tag) = tag {
                    tag.get_or_insert_with(|| subagent.clone());
                }
                self
            }

            /// Sets one key of the metadata.
            #[must_use]
            pub fn with_metadata(mut self, key: impl Into<String>, value: impl Into<serde_json::Value>) -> Self {
                self.metadata_mut().get_or_insert_default().insert(key.into(), value.into());
                self
            }

            pub(crate) fn metadata_mut(&mut self) -> &mut Option<Metadata> {
                match self { $( Self::$name(event) => &mut event.metadata, )* }
            }
        }
    };
}

event_union! {
    TextMessageContent = "TEXT_MESSAGE_CONTENT",
    TextMessageStart = "TEXT_MESSAGE_START",
    TextMessageEnd = "TEXT_MESSAGE_END",
    TextMessageChunk = "TEXT_MESSAGE_CHUNK",
    ToolCallStart = "TOOL_CALL_START",
    ToolCallArgs = "TOOL_CALL_ARGS",
    ToolCallEnd = "TOOL_CALL_END",
    ToolCallChunk = "TOOL_CALL_CHUNK",
    ToolCallResult = "TOOL_CALL_RESULT",
    ReasoningStart = "REASONING_START",
    ReasoningMessageStart = "REASONING_MESSAGE_START",
    ReasoningMessageContent = "REASONING_MESSAGE_CONTENT",
    ReasoningMessageEnd = "REASONING_MESSAGE_END",
    ReasoningMessageChunk = "REASONING_MESSAGE_CHUNK",
    ReasoningEnd = "REASONING_END",
    ReasoningEncryptedValue = "REASONING_ENCRYPTED_VALUE",
    StateSnapshot = "STATE_SNAPSHOT",
    StateDelta = "STATE_DELTA",
    MessagesSnapshot = "MESSAGES_SNAPSHOT",
    ActivitySnapshot = "ACTIVITY_SNAPSHOT",
    ActivityDelta = "ACTIVITY_DELTA",
    RunStarted = "RUN_STARTED",
    RunFinished = "RUN_FINISHED",
    RunError = "RUN_ERROR",
    StepStarted = "STEP_STARTED",
    StepFinished = "STEP_FINISHED",
    SubagentStarted = "SUBAGENT_STARTED",
    SubagentFinished = "SUBAGENT_FINISHED",
    SubagentError = "SUBAGENT_ERROR",
    Raw = "RAW",
    Custom = "CUSTOM",
}

crate::json::to_json!(Event);

impl Event {
    /// The piece of text, reasoning or tool arguments that the event carries.
    #[inline]
    pub fn delta(&self) -> Option<&Delta> {
        match self {
            Self::TextMessageContent(event) => Some(&event.delta),
            Self::ToolCallArgs(event) => Some(&event.delta),
            Self::ReasoningMessageContent(event) => Some(&event.delta),
            Self::TextMessageChunk(event) => event.delta.as_ref(),
            Self::ToolCallChunk(event) => event.delta.as_ref(),
            Self::ReasoningMessageChunk(event) => event.delta.as_ref(),
            _ => None,
        }
    }

    /// Whether the event continues an item with nothing at all. Writers omit such events, because
    /// consumers from before 1.0 reject them.
    #[inline]
    pub fn is_empty_delta(&self) -> bool {
        self.delta().is_some_and(|delta| delta.is_empty())
            && !self.is_chunk()
            && self.metadata().is_none()
            && self.raw_event().is_none()
    }

    #[inline]
    pub(crate) fn is_chunk(&self) -> bool {
        matches!(
            self,
            Self::TextMessageChunk(_) | Self::ToolCallChunk(_) | Self::ReasoningMessageChunk(_)
        )
    }
}
