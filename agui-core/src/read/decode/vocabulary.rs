//! What the decoder needs to know about a vocabulary of events.

use std::fmt::Debug;

use super::retired::Thinking;
use crate::compact::{self, TextDelta};
use crate::json::{RawJson, Wire};
use crate::order::{Closes, Phase, Triad};
use crate::rules::Violation;
use crate::types::event::{
    Raw, ReasoningMessageChunk, ReasoningMessageContent, TextMessageChunk, TextMessageContent,
    ToolCallArgs, ToolCallChunk,
};
use crate::types::{Delta, Event};

pub(crate) trait Vocabulary: Wire + Clone + Debug {
    /// Whether a payload that is not a JSON object is a warning rather than an error.
    const SKIPS_NON_JSON: bool;

    /// The state of the translation of retired events.
    type Retired: Default + Debug;

    fn delta(&self) -> Option<&Delta>;

    /// The one unparsed payload of a delta or of a `RAW` event.
    fn raw(&self) -> Option<&RawJson>;

    /// Copies a delta or a `RAW` event, with other values. Handing the copy to `take` lets it be
    /// built where it is wanted, rather than moved there.
    fn refill<T>(&self, varying: Varying, take: impl FnOnce(Self) -> T) -> T;

    fn with_delta(&self, delta: Delta, timestamp: Option<i64>) -> Self {
        self.refill(Varying { delta, timestamp, raw: self.raw().cloned() }, |event| event)
    }

    fn timestamp(&self) -> Option<i64>;

    /// How this event bears on the item that the delta `earlier` extended.
    fn relation(&self, earlier: &Self) -> Relation;

    /// Whether this event closes the item of the delta `earlier` by name.
    fn ends(&self, _earlier: &Self) -> bool {
        false
    }

    /// Watches the stream, and gives today's JSON for a payload that is a retired event.
    fn upgrade(
        state: &mut Self::Retired,
        event: Option<&Self>,
        json: &str,
    ) -> Option<(String, Violation)>;
}

/// What differs between the successive events of one item.
#[derive(Default)]
pub(crate) struct Varying {
    pub delta: Delta,
    pub timestamp: Option<i64>,
    pub raw: Option<RawJson>,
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
    fn raw(&self) -> Option<&RawJson> {
        match self {
            Self::Raw(raw) => raw.raw_event.is_none().then_some(&raw.event),
            _ => self.delta().and_then(|_| self.raw_event()),
        }
    }

    #[inline(always)]
    fn refill<T>(&self, varying: Varying, take: impl FnOnce(Self) -> T) -> T {
        let Varying { delta, timestamp, raw: raw_event } = varying;
        // A derived `clone` is not inlined, so the common events are spelled out.
        macro_rules! refill {
            ($( $content:ident.$id:ident or $chunk:ident ),*) => {
                match self {
                    $( Self::$content(event) => take(Self::$content($content {
                        $id: event.$id.clone(),
                        delta,
                        timestamp,
                        subagent_run_id: event.subagent_run_id.clone(),
                        raw_event,
                        metadata: event.metadata.clone(),
                    })), )*
                    $( Self::$chunk(event) => take($chunk { delta: Some(delta), timestamp, raw_event, ..event.clone() }.into()), )*
                    Self::Raw(raw) if let Some(event) = raw_event => take(Raw { event, timestamp, ..raw.clone() }.into()),
                    _ => take(self.clone()),
                }
            };
        }
        refill! {
            TextMessageContent.message_id or TextMessageChunk,
            ToolCallArgs.tool_call_id or ToolCallChunk,
            ReasoningMessageContent.message_id or ReasoningMessageChunk
        }
    }

    fn timestamp(&self) -> Option<i64> {
        self.timestamp()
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

    #[inline]
    fn ends(&self, earlier: &Self) -> bool {
        Triad::of(self).is_some_and(|end| {
            end.phase == Phase::End && Triad::of(earlier).is_some_and(|delta| delta.id == end.id)
        })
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

    fn raw(&self) -> Option<&RawJson> {
        None
    }

    #[inline]
    fn refill<T>(&self, Varying { delta, .. }: Varying, take: impl FnOnce(Self) -> T) -> T {
        match self {
            Self::TextDelta(text) => {
                take(TextDelta { delta, message_id: text.message_id.clone() }.into())
            }
            _ => take(self.clone()),
        }
    }

    fn timestamp(&self) -> Option<i64> {
        None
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
