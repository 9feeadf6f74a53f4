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
pub struct Json(Arc<Shared>);

struct Shared {
    form: Form,
    /// `None` once a user has had the tree to change. After a patch the depth may be too high.
    size: Option<Size>,
}

enum Form {
    /// Valid and on one line, with its tree if anyone has looked inside.
    Text(CompactString, OnceLock<Box<Value>>),
    /// It was made or changed as a tree.
    Tree(Value),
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
        match &self.0.form {
            Form::Text(text, tree) if tree.get().is_none() => value::from_valid(text),
            _ => Value::clone(self),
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
        let form = Form::Text(scanned.on_one_line().into(), OnceLock::new());
        Self(Arc::new(Shared { form, size: Some(scanned.size) }))
    }

    /// The text, unless the value was made or changed as a tree.
    #[inline]
    pub(crate) fn own_text(&self) -> Option<&str> {
        match &self.0.form {
            Form::Text(text, _) => Some(text),
            Form::Tree(_) => None,
        }
    }

    #[inline]
    pub(crate) fn size(&self) -> Size {
        self.0.size.unwrap_or_else(|| Size::of(self))
    }

    /// Changes the tree by `edit`, which returns the size that it leaves. That spares a later walk.
    pub(crate) fn edit(&mut self, edit: impl FnOnce(&mut Value) -> Size) {
        let (tree, size) = self.make_unique();
        *size = Some(edit(tree));
    }

    /// Makes it a tree that no clone shares.
    fn make_unique(&mut self) -> (&mut Value, &mut Option<Size>) {
        let tree = match Arc::get_mut(&mut self.0).map(|shared| &mut shared.form) {
            Some(Form::Tree(_)) => None,
            Some(Form::Text(_, tree)) if tree.get().is_some() => tree.take().map(|tree| *tree),
            _ => Some(self.to_value()),
        };
        if let Some(tree) = tree {
            self.0 = Arc::new(Shared { form: Form::Tree(tree), size: None });
        }
        match Arc::get_mut(&mut self.0) {
            Some(Shared { form: Form::Tree(tree), size }) => (tree, size),
            _ => unreachable!("it was just made a tree of its own"),
        }
    }
}

impl Deref for Json {
    type Target = Value;

    fn deref(&self) -> &Value {
        match &self.0.form {
            Form::Text(text, tree) => tree.get_or_init(|| Box::new(value::from_valid(text))),
            Form::Tree(tree) => tree,
        }
    }
}

/// Clones keep the value that they had.
impl DerefMut for Json {
    fn deref_mut(&mut self) -> &mut Value {
        let (tree, size) = self.make_unique();
        *size = None;
        tree
    }
}

impl<T: Into<Value>> From<T> for Json {
    fn from(value: T) -> Self {
        let tree = value.into();
        Self(Arc::new(Shared { size: Some(Size::of(&tree)), form: Form::Tree(tree) }))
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
