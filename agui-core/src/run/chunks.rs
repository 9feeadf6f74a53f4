//! Expands `*_CHUNK` events into start, content and end.

use arcstr::ArcStr;
use foldhash::HashMap;

use super::state::agree;
use super::{Item, Kind};
use crate::event::{
    ReasoningMessageContent, ReasoningMessageStart, TextMessageContent, TextMessageStart,
    ToolCallArgs, ToolCallStart,
};
use crate::{Event, MessageId, Rule, SubagentRunId, ToolCallId, Violation};

/// The agent and each subagent have a lane, in which one chunked item may be open.
type Lane = Option<SubagentRunId>;

/// The chunked items that an event ends by arriving.
pub(crate) enum Closes<'a> {
    Nothing,
    Lane(Option<&'a SubagentRunId>),
    All,
}

impl<'a> Closes<'a> {
    pub fn of(event: &'a Event) -> Self {
        match event {
            Event::RunStarted(_)
            | Event::RunFinished(_)
            | Event::RunError(_)
            | Event::MessagesSnapshot(_) => Self::All,
            Event::Raw(_)
            | Event::ActivitySnapshot(_)
            | Event::ActivityDelta(_)
            | Event::ReasoningEncryptedValue(_)
            | Event::SubagentStarted(_) => Self::Nothing,
            _ => Self::Lane(event.subagent_run_id()),
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Chunks {
    lanes: HashMap<Lane, Open>,
    holders: HashMap<Item, Lane>,
    opened: u64,
}

#[derive(Debug)]
struct Open {
    item: Item,
    start: Event,
    order: u64,
}

/// Where expanded events go. An event that it refuses is as if it had not come.
pub(crate) trait Sink: FnMut(Event) -> Result<(), Violation> {}
impl<F: FnMut(Event) -> Result<(), Violation>> Sink for F {}

impl Chunks {
    /// Whether the event stands for itself and nothing more.
    #[inline]
    pub fn passes(&self, event: &Event) -> bool {
        self.lanes.is_empty() && !event.is_chunk()
    }

    pub fn expand(&mut self, event: Event, emit: &mut impl Sink) -> Result<(), Violation> {
        let kind = match &event {
            Event::TextMessageChunk(_) => Kind::Text,
            Event::ToolCallChunk(_) => Kind::ToolCall,
            Event::ReasoningMessageChunk(_) => Kind::Reasoning,
            _ => {
                match Closes::of(&event) {
                    Closes::Nothing => {}
                    Closes::Lane(lane) => self.close(&lane.cloned(), emit)?,
                    Closes::All => self.close_all(emit)?,
                }
                return emit(event);
            }
        };

        let lane = self.lane_of(kind, &event)?;
        let continued = self.lanes.get(&lane).filter(|open| {
            open.item.kind == kind && event.chunk_id().is_none_or(|id| *id == open.item.id)
        });
        let (id, is_first) = match continued {
            Some(open) => (check_repeats(&event, open).map(|()| open.item.id.clone())?, false),
            None => (self.open(kind, &lane, &event, emit)?, true),
        };
        // Metadata alone still has to reach the item, unless the start has just carried it.
        if event.delta().is_some()
            || event.raw_event().is_some()
            || (event.metadata().is_some() && !is_first)
        {
            emit(content(event, id, lane))?;
        }
        Ok(())
    }

    pub fn close_all(&mut self, emit: &mut impl Sink) -> Result<(), Violation> {
        let mut lanes: Vec<_> =
            self.lanes.iter().map(|(lane, open)| (open.order, lane.clone())).collect();
        lanes.sort_unstable();
        lanes.iter().try_for_each(|(_, lane)| self.close(lane, emit))
    }

    fn close(&mut self, lane: &Lane, emit: &mut impl Sink) -> Result<(), Violation> {
        let Some(open) = self.lanes.remove(lane) else { return Ok(()) };
        self.holders.remove(&open.item);
        emit(open.item.end(lane.clone()))
    }

    fn open(
        &mut self,
        kind: Kind,
        lane: &Lane,
        chunk: &Event,
        emit: &mut impl Sink,
    ) -> Result<ArcStr, Violation> {
        let item = Item::new(kind, chunk.chunk_id().ok_or_else(|| incomplete(kind.pointer()))?);
        let start = start(chunk, item.id.clone())?;
        self.close(lane, emit)?;
        emit(start.clone())?;
        self.opened += 1;
        self.holders.insert(item.clone(), lane.clone());
        self.lanes.insert(lane.clone(), Open { item: item.clone(), start, order: self.opened });
        Ok(item.id)
    }

    fn lane_of(&self, kind: Kind, chunk: &Event) -> Result<Lane, Violation> {
        let tag = chunk.subagent_run_id();
        if let Some(holder) = chunk.chunk_id().and_then(|id| self.holders.get(&Item::new(kind, id)))
        {
            return agree(tag, Some(holder)).map(|()| holder.clone());
        }
        let streams_kind = |open: &Open| open.item.kind == kind;
        if chunk.chunk_id().is_some()
            || tag.is_some()
            || self.lanes.get(&None).is_some_and(streams_kind)
        {
            return Ok(tag.cloned());
        }
        let mut candidates = self.lanes.iter().filter(|(_, open)| streams_kind(open));
        match (candidates.next(), candidates.next()) {
            (only, None) => Ok(only.and_then(|(lane, _)| lane.clone())),
            _ => {
                let message = "several subagents are streaming, and the chunk names neither an item nor a subagent";
                Err(Violation::new(Rule::AmbiguousChunk, "", message))
            }
        }
    }
}

impl Event {
    pub(crate) fn chunk_id(&self) -> Option<&ArcStr> {
        match self {
            Self::TextMessageChunk(chunk) => Some(&chunk.message_id.as_ref()?.0),
            Self::ToolCallChunk(chunk) => Some(&chunk.tool_call_id.as_ref()?.0),
            Self::ReasoningMessageChunk(chunk) => Some(&chunk.message_id.as_ref()?.0),
            _ => None,
        }
    }
}

fn start(chunk: &Event, id: ArcStr) -> Result<Event, Violation> {
    let subagent_run_id = chunk.subagent_run_id().cloned();
    Ok(match chunk {
        Event::TextMessageChunk(chunk) => Event::from(TextMessageStart {
            role: Some(chunk.role.unwrap_or_default()),
            name: chunk.name.clone(),
            metadata: chunk.metadata.clone(),
            subagent_run_id,
            ..TextMessageStart::new(MessageId(id))
        }),
        Event::ToolCallChunk(chunk) => Event::from(ToolCallStart {
            parent_message_id: chunk.parent_message_id.clone(),
            metadata: chunk.metadata.clone(),
            subagent_run_id,
            ..ToolCallStart::new(
                ToolCallId(id),
                chunk.tool_call_name.as_ref().ok_or_else(|| incomplete("/toolCallName"))?,
            )
        }),
        _ => Event::from(ReasoningMessageStart {
            metadata: chunk.metadata().cloned().map(Into::into),
            subagent_run_id,
            ..ReasoningMessageStart::new(MessageId(id))
        }),
    })
}

fn content(chunk: Event, id: ArcStr, subagent_run_id: Lane) -> Event {
    macro_rules! contents {
        ($( $chunk:ident => $content:ident($id:ident), )*) => {
            match chunk {
                $( Event::$chunk(chunk) => Event::from($content {
                    raw_event: chunk.raw_event,
                    metadata: chunk.metadata,
                    subagent_run_id,
                    ..$content::new($id(id), chunk.delta.unwrap_or_default())
                }), )*
                other => other,
            }
        };
    }
    contents! {
        TextMessageChunk => TextMessageContent(MessageId),
        ToolCallChunk => ToolCallArgs(ToolCallId),
        ReasoningMessageChunk => ReasoningMessageContent(MessageId),
    }
}

fn check_repeats(chunk: &Event, open: &Open) -> Result<(), Violation> {
    fn differs<T: PartialEq>(repeat: &Option<T>, established: Option<&T>) -> bool {
        repeat.is_some() && repeat.as_ref() != established
    }
    let pointer = match (chunk, &open.start) {
        (Event::TextMessageChunk(chunk), Event::TextMessageStart(start)) => {
            let role = differs(&chunk.role, start.role.as_ref()).then_some("/role");
            role.or(differs(&chunk.name, start.name.as_ref()).then_some("/name"))
        }
        (Event::ToolCallChunk(chunk), Event::ToolCallStart(start)) => {
            let name = differs(&chunk.tool_call_name, Some(&start.tool_call_name))
                .then_some("/toolCallName");
            name.or(differs(&chunk.parent_message_id, start.parent_message_id.as_ref())
                .then_some("/parentMessageId"))
        }
        _ => None,
    };
    pointer.map_or(Ok(()), |pointer| {
        let message = format_args!("the chunk contradicts the first chunk of {}", open.item);
        Err(Violation::new(Rule::ConflictingChunk, pointer, message))
    })
}

fn incomplete(pointer: &str) -> Violation {
    Violation::new(
        Rule::IncompleteFirstChunk,
        pointer,
        "the first chunk of an item needs this field",
    )
}
