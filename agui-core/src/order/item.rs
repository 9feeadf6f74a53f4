//! The things that a run opens and closes.

use std::fmt;

use arcstr::ArcStr;

use crate::rules::{Rule, Violation, clip};
use crate::types::event::{
    ReasoningEnd, ReasoningMessageEnd, StepFinished, TextMessageEnd, ToolCallEnd,
};
use crate::types::{Event, MessageId, SubagentRunId, ToolCallId};

/// The subagent that something belongs to, or `None` for the agent itself.
pub(crate) type Owner = Option<SubagentRunId>;

/// Each kind has its own namespace of ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Text,
    ToolCall,
    Reasoning,
    Span,
    Step,
    Subagent,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Item {
    pub kind: Kind,
    pub id: ArcStr,
    /// Each subagent has its own namespace of steps.
    pub step_owner: Option<SubagentRunId>,
}

impl Item {
    pub fn new(kind: Kind, id: &ArcStr) -> Self {
        Self { kind, id: id.clone(), step_owner: None }
    }

    pub fn step(name: &str, owner: Option<&SubagentRunId>) -> Self {
        Self { kind: Kind::Step, id: name.into(), step_owner: owner.cloned() }
    }

    /// The item that `event` opens, continues or closes.
    pub fn of(event: &Event) -> Option<(Self, Phase)> {
        let tag = event.subagent_run_id();
        let subagent = |phase| Some((Self::new(Kind::Subagent, &tag?.0), phase));
        match event {
            Event::StepStarted(step) => Some((Self::step(&step.step_name, tag), Phase::Start)),
            Event::StepFinished(step) => Some((Self::step(&step.step_name, tag), Phase::End)),
            Event::SubagentStarted(_) => subagent(Phase::Start),
            Event::SubagentFinished(_) | Event::SubagentError(_) => subagent(Phase::End),
            _ => Triad::of(event).map(|triad| (triad.item(), triad.phase)),
        }
    }

    pub fn already_open(&self) -> Violation {
        Violation::new(
            Rule::AlreadyOpen,
            self.kind.pointer(),
            format_args!("{self} is already open"),
        )
    }

    pub fn left_open(&self) -> Violation {
        Violation::new(Rule::LeftOpen, "", format_args!("{self} is still open"))
    }

    /// The event that closes the item, on behalf of its owner.
    pub fn end(&self, subagent_run_id: Option<SubagentRunId>) -> Event {
        let id = self.id.clone();
        match self.kind {
            Kind::Text => {
                TextMessageEnd { subagent_run_id, ..TextMessageEnd::new(MessageId(id)) }.into()
            }
            Kind::ToolCall => {
                ToolCallEnd { subagent_run_id, ..ToolCallEnd::new(ToolCallId(id)) }.into()
            }
            Kind::Reasoning => {
                ReasoningMessageEnd { subagent_run_id, ..ReasoningMessageEnd::new(MessageId(id)) }
                    .into()
            }
            Kind::Span => {
                ReasoningEnd { subagent_run_id, ..ReasoningEnd::new(MessageId(id)) }.into()
            }
            Kind::Step => StepFinished { subagent_run_id, ..StepFinished::new(id.as_str()) }.into(),
            Kind::Subagent => Event::subagent_finished(SubagentRunId(id)),
        }
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.kind.noun(), clip(&self.id))?;
        if let Some(owner) = &self.step_owner {
            write!(f, " of subagent {:?}", clip(owner))?;
        }
        Ok(())
    }
}

impl Kind {
    fn noun(self) -> &'static str {
        match self {
            Self::Text => "text message",
            Self::ToolCall => "tool call",
            Self::Reasoning => "reasoning message",
            Self::Span => "reasoning span",
            Self::Step => "step",
            Self::Subagent => "subagent",
        }
    }

    /// Where an event names an item of this kind.
    pub fn pointer(self) -> &'static str {
        match self {
            Self::Text | Self::Reasoning | Self::Span => "/messageId",
            Self::ToolCall => "/toolCallId",
            Self::Step => "/stepName",
            Self::Subagent => "/subagentRunId",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Phase {
    Start,
    Content,
    End,
}

/// An event seen as part of the start, content, end pattern.
pub(crate) struct Triad<'a> {
    pub kind: Kind,
    pub phase: Phase,
    pub id: &'a ArcStr,
    /// The subagent that the event names, if it names one.
    pub tag: Option<&'a SubagentRunId>,
}

impl<'a> Triad<'a> {
    #[inline]
    pub fn of(event: &'a Event) -> Option<Self> {
        macro_rules! triads {
            ($( $name:ident.$id:ident => $kind:ident $phase:ident, )*) => {
                match event {
                    $( Event::$name(event) => {
                        let tag = event.subagent_run_id.as_ref();
                        Some(Self { kind: Kind::$kind, phase: Phase::$phase, id: &event.$id.0, tag })
                    } )*
                    _ => None,
                }
            };
        }
        triads! {
            TextMessageStart.message_id => Text Start,
            TextMessageContent.message_id => Text Content,
            TextMessageEnd.message_id => Text End,
            ToolCallStart.tool_call_id => ToolCall Start,
            ToolCallArgs.tool_call_id => ToolCall Content,
            ToolCallEnd.tool_call_id => ToolCall End,
            ReasoningMessageStart.message_id => Reasoning Start,
            ReasoningMessageContent.message_id => Reasoning Content,
            ReasoningMessageEnd.message_id => Reasoning End,
            ReasoningStart.message_id => Span Start,
            ReasoningEnd.message_id => Span End,
        }
    }

    pub fn item(&self) -> Item {
        Item::new(self.kind, self.id)
    }
}
