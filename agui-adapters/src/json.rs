//! Members that are parsed only once it is known that they matter.

use std::borrow::Cow;
use std::ops::Deref;

use agui_core::{JsonNesting, RawJson};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::error::Error;

/// A member as it was written. `None` stands for absent and for `null`.
pub(crate) type Lazy<'a> = Option<&'a RawValue>;

/// A string that borrows from the payload unless it has escapes.
#[derive(Debug, Default, Deserialize)]
pub(crate) struct Str<'a>(#[serde(borrow)] Cow<'a, str>);

impl Deref for Str<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

pub(crate) fn parse<'a, T: Deserialize<'a>>(raw: &'a RawValue) -> Result<T, Error> {
    Ok(serde_json::from_str(raw.get())?)
}

/// Like [`parse`], with U+FFFD for half a surrogate pair.
pub(crate) fn parse_owned<T: DeserializeOwned>(raw: &RawValue) -> Result<T, Error> {
    Ok(RawJson::from(raw).parse()?)
}

pub(crate) fn required<T>(member: Option<T>, name: &str) -> Result<T, Error> {
    member.ok_or_else(|| Error::malformed(format_args!("`{name}` is missing")))
}

/// A string's text.
#[inline]
pub(crate) fn string(raw: &RawValue) -> Result<Cow<'_, str>, Error> {
    match inside_quotes(raw) {
        Some(text) if !text.as_bytes().contains(&b'\\') => Ok(text.into()),
        _ => parse(raw).map(Cow::Owned),
    }
}

/// A string's text, or the JSON of anything else.
pub(crate) fn text_of(raw: &RawValue) -> Result<String, Error> {
    if is_string(raw) { parse_owned(raw) } else { Ok(raw.get().into()) }
}

pub(crate) fn is_string(raw: &RawValue) -> bool {
    raw.get().starts_with('"')
}

fn inside_quotes(raw: &RawValue) -> Option<&str> {
    raw.get().strip_prefix('"')?.strip_suffix('"')
}

/// Reads the successive pieces of one text, which JavaScript may cut inside a surrogate pair.
#[derive(Debug, Default)]
pub(crate) struct Halves {
    /// The escape of a first half.
    held: String,
}

impl Halves {
    #[inline]
    pub fn read<'a>(&mut self, raw: &'a RawValue) -> Result<Cow<'a, str>, Error> {
        match (string(raw), inside_quotes(raw)) {
            (Ok(text), _) if self.held.is_empty() => Ok(text),
            (_, Some(escaped)) => self.join(escaped).map(Cow::Owned),
            (wrong_type, None) => wrong_type,
        }
    }

    pub fn is_holding(&self) -> bool {
        !self.held.is_empty()
    }

    /// Puts the half that is held before `escaped`, and holds back a first half at its end.
    #[cold]
    fn join(&mut self, escaped: &str) -> Result<String, Error> {
        let mut joined = std::mem::take(&mut self.held) + escaped;
        if let Some((before, digits)) = joined.rsplit_once(r"\u")
            && digits.len() == 4
            && u16::from_str_radix(digits, 16).is_ok_and(|unit| (0xd800..0xdc00).contains(&unit))
            && before.bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 0
        {
            self.held = joined.split_off(before.len());
        }
        parse_owned(&RawValue::from_string(format!("\"{joined}\""))?)
    }
}

/// Python writes `NaN` and `Infinity`, which JSON lacks. They become `null`, if there are any.
#[cold]
pub(crate) fn without_non_finite(json: &str) -> Option<String> {
    const WORDS: [&str; 3] = ["NaN", "Infinity", "-Infinity"];
    let (mut finite, mut rest, mut nesting) = (String::new(), json, JsonNesting::default());
    while let Some(first) = rest.chars().next() {
        if !nesting.is_in_string()
            && let Some(after) = WORDS.iter().find_map(|word| rest.strip_prefix(word))
        {
            finite.push_str("null");
            rest = after;
        } else {
            nesting.push(rest.as_bytes()[0]);
            finite.push(first);
            rest = &rest[first.len_utf8()..];
        }
    }
    (finite != json).then_some(finite)
}
