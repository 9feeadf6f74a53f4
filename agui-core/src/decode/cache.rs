//! Remembers the bytes around recent deltas.
//!
//! Successive deltas of one item differ only in `delta` and `timestamp`. A payload that has the
//! same bytes around those two holes as one that was parsed before is that event again, with other
//! values, whatever the producer's key order and spacing.

use std::ops::Range;

use super::Dialect;
use crate::wire::{JsonText, MAX_SAFE_INTEGER, Reading, string};
use crate::{Delta, Violation};

/// Enough for the parallel tool calls of one turn.
const TEMPLATES: usize = 8;
/// Longer surroundings hold a raw event, which will not come again.
const MAX_FIXED_LEN: usize = 512;

#[derive(Debug)]
pub(super) struct Cache<E> {
    templates: Vec<Template<E>>,
    last_used: usize,
    learned: usize,
}

#[derive(Debug)]
struct Template<E> {
    /// The text before the first hole, between the two, and after the last, end to end.
    /// It includes the delta's opening quote, and not its closing one.
    text: String,
    middle: Range<usize>,
    timestamp: Timestamp,
    event: E,
    warnings: Vec<Violation>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Timestamp {
    Absent,
    BeforeDelta,
    AfterDelta,
}

impl<E> Default for Cache<E> {
    fn default() -> Self {
        Self { templates: Vec::new(), last_used: 0, learned: 0 }
    }
}

impl<E: Dialect> Cache<E> {
    #[inline]
    pub fn recall(&mut self, json: &str) -> Option<(E, &[Violation])> {
        for _ in 0..self.templates.len() {
            if let Some((delta, timestamp)) = self.templates[self.last_used].holes(json) {
                let template = &self.templates[self.last_used];
                return Some((template.event.with_delta(delta, timestamp), &template.warnings));
            }
            self.last_used = (self.last_used + 1) % self.templates.len();
        }
        None
    }

    pub fn learn(&mut self, json: &str, event: &E, cx: &Reading<JsonText>) {
        let Some(delta) =
            cx.delta_at.clone().filter(|delta| json.len() - delta.len() <= MAX_FIXED_LEN)
        else {
            return;
        };
        let delta = delta.start + 1..delta.end;
        let (timestamp, first, last) = match cx.timestamp_at.clone() {
            Some(at) if at.start < delta.start => (Timestamp::BeforeDelta, at, delta),
            Some(at) => (Timestamp::AfterDelta, delta, at),
            None => (Timestamp::Absent, delta.clone(), delta.end..delta.end),
        };
        let text = [&json[..first.start], &json[first.end..last.start], &json[last.end..]].concat();
        let middle = first.start..first.start + (last.start - first.end);
        let event = event.with_delta(Delta::default(), None);
        let template = Template { text, middle, timestamp, event, warnings: cx.warnings.clone() };

        self.last_used = self.learned % TEMPLATES;
        self.learned += 1;
        match self.templates.get_mut(self.last_used) {
            Some(oldest) => *oldest = template,
            None => {
                self.templates.reserve_exact(1);
                self.templates.push(template);
            }
        }
    }
}

impl<E> Template<E> {
    #[inline]
    fn holes(&self, json: &str) -> Option<(Delta, Option<i64>)> {
        let text = self.text.as_bytes();
        let (middle, tail) = (&text[self.middle.clone()], &text[self.middle.end..]);
        let mut rest = skip(json, &text[..self.middle.start])?;
        let mut timestamp = None;
        if self.timestamp == Timestamp::BeforeDelta {
            (timestamp, rest) = read_timestamp(rest)?;
            rest = skip(rest, middle)?;
        }
        let (delta, mut rest) = string::read(rest)?;
        if self.timestamp == Timestamp::AfterDelta {
            (timestamp, rest) = read_timestamp(skip(rest, middle)?)?;
        }
        (rest.as_bytes() == tail).then_some((delta, timestamp))
    }
}

#[inline]
fn skip<'a>(json: &'a str, expected: &[u8]) -> Option<&'a str> {
    let (start, rest) = json.split_at_checked(expected.len())?;
    (start.as_bytes() == expected).then_some(rest)
}

/// Reads a positive integer in its plainest spelling; any other is left to the parser.
#[inline]
fn read_timestamp(json: &str) -> Option<(Option<i64>, &str)> {
    let digits = json.bytes().take(16).take_while(u8::is_ascii_digit);
    let (number, length) = digits.fold((0, 0), |(number, length), digit| {
        (number * 10 + i64::from(digit - b'0'), length + 1)
    });
    ((1..=MAX_SAFE_INTEGER).contains(&number) && !json.starts_with('0'))
        .then(|| (Some(number), &json[length..]))
}
