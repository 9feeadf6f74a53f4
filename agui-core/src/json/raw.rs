//! JSON that is carried and seldom read.

use std::fmt;

use arcstr::ArcStr;
use serde::de::{self, Deserialize, Deserializer};
use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::value::Plain;
use super::{
    Gauge, Holes, Read, Reading, Source, Wire, alike, deserialize_by_wire, is_deeper_than,
    surrogate,
};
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

    fn from_valid(json: &str) -> Self {
        let repaired = surrogate::replace_lone(json);
        let text = repaired.as_deref().unwrap_or(json);
        // In valid JSON a line break can only be white space.
        match memchr::memchr2(b'\n', b'\r', text.as_bytes()) {
            Some(_) => Self(text.replace(['\n', '\r'], " ").into()),
            None => Self(text.into()),
        }
    }

    fn to_value(&self) -> serde_json::Result<Value> {
        self.parse().map(|Plain(value)| value)
    }
}

impl From<&RawValue> for RawJson {
    fn from(raw: &RawValue) -> Self {
        Self::from_valid(raw.get())
    }
}

impl From<Value> for RawJson {
    fn from(value: Value) -> Self {
        Self(value.to_string().into())
    }
}

impl PartialEq for RawJson {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0 || matches!((self.to_value(), other.to_value()), (Ok(a), Ok(b)) if a == b)
    }
}

impl fmt::Debug for RawJson {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Serialize for RawJson {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_value().unwrap_or_else(|_| self.as_str().into()).serialize(serializer)
    }
}

deserialize_by_wire!(RawJson);

impl Wire for RawJson {
    fn read<'de, D: Deserializer<'de>, S: Source>(
        de: D,
        cx: &mut Reading<S>,
    ) -> Read<Self, D::Error> {
        if !S::IS_TEXT {
            return Ok(Value::read(de, cx)?.map(Self::from));
        }
        let raw = Self::from_valid(Holes::read(&mut cx.holes.raw, de)?);
        if is_deeper_than(&raw.0, cx.max_depth) {
            return Err(de::Error::custom(cx.too_deep()));
        }
        Ok(Some(raw))
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.0.as_bytes());
    }

    fn is_null(&self) -> bool {
        self.0 == "null"
    }

    fn check(&self, gauge: &mut Gauge) -> Result<(), Violation> {
        if is_deeper_than(&self.0, gauge.max_depth) {
            return Err(Violation::too_deep(gauge.max_depth));
        }
        gauge.size_bound += self.0.len();
        Ok(())
    }
}
