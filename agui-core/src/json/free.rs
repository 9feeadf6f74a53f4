//! Free-form JSON, kept as text until someone looks inside.

use std::borrow::Cow;
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use compact_str::CompactString;
use serde::de::{self, Deserialize, Deserializer};
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::scan::{Scanned, scan};
use super::transcode::serialize_text;
use super::weight::Size;
use super::{Gauge, Read, Reading, Source, Wire, deserialize_by_wire, surrogate, value};
use crate::rules::Violation;

/// Any JSON value, such as a state or a tool's schema. It is cheap to clone.
///
/// A value that was read from a stream or a request is validated and kept as its text. Writing it is
/// then a copy, with its key order and digits as they came, and [`parse`](Self::parse) reads your
/// own type straight from the text.
///
/// It dereferences to a [`Value`], which is built on first use, and converts from whatever a `Value`
/// converts from.
///
/// ```
/// use agui_core::Json;
///
/// let state: Json = r#"{"price":1.50,"city":"Rome"}"#.parse()?;
/// assert_eq!(state["city"], "Rome");
/// assert_eq!(state.to_string(), r#"{"price":1.50,"city":"Rome"}"#);
///
/// let mut changed = state.clone();
/// changed["city"] = "Oslo".into();
/// assert_eq!(changed, serde_json::json!({ "price": 1.5, "city": "Oslo" }));
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone)]
pub struct Json(Arc<Forms>);

/// At least one of `text` and `tree` is there, and they mean the same.
struct Forms {
    /// Valid and on one line, or empty if the value was made or changed as a tree.
    text: CompactString,
    tree: OnceLock<Box<Value>>,
    /// The depth may be too high after a patch, and is never too low.
    size: OnceLock<Size>,
}

impl Json {
    /// Serializes `value` straight to text.
    pub fn from_serialize(value: &(impl Serialize + ?Sized)) -> serde_json::Result<Self> {
        serde_json::to_string(value)?.parse()
    }

    /// Reads the value as a `T`, without building a tree.
    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> serde_json::Result<T> {
        match self.own_text() {
            Some(text) => serde_json::from_str(text),
            None => T::deserialize(&**self),
        }
    }

    /// The JSON text, on one line.
    pub fn text(&self) -> Cow<'_, str> {
        match self.own_text() {
            Some(text) => text.into(),
            None => Value::to_string(self).into(),
        }
    }

    /// A tree of your own. Unlike dereferencing, this leaves none behind in the shared value.
    pub fn to_value(&self) -> Value {
        match self.0.tree.get() {
            Some(tree) => Value::clone(tree),
            None => value::from_valid(&self.0.text),
        }
    }

    /// An estimate of the bytes that the value takes as a tree. It builds none to find out.
    pub fn tree_size(&self) -> usize {
        self.size().weight
    }

    /// Whether the value is an object. It builds no tree to find out.
    pub fn is_object(&self) -> bool {
        match self.own_text() {
            Some(text) => text.starts_with('{'),
            None => Value::is_object(self),
        }
    }

    /// Whether the value is `null`. It builds no tree to find out.
    pub fn is_null(&self) -> bool {
        match self.own_text() {
            Some(text) => text == "null",
            None => Value::is_null(self),
        }
    }

    #[inline]
    pub(crate) fn from_scanned(scanned: &Scanned<'_>) -> Self {
        Self(Arc::new(Forms {
            text: scanned.on_one_line().into(),
            tree: OnceLock::new(),
            size: scanned.size.into(),
        }))
    }

    /// The text, unless the value was made or changed as a tree.
    #[inline]
    pub(crate) fn own_text(&self) -> Option<&str> {
        (!self.0.text.is_empty()).then_some(&self.0.text)
    }

    pub(crate) fn size(&self) -> Size {
        *self.0.size.get_or_init(|| Size::of(self))
    }

    /// Changes the tree by `edit`, which returns the size that it leaves. That spares a later walk.
    pub(crate) fn edit(&mut self, edit: impl FnOnce(&mut Value) -> Size) {
        let size = edit(self);
        self.0.size.get_or_init(|| size);
    }
}

impl Deref for Json {
    type Target = Value;

    fn deref(&self) -> &Value {
        self.0.tree.get_or_init(|| Box::new(value::from_valid(&self.0.text)))
    }
}

/// Clones keep the value that they had.
impl DerefMut for Json {
    fn deref_mut(&mut self) -> &mut Value {
        if self.0.tree.get().is_none() || Arc::get_mut(&mut self.0).is_none() {
            *self = self.to_value().into();
        }
        let forms = Arc::get_mut(&mut self.0).expect("it was just made unique");
        forms.text = CompactString::default();
        forms.size = OnceLock::new();
        forms.tree.get_mut().expect("it was just given a tree")
    }
}

impl<T: Into<Value>> From<T> for Json {
    fn from(value: T) -> Self {
        Self(Arc::new(Forms {
            text: CompactString::default(),
            tree: Box::new(value.into()).into(),
            size: OnceLock::new(),
        }))
    }
}

/// Takes JSON text. A lone surrogate reads as U+FFFD.
impl FromStr for Json {
    type Err = serde_json::Error;

    fn from_str(json: &str) -> serde_json::Result<Self> {
        let repaired = surrogate::replace_lone(json);
        let json = repaired.as_deref().unwrap_or(json);
        let trimmed = json.trim_matches([' ', '\t', '\n', '\r']);
        match scan(trimmed) {
            Some(scanned) if scanned.text.len() == trimmed.len() && !scanned.has_huge_number => {
                Ok(Self::from_scanned(&scanned))
            }
            _ => {
                serde_json::from_str::<de::IgnoredAny>(json)?;
                Err(de::Error::custom(HUGE_NUMBER))
            }
        }
    }
}

const HUGE_NUMBER: &str = "number out of range";

impl Default for Json {
    fn default() -> Self {
        Value::Null.into()
    }
}

/// Two are equal when they mean the same, however they are spelled.
impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        let has_same_text = self.own_text().is_some() && self.own_text() == other.own_text();
        has_same_text || **self == **other
    }
}

impl PartialEq<Value> for Json {
    fn eq(&self, other: &Value) -> bool {
        **self == *other
    }
}

impl PartialEq<Json> for Value {
    fn eq(&self, other: &Json) -> bool {
        *self == **other
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.own_text() {
            // `{:#}` asks for indentation.
            Some(text) if !f.alternate() => f.write_str(text),
            _ => fmt::Display::fmt(&**self, f),
        }
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text())
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.own_text() {
            Some(text) => serialize_text(text, serializer),
            None => Value::serialize(self, serializer),
        }
    }
}

deserialize_by_wire!(Json);

impl Wire for Json {
    #[inline]
    fn read<'de, D: Deserializer<'de>, S: Source>(
        de: D,
        cx: &mut Reading<S>,
    ) -> Read<Self, D::Error> {
        if !S::IS_TEXT {
            return Ok(Some(value::read(de)?.into()));
        }
        let scanned = cx.read_free_form(de)?;
        if scanned.has_huge_number {
            return Err(de::Error::custom(HUGE_NUMBER));
        }
        Ok(Some(Self::from_scanned(&scanned)))
    }

    fn write(&self, out: &mut Vec<u8>) {
        match self.own_text() {
            Some(text) => out.extend_from_slice(text.as_bytes()),
            None => serde_json::to_writer(out, &**self).expect("a `Vec` takes any JSON value"),
        }
    }

    fn is_null(&self) -> bool {
        self.is_null()
    }

    fn check(&self, gauge: &mut Gauge) -> Result<(), Violation> {
        let mut size = self.size();
        if size.depth > gauge.max_depth && self.own_text().is_none() {
            size = Size::of(self);
        }
        gauge.add_free_form(size, self.own_text().map(str::len))
    }
}
