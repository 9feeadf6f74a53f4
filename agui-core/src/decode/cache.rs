//! Remembers the bytes around recent deltas.
//!
//! Successive deltas of one item differ only in `delta` and `timestamp`. A payload that has the
//! same bytes around those two holes as one that was parsed before is that event again, with other
//! values, whatever the producer's key order and spacing.

use std::ops::Range;

use super::{Dialect, Queue, Severity};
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
    /// Queues the event of `json` if a template fits it, and returns whether one did.
    #[inline]
    pub fn recall(&mut self, json: &str, queue: &mut Queue<E>) -> bool {
        for _ in 0..self.templates.len() {
            let template = &self.templates[self.last_used];
            if let Some((delta, timestamp)) = template.holes(json) {
                template.event.refill(
                    delta,
                    timestamp,
                    #[inline(always)]
                    |event| queue.push(event),
                );
                template
                    .warnings
                    .iter()
                    .for_each(|warning| queue.report(Severity::Warning, warning.clone()));
                return true;
            }
            self.last_used = self.last_used.checked_sub(1).unwrap_or(self.templates.len() - 1);
        }
        false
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
    #[inline(always)]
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
#[inline(always)]
fn read_timestamp(json: &str) -> Option<(Option<i64>, &str)> {
    let (mut number, mut length) =
        json.as_bytes().first_chunk().and_then(eight_digits).map_or((0, 0), |n| (n, 8));
    for digit in json[length..].bytes().take(8).take_while(u8::is_ascii_digit) {
        (number, length) = (number * 10 + i64::from(digit - b'0'), length + 1);
    }
    ((1..=MAX_SAFE_INTEGER).contains(&number) && !json.starts_with('0'))
        .then(|| (Some(number), &json[length..]))
}

/// Sums neighbouring digits, then pairs, then fours, all in one word.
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
