//! Joins a surrogate pair that a JavaScript producer cut between two deltas.

use super::vocabulary::{Relation, Vocabulary};
use crate::json::scan::members;
use crate::json::surrogate::{self, ESCAPE_LEN, HIGH, LOW};

/// Items that may wait for a second half at once. Past that, a first half reads as U+FFFD.
const MAX_WAITING: usize = 64;

/// Each first half, with the event that stands for it if it stays alone.
#[derive(Debug)]
pub(super) struct Halves<E>(Vec<(u16, E)>);

impl<E> Default for Halves<E> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<E: Vocabulary> Halves<E> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether `event` may go out as it is, without [`pass`](Self::pass).
    #[inline]
    pub fn lets_through(&self, event: &E) -> bool {
        self.is_empty() && event.delta().is_none_or(|delta| !has_replacement_at_edge(delta))
    }

    /// Passes on `event`, which was read from `json` with U+FFFD for each lone half.
    pub fn pass(&mut self, event: E, json: &str, mut emit: impl FnMut(E)) {
        let text = event.delta().map_or("", |delta| delta);
        let (low, high) = if has_replacement_at_edge(text) {
            halves_at_edges(delta_of(json))
        } else {
            (None, None)
        };

        // Each waiting half is joined to this delta, given up, or left to wait.
        let mut joined = None;
        self.0.retain(|(first, alone)| {
            match (event.relation(alone), low) {
                (Relation::Unrelated, _) => return true,
                (Relation::Continues, _) if text.is_empty() => return true,
                (Relation::Continues, Some(second)) if joined.is_none() => {
                    joined = surrogate::join(*first, second)
                }
                (Relation::Continues | Relation::Ends, _) => emit(alone.clone()),
            }
            false
        });

        let high = high.filter(|_| self.0.len() < MAX_WAITING);
        if joined.is_none() && high.is_none() {
            return emit(event);
        }
        // Replace the U+FFFD at the start by the joined character, and hold back the one at the end.
        let mut kept = text.chars();
        if joined.is_some() {
            kept.next();
        }
        if let Some(first) = high {
            kept.next_back();
            self.0.push((first, event.with_delta("\u{fffd}".into())));
        }
        let delta: String = joined.into_iter().chain(kept).collect();
        emit(event.with_delta(delta.into()));
    }

    /// The events for halves that are still alone when the stream ends.
    pub fn give_up(&mut self) -> impl Iterator<Item = E> {
        self.0.drain(..).map(|(_, alone)| alone)
    }
}

#[inline]
fn has_replacement_at_edge(text: &str) -> bool {
    text.starts_with(char::REPLACEMENT_CHARACTER) || text.ends_with(char::REPLACEMENT_CHARACTER)
}

/// The delta of a valid payload as it is spelled there, with its quotes.
fn delta_of(json: &str) -> &str {
    // Only repaired text can be scanned, and a repair moves nothing.
    let Some(repaired) = surrogate::replace_lone(json) else { return "" };
    let Some((_, delta)) = members(&repaired).filter(|&(key, _)| key == "delta").last() else {
        return "";
    };
    let start = delta.as_ptr().addr() - repaired.as_ptr().addr();
    &json[start..start + delta.len()]
}

/// The second half that a JSON string starts with, and the first half that it ends with.
fn halves_at_edges(quoted: &str) -> (Option<u16>, Option<u16>) {
    let (mut low, mut high) = (None, None);
    for (at, unit) in surrogate::lone(quoted) {
        if at == 1 && LOW.contains(&unit) {
            low = Some(unit);
        }
        if at + ESCAPE_LEN + 1 == quoted.len() && HIGH.contains(&unit) {
            high = Some(unit);
        }
    }
    (low, high)
}
