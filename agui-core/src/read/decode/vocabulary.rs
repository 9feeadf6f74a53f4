//! What the decoder needs to know about a vocabulary of events.

use std::fmt::Debug;

use arcstr::ArcStr;

use super::retired::Thinking;
use crate::compact::{self, TextDelta};
use crate::json::{Json, Metadata, RawJson, Wire};
use crate::order::{Closes, Triad};
use crate::rules::Violation;
use crate::types::event::{
    Custom, Raw, ReasoningMessageChunk, ReasoningMessageContent, TextMessageChunk,
    TextMessageContent, ToolCallArgs, ToolCallChunk,
};
use crate::types::{Delta, Event, MessageId, SubagentRunId, ToolCallId};

pub(crate) trait Vocabulary: Wire + Clone + Debug {
    /// Whether a payload that is not a JSON object is a warning rather than an error.
    const SKIPS_NON_JSON: bool;

    /// The state of the translation of retired events.
    type Retired: Default + Debug;

    fn delta(&self) -> Option<&Delta>;

    /// Whether streams tend to have many events of this type that differ only in their holes.
    fn repeats(&self) -> bool;

    /// The hole that the member under `key` is, in an event that repeats.
    fn hole(&self, key: &str) -> Option<Hole>;

    /// What the event has in a hole for unparsed JSON.
    fn raw(&self, _hole: Hole) -> Option<&RawJson> {
        None
    }

    /// Copies an event that repeats, with `delta` and `varying` in its holes. Handing the copy to `take`
    /// lets it be built where it is wanted, rather than moved there.
    fn refill(&self, delta: &str, varying: &mut Varying, take: impl FnOnce(Self));

    /// A copy of a delta event with another delta.
    fn with_delta(&self, delta: Delta) -> Self;

    /// How this event bears on the item that the delta `earlier` extended.
    fn relation(&self, earlier: &Self) -> Relation;

    /// Watches the stream, and gives today's JSON for a payload that is a retired event.
    fn upgrade(
        state: &mut Self::Retired,
        event: Option<&Self>,
        json: &str,
    ) -> Option<(String, Violation)>;
}

/// A member whose value differs between the events of one shape.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Hole {
    Delta,
    /// The id of the message or the tool call.
    Item,
    Subagent,
    Timestamp,
    Metadata,
    RawEvent,
    /// The `event` of `RAW`.
    RawPayload,
    /// The `value` of `CUSTOM`.
    Value,
    /// A member that the protocol does not define, and that is dropped.
    Unknown,
}

impl Hole {
    pub fn is_string(self) -> bool {
        matches!(self, Self::Delta | Self::Item | Self::Subagent)
    }
}

/// The values of a payload's holes, but for its delta. Each is empty if the shape has no such hole.
#[derive(Default)]
pub(crate) struct Varying {
    pub item: Option<ArcStr>,
    pub subagent: Option<ArcStr>,
    pub timestamp: Option<i64>,
    pub metadata: Option<Metadata>,
    pub value: Option<Json>,
    /// These two are set through [`raw_mut`](Self::raw_mut).
    raw_event: Option<RawJson>,
    raw_payload: Option<RawJson>,
}

impl Varying {
    pub fn raw_mut(&mut self, hole: Hole) -> &mut Option<RawJson> {
        if hole == Hole::RawPayload { &mut self.raw_payload } else { &mut self.raw_event }
    }
}

/// What an event does to the item of an earlier delta.
pub(crate) enum Relation {
    Continues,
    Ends,
    Unrelated,
}

impl Vocabulary for Event {
    const SKIPS_NON_JSON: bool = false;

    type Retired = Thinking;

    fn delta(&self) -> Option<&Delta> {
        self.delta()
    }

    #[inline]
    fn repeats(&self) -> bool {
        self.delta().is_some() || matches!(self, Self::Raw(_) | Self::Custom(_))
    }

    fn hole(&self, key: &str) -> Option<Hole> {
        Some(match key {
            "delta" => Hole::Delta,
            "messageId" | "toolCallId" => Hole::Item,
            "subagentRunId" => Hole::Subagent,
            "timestamp" => Hole::Timestamp,
            "metadata" => Hole::Metadata,
            "rawEvent" => Hole::RawEvent,
            "event" => Hole::RawPayload,
            "value" => Hole::Value,
            _ => return None,
        })
    }

    fn raw(&self, hole: Hole) -> Option<&RawJson> {
        match (hole, self) {
            (Hole::RawEvent, _) => self.raw_event(),
            (Hole::RawPayload, Self::Raw(raw)) => Some(&raw.event),
            _ => None,
        }
    }

    #[inline(always)]
    fn refill(&self, delta: &str, varying: &mut Varying, take: impl FnOnce(Self)) {
        // Taken one by one, since copying the whole just after it was written stalls the processor.
        let (item, timestamp) = (varying.item.take(), varying.timestamp);
        let (raw_event, metadata) = (varying.raw_event.take(), varying.metadata.take());
        let subagent_run_id = varying.subagent.take().map(SubagentRunId);
        // No literal here ends in `..`, so a field that is added later fails to compile.
        macro_rules! fill {
            ($name:ident { $($own:tt)* }) => {
                take(Self::$name($name { $($own)*, subagent_run_id, timestamp, raw_event, metadata }))
            };
        }
        match self {
            Self::TextMessageContent(_) => {
                fill!(TextMessageContent {
                    message_id: MessageId(item.unwrap_or_default()),
                    delta: delta.into()
                })
            }
            Self::ReasoningMessageContent(_) => fill!(ReasoningMessageContent {
                message_id: MessageId(item.unwrap_or_default()),
                delta: delta.into()
            }),
            Self::ToolCallArgs(_) => {
                fill!(ToolCallArgs {
                    tool_call_id: ToolCallId(item.unwrap_or_default()),
                    delta: delta.into()
                })
            }
            Self::TextMessageChunk(chunk) => fill!(TextMessageChunk {
                message_id: item.map(MessageId),
                role: chunk.role,
                name: chunk.name.clone(),
                delta: Some(delta.into())
            }),
            Self::ReasoningMessageChunk(_) => {
                fill!(ReasoningMessageChunk {
                    message_id: item.map(MessageId),
                    delta: Some(delta.into())
                })
            }
            Self::ToolCallChunk(chunk) => fill!(ToolCallChunk {
                tool_call_id: item.map(ToolCallId),
                tool_call_name: chunk.tool_call_name.clone(),
                parent_message_id: chunk.parent_message_id.clone(),
                delta: Some(delta.into())
            }),
            Self::Raw(raw) => fill!(Raw {
                event: varying.raw_payload.take().unwrap_or_else(|| raw.event.clone()),
                source: raw.source.clone()
            }),
            Self::Custom(custom) => fill!(Custom {
                name: custom.name.clone(),
                value: varying.value.take().unwrap_or_else(|| custom.value.clone())
            }),
            _ => take(self.clone()),
        }
    }

    fn with_delta(&self, delta: Delta) -> Self {
        let mut event = self.clone();
        match &mut event {
            Self::TextMessageContent(TextMessageContent { delta: own, .. })
            | Self::ReasoningMessageContent(ReasoningMessageContent { delta: own, .. })
            | Self::ToolCallArgs(ToolCallArgs { delta: own, .. }) => *own = delta,
            Self::TextMessageChunk(TextMessageChunk { delta: own, .. })
            | Self::ReasoningMessageChunk(ReasoningMessageChunk { delta: own, .. })
            | Self::ToolCallChunk(ToolCallChunk { delta: own, .. }) => *own = Some(delta),
            _ => {}
        }
        event
    }

    fn relation(&self, earlier: &Self) -> Relation {
        fn may_match<T: PartialEq>(a: Option<T>, b: Option<T>) -> bool {
            a.is_none() || b.is_none() || a == b
        }
        let item = |event: &Self| Triad::of(event).map(|triad| (triad.kind, triad.id.clone()));
        let same_lane = may_match(self.subagent_run_id(), earlier.subagent_run_id());
        let closes = Closes::of(self);
        if matches!(closes, Closes::All) {
            return Relation::Ends;
        }
        if !earlier.is_chunk() {
            if item(self) != item(earlier) {
                return Relation::Unrelated;
            }
            if self.delta().is_some() {
                return Relation::Continues;
            }
        }
        if !same_lane {
            return Relation::Unrelated;
        }
        if self.kind() == earlier.kind() && may_match(self.chunk_id(), earlier.chunk_id()) {
            return Relation::Continues;
        }
        if matches!(closes, Closes::Nothing) { Relation::Unrelated } else { Relation::Ends }
    }

    fn upgrade(
        state: &mut Thinking,
        event: Option<&Self>,
        json: &str,
    ) -> Option<(String, Violation)> {
        match event {
            Some(Self::RunStarted(started)) => state.run_id = started.run_id.clone(),
            Some(_) => {}
            None => return state.translate(json),
        }
        None
    }
}

impl Vocabulary for compact::Event {
    const SKIPS_NON_JSON: bool = true;

    type Retired = ();

    fn delta(&self) -> Option<&Delta> {
        match self {
            Self::TextDelta(text) => Some(&text.delta),
            _ => None,
        }
    }

    fn repeats(&self) -> bool {
        self.delta().is_some()
    }

    fn hole(&self, key: &str) -> Option<Hole> {
        match key {
            "delta" => Some(Hole::Delta),
            "messageId" => Some(Hole::Item),
            _ => None,
        }
    }

    #[inline]
    fn refill(&self, delta: &str, varying: &mut Varying, take: impl FnOnce(Self)) {
        take(
            TextDelta { delta: delta.into(), message_id: varying.item.take().map(MessageId) }
                .into(),
        );
    }

    fn with_delta(&self, delta: Delta) -> Self {
        match self {
            Self::TextDelta(text) => TextDelta { delta, ..text.clone() }.into(),
            _ => self.clone(),
        }
    }

    fn relation(&self, earlier: &Self) -> Relation {
        match (self, earlier) {
            (Self::TextDelta(text), Self::TextDelta(earlier))
                if text.message_id.is_none() || text.message_id == earlier.message_id =>
            {
                Relation::Continues
            }
            _ => Relation::Ends,
        }
    }

    fn upgrade((): &mut (), _: Option<&Self>, _: &str) -> Option<(String, Violation)> {
        None
    }
}
