//! Remembers the bytes around recent deltas.
//!
//! Successive deltas of one item differ only in `delta`, `timestamp` and `rawEvent`. A payload that
//! has the same bytes around those holes as one that was parsed before is that event again, with
//! other values, whatever the producer's key order and spacing.
//!
//! Invariants:
//! - A template gives exactly the event and the warnings that parsing the payload would. Whatever it
//!   is unsure of, it leaves to the parser.
//! - Each hole is the value of the member that it is named for.
//! - `last_used` is an index into `templates`, unless there are none.

use std::ops::Range;

use super::queue::{Queue, Severity};
use super::vocabulary::{Varying, Vocabulary};
use crate::json::string::{self, Text};
use crate::json::{Holes, MAX_SAFE_INTEGER};
use crate::rules::Violation;

/// Enough for the parallel tool calls of one turn.
const TEMPLATES: usize = 8;
const MAX_PAUSE: u8 = 16;
/// Longer surroundings, or a longer raw event, are unlikely to come again.
const MAX_FIXED_LEN: usize = 512;
const MAX_RAW_LEN: usize = 16 << 10;

#[derive(Debug)]
pub(super) struct Cache<E> {
    /// Oldest first.
    templates: Vec<Template<E>>,
    last_used: usize,
    /// How many items have ended since a template last fitted. Where each item has only one delta,
    /// templates are never used, so the more there are, the longer the next pause.
    unused: u8,
    /// How many deltas to pass over before the next template is made.
    pause: u8,
}

#[derive(Debug)]
struct Template<E> {
    /// The text around the holes, end to end. It has the delta's opening quote, and not its closing one.
    text: Vec<u8>,
    /// Each hole, with the length of the text between it and the one before.
    holes: [(usize, Hole); 3],
    event: E,
    warnings: Vec<Violation>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Hole {
    Delta,
    Timestamp,
    Raw,
    Absent,
}

impl<E> Default for Cache<E> {
    fn default() -> Self {
        Self { templates: Vec::new(), last_used: 0, unused: 0, pause: 0 }
    }
}

impl<E: Vocabulary> Cache<E> {
    /// Queues the event of `json` if a template fits it, and returns whether one did.
    #[inline]
    pub fn recall(&mut self, json: &str, scratch: &mut String, queue: &mut Queue<E>) -> bool {
        for misses in 0..self.templates.len() {
            let template = &self.templates[self.last_used];
            if (misses == 0 || template.may_fit(json))
                && let Some(varying) = template.read(json, scratch)
            {
                template.event.refill(
                    varying,
                    #[inline(always)]
                    |event| queue.push(event),
                );
                for warning in &template.warnings {
                    queue.report(Severity::Warning, warning.clone());
                }
                self.unused = 0;
                return true;
            }
            self.last_used = self.last_used.checked_sub(1).unwrap_or(self.templates.len() - 1);
        }
        false
    }

    #[inline]
    pub fn learn(&mut self, json: &str, event: &E, holes: &Holes, warnings: &[Violation]) {
        if holes.delta.is_none() && event.raw().is_none() {
            // Drop the template of an item that ends, or every later event would be compared with it.
            if self.templates.get(self.last_used).is_some_and(|last| event.ends(&last.event)) {
                self.templates.remove(self.last_used);
                self.last_used = 0;
                self.pause = self.unused.saturating_sub(1);
                self.unused = MAX_PAUSE.min(self.unused + 1);
            }
            return;
        }
        if self.pause > 0 {
            self.pause -= 1;
            return;
        }
        let Some(template) = Template::new(json, event, holes, warnings) else { return };
        if self.templates.len() == TEMPLATES {
            self.templates.remove(0);
        }
        self.last_used = self.templates.len();
        self.templates.reserve_exact(1);
        self.templates.push(template);
    }
}

impl<E: Vocabulary> Template<E> {
    fn new(json: &str, event: &E, found: &Holes, warnings: &[Violation]) -> Option<Self> {
        // The reader notes a hole by its type, which a field that is added later may share.
        let is_named_right = is_value_of(json, &found.delta, &["delta"])
            && is_value_of(json, &found.timestamp, &["timestamp"])
            && is_value_of(json, &found.raw, &["rawEvent", "event"]);
        if !is_named_right {
            return None;
        }
        let mut places = [
            (found.delta.as_ref().map(|delta| delta.start + 1..delta.end), Hole::Delta),
            (found.timestamp.clone(), Hole::Timestamp),
            (found.raw.clone(), Hole::Raw),
        ]
        .map(|(place, hole)| place.map_or((json.len()..json.len(), Hole::Absent), |at| (at, hole)));
        let fixed_len = json.len() - places.iter().map(|(place, _)| place.len()).sum::<usize>();
        if fixed_len > MAX_FIXED_LEN || places[2].0.len() > MAX_RAW_LEN {
            return None;
        }
        places.sort_unstable_by_key(|(place, _)| place.start);

        let (mut text, mut end) = (Vec::with_capacity(fixed_len), 0);
        let holes = places.map(|(place, hole)| {
            let between = &json.as_bytes()[end..place.start];
            end = place.end;
            text.extend_from_slice(between);
            (between.len(), hole)
        });
        text.extend_from_slice(&json.as_bytes()[end..]);
        let event = event.with_delta(Default::default(), None);
        Some(Self { text, holes, event, warnings: warnings.to_vec() })
    }

    /// A quick test that rules out most other events. It compares the eight bytes before the first
    /// hole's key, which are the end of an id or of the type.
    #[inline(always)]
    fn may_fit(&self, json: &str) -> bool {
        let end = self.holes[0].0.saturating_sub(r#"","delta":""#.len());
        let word = |text: &[u8]| text.get(..end)?.last_chunk::<8>().copied();
        word(json.as_bytes()) == word(&self.text)
    }

    #[inline(always)]
    fn read(&self, mut json: &str, scratch: &mut String) -> Option<Varying> {
        let (mut text, mut varying) = (&self.text[..], Varying::default());
        for &(length, hole) in self.holes.iter().take_while(|(_, hole)| *hole != Hole::Absent) {
            json = skip(json, text.split_off(..length)?)?;
            match hole {
                Hole::Delta => {
                    let (Text::Plain(delta) | Text::Unescaped(delta), rest) =
                        string::read(json, scratch)?;
                    varying.delta = delta.into();
                    json = rest;
                }
                Hole::Timestamp => (varying.timestamp, json) = read_timestamp(json)?,
                _ => {
                    let (raw, rest) = self.event.raw()?.read_alike(json)?;
                    varying.raw = Some(raw);
                    json = rest;
                }
            }
        }
        (json.as_bytes() == text).then_some(varying)
    }
}

/// Whether `place`, if there is one, follows one of `keys`.
fn is_value_of(json: &str, place: &Option<Range<usize>>, keys: &[&str]) -> bool {
    let Some(place) = place else { return true };
    let Some(before) = json[..place.start].trim_ascii_end().strip_suffix("\":") else {
        return false;
    };
    keys.iter().any(|key| before.strip_suffix(key).is_some_and(|rest| rest.ends_with('"')))
}

#[inline]
fn skip<'a>(json: &'a str, expected: &[u8]) -> Option<&'a str> {
    let (start, rest) = json.split_at_checked(expected.len())?;
    (start.as_bytes() == expected).then_some(rest)
}

/// Reads a positive integer in its plainest spelling; any other is left to the parser.
#[inline(always)]
fn read_timestamp(json: &str) -> Option<(Option<i64>, &str)> {
    let (mut number, mut length) = match json.as_bytes().first_chunk().and_then(eight_digits) {
        Some(number) => (number, 8),
        None => (0, 0),
    };
    for digit in json[length..].bytes().take(8).take_while(u8::is_ascii_digit) {
        number = number * 10 + i64::from(digit - b'0');
        length += 1;
    }
    ((1..=MAX_SAFE_INTEGER).contains(&number) && !json.starts_with('0'))
        .then(|| (Some(number), &json[length..]))
}

/// The value of eight ASCII digits, or `None` if any byte is something else. It works on all of
/// them in one word: first it joins neighbouring digits, then pairs, then fours.
#[inline]
fn eight_digits(bytes: &[u8; 8]) -> Option<i64> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let digits = u64::from_le_bytes(*bytes) ^ (ONES * u64::from(b'0'));
    if (digits | digits.wrapping_add(ONES * 6)) & (ONES * 0xf0) != 0 {
        return None;
    }
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    Some(i64::from((fours.wrapping_mul(10_000) + (fours >> 32)) as u32))
}

#[cfg(test)]
mod tests {
    use super::{Holes, Template};
    use crate::types::Event;

    #[test]
    fn only_the_timestamp_is_taken_for_the_timestamp() {
        for (key, makes_template) in [("timestamp", true), ("sequence", false)] {
            let json = format!(r#"{{"delta":"a","{key}":7}}"#);
            let number = json.len() - 2..json.len() - 1;
            let holes = Holes { delta: Some(9..12), timestamp: Some(number), raw: None };
            let template =
                Template::new(&json, &Event::text_message_content("m", "a"), &holes, &[]);
            assert_eq!(template.is_some(), makes_template);
        }
    }
}
