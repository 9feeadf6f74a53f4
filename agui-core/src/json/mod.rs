//! How types are read from JSON and written to it. Nothing here knows the protocol's types.
//!
//! The macros in `declare` turn one declaration of a type into its struct, constructors and
//! [`Wire`] implementation. Plain serde and the stateful decoder both read through [`Wire::read`],
//! and differ only in their [`Source`].

pub(crate) mod alike;
mod borrowed;
mod constraint;
mod cursor;
mod declare;
mod extra;
mod free;
mod gauge;
mod members;
mod metadata;
mod nesting;
mod raw;
mod reading;
mod scalars;
pub(crate) mod scan;
#[cfg(feature = "schemars")]
pub(crate) mod schema;
pub(crate) mod string;
pub(crate) mod surrogate;
mod transcode;
mod value;
mod view;
pub(crate) mod weight;

use serde::de::{Deserializer, MapAccess};
use serde::ser::SerializeMap;

pub(crate) use self::borrowed::{read_str, read_str_into};
pub(crate) use self::constraint::{Constraint, OBJECT};
pub(crate) use self::declare::*;
pub(crate) use self::extra::Extra;
pub use self::free::Json;
pub(crate) use self::gauge::Gauge;
pub(crate) use self::members::{Members, read_object, read_tagged};
pub use self::metadata::Metadata;
pub use self::nesting::JsonNesting;
pub use self::raw::RawJson;
pub(crate) use self::reading::{
    JsonText, Reading, Seed, Source, read_plain, read_request, read_text,
};
pub(crate) use self::scalars::{MAX_SAFE_INTEGER, read_list};
pub use self::view::{JsonIndex, JsonView};
use crate::rules::{Limits, Violation};

/// `Ok(None)` is a value of a kind that this version does not know, which its holder strips.
pub(crate) type Read<T, E> = Result<Option<T>, E>;

/// A type with a JSON form.
pub(crate) trait Wire: Sized {
    fn read<'de, D: Deserializer<'de>, S: Source>(
        de: D,
        cx: &mut Reading<S>,
    ) -> Read<Self, D::Error>;

    /// Appends JSON that holds no line break.
    fn write(&self, out: &mut Vec<u8>);

    /// Whether this is `null`, which an optional field omits.
    fn is_null(&self) -> bool {
        false
    }

    /// Finds what the Rust type allows, and the schema or the limit on depth forbids. It also adds
    /// the value to the gauge.
    fn check(&self, gauge: &mut Gauge) -> Result<(), Violation>;
}

/// Fails unless a reader with these limits takes `value` as one event.
#[inline]
pub(crate) fn check_within(value: &impl Wire, limits: &Limits) -> Result<(), Violation> {
    let mut gauge = Gauge::new(limits.depth);
    value.check(&mut gauge)?;
    if gauge.size_bound > limits.event_size && written_len(value) > limits.event_size {
        return Err(Violation::too_large(limits.event_size));
    }
    Ok(())
}

/// The memory that a reader needs to keep `value`, and to look inside all of it.
#[inline]
pub(crate) fn weight_of(value: &impl Wire) -> usize {
    let mut gauge = Gauge::new(usize::MAX);
    // A value that was built by hand may be malformed, which is for others to refuse.
    _ = value.check(&mut gauge);
    gauge.weight
}

/// The bytes that the JSON of `value` takes.
pub(crate) fn written_len(value: &impl Wire) -> usize {
    let mut json = Vec::new();
    value.write(&mut json);
    json.len()
}

/// A JSON object with declared fields, which may follow the tag of a union.
pub(crate) trait Record: Sized {
    fn read_members<'de, A: MapAccess<'de>, S: Source>(
        members: Members<'de, A, S>,
        cx: &mut Reading<S>,
    ) -> Read<Self, A::Error>;

    /// Appends each member with a comma before it.
    fn write_members(&self, out: &mut Vec<u8>);

    fn serialize_members<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error>;

    fn member_count(&self) -> usize;

    #[cfg(feature = "schemars")]
    fn schema(generator: &mut schemars::SchemaGenerator) -> schema::ObjectSchema;
}

/// A union of records, told apart by the string under one key.
pub(crate) trait Tagged: Sized {
    const KEY: &str;

    fn read_variant<'de, A: MapAccess<'de>, S: Source>(
        tag: &str,
        members: Members<'de, A, S>,
        cx: &mut Reading<S>,
    ) -> Read<Self, A::Error>;
}

/// Something that travels as JSON: an event of any dialect, a message, a run input or a string.
///
/// This is faster than serde, cannot fail, and writes unparsed payloads as they arrived.
///
/// ```
/// use agui_core::{Message, ToJson};
///
/// assert_eq!(Message::user("1", "Hi").to_json(), r#"{"role":"user","id":"1","content":"Hi"}"#);
/// ```
pub trait ToJson {
    /// Appends the JSON to `out`. It must be UTF-8, and hold no line break.
    fn write_json(&self, out: &mut Vec<u8>);

    /// The JSON as a string.
    fn to_json(&self) -> String {
        let mut out = Vec::new();
        self.write_json(&mut out);
        String::from_utf8(out).expect("JSON is written as UTF-8")
    }
}

impl ToJson for str {
    #[inline]
    fn write_json(&self, out: &mut Vec<u8>) {
        string::write(self, out);
    }
}
