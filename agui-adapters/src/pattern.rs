//! A short cut for payloads that differ from the one before only in their delta.
//!
//! When a payload has given one delta and nothing else, its bytes are kept. The next payload is
//! compared with them instead of being parsed.

use std::borrow::Cow;
use std::ops::Range;

use serde_json::value::RawValue;

use crate::json::string;

/// A payload, with holes for the members that may differ.
#[derive(Debug, Default)]
pub(crate) struct Pattern {
    payload: String,
    holes: Vec<Hole>,
}

#[derive(Debug)]
struct Hole {
    /// A reader does not know where its payload starts, so this is a range of memory addresses
    /// until [`Pattern::bind`] makes it one of offsets.
    place: Range<usize>,
    is_delta: bool,
}

impl Pattern {
    pub fn clear(&mut self) {
        self.holes.clear();
    }

    /// `member` must be borrowed from the payload that is then bound.
    pub fn add_hole(&mut self, member: &RawValue, is_delta: bool) {
        let start = member.get().as_ptr().addr();
        self.holes.push(Hole { place: start..start + member.get().len(), is_delta });
    }

    pub fn bind(&mut self, payload: &str) {
        payload.clone_into(&mut self.payload);
        let base = payload.as_ptr().addr();
        for Hole { place, .. } in &mut self.holes {
            *place = place.start - base..place.end - base;
        }
        self.holes.sort_unstable_by_key(|hole| hole.place.start);
    }

    /// The delta of `payload`, if that fits the pattern.
    #[inline]
    pub fn delta_of<'a>(&self, mut payload: &'a str) -> Option<Cow<'a, str>> {
        let (mut end, mut delta) = (0, None);
        for hole in &self.holes {
            payload = payload.strip_prefix(self.payload.get(end..hole.place.start)?)?;
            let (member, plain_text) = first_value(payload)?;
            payload = &payload[member.len()..];
            end = hole.place.end;
            if hole.is_delta {
                delta = Some(match plain_text {
                    Some(text) => text.into(),
                    None => string(serde_json::from_str(member).ok()?).ok()?,
                });
            }
        }
        delta.filter(|delta| !delta.is_empty() && payload == &self.payload[end..])
    }
}

/// The value that `json` starts with, and its text if it is a string without escapes.
#[inline]
fn first_value(json: &str) -> Option<(&str, Option<&str>)> {
    let is_special = |byte| matches!(byte, b'"' | b'\\' | ..0x20);
    if let Some(inside) = json.strip_prefix('"')
        && let Some(length) = inside.bytes().position(is_special)
        && inside.as_bytes()[length] == b'"'
    {
        return Some((&json[..length + 2], Some(&inside[..length])));
    }
    let mut values = serde_json::Deserializer::from_str(json).into_iter::<serde::de::IgnoredAny>();
    values.next()?.ok()?;
    Some((&json[..values.byte_offset()], None))
}
