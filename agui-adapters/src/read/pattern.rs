//! A short cut for payloads that differ from the one before only in their delta.
//!
//! When a payload has given exactly one delta, its bytes are kept. The next payload is compared with
//! them instead of being read. One that does not fit drops the pattern, since it may change what the
//! reader would do with the next.

use std::ops::Range;

use agui_core::{JsonIndex, JsonView};

use super::pieces::{Pieces, Target};

/// A payload, with holes for the members that may differ.
#[derive(Debug, Default)]
pub(super) struct Pattern {
    event: String,
    payload: String,
    /// The offsets of the holes, in order.
    holes: Vec<Range<usize>>,
    /// The offset of the delta's hole, and where its text goes. Without it there is no pattern.
    delta: Option<(usize, Target)>,
    /// For the holes that are skipped, while the delta's value is borrowed from the other.
    skipped: JsonIndex,
    index: JsonIndex,
}

impl Pattern {
    pub fn clear(&mut self) {
        self.delta = None;
    }

    /// Keeps the payload that `out` has just taken one delta from.
    pub fn learn(&mut self, event: &str, payload: &str, out: &mut Pieces) {
        let Some((delta, target)) = out.delta.take() else { return };
        let (base, inside) = (payload.as_ptr().addr(), without_last_brace(payload));
        self.holes.clear();
        for addresses in out.ignored.iter().chain([&delta]) {
            self.holes.push(addresses.start.wrapping_sub(base)..addresses.end.wrapping_sub(base));
        }
        self.holes.sort_unstable_by_key(|hole| hole.start);

        // A reader may have passed a value of another text, or one value inside another.
        let is_inside = self.holes.iter().all(|hole| inside.get(hole.clone()).is_some());
        if is_inside && self.holes.is_sorted_by(|first, second| first.end <= second.start) {
            event.clone_into(&mut self.event);
            inside.clone_into(&mut self.payload);
            self.delta = Some((delta.start - base, target));
        }
    }

    /// Gives `out` the delta of `payload`, if that fits the pattern.
    #[inline]
    pub fn apply(&mut self, event: &str, payload: &str, out: &mut Pieces) -> Option<()> {
        let (delta_start, target) = self.delta.as_ref()?;
        let mut holes = self.holes.iter();
        let (mut rest, mut end) = (payload, 0);
        let mut delta = JsonView::default();
        let mut index = Some(&mut self.index);
        for hole in &mut holes {
            rest = rest.strip_prefix(&self.payload[end..hole.start])?;
            let value = if hole.start == *delta_start {
                delta = index.take()?.read_start(rest)?;
                delta
            } else {
                self.skipped.read_start(rest)?
            };
            rest = &rest[value.text().len()..];
            end = hole.end;
        }
        let is_same_end = rest.strip_prefix(&self.payload[end..])?.trim_ascii() == "}";
        if !is_same_end || event != self.event || !delta.is_string() || delta.is_empty() {
            return None;
        }
        match target {
            Target::Text(kind) => out.add_text(*kind, delta),
            Target::Arguments(piece) => out.add_arguments(piece.clone(), delta),
        }
        Some(())
    }
}

/// Anthropic pads each payload with a random number of spaces before its last brace.
fn without_last_brace(payload: &str) -> &str {
    payload[..payload.len() - 1].trim_ascii_end()
}
