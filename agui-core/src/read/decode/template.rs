//! The bytes that the events of one shape have in common, with holes for what varies.
//!
//! A payload that has the same bytes around the holes as one that was parsed before is that event
//! again, with other values, whatever the producer's key order and spacing.
//!
//! Invariants:
//! - A template gives exactly the event and the warnings that parsing the payload would. Whatever it
//!   is unsure of, it leaves to the parser.
//! - Each hole is the whole value of one top-level member, and no other member has its key.

use super::ids::Ids;
use super::queue::{Queue, Severity};
use super::vocabulary::{Hole, Varying, Vocabulary};
use crate::json::scan::{members, scan};
use crate::json::string::{self, Text};
use crate::json::{Json, JsonText, MAX_SAFE_INTEGER, Metadata, RawJson, Reading};
use crate::rules::{Rule, Violation};

/// Longer surroundings are unlikely to come again.
const MAX_FIXED_LEN: usize = 512;

#[derive(Debug)]
pub(super) struct Template<E> {
    /// The text around the holes, end to end. It has a string's opening quote, and not its closing one.
    text: Vec<u8>,
    /// Each hole, with the length of the text between it and the one before.
    holes: Vec<(usize, Hole)>,
    event: E,
    warnings: Vec<Violation>,
}

/// What reading a hole needs from the decoder.
pub(super) struct Context<'a> {
    pub ids: &'a mut Ids,
    pub scratch: &'a mut String,
    pub max_depth: usize,
}

impl<E: Vocabulary> Template<E> {
    /// `event` and `warnings` are what the parser made of `json`.
    pub fn new(json: &str, event: &E, warnings: &[Violation]) -> Option<Self> {
        // A full list may lack the warning that tells an unknown member from a known one.
        if warnings.len() == Reading::<JsonText>::MAX_WARNINGS {
            return None;
        }
        let (mut text, mut holes) = (Vec::with_capacity(128), Vec::new());
        let mut keys = Vec::with_capacity(8);
        // Where the last hole ended, and where the last member did.
        let (mut hole_end, mut member_end) = (0, 0);
        for (key, value) in members(json) {
            // With escapes, two spellings could be one key.
            if key.contains('\\') || keys.contains(&key) {
                return None;
            }
            keys.push(key);
            let start = value.as_ptr().addr() - json.as_ptr().addr();
            member_end = start + value.len();
            if text.len() + start - hole_end > MAX_FIXED_LEN {
                return None;
            }
            let hole = match event.hole(key) {
                _ if is_unknown(key, warnings) => Hole::Unknown,
                // `null` reads as absent, and so is part of the shape.
                Some(hole) if value != "null" => hole,
                _ => continue,
            };
            let between = &json.as_bytes()[hole_end..start + usize::from(hole.is_string())];
            text.extend_from_slice(between);
            holes.push((between.len(), hole));
            hole_end = member_end;
        }
        // The members stop early at a lone surrogate, which the parser repairs.
        let is_whole = json[member_end..].trim_ascii() == "}";
        if !is_whole || text.len() + json.len() - hole_end > MAX_FIXED_LEN {
            return None;
        }
        text.extend_from_slice(&json.as_bytes()[hole_end..]);
        Some(Self { text, holes, event: event.clone(), warnings: warnings.to_vec() })
    }

    /// Queues the event of `json` if that fits, and returns `None` if it does not.
    #[inline(always)]
    pub fn fill(&self, mut json: &str, cx: &mut Context<'_>, queue: &mut Queue<E>) -> Option<()> {
        let (mut text, mut varying) = (&self.text[..], Varying::default());
        // The delta's text, or `None` while that is in the scratch space.
        let mut delta = Some("");
        for &(length, hole) in &self.holes {
            json = string::strip_prefix(json, text.split_off(..length)?)?;
            match hole {
                Hole::Delta => {
                    let (read, rest) = string::read(json, cx.scratch)?;
                    delta = if let Text::Plain(plain) = read { Some(plain) } else { None };
                    json = rest;
                }
                Hole::Item => varying.item = Some(cx.ids.read(&mut json)?),
                Hole::Timestamp => (varying.timestamp, json) = read_timestamp(json)?,
                _ => json = self.read_rarer(hole, json, cx, &mut varying)?,
            }
        }
        if !string::strip_prefix(json, text)?.is_empty() {
            return None;
        }
        self.event.refill(
            delta.unwrap_or(cx.scratch),
            &mut varying,
            #[inline(always)]
            |event| queue.push(event),
        );
        for warning in &self.warnings {
            queue.report(Severity::Warning, warning.clone());
        }
        Some(())
    }

    /// Reads a hole into `varying`, and returns what follows it.
    #[inline(never)]
    fn read_rarer<'a>(
        &self,
        hole: Hole,
        mut json: &'a str,
        cx: &mut Context<'_>,
        varying: &mut Varying,
    ) -> Option<&'a str> {
        if hole == Hole::Subagent {
            varying.subagent = Some(cx.ids.read(&mut json)?);
            return Some(json);
        }
        if let Some((raw, rest)) = self.event.raw(hole).and_then(|known| known.read_alike(json)) {
            *varying.raw_mut(hole) = Some(raw);
            return Some(rest);
        }
        let scanned = scan(json)?;
        if scanned.size.depth > cx.max_depth || scanned.has_huge_number || scanned.text == "null" {
            return None;
        }
        match hole {
            Hole::RawEvent | Hole::RawPayload => {
                *varying.raw_mut(hole) = Some(RawJson::from_scanned(&scanned))
            }
            Hole::Value => varying.value = Some(Json::from_scanned(&scanned)),
            Hole::Metadata => {
                varying.metadata = Some(Metadata::from_json(Json::from_scanned(&scanned))?)
            }
            _ => {}
        }
        Some(&json[scanned.text.len()..])
    }
}

fn is_unknown(key: &str, warnings: &[Violation]) -> bool {
    warnings.iter().any(|warning| {
        warning.rule() == Rule::UnknownField && warning.pointer().strip_prefix('/') == Some(key)
    })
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
