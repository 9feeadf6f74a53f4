//! The context that a read carries: its source, its warnings and the place of its error.

use std::fmt::Display;
use std::marker::PhantomData;

use arcstr::ArcStr;
use serde::de::value::Error;
use serde::de::{self, DeserializeSeed, Deserializer};
use serde_json::Value;

use super::cursor::{Cursor, read_scanned};
use super::scan::Scanned;
use super::{Read, Wire, surrogate, value, weight};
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
        Ok(read_scanned(de)?.text)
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
        value::read(de)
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
    limits: Limits,
    /// That of the free-form values so far.
    weight: usize,
    pub warnings: Vec<Violation>,
    pub last_id: Option<ArcStr>,
    /// The rule and place of the error that is being returned. Its text travels in the error.
    failure: Option<Violation>,
    source: PhantomData<S>,
}

impl<S: Source> Reading<S> {
    /// One event cannot bury the application in warnings.
    pub const MAX_WARNINGS: usize = 32;

    pub fn new(limits: Limits) -> Self {
        Self {
            limits,
            weight: 0,
            warnings: Vec::new(),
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

    /// Reads a free-form value from a [`Cursor`] as its text, and holds it to the limits.
    ///
    /// Its tree is counted now, because building that later is a dereference, which cannot fail.
    #[inline]
    pub fn read_free_form<'de, D: Deserializer<'de>>(
        &mut self,
        de: D,
    ) -> Result<Scanned<'de>, D::Error> {
        let scanned = read_scanned(de)?;
        if scanned.size.depth > self.limits.depth {
            return Err(self.fail(Violation::too_deep(self.limits.depth)));
        }
        self.weight += weight::of_free_form(scanned.size, scanned.text.len());
        if self.weight > self.limits.tolerated_weight() {
            return Err(self.fail(Violation::too_heavy()));
        }
        Ok(scanned)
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
    let mut cx = Reading::<AnySerde>::new(Limits::default());
    match T::read(de, &mut cx)? {
        Some(value) => Ok(value),
        None => {
            let why = cx.warnings.last().map_or("a value of an unknown kind", Violation::message);
            Err(de::Error::custom(why))
        }
    }
}

/// Reads one JSON document. Lone surrogates read as U+FFFD.
#[inline(always)]
pub(crate) fn read_text<T: Wire>(
    json: &str,
    scratch: &mut String,
    cx: &mut Reading<JsonText>,
) -> Read<T, Violation> {
    let mut cursor = Cursor::new(json, scratch);
    match T::read(&mut cursor, cx).and_then(|value| cursor.end().map(|()| value)) {
        Ok(value) => Ok(value),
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
    *cx = Reading::new(cx.limits);
    read_text(&repaired, &mut String::new(), cx)
}

/// Reads the body of a request, which may start with a byte-order mark, and returns its warnings too.
pub(crate) fn read_request<T: Wire>(
    json: &str,
    limits: &Limits,
) -> Result<(T, Vec<Violation>), Violation> {
    let mut cx = Reading::new(*limits);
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
