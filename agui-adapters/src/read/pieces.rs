//! Where a reader puts what it finds.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use agui_core::outcome::{Interrupt, TokenUsage};
use agui_core::{CallPiece, Event, Json, JsonView, Metadata, Piece, StopReason};
use serde_json::Value;
use slab::Slab;

use super::halves::Halves;
use super::step::{LaneId, MAIN_LANE, Step, TextKind};
use crate::error::Error;
use crate::origin;

/// Takes what a [`Reader`](crate::Reader) finds in a payload, in order.
///
/// Text comes as it stands in the payload, so that a character which is split between two payloads
/// can be joined. It then loses its control characters, and a leading `<think>` block is reasoning.
#[derive(Debug)]
pub struct Pieces {
    pub(super) steps: VecDeque<(LaneId, Step)>,
    /// The open lanes, each with the halves of characters that it holds back.
    lanes: Slab<Halves>,
    lane: LaneId,
    pub(super) max_lanes: usize,
    has_stop: bool,
    /// The last step has been queued.
    pub(super) has_ended: bool,
    pub(super) skipped: BTreeMap<String, u64>,
    pub(super) skip_count: u64,
    /// Of the current payload: the memory addresses of its last delta, and where that went.
    pub(super) delta: Option<(Range<usize>, Target)>,
    /// Of the current payload: the memory addresses of the members that have no effect.
    pub(super) ignored: Vec<Range<usize>>,
}

#[derive(Clone, Debug)]
pub(super) enum Target {
    Text(TextKind),
    /// With the piece's other members.
    Arguments(CallPiece),
}

impl Pieces {
    /// Text of the answer. `null` is none, and a number is its digits, as Workers AI sends them.
    #[inline]
    pub fn text(&mut self, text: JsonView<'_>) -> Result<(), Error> {
        self.say(TextKind::Answer, text)
    }

    /// Reasoning, which is read as [`text`](Self::text) is.
    #[inline]
    pub fn reasoning(&mut self, text: JsonView<'_>) -> Result<(), Error> {
        self.say(TextKind::Reasoning, text)
    }

    /// Part of a call. `arguments` is a string with their next text, or else their value.
    #[inline]
    pub fn call(&mut self, mut piece: CallPiece, arguments: JsonView<'_>) {
        if arguments.is_string() && !piece.is_whole {
            // A reader may do more for the first piece that has text, so an empty one is no pattern.
            if !arguments.is_empty() {
                self.delta = Some((addresses(arguments), Target::Arguments(piece.clone())));
            }
            return self.add_arguments(piece, arguments);
        }
        if !arguments.is_null() {
            piece.arguments = arguments.as_str().unwrap_or_else(|| arguments.valid_text()).into();
        }
        self.push(piece);
    }

    /// Any other piece.
    #[inline]
    pub fn push(&mut self, piece: impl Into<Piece>) {
        match piece.into() {
            Piece::Text(text) => self.add(Step::Text(TextKind::Answer, text)),
            Piece::Reasoning(text) => self.add(Step::Text(TextKind::Reasoning, text)),
            Piece::Stop(reason) => self.stop_for(reason.clone(), reason.as_str()),
            Piece::Call(piece) => self.add(Step::Call(piece)),
            piece => self.add(Step::Piece(Box::new(piece))),
        }
    }

    /// An opaque value that `provider` wants back with what was written last. The request to that
    /// provider gets it, with the members of `details`, as a [`Kept`](crate::prompt::Kept).
    pub fn seal(&mut self, provider: &str, value: &str, details: Value) {
        if !value.is_empty() {
            self.add(Step::Seal(value.into(), origin_of(provider, details)));
        }
    }

    /// The same as [`seal`](Self::seal), where there are only details to keep.
    pub fn remember(&mut self, provider: &str, details: Value) {
        let member = (origin::KEY.into(), origin_of(provider, details).into());
        self.push(Piece::Metadata(Metadata::from_iter([member])));
    }

    /// Something to draw that is no text. It replaces the earlier one with its key, if it has one.
    pub fn activity(&mut self, key: Option<String>, kind: &str, content: impl Into<Json>) {
        self.add(Step::Activity { key, kind: kind.into(), content: content.into() });
    }

    /// The response's usage so far, in place of any that it gave before.
    pub fn usage(&mut self, usage: TokenUsage) {
        self.add(Step::Usage(Box::new(usage)));
    }

    /// More of the words with which the model refuses. They become the message of the run's error.
    pub fn refusal(&mut self, text: JsonView<'_>) {
        if let Some(text) = text.as_str().filter(|text| !text.is_empty()) {
            self.add(Step::Refusal(text.into()));
        }
    }

    /// Why the model stopped, as the provider spells it. Anything but a word is no reason. A later
    /// reason never makes an answer whole that an earlier one has cut off.
    #[inline]
    pub fn stop(&mut self, reason: JsonView<'_>) {
        if let Some(reason) = reason.as_str().filter(|reason| !matches!(&**reason, "" | "null")) {
            self.stop_for(StopReason::from_provider(&reason), &reason);
        }
    }

    /// Ends the answer, for a payload that says so. Nothing more is read.
    pub fn finish(&mut self) {
        self.finish_with(Vec::new());
    }

    /// Reports that something of this kind is not understood, and is left out.
    pub fn skip(&mut self, kind: &str) {
        const MAX_KINDS: usize = 32;
        const MAX_LEN: usize = 60;
        let mut kind = &kind[..kind.floor_char_boundary(MAX_LEN)];
        if self.skipped.len() >= MAX_KINDS && !self.skipped.contains_key(kind) {
            kind = "others";
        }
        *self.skipped.entry(kind.into()).or_default() += 1;
        self.skip_count += 1;
    }

    /// Says that a member has no effect whatever its value, for the
    /// [short cut](crate::Reader::allows_shortcut).
    #[inline]
    pub fn ignore(&mut self, member: JsonView<'_>) {
        if !member.is_null() {
            self.ignored.push(addresses(member));
        }
    }
}

/// For the formats of this crate.
impl Pieces {
    #[inline(always)]
    pub(crate) fn add(&mut self, step: Step) {
        if !self.has_ended {
            self.has_ended = matches!(step, Step::Finish(_) | Step::Cancel | Step::Fail(_));
            self.steps.push_back((self.lane, step));
        }
    }

    #[inline]
    pub(crate) fn say(&mut self, kind: TextKind, text: JsonView<'_>) -> Result<(), Error> {
        if text.is_empty() {
            return Ok(());
        }
        if text.is_string() {
            self.delta = Some((addresses(text), Target::Text(kind)));
            self.add_text(kind, text);
        } else if text.is_object() || text.is_array() {
            return Err(Error::malformed("its text is no string"));
        } else {
            self.add(Step::Text(kind, text.text().into()));
        }
        Ok(())
    }

    pub(crate) fn stop_for(&mut self, reason: StopReason, spelled: &str) {
        const MAX_LEN: usize = 100;
        self.has_stop = true;
        self.add(Step::Stop(reason, spelled[..spelled.floor_char_boundary(MAX_LEN)].into()));
    }

    /// For a second reason beside the usual one, which counts only if it says failure or length.
    pub(crate) fn stop_if_cut_short(&mut self, spelled: JsonView<'_>) {
        let Some(spelled) = spelled.as_str() else { return };
        let reason = StopReason::from_provider(&spelled);
        if reason.is_failure() || reason == StopReason::Length {
            self.stop_for(reason, &spelled);
        }
    }

    pub(crate) fn has_stop(&self) -> bool {
        self.has_stop
    }

    /// Keeps a block that only the provider understands, to send back in its place in the history.
    /// An activity would not do, since a client never sends those back.
    pub(crate) fn keep_block(&mut self, provider: &str, json: &str) {
        self.push(Piece::EndMessage);
        self.seal(provider, json, serde_json::json!({ origin::KIND: origin::BLOCK }));
        self.push(Piece::EndMessage);
    }

    pub(crate) fn send(&mut self, event: Event) {
        self.add(Step::Event(Box::new(event)));
    }

    pub(crate) fn finish_with(&mut self, interrupts: Vec<Interrupt>) {
        self.add(Step::Finish(interrupts));
    }

    /// Opens a lane, and makes it the current one.
    pub(crate) fn open_lane(&mut self) -> Result<LaneId, Error> {
        if self.lanes.len() > self.max_lanes {
            return Err(Error::malformed(format_args!("over {} parts are open", self.max_lanes)));
        }
        self.lane = self.lanes.insert(Halves::default());
        Ok(self.lane)
    }

    #[inline]
    pub(crate) fn switch_to(&mut self, lane: LaneId) {
        self.lane = lane;
    }

    /// Ends a lane with `Step::Close` or `Step::Abandon`. The main one is then current.
    pub(crate) fn end_lane(&mut self, lane: LaneId, how: Step) {
        self.lane = lane;
        self.add(how);
        self.lanes.remove(lane);
        self.leave_lane();
    }

    pub(crate) fn leave_lane(&mut self) {
        self.lane = MAIN_LANE;
    }
}

/// For the rest of the reading side.
impl Pieces {
    pub(super) fn new(max_lanes: usize) -> Self {
        let mut lanes = Slab::new();
        Self {
            steps: VecDeque::with_capacity(8),
            lane: lanes.insert(Halves::default()),
            lanes,
            max_lanes,
            has_stop: false,
            has_ended: false,
            skipped: BTreeMap::new(),
            skip_count: 0,
            delta: None,
            ignored: Vec::new(),
        }
    }

    /// `text` is a string.
    #[inline(always)]
    pub(super) fn add_text(&mut self, kind: TextKind, text: JsonView<'_>) {
        let delta = self.lanes[self.lane].read(None, text);
        self.add(Step::Text(kind, delta));
    }

    /// `arguments` is a string.
    #[inline]
    pub(super) fn add_arguments(&mut self, mut piece: CallPiece, arguments: JsonView<'_>) {
        piece.arguments = self.lanes[self.lane].read(Some(piece.index.unwrap_or(0)), arguments);
        self.add(Step::Call(piece));
    }
}

fn origin_of(provider: &str, details: Value) -> Metadata {
    let mut members = match details {
        Value::Object(members) => members,
        _ => Default::default(),
    };
    members.retain(|_, value| !value.is_null());
    members.insert(origin::PROVIDER.into(), provider.into());
    members.into()
}

#[inline]
fn addresses(value: JsonView<'_>) -> Range<usize> {
    let pointers = value.text().as_bytes().as_ptr_range();
    pointers.start.addr()..pointers.end.addr()
}
