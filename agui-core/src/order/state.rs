//! The one state machine of what is open in a run, and who owns it.
//!
//! Invariants:
//! - An event that is refused changes nothing.
//! - Items are open only while the stage is `Active`.
//! - An owner is remembered after its item closes, since the item may be reopened or amended.
//! - `streaming`, if set, names an open item and a tag that agrees with its owner.

use arcstr::ArcStr;

use super::item::{Item, Kind, Owner, Phase, Triad};
use super::undo::{Changes, UndoMap};
use crate::rules::{Limits, Rule, Violation, clip};
use crate::types::event::{EntityKind, SubagentStarted};
use crate::types::{Event, Message, SubagentRunId};

/// What one entry of a map takes beside the text of its ids.
const ENTRY_WEIGHT: usize = 128;

/// Judges events, which must not be chunks.
#[derive(Debug, Default)]
pub(crate) struct RunState {
    pub limits: Limits,
    stage: Stage,
    /// The stage as of the last call of `settle`.
    settled_stage: Stage,
    /// Each open item, with its place in the order of opening.
    open: UndoMap<Item, u64>,
    opened: u64,
    /// An estimate of the memory that `owners` and `announced` take. They only grow during a run.
    pub weight: usize,
    owners: UndoMap<(Entity, ArcStr), Owner>,
    announced: UndoMap<SubagentRunId, ()>,
    /// The item that the last event extended, and its tag, so that the next delta needs no look-up.
    streaming: Option<(Kind, ArcStr, Owner)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Stage {
    #[default]
    NotStarted,
    Active,
    Finished,
    Failed,
}

/// The namespaces of ownership. A reasoning span shares one with the messages in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Entity {
    Message,
    ToolCall,
    Reasoning,
    Activity,
}

impl Entity {
    fn of(kind: Kind) -> Self {
        match kind {
            Kind::ToolCall => Self::ToolCall,
            Kind::Reasoning | Kind::Span => Self::Reasoning,
            _ => Self::Message,
        }
    }
}

impl RunState {
    pub fn is_active(&self) -> bool {
        self.stage == Stage::Active
    }

    /// What is open, newest first, each with its owner.
    pub fn open_items(&self) -> Vec<(Item, Owner)> {
        let mut items: Vec<_> = self.open.iter().collect();
        items.sort_unstable_by_key(|&(_, &order)| std::cmp::Reverse(order));
        let owner = |item: &Item| match item.kind {
            Kind::Step | Kind::Subagent => item.step_owner.clone(),
            kind => self.owner(Entity::of(kind), &item.id).cloned().flatten(),
        };
        items.into_iter().map(|(item, _)| (item.clone(), owner(item))).collect()
    }

    pub fn activity_owner(&self, id: &ArcStr) -> Option<&Owner> {
        self.owner(Entity::Activity, id)
    }

    pub fn has_open(&self, kind: Kind) -> bool {
        self.open.keys().any(|item| item.kind == kind)
    }

    pub fn is_open(&self, item: &Item) -> bool {
        self.open.contains_key(item)
    }

    /// Whether a message or a tool call is open. For the one that is streaming this takes no look-up.
    #[inline]
    pub fn can_continue(&self, kind: Kind, id: &ArcStr) -> bool {
        let is_streaming =
            self.streaming.as_ref().is_some_and(|last| last.0 == kind && last.1 == *id);
        is_streaming || self.is_open(&Item::new(kind, id))
    }

    /// Whether the last event was content of this item, so that more of it needs no judging.
    #[inline]
    pub fn is_streaming(&self, kind: Kind, id: &ArcStr, owner: &Owner) -> bool {
        self.streaming.as_ref().is_some_and(|last| (last.0, &last.1, &last.2) == (kind, id, owner))
    }

    /// Keeps or undoes the events since the last call. The start of a run cannot be undone.
    pub fn settle(&mut self, changes: Changes) {
        if changes == Changes::Undo {
            self.stage = self.settled_stage;
            self.streaming = None;
        }
        self.settled_stage = self.stage;
        self.open.settle(changes);
        self.owners.settle(changes);
        self.announced.settle(changes);
    }

    #[inline(always)]
    pub fn advance(&mut self, event: &Event) -> Result<(), Violation> {
        if let Some((kind, id, owner)) = &self.streaming
            && let Some(triad) = Triad::of(event)
            && (triad.phase, triad.kind, triad.id) == (Phase::Content, *kind, id)
            && triad.tag.is_none_or(|tag| owner.as_ref() == Some(tag))
        {
            return Ok(());
        }
        self.judge_and_weigh(event)
    }

    #[inline(never)]
    fn judge_and_weigh(&mut self, event: &Event) -> Result<(), Violation> {
        self.streaming = None;
        let known = self.owners.len() + self.announced.len();
        self.judge(event)?;
        let added = (self.owners.len() + self.announced.len()).saturating_sub(known);
        if added > 0 {
            self.weight += added * ENTRY_WEIGHT + ids_len(event);
        }
        Ok(())
    }

    fn judge(&mut self, event: &Event) -> Result<(), Violation> {
        self.check_stage(event)?;
        let tag = event.subagent_run_id();
        match event {
            Event::RunStarted(started) => {
                if self.stage != Stage::NotStarted {
                    *self = Self { limits: self.limits, ..Self::default() };
                }
                self.stage = Stage::Active;
                if let Some(input) = &started.input {
                    self.adopt(&input.messages);
                }
            }
            Event::RunFinished(_) => {
                if let Some((item, _)) = self.open.iter().min_by_key(|&(_, order)| order) {
                    return Err(item.left_open());
                }
                self.stage = Stage::Finished;
            }
            Event::RunError(_) => {
                self.open.clear();
                self.stage = Stage::Failed;
            }
            Event::StepStarted(step) => self.open(Item::step(&step.step_name, tag))?,
            Event::StepFinished(step) => self.close(&Item::step(&step.step_name, tag))?,
            Event::SubagentStarted(started) => self.announce(started)?,
            Event::SubagentFinished(_) | Event::SubagentError(_) => {
                if let Some(id) = tag {
                    self.close(&Item::new(Kind::Subagent, &id.0))?;
                }
            }
            Event::MessagesSnapshot(snapshot) => self.adopt(&snapshot.messages),
            Event::ToolCallResult(result) => {
                self.owners.insert((Entity::Message, result.message_id.0.clone()), tag.cloned());
            }
            Event::ActivitySnapshot(snapshot) => {
                let key = (Entity::Activity, snapshot.message_id.0.clone());
                if snapshot.replace == Some(false) {
                    self.owners.insert_new(key, tag.cloned());
                } else {
                    self.owners.insert(key, tag.cloned());
                }
            }
            Event::ActivityDelta(delta) => {
                agree(tag, self.owner(Entity::Activity, &delta.message_id.0))?
            }
            Event::ReasoningEncryptedValue(value) => {
                let id = ArcStr::from(&value.entity_id);
                let owner = match value.subtype {
                    EntityKind::ToolCall => self.owner(Entity::ToolCall, &id),
                    EntityKind::Message => {
                        self.owner(Entity::Message, &id).or(self.owner(Entity::Reasoning, &id))
                    }
                };
                agree(tag, owner)?;
            }
            _ => match Triad::of(event) {
                Some(triad) if triad.phase == Phase::Start => self.start(&triad, event)?,
                Some(triad) => self.continue_or_end(&triad)?,
                None => {}
            },
        }
        Ok(())
    }

    fn check_stage(&self, event: &Event) -> Result<(), Violation> {
        let (rule, complaint) = match (self.stage, event) {
            (Stage::Active, Event::RunStarted(_)) => {
                (Rule::RunAlreadyStarted, "while a run is active")
            }
            (Stage::Active, _) | (_, Event::RunStarted(_)) => return Ok(()),
            (Stage::NotStarted | Stage::Finished, Event::RunError(_)) => return Ok(()),
            (Stage::NotStarted, _) => (Rule::RunNotStarted, "before RUN_STARTED"),
            (Stage::Finished, _) => (Rule::RunAlreadyEnded, "after RUN_FINISHED"),
            (Stage::Failed, _) => (Rule::RunAlreadyEnded, "after RUN_ERROR"),
        };
        Err(Violation::new(rule, "", format_args!("{} {complaint}", event.kind())))
    }

    fn continue_or_end(&mut self, triad: &Triad<'_>) -> Result<(), Violation> {
        let item = triad.item();
        if triad.tag.is_some() && self.is_open(&item) {
            agree(triad.tag, self.owner(Entity::of(triad.kind), triad.id))?;
        }
        if triad.phase == Phase::End {
            return self.close(&item);
        }
        if !self.is_open(&item) {
            return Err(not_open(&item));
        }
        self.streaming = Some((item.kind, item.id, triad.tag.cloned()));
        Ok(())
    }

    fn start(&mut self, triad: &Triad<'_>, event: &Event) -> Result<(), Violation> {
        let entity = Entity::of(triad.kind);
        // A tool call belongs to the message that carries it.
        let inherited = match event {
            Event::ToolCallStart(call) => {
                call.parent_message_id.as_ref().and_then(|id| self.owner(Entity::Message, &id.0))
            }
            _ => None,
        };
        // An event that claims no owner agrees with any, which spares most events the look-up.
        let has_claim = triad.tag.is_some() || inherited.is_some();
        let established = if has_claim { self.owner(entity, triad.id) } else { None };
        agree(triad.tag, inherited)?;
        agree(triad.tag, established)?;
        if let (Some(inherited), Some(established)) = (inherited, established)
            && inherited != established
        {
            return Err(mismatch(inherited.as_ref(), established));
        }
        let owner = triad.tag.cloned().or_else(|| inherited.cloned().flatten());
        self.open(triad.item())?;
        self.owners.insert_new((entity, triad.id.clone()), owner);
        Ok(())
    }

    fn announce(&mut self, started: &SubagentStarted) -> Result<(), Violation> {
        let item = Item::new(Kind::Subagent, &started.subagent_run_id.0);
        if self.announced.contains_key(&started.subagent_run_id) && !self.is_open(&item) {
            let message = format_args!("{item} has already ended in this run");
            return Err(Violation::new(Rule::SubagentReused, item.kind.pointer(), message));
        }
        if let Some(parent) = &started.parent_subagent_run_id
            && !self.announced.contains_key(parent)
        {
            let message = format_args!("subagent {:?} was not started in this run", clip(parent));
            return Err(Violation::new(Rule::UnknownParent, "/parentSubagentRunId", message));
        }
        self.open(item)?;
        self.announced.insert(started.subagent_run_id.clone(), ());
        Ok(())
    }

    fn open(&mut self, item: Item) -> Result<(), Violation> {
        let Limits { open_items, id_size, .. } = self.limits;
        let is_within_limits = self.open.len() < open_items && item.id.len() <= id_size;
        if is_within_limits && self.open.insert_new(item.clone(), self.opened) {
            self.opened += 1;
            return Ok(());
        }
        if self.is_open(&item) {
            return Err(item.already_open());
        }
        let (rule, message) = if self.open.len() >= open_items {
            (Rule::TooManyOpen, format!("{item} opens while {open_items} items are open"))
        } else {
            (Rule::IdTooLong, format!("the id of {item} is longer than {id_size} bytes"))
        };
        Err(Violation::new(rule, item.kind.pointer(), message))
    }

    fn close(&mut self, item: &Item) -> Result<(), Violation> {
        if self.open.remove(item) { Ok(()) } else { Err(not_open(item)) }
    }

    fn owner(&self, entity: Entity, id: &ArcStr) -> Option<&Owner> {
        self.owners.get(&(entity, id.clone()))
    }

    /// Takes the owners of restated messages as established.
    fn adopt(&mut self, messages: &[Message]) {
        for message in messages {
            let entity = match message {
                Message::Reasoning(_) => Entity::Reasoning,
                Message::Activity(_) => Entity::Activity,
                _ => Entity::Message,
            };
            let owner = message.subagent_run_id();
            for call in message.tool_calls() {
                self.owners.insert((Entity::ToolCall, call.id.0.clone()), owner.cloned());
            }
            self.owners.insert((entity, message.id().0.clone()), owner.cloned());
        }
    }
}

/// The bytes of the ids that may be remembered from `event`.
fn ids_len(event: &Event) -> usize {
    let of_message = |message: &Message| {
        let calls = message.tool_calls().iter().map(|call| call.id.len());
        message.id().len()
            + message.subagent_run_id().map_or(0, |id| id.len())
            + calls.sum::<usize>()
    };
    let own = match event {
        Event::MessagesSnapshot(snapshot) => snapshot.messages.iter().map(of_message).sum(),
        Event::ToolCallResult(result) => result.message_id.len(),
        Event::ActivitySnapshot(snapshot) => snapshot.message_id.len(),
        _ => Triad::of(event).map_or(0, |triad| triad.id.len()),
    };
    own + event.subagent_run_id().map_or(0, |id| id.len())
}

/// An event without a tag agrees with any owner.
pub(crate) fn agree(
    tag: Option<&SubagentRunId>,
    established: Option<&Owner>,
) -> Result<(), Violation> {
    match established {
        Some(owner) if tag.is_some() && tag != owner.as_ref() => Err(mismatch(tag, owner)),
        _ => Ok(()),
    }
}

fn mismatch(claimed: Option<&SubagentRunId>, owner: &Owner) -> Violation {
    let name = |id: Option<&SubagentRunId>| {
        id.map_or("the agent itself".into(), |id| format!("subagent {:?}", clip(id)))
    };
    let message = format!(
        "the event is from {}, and its item belongs to {}",
        name(claimed),
        name(owner.as_ref())
    );
    Violation::new(Rule::OwnerMismatch, "/subagentRunId", message)
}

fn not_open(item: &Item) -> Violation {
    Violation::new(Rule::NotOpen, item.kind.pointer(), format_args!("{item} is not open"))
}
