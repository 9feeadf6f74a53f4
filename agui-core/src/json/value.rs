//! Free-form JSON.
//!
//! `Value`'s own `Deserialize` has no adjustable depth limit, and it parses the string under a key
//! named like `serde_json`'s raw-value marker as more JSON, which lets a peer nest without bound.

use std::fmt;

use serde::Serialize;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Number, Value};

use super::{Gauge, Read, Reading, Source, Wire};
use crate::rules::Violation;

impl Wire for Value {
    fn read<'de, D: Deserializer<'de>, S: Source>(
        de: D,
        cx: &mut Reading<S>,
    ) -> Read<Self, D::Error> {
        Nested { depth: 0, cx }.deserialize(de).map(Some)
    }

    fn write(&self, out: &mut Vec<u8>) {
        write(self, out);
    }

    fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    fn check(&self, gauge: &mut Gauge) -> Result<(), Violation> {
        measure(self, 0, gauge)
    }
}

impl Wire for Map<String, Value> {
    fn read<'de, D: Deserializer<'de>, S: Source>(
        de: D,
        cx: &mut Reading<S>,
    ) -> Read<Self, D::Error> {
        match Value::read(de, cx)? {
            Some(Value::Object(map)) => Ok(Some(map)),
            _ => Err(de::Error::custom("expected an object")),
        }
    }

    fn write(&self, out: &mut Vec<u8>) {
        write(self, out);
    }

    fn check(&self, gauge: &mut Gauge) -> Result<(), Violation> {
        measure_members(self, 0, gauge)
    }
}

/// `outer` is the number of containers around the value.
fn measure(value: &Value, outer: usize, gauge: &mut Gauge) -> Result<(), Violation> {
    match value {
        Value::String(text) => gauge.add_string(text),
        Value::Object(members) => measure_members(members, outer, gauge)?,
        Value::Array(elements) => {
            gauge.add_container(outer)?;
            for element in elements {
                measure(element, outer + 1, gauge)?;
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => gauge.add_scalar(),
    }
    Ok(())
}

fn measure_members(
    members: &Map<String, Value>,
    outer: usize,
    gauge: &mut Gauge,
) -> Result<(), Violation> {
    gauge.add_container(outer)?;
    for (key, value) in members {
        gauge.add_string(key);
        measure(value, outer + 1, gauge)?;
    }
    Ok(())
}

fn write(value: &impl Serialize, out: &mut Vec<u8>) {
    serde_json::to_writer(out, value).expect("a JSON value always fits a `Vec`");
}

/// Reads a value that has `depth` containers around it.
struct Nested<'a, S> {
    depth: usize,
    cx: &'a mut Reading<S>,
}

impl<S: Source> Nested<'_, S> {
    fn descend<E: de::Error>(&mut self) -> Result<(), E> {
        if self.depth == self.cx.max_depth {
            return Err(E::custom(self.cx.too_deep()));
        }
        self.depth += 1;
        Ok(())
    }

    fn child(&mut self) -> Nested<'_, S> {
        Nested { depth: self.depth, cx: self.cx }
    }
}

impl<'de, S: Source> DeserializeSeed<'de> for Nested<'_, S> {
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

impl<'de, S: Source> Visitor<'de> for Nested<'_, S> {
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

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut seq: A) -> Result<Value, A::Error> {
        self.descend()?;
        let mut array = Vec::new();
        while let Some(element) = seq.next_element_seed(self.child())? {
            array.push(element);
        }
        Ok(Value::Array(array))
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Value, A::Error> {
        self.descend()?;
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
            object.insert(key, map.next_value_seed(self.child())?);
        }
        Ok(Value::Object(object))
    }
}

/// A value that serde reads by the rules above.
pub(crate) struct Plain(pub Value);

impl<'de> de::Deserialize<'de> for Plain {
    fn deserialize<D: Deserializer<'de>>(de: D) -> Result<Self, D::Error> {
        super::read_plain(de).map(Self)
    }
}
