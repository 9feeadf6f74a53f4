//! Builds a tree.
//!
//! `Value`'s own `Deserialize` parses the string under a key named like `serde_json`'s raw-value
//! marker as more JSON, which lets a peer nest without bound.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Number, Value};

use super::cursor::Cursor;

/// Reads from any self-describing format, which is left to bound the nesting.
pub(super) fn read<'de, D: Deserializer<'de>>(de: D) -> Result<Value, D::Error> {
    Tree.deserialize(de)
}

/// Builds the tree of text that has been scanned. The rare value that a tree cannot hold, such as
/// `[1e999]`, gives a string of its text, or for an object `{"text": …}`, since metadata must
/// stay an object.
pub(super) fn from_valid(json: &str) -> Value {
    match read(&mut Cursor::new(json, &mut String::new())) {
        Ok(value) => value,
        Err(_) if json.starts_with('{') => serde_json::json!({ "text": json }),
        Err(_) => json.into(),
    }
}

/// Spare capacity could double what a huge list takes.
#[inline]
pub(super) fn trimmed<T>(mut list: Vec<T>) -> Vec<T> {
    if list.len() > 1024 {
        list.shrink_to_fit();
    }
    list
}

#[derive(Clone, Copy)]
struct Tree;

impl<'de> DeserializeSeed<'de> for Tree {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, de: D) -> Result<Value, D::Error> {
        de.deserialize_any(self)
    }
}

macro_rules! visit_scalars {
    ($( $method:ident($type:ty) ),*) => {$(
        fn $method<E>(self, value: $type) -> Result<Value, E> {
            Ok(value.into())
        }
    )*};
}

impl<'de> Visitor<'de> for Tree {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    visit_scalars!(
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str),
        visit_string(String)
    );

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_some<D: Deserializer<'de>>(self, de: D) -> Result<Value, D::Error> {
        self.deserialize(de)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Value, A::Error> {
        let mut array = Vec::new();
        while let Some(element) = seq.next_element_seed(self)? {
            array.push(element);
        }
        Ok(Value::Array(trimmed(array)))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some(key) = map.next_key::<String>()? {
            // This is how numbers arrive once any crate in the build turns on `arbitrary_precision`.
            if key == "$serde_json::private::Number" && Number::from_u128(u128::MAX).is_some() {
                let number = map.next_value::<String>()?.parse().map_err(de::Error::custom)?;
                return match map.next_key::<de::IgnoredAny>()? {
                    None => Ok(Value::Number(number)),
                    Some(_) => Err(de::Error::custom("a number with members")),
                };
            }
            object.insert(key, map.next_value_seed(self)?);
        }
        Ok(Value::Object(object))
    }
}
