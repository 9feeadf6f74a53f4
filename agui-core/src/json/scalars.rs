//! The JSON form of strings, numbers, booleans and lists.

use std::fmt;
use std::sync::Arc;

use serde::de::{self, Deserialize, Deserializer, SeqAccess, Unexpected, Visitor};

use super::cursor::read_scanned;
use super::{Gauge, Read, Reading, Seed, Source, Wire, read_str, value, written_as_str};
use crate::rules::{Rule, Violation};

/// The largest integer that JavaScript holds exactly, and so the largest that the schema allows.
pub(crate) const MAX_SAFE_INTEGER: i64 = (1 << 53) - 1;

impl Wire for String {
    #[inline]
    fn read<'de, D: Deserializer<'de>, S: Source>(
        de: D,
        _: &mut Reading<S>,
    ) -> Read<Self, D::Error> {
        Ok(Some(read_str(de)?.into_owned()))
    }

    written_as_str!();
}

/// Reads an integer from `min` to the safe maximum. JSON Schema counts `1.0` as one.
struct Integer {
    min: i64,
}

impl Integer {
    #[inline]
    fn read<'de, D: Deserializer<'de>, S: Source>(self, de: D) -> Result<i64, D::Error> {
        if S::IS_TEXT {
            let json = read_scanned(de)?.text;
            return match json.parse() {
                Ok(plain) => self.visit_i64(plain),
                Err(_) => serde_json::Deserializer::from_str(json)
                    .deserialize_f64(self)
                    .map_err(de::Error::custom),
            };
        }
        // Formats differ in which requests they answer with which numbers, and `Value` takes all.
        value::read(de)?.deserialize_f64(self).map_err(de::Error::custom)
    }

    #[inline]
    fn check(&self, number: impl TryInto<i64>) -> Result<(), Violation> {
        if number.try_into().is_ok_and(|number| (self.min..=MAX_SAFE_INTEGER).contains(&number)) {
            return Ok(());
        }
        Err(Violation::new(
            Rule::MalformedField,
            "",
            format_args!("expected {}", self as &dyn de::Expected),
        ))
    }
}

impl Visitor<'_> for Integer {
    type Value = i64;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "an integer from {} to {MAX_SAFE_INTEGER}", self.min)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<i64, E> {
        self.check(number)
            .map(|()| number)
            .map_err(|_| E::invalid_value(Unexpected::Signed(number), &self))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<i64, E> {
        self.check(number)
            .map(|()| number as i64)
            .map_err(|_| E::invalid_value(Unexpected::Unsigned(number), &self))
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<i64, E> {
        if number.fract() != 0.0 {
            return Err(E::invalid_type(Unexpected::Float(number), &self));
        }
        self.visit_i64(number as i64)
    }
}

const TIMESTAMP: Integer = Integer { min: -MAX_SAFE_INTEGER };
const COUNT: Integer = Integer { min: 0 };

/// A timestamp, the protocol's only signed number.
impl Wire for i64 {
    fn read<'de, D: Deserializer<'de>, S: Source>(
        de: D,
        _: &mut Reading<S>,
    ) -> Read<Self, D::Error> {
        TIMESTAMP.read::<D, S>(de).map(Some)
    }

    #[inline]
    fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(itoa::Buffer::new().format(*self).as_bytes());
    }

    #[inline]
    fn check(&self, gauge: &mut Gauge) -> Result<(), Violation> {
        gauge.add_scalar();
        TIMESTAMP.check(*self)
    }
}

impl Wire for u64 {
    fn read<'de, D: Deserializer<'de>, S: Source>(
        de: D,
        _: &mut Reading<S>,
    ) -> Read<Self, D::Error> {
        Ok(Some(COUNT.read::<D, S>(de)?.unsigned_abs()))
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(itoa::Buffer::new().format(*self).as_bytes());
    }

    fn check(&self, gauge: &mut Gauge) -> Result<(), Violation> {
        gauge.add_scalar();
        COUNT.check(*self)
    }
}

impl Wire for bool {
    fn read<'de, D: Deserializer<'de>, S: Source>(
        de: D,
        _: &mut Reading<S>,
    ) -> Read<Self, D::Error> {
        Self::deserialize(de).map(Some)
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(if *self { b"true" } else { b"false" });
    }

    fn check(&self, gauge: &mut Gauge) -> Result<(), Violation> {
        gauge.add_scalar();
        Ok(())
    }
}

/// Reads the elements of a list, and drops those of an unknown kind.
pub(crate) fn read_list<'de, T: Wire, A: SeqAccess<'de>, S: Source>(
    mut seq: A,
    cx: &mut Reading<S>,
) -> Result<Vec<T>, A::Error> {
    let mut list = Vec::new();
    for index in 0usize.. {
        match cx.under(index, |cx| seq.next_element_seed(Seed::<T, S>::new(cx)))? {
            Some(Some(element)) => list.push(element),
            Some(None) => {}
            None => break,
        }
    }
    Ok(value::trimmed(list))
}

impl<T: Wire> Wire for Vec<T> {
    fn read<'de, D: Deserializer<'de>, S: Source>(
        de: D,
        cx: &mut Reading<S>,
    ) -> Read<Self, D::Error> {
        struct List<'a, T, S>(Seed<'a, T, S>);

        impl<'de, T: Wire, S: Source> Visitor<'de> for List<'_, T, S> {
            type Value = Vec<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an array")
            }

            fn visit_seq<A: SeqAccess<'de>>(self, seq: A) -> Result<Vec<T>, A::Error> {
                read_list(seq, self.0.0)
            }
        }

        de.deserialize_seq(List(Seed::new(cx))).map(Some)
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.push(b'[');
        for (index, element) in self.iter().enumerate() {
            if index > 0 {
                out.push(b',');
            }
            element.write(out);
        }
        out.push(b']');
    }

    fn check(&self, gauge: &mut Gauge) -> Result<(), Violation> {
        gauge.size_bound += "[]".len() + self.len();
        gauge.weight += self.len() * size_of::<T>();
        for (index, element) in self.iter().enumerate() {
            element.check(gauge).map_err(|flaw| flaw.under(index))?;
        }
        Ok(())
    }
}

impl<T: Wire> Wire for Arc<T> {
    fn read<'de, D: Deserializer<'de>, S: Source>(
        de: D,
        cx: &mut Reading<S>,
    ) -> Read<Self, D::Error> {
        Ok(T::read(de, cx)?.map(Self::new))
    }

    fn write(&self, out: &mut Vec<u8>) {
        T::write(self, out);
    }

    fn check(&self, gauge: &mut Gauge) -> Result<(), Violation> {
        T::check(self, gauge)
    }
}
