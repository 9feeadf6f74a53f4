//! JSON that is carried and seldom read.

use std::fmt;

use arcstr::ArcStr;
use serde::de::{Deserialize, Deserializer};
use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::scan::{Scanned, scan};
use super::transcode::serialize_text;
use super::weight::Size;
use super::{Gauge, Read, Reading, Source, Wire, alike, deserialize_by_wire, surrogate, value};
use crate::rules::Violation;

/// A JSON value kept as text, such as a provider's own event. It is valid and on one line.
///
/// Two are equal when they mean the same, however they are spelled. One that serde cannot hold, such
/// as `[1e999]`, serializes as a string of its text; [`ToJson`](crate::ToJson) writes it as it is.
///
/// ```
/// let raw = agui_core::RawJson::from(serde_json::json!([1, 2]));
/// assert_eq!((raw.as_str(), raw.parse::<Vec<u8>>()?), ("[1,2]", vec![1, 2]));
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone)]
pub struct RawJson(ArcStr);

impl RawJson {
    /// The JSON text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Parses the text as a `T`.
    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> serde_json::Result<T> {
        serde_json::from_str(&self.0)
    }

    /// Reads the value that `json` starts with, if it differs from this one only in strings and digits.
    pub(crate) fn read_alike<'a>(&self, json: &'a str) -> Option<(Self, &'a str)> {
        let length = alike::len(self.0.as_bytes(), json.as_bytes())?;
        let (value, rest) = json.split_at_checked(length)?;
        Some((Self(value.into()), rest))
    }

    #[inline]
    pub(crate) fn from_scanned(scanned: &Scanned<'_>) -> Self {
        Self(scanned.on_one_line().as_ref().into())
    }

    fn scanned(&self) -> Scanned<'_> {
        scan(&self.0).expect("the text is valid")
    }
}

impl From<&RawValue> for RawJson {
    fn from(raw: &RawValue) -> Self {
        let repaired = surrogate::replace_lone(raw.get());
        let json = repaired.as_deref().unwrap_or(raw.get());
        Self::from_scanned(&scan(json).expect("a `RawValue` is valid"))
    }
}

impl From<Value> for RawJson {
    fn from(value: Value) -> Self {
        Self(value.to_string().into())
    }
}

impl PartialEq for RawJson {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0 || value::from_valid(&self.0) == value::from_valid(&other.0)
    }
}

impl fmt::Debug for RawJson {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Serialize for RawJson {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.scanned().has_huge_number {
            return serializer.serialize_str(&self.0);
        }
        serialize_text(&self.0, serializer)
    }
}

deserialize_by_wire!(RawJson);

impl Wire for RawJson {
    fn read<'de, D: Deserializer<'de>, S: Source>(
        de: D,
        cx: &mut Reading<S>,
    ) -> Read<Self, D::Error> {
        if !S::IS_TEXT {
            return Ok(Some(value::read(de)?.into()));
        }
        Ok(Some(Self::from_scanned(&cx.read_free_form(de)?)))
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.0.as_bytes());
    }

    fn is_null(&self) -> bool {
        self.0 == "null"
    }

    fn check(&self, gauge: &mut Gauge) -> Result<(), Violation> {
        // Most are short and have fewer brackets than the limit, and counting those is much faster.
        let mut brackets = memchr::memchr2_iter(b'[', b'{', self.0.as_bytes());
        let is_small = self.0.len() <= gauge.max_depth.min(1 << 16)
            || (self.0.len() <= 1 << 16 && brackets.nth(gauge.max_depth).is_none());
        let size = if is_small { Size::default() } else { self.scanned().size };
        gauge.add_free_form(size, Some(self.0.len()))
    }
}
