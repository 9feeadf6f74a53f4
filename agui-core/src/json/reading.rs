//! The context that a read carries: its source, its warnings and the place of its error.

use std::borrow::Cow;
use std::fmt::Display;
use std::marker::PhantomData;
use std::ops::Range;

use arcstr::ArcStr;
use serde::de::value::Error;
use serde::de::{self, DeserializeSeed, Deserializer};
use serde_json::Value;

use super::borrowed::Str;
use super::cursor::Cursor;
use super::{Read, Wire, surrogate};
use crate::rules::{Limits, Rule, Violation, clip};

/// What is known about the deserializer.
pub(crate) trait Source: Sized {
    /// Whether it is a [`Cursor`], so that values can be taken as unparsed text.
    const IS_TEXT: bool;

    /// A value that came before the tag that says what it is.
    type Held<'de>;

    fn hold<'de, D: Deserializer<'de>>(de: D) -> Result<Self::Held<'de>, D::Error>;

    fn replay<'de, T: DeserializeSeed<'de>>(
        held: Self::Held<'de>,
        seed: T,
    ) -> Result<T::Value, Error>;
}

pub(crate) struct JsonText;

impl Source for JsonText {
    const IS_TEXT: bool = true;
    type Held<'de> = &'de str;

    #[inline]
    fn hold<'de, D: Deserializer<'de>>(de: D) -> Result<&'de str, D::Error> {
        match de.deserialize_bytes(Str)? {
            Cow::Borrowed(json) => Ok(json),
            // With `arbitrary_precision`, serde_json presents a number as an object.
            Cow::Owned(_) => Err(de::Error::custom("expected an object, found a number")),
        }
    }

    fn replay<'de, T: DeserializeSeed<'de>>(
        held: Self::Held<'de>,
        seed: T,
    ) -> Result<T::Value, Error> {
        seed.deserialize(&mut Cursor::new(held, &mut String::new()))
    }
}

pub(crate) struct AnySerde;

impl Source for AnySerde {
    const IS_TEXT: bool = false;
    type Held<'de> = Value;

    fn hold<'de, D: Deserializer<'de>>(de: D) -> Result<Value, D::Error> {
        read_plain(de)
    }

    fn replay<'de, T: DeserializeSeed<'de>>(
        held: Self::Held<'de>,
        seed: T,
    ) -> Result<T::Value, Error> {
        seed.deserialize(held).map_err(de::Error::custom)
    }
}

/// The state of one read.
///
/// The pointer of a warning or an error starts out empty, and each enclosing value prepends its key
/// on the way out. So a read without faults builds no pointers.
pub(crate) struct Reading<S> {
    pub max_depth: usize,
    pub warnings: Vec<Violation>,
    pub holes: Holes,
    pub last_id: Option<ArcStr>,
    /// The rule and place of the error that is being returned. Its text travels in the error.
    failure: Option<Violation>,
    source: PhantomData<S>,
}

/// Where the last delta, signed integer and unparsed value lay in the text, for the decoder's cache.
///
/// A nested read does not know where the text starts, so it records memory addresses. `read_text`
/// turns them into offsets before it returns.
#[derive(Default)]
pub(crate) struct Holes {
    pub delta: Option<Range<usize>>,
    pub timestamp: Option<Range<usize>>,
    pub raw: Option<Range<usize>>,
}

impl Holes {
    /// Reads a value as its text, and notes its place in `hole`.
    #[inline]
    pub fn read<'de, D: Deserializer<'de>>(
        hole: &mut Option<Range<usize>>,
        de: D,
    ) -> Result<&'de str, D::Error> {
        let value = JsonText::hold(de)?;
        let start = value.as_ptr().addr();
        *hole = Some(start..start + value.len());
        Ok(value)
    }
}

impl<S: Source> Reading<S> {
    /// One event cannot bury the application in warnings.
    const MAX_WARNINGS: usize = 32;

    pub fn new(max_depth: usize) -> Self {
        Self {
            max_depth,
            warnings: Vec::new(),
            holes: Holes::default(),
            last_id: None,
            failure: None,
            source: PhantomData,
        }
    }

    /// An id is often the one before it, and then needs no allocation and compares by its address.
    #[inline]
    pub fn share_id(&mut self, id: &str) -> ArcStr {
        match &mut self.last_id {
            Some(last) if last == id => last.clone(),
            other => other.insert(id.into()).clone(),
        }
    }

    #[cold]
    pub fn warn(&mut self, rule: Rule, message: impl Display) {
        if self.warnings.len() < Self::MAX_WARNINGS {
            self.warnings.push(Violation::new(rule, "", message));
        }
    }

    /// Runs `read` on the value under `key`, and places what it reports there.
    #[inline(always)]
    pub fn under<T, E>(
        &mut self,
        key: impl Display,
        read: impl FnOnce(&mut Self) -> Result<T, E>,
    ) -> Result<T, E> {
        let earlier = self.warnings.len();
        let result = read(self);
        if result.is_err() || self.warnings.len() > earlier {
            self.nest(&key, earlier, result.is_err());
        }
        result
    }

    #[cold]
    fn nest(&mut self, key: &dyn Display, earlier: usize, failed: bool) {
        for warning in &mut self.warnings[earlier..] {
            warning.nest(key);
        }
        if failed {
            self.failure
                .get_or_insert_with(|| Violation::new(Rule::MalformedField, "", ""))
                .nest(key);
        }
    }

    /// An error whose rule and pointer are those of `violation`.
    #[cold]
    pub fn fail<E: de::Error>(&mut self, violation: Violation) -> E {
        E::custom(self.failure.insert(violation).message())
    }

    #[cold]
    pub fn missing<E: de::Error>(&mut self, key: &str) -> E {
        self.fail(
            Violation::new(Rule::MissingField, "", format_args!("missing field `{key}`"))
                .under(key),
        )
    }

    #[cold]
    pub fn too_deep(&mut self) -> Error {
        self.fail(Violation::too_deep(self.max_depth))
    }
}

/// Reads a `T` where serde asks for a seed.
pub(crate) struct Seed<'a, T, S>(pub &'a mut Reading<S>, PhantomData<T>);

impl<'a, T, S> Seed<'a, T, S> {
    pub fn new(cx: &'a mut Reading<S>) -> Self {
        Self(cx, PhantomData)
    }
}

impl<'de, T: Wire, S: Source> DeserializeSeed<'de> for Seed<'_, T, S> {
    type Value = Option<T>;

    #[inline(always)]
    fn deserialize<D: Deserializer<'de>>(self, de: D) -> Read<T, D::Error> {
        T::read(de, self.0)
    }
}

/// Reads from any self-describing format, which is left to bound the nesting.
pub(crate) fn read_plain<'de, T: Wire, D: Deserializer<'de>>(de: D) -> Result<T, D::Error> {
    let mut cx = Reading::<AnySerde>::new(usize::MAX);
    match T::read(de, &mut cx)? {
        Some(value) => Ok(value),
        None => {
            let why = cx.warnings.last().map_or("a value of an unknown kind", Violation::message);
            Err(de::Error::custom(why))
        }
    }
}

/// Reads one JSON document. Lone surrogates read as U+FFFD, at the same offsets.
#[inline(always)]
pub(crate) fn read_text<T: Wire>(
    json: &str,
    scratch: &mut String,
    cx: &mut Reading<JsonText>,
) -> Read<T, Violation> {
    let mut cursor = Cursor::new(json, scratch);
    match T::read(&mut cursor, cx).and_then(|value| cursor.end().map(|()| value)) {
        Ok(value) => {
            let Holes { delta, timestamp, raw } = &mut cx.holes;
            for span in [delta, timestamp, raw].into_iter().flatten() {
                *span = span.start - json.as_ptr().addr()..span.end - json.as_ptr().addr();
            }
            Ok(value)
        }
        Err(error) => read_repaired(json, &error, cx),
    }
}

#[cold]
#[inline(never)]
fn read_repaired<T: Wire>(
    json: &str,
    error: &Error,
    cx: &mut Reading<JsonText>,
) -> Read<T, Violation> {
    let repaired =
        surrogate::replace_lone(json).ok_or_else(|| explain(json, error, cx.failure.take()))?;
    *cx = Reading::new(cx.max_depth);
    read_text(&repaired, &mut String::new(), cx)
}

/// Reads the body of a request, which may start with a byte-order mark, and returns its warnings too.
pub(crate) fn read_request<T: Wire>(
    json: &str,
    limits: &Limits,
) -> Result<(T, Vec<Violation>), Violation> {
    let mut cx = Reading::new(limits.depth);
    let json = json.strip_prefix('\u{feff}').unwrap_or(json);
    match read_text(json, &mut String::new(), &mut cx)? {
        Some(request) => Ok((request, cx.warnings)),
        None => Err(Violation::new(Rule::UnknownMember, "", "a request of an unknown kind")),
    }
}

/// Says why a read failed. `serde_json` words the syntax errors, since the cursor does not.
fn explain(json: &str, error: &Error, failure: Option<Violation>) -> Violation {
    let is_object = json.trim_ascii_start().starts_with('{');
    match (serde_json::from_str::<de::IgnoredAny>(json), failure) {
        (Ok(_), Some(failure)) if is_object => {
            // Drop the line and column: they may count from the start of an inner value.
            let text = error.to_string();
            let message = text.rsplit_once(" at line ").map_or(&*text, |(message, _)| message);
            Violation::new(failure.rule(), failure.pointer(), clip(message))
        }
        (Err(error), _) if is_object => {
            Violation::new(Rule::InvalidJson, "", format_args!("invalid JSON: {error}"))
        }
        _ => Violation::new(
            Rule::InvalidJson,
            "",
            format_args!("expected a JSON object, found {:?}", clip(json)),
        ),
    }
}
