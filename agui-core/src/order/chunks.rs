//! Expands `*_CHUNK` events into start, content and end.
//!
//! The agent and each subagent have a lane, in which at most one chunked item is open. A chunk for
//! another item, or nearly any other event in the lane, ends that item. `lanes` and `holders`
//! always describe the same items.

use arcstr::ArcStr;

use super::item::{Item, Kind};
use super::state::agree;
use super::undo::{Changes, UndoMap};
use crate::rules::{Rule, Violation};
use crate::types::event::{
    ReasoningMessageContent, ReasoningMessageStart, TextMessageContent, TextMessageStart,
    ToolCallArgs, ToolCallStart,
};
use crate::types::{Event, MessageId, SubagentRunId, ToolCallId};

/// A subagent, or `None` for the agent itself.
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
    lanes: UndoMap<Lane, Open>,
    holders: UndoMap<Item, Lane>,
    opened: u64,
}

#[derive(Debug)]
struct Open {
    item: Item,
    /// The event that opened it, which later chunks must not contradict.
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
        self.is_idle() && !event.is_chunk()
    }

    #[inline]
    pub fn is_idle(&self) -> bool {
        self.lanes.is_empty()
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

        let is_continued = |open: &&Open| {
            open.item.kind == kind && event.chunk_id().is_none_or(|id| *id == open.item.id)
        };
        // Nearly every chunk continues the agent's own item, which takes only this look-up.
        let own = self.lanes.get(&None).filter(|_| event.subagent_run_id().is_none());
        let (lane, continued) = match own.filter(is_continued) {
            Some(open) => (None, Some(open)),
            None => {
                let lane = self.lane_of(kind, &event)?;
                let continued = self.lanes.get(&lane).filter(is_continued);
                (lane, continued)
            }
        };
        let (id, is_first) = match continued {
            Some(open) => {
                check_repeats(&event, open)?;
                (open.item.id.clone(), false)
            }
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

    pub fn is_open(&self, item: &Item) -> bool {
        self.holders.contains_key(item)
    }

    /// The events that would end the open text and reasoning, oldest first.
    pub fn message_ends(&self) -> impl Iterator<Item = Event> {
        let mut open =
            Vec::from_iter(self.lanes.iter().filter(|(_, open)| open.item.kind != Kind::ToolCall));
        open.sort_unstable_by_key(|(_, open)| open.order);
        open.into_iter().map(|(lane, open)| open.item.end(lane.clone()))
    }

    /// Forgets the open items without ending them.
    pub fn forget(&mut self) {
        self.lanes.clear();
        self.holders.clear();
    }

    pub fn settle(&mut self, changes: Changes) {
        self.lanes.settle(changes);
        self.holders.settle(changes);
    }

    fn close_all(&mut self, emit: &mut impl Sink) -> Result<(), Violation> {
        let mut lanes: Vec<_> =
            self.lanes.iter().map(|(lane, open)| (open.order, lane.clone())).collect();
        lanes.sort_unstable();
        for (_, lane) in &lanes {
            self.close(lane, emit)?;
        }
        Ok(())
    }

    fn close(&mut self, lane: &Lane, emit: &mut impl Sink) -> Result<(), Violation> {
        let Some(open) = self.lanes.get(lane) else { return Ok(()) };
        let end = open.item.end(lane.clone());
        self.holders.remove(&open.item);
        self.lanes.remove(lane);
        emit(end)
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

    /// The lane that a chunk belongs to, which it may leave unsaid if only one is possible.
    fn lane_of(&self, kind: Kind, chunk: &Event) -> Result<Lane, Violation> {
        let tag = chunk.subagent_run_id();
        if let Some(holder) = chunk.chunk_id().and_then(|id| self.holders.get(&Item::new(kind, id)))
        {
            agree(tag, Some(holder))?;
            return Ok(holder.clone());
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
            metadata: chunk.metadata().cloned(),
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

/// A later chunk may repeat a field of the first, but only with the same value.
fn check_repeats(chunk: &Event, open: &Open) -> Result<(), Violation> {
    fn differs<T: PartialEq>(repeat: &Option<T>, established: Option<&T>) -> bool {
        repeat.is_some() && repeat.as_ref() != established
    }
    let pointer = match (chunk, &open.start) {
        (Event::TextMessageChunk(chunk), Event::TextMessageStart(start)) => {
            if differs(&chunk.role, start.role.as_ref()) {
                "/role"
            } else if differs(&chunk.name, start.name.as_ref()) {
                "/name"
            } else {
                return Ok(());
            }
        }
        (Event::ToolCallChunk(chunk), Event::ToolCallStart(start)) => {
            if differs(&chunk.tool_call_name, Some(&start.tool_call_name)) {
                "/toolCallName"
            } else if differs(&chunk.parent_message_id, start.parent_message_id.as_ref()) {
                "/parentMessageId"
            } else {
                return Ok(());
            }
        }
        _ => return Ok(()),
    };
    let message = format_args!("the chunk contradicts the first chunk of {}", open.item);
    Err(Violation::new(Rule::ConflictingChunk, pointer, message))
}

fn incomplete(pointer: &str) -> Violation {
    Violation::new(
        Rule::IncompleteFirstChunk,
        pointer,
        "the first chunk of an item needs this field",
    )
}
