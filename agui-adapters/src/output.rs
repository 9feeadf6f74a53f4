//! The run that is being written, and the turns that are open in it.
//!
//! A format's reader hands members of its payload to this, which makes pieces of them for the
//! [`Turn`]s of `agui-core`. It also counts what each payload does, to learn which can be a [`Pattern`].

use agui_core::{
    CallPiece, Event, MessageId, Piece, Producer, StopReason, ToolCallId, Turn, strip_controls,
};
use foldhash::HashMap;
use serde_json::value::RawValue;
use slab::Slab;

use crate::error::Error;
use crate::json::{Halves, Lazy, is_string};
use crate::pattern::Pattern;

#[derive(Debug)]
pub(crate) struct Output {
    producer: Producer,
    turns: Slab<OpenTurn>,
    /// How many things the current payload has done. Only one that did nothing but write a delta
    /// can be repeated without being read.
    effects: usize,
    /// What the current payload would be as a pattern, and where its delta went.
    draft: Pattern,
    draft_target: Option<Target>,
    pattern: Pattern,
    /// Where the delta of a payload that fits the pattern goes. There is no pattern without it.
    target: Option<Target>,
}

/// Names an open turn.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TurnId(usize);

#[derive(Debug)]
struct OpenTurn {
    turn: Turn,
    has_content: bool,
    has_arguments: bool,
    text_halves: Halves,
    /// By the index of the call.
    argument_halves: HashMap<Option<u64>, Halves>,
    calls: Vec<Call>,
}

/// A call that a turn has made.
#[derive(Debug)]
pub(crate) struct Call {
    /// The id that the upstream knows it by.
    pub id: ToolCallId,
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum TextKind {
    Answer,
    Reasoning,
}

#[derive(Debug)]
enum Target {
    Text(TurnId, TextKind),
    /// With the piece's other members.
    Arguments(TurnId, CallPiece),
}

/// A piece of a tool call as it stands in a payload.
pub(crate) struct RawCall<'a> {
    pub index: Option<u64>,
    pub id: Option<&'a str>,
    pub name: Option<&'a str>,
    /// A string with the next text, or all the arguments as a value.
    pub arguments: Lazy<'a>,
}

/// The run.
impl Output {
    pub fn new(producer: Producer) -> Self {
        Self {
            producer,
            turns: Slab::new(),
            effects: 0,
            draft: Pattern::default(),
            draft_target: None,
            pattern: Pattern::default(),
            target: None,
        }
    }

    /// The producer, for anything that is no part of a turn.
    pub fn run(&mut self) -> &mut Producer {
        self.effects += 1;
        &mut self.producer
    }

    pub fn has_ended(&self) -> bool {
        self.producer.has_ended()
    }

    #[inline]
    pub fn drain(&mut self) -> impl Iterator<Item = Event> {
        self.producer.drain()
    }
}

/// Turns.
impl Output {
    /// Opens a turn whose calls join `message`, if one is given.
    pub fn start_turn(&mut self, message: Option<MessageId>) -> TurnId {
        TurnId(self.turns.insert(OpenTurn {
            turn: Turn::without_transcript().with_message_id(message),
            has_content: false,
            has_arguments: false,
            text_halves: Halves::default(),
            argument_halves: HashMap::default(),
            calls: Vec::new(),
        }))
    }

    /// Closes a turn, and returns the calls that it made.
    pub fn end_turn(&mut self, id: TurnId, stop: StopReason) -> Result<Vec<Call>, Error> {
        let OpenTurn { mut turn, calls, .. } = self.turns.remove(id.0);
        self.run().write(&mut turn, Piece::Stop(stop))?;
        self.run().end_turn(&mut turn)?;
        Ok(calls)
    }

    /// Whether the turn has been given anything that a later piece could continue.
    pub fn has_content(&self, id: TurnId) -> bool {
        let open = &self.turns[id.0];
        open.has_content || open.text_halves.is_holding()
    }

    pub fn has_arguments(&self, id: TurnId) -> bool {
        self.turns[id.0].has_arguments
    }

    pub fn message_id(&self, id: TurnId) -> Option<&MessageId> {
        self.turns[id.0].turn.message_id()
    }

    #[inline]
    pub fn say(&mut self, id: TurnId, kind: TextKind, raw: &RawValue) -> Result<(), Error> {
        let halves = &mut self.turns[id.0].text_halves;
        let was_holding = halves.is_holding();
        let text = halves.read(raw)?;
        if was_holding || halves.is_holding() {
            self.forget();
        }
        if text.is_empty() {
            return Ok(());
        }
        self.note_delta(raw, Target::Text(id, kind));
        self.turns[id.0].say(&mut self.producer, kind, &text)
    }

    /// Attaches what a provider wants back with its reasoning in the next request.
    pub fn seal(&mut self, id: TurnId, value: &str) -> Result<(), Error> {
        self.effects += 1;
        Ok(self.producer.write(&mut self.turns[id.0].turn, Piece::Sealed(value.into()))?)
    }

    pub fn call(&mut self, id: TurnId, call: RawCall<'_>) -> Result<(), Error> {
        let mut piece = CallPiece::default();
        piece.index = call.index;
        piece.id = call.id.map(Into::into);
        piece.name = call.name.map(Into::into);
        match call.arguments {
            Some(raw) if is_string(raw) => {
                let halves = self.turns[id.0].argument_halves.entry(call.index).or_default();
                let was_holding = halves.is_holding();
                let arguments = halves.read(raw)?;
                if was_holding || halves.is_holding() {
                    self.forget();
                }
                self.note_delta(raw, Target::Arguments(id, piece.clone()));
                piece.arguments = arguments.into();
            }
            whole => {
                self.effects += 1;
                piece.arguments = whole.map_or("", RawValue::get).into();
            }
        }
        self.turns[id.0].call(&mut self.producer, piece)
    }
}

/// The short cut.
impl Output {
    /// Takes the short cut if `payload` allows it, and otherwise calls `read`.
    #[inline]
    pub fn read(
        &mut self,
        payload: &str,
        read: impl FnOnce(&mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if let Some(target) = &self.target
            && let Some(delta) = self.pattern.delta_of(payload)
        {
            return match target {
                Target::Text(id, kind) => self.turns[id.0].say(&mut self.producer, *kind, &delta),
                Target::Arguments(id, members) => {
                    let mut piece = members.clone();
                    piece.arguments = delta.into();
                    self.turns[id.0].call(&mut self.producer, piece)
                }
            };
        }
        self.effects = 0;
        self.draft.clear();
        self.draft_target = None;
        read(self)?;
        match self.effects {
            0 => {}
            1 if self.draft_target.is_some() => {
                std::mem::swap(&mut self.pattern, &mut self.draft);
                self.pattern.bind(payload);
                self.target = self.draft_target.take();
            }
            _ => self.target = None,
        }
        Ok(())
    }

    /// Notes that a member of the current payload has no effect, whatever its value.
    pub fn ignore(&mut self, member: Lazy<'_>) {
        if let Some(member) = member {
            self.draft.add_hole(member, false);
        }
    }

    /// Keeps the current payload from becoming the pattern, and drops the pattern that there is.
    pub fn forget(&mut self) {
        self.effects += 1;
    }

    fn note_delta(&mut self, source: &RawValue, target: Target) {
        self.effects += 1;
        self.draft.add_hole(source, true);
        self.draft_target = Some(target);
    }
}

impl OpenTurn {
    #[inline]
    fn say(&mut self, producer: &mut Producer, kind: TextKind, text: &str) -> Result<(), Error> {
        let text = strip_controls(text);
        self.has_content |= !text.is_empty();
        match kind {
            TextKind::Answer => producer.write(&mut self.turn, Piece::Text((&*text).into()))?,
            TextKind::Reasoning => {
                producer.write(&mut self.turn, Piece::Reasoning((&*text).into()))?
            }
        }
        Ok(())
    }

    fn call(&mut self, producer: &mut Producer, piece: CallPiece) -> Result<(), Error> {
        self.has_arguments |= !piece.arguments.is_empty();
        // Only a piece with a name can start a call.
        let Some(name) = piece.name.clone() else {
            return Ok(producer.write(&mut self.turn, piece)?);
        };
        let given_id = piece.id.clone().filter(|id| !id.is_empty());
        let last_call = self.turn.last_call_id().cloned();
        producer.write(&mut self.turn, piece)?;
        if let Some(started) = self.turn.last_call_id()
            && Some(started) != last_call.as_ref()
        {
            self.has_content = true;
            self.calls.push(Call { id: given_id.unwrap_or_else(|| started.clone()), name });
        }
        Ok(())
    }
}
