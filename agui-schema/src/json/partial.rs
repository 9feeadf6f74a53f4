//! A value that grows as its text arrives.

use std::fmt;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::lexer::{Container, Fault, Lexer, Token};
use super::pointer::push_key;
use crate::limits::Limits;

/// JSON that is still being written, readable after each delta.
///
/// A delta costs its own length and the depth that it lands at, and reading [`value`](Self::value)
/// costs nothing. What was shown never changes or goes away: strings and containers only grow, and a
/// number or literal shows once it has ended. Only a repeated key replaces its earlier value.
///
/// ```
/// use agui_schema::PartialJson;
/// use serde_json::json;
///
/// let mut json = PartialJson::new();
/// json.push(r#"{"city": "Par"#)?;
/// assert_eq!(json.value(), Some(&json!({ "city": "Par" })));
/// json.push(r#"is", "days": 1"#)?;
/// assert!(json.is_complete("/city") && !json.is_complete("/days"));
/// json.push("4}")?;
/// assert_eq!(json.finish()?.value()["days"], 14);
/// # Ok::<(), agui_schema::JsonError>(())
/// ```
#[derive(Clone, Debug)]
pub struct PartialJson {
    lexer: Lexer,
    /// An array that holds the value once it has begun, so that the root needs no special case.
    holder: Value,
    /// For each open container, where in it the reading is.
    path: Vec<Step>,
    is_in_string: bool,
    length: usize,
    error: Option<JsonError>,
}

#[derive(Clone, Debug)]
enum Step {
    Key(String),
    /// The number of elements that are complete.
    Index(usize),
}

/// JSON that has been read to its end, strictly. Only this should ever be acted on.
#[derive(Clone, Debug, PartialEq)]
pub struct CompleteJson(Value);

/// Why a text is not JSON, or is past a limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid JSON at byte {offset}: {fault}")]
pub struct JsonError {
    offset: usize,
    fault: Fault,
}

impl JsonError {
    /// The number of bytes before the place where it was noticed.
    pub fn offset(&self) -> usize {
        self.offset
    }
}

/// What a delta did at one [path](JsonPath).
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum JsonChange<'a> {
    /// A value appeared: an empty string or container, or a whole number or literal.
    Added(&'a Value),
    /// A string grew by this text.
    Appended(&'a str),
    /// A value is whole.
    Completed(&'a Value),
}

/// A place in a value. It displays as a JSON pointer.
#[derive(Clone, Copy, Debug)]
pub struct JsonPath<'a>(&'a [Step]);

impl fmt::Display for JsonPath<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut pointer = String::new();
        for step in self.0 {
            match step {
                Step::Key(key) => push_key(&mut pointer, key),
                Step::Index(index) => push_key(&mut pointer, &index.to_string()),
            }
        }
        f.pad(&pointer)
    }
}

impl Default for PartialJson {
    fn default() -> Self {
        let (lexer, holder) = (Lexer::new(Limits::default()), Container::Array.empty());
        Self { lexer, holder, path: Vec::new(), is_in_string: false, length: 0, error: None }
    }
}

impl PartialJson {
    /// Nothing read yet, with the default limits.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the limits.
    #[must_use]
    pub fn with_limits(mut self, limits: Limits) -> Self {
        self.lexer.limits = limits;
        self
    }

    /// Reads a delta. After an error the value stays as it was at that byte, and every call fails.
    pub fn push(&mut self, delta: &str) -> Result<(), JsonError> {
        self.push_with(delta, |_, _| {})
    }

    /// Reads a delta, and tells `observe` of each change in order.
    #[inline]
    pub fn push_with(
        &mut self,
        delta: &str,
        observe: impl FnMut(JsonPath<'_>, JsonChange<'_>),
    ) -> Result<(), JsonError> {
        if let Some(error) = self.error {
            return Err(error);
        }
        let limit = self.lexer.limits.size;
        let allowed = &delta[..delta.floor_char_boundary(limit.saturating_sub(self.length))];
        let mut rest = allowed;
        let mut result = self.read(&mut rest, observe);
        if result.is_ok() && allowed.len() < delta.len() {
            result = Err(Fault::TooLong(limit));
        }
        self.length += allowed.len() - rest.len();
        result.map_err(|fault| *self.error.insert(JsonError { offset: self.length, fault }))
    }

    /// The value so far, once there is one.
    #[inline]
    pub fn value(&self) -> Option<&Value> {
        self.holder.as_array()?.first()
    }

    /// The value so far as a type whose fields are optional. This costs the whole value.
    ///
    /// An unfinished string that the type refuses, such as half an enum's name, is left out.
    pub fn parse<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        let parsed = T::deserialize(self.value().unwrap_or(&Container::Object.empty()));
        if parsed.is_ok() || !self.is_in_string {
            return parsed;
        }
        let mut holder = self.holder.clone();
        match (innermost(&mut holder, &self.path), self.path.last()) {
            (Value::Object(object), Some(Step::Key(key))) => object.remove(key),
            (array, _) => array.as_array_mut().and_then(Vec::pop),
        };
        T::deserialize(&holder[0])
    }

    /// Whether there is a value at this JSON pointer, and it is whole.
    pub fn is_complete(&self, pointer: &str) -> bool {
        let open_values = self.path.len() + usize::from(self.is_in_string);
        let levels = pointer.matches('/').count();
        let is_open = levels < open_values && JsonPath(&self.path[..levels]).to_string() == pointer;
        !is_open && self.value().is_some_and(|value| value.pointer(pointer).is_some())
    }

    /// The error that stopped the reading.
    pub fn error(&self) -> Option<JsonError> {
        self.error
    }

    /// Ends the text. It fails unless all of it was one whole JSON value: nothing is repaired.
    pub fn finish(mut self) -> Result<CompleteJson, JsonError> {
        if let Some(error) = self.error {
            return Err(error);
        }
        // White space ends a number that stands alone.
        if self.path.is_empty() && !self.is_in_string {
            self.read(&mut " ", |_, _| {})
                .map_err(|fault| JsonError { offset: self.length, fault })?;
        }
        if !self.lexer.is_done() {
            return Err(JsonError { offset: self.length, fault: Fault::Unfinished });
        }
        Ok(CompleteJson(self.holder[0].take()))
    }

    #[inline]
    fn read(
        &mut self,
        rest: &mut &str,
        mut observe: impl FnMut(JsonPath<'_>, JsonChange<'_>),
    ) -> Result<(), Fault> {
        let Self { lexer, holder, path, is_in_string, .. } = self;
        let mut container = innermost(holder, path);
        while let Some(token) = lexer.next(rest)? {
            let mut character = [0; 4];
            let text = match token {
                Token::Text(text) => text,
                Token::Escaped(escaped) => escaped.encode_utf8(&mut character),
                Token::Key => {
                    if let Some(Step::Key(key)) = path.last_mut() {
                        lexer.word().clone_into(key);
                    }
                    continue;
                }
                Token::Open(kind) => {
                    container = add(container, path, kind.empty());
                    observe(JsonPath(path), JsonChange::Added(container));
                    path.push(if kind == Container::Array {
                        Step::Index(0)
                    } else {
                        Step::Key(String::new())
                    });
                    continue;
                }
                Token::StringStart => {
                    *is_in_string = true;
                    observe(
                        JsonPath(path),
                        JsonChange::Added(add(container, path, Value::String(String::new()))),
                    );
                    continue;
                }
                Token::StringEnd => {
                    *is_in_string = false;
                    observe(JsonPath(path), JsonChange::Completed(newest(container, path.last())));
                    advance(path);
                    continue;
                }
                Token::Scalar(value) => {
                    let value = add(container, path, value);
                    observe(JsonPath(path), JsonChange::Added(value));
                    observe(JsonPath(path), JsonChange::Completed(value));
                    advance(path);
                    continue;
                }
                Token::Close => {
                    path.pop();
                    observe(JsonPath(path), JsonChange::Completed(container));
                    advance(path);
                    container = innermost(holder, path);
                    continue;
                }
            };
            if let Value::String(string) = newest(container, path.last()) {
                // Starting with some room spares most strings a second allocation.
                if string.capacity() == 0 {
                    *string = String::with_capacity(text.len().max(24));
                }
                string.push_str(text);
            }
            observe(JsonPath(path), JsonChange::Appended(text));
        }
        Ok(())
    }
}

impl CompleteJson {
    /// The value.
    pub fn value(&self) -> &Value {
        &self.0
    }

    /// The value as your own type.
    pub fn parse<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        T::deserialize(&self.0)
    }
}

impl From<CompleteJson> for Value {
    fn from(json: CompleteJson) -> Self {
        json.0
    }
}

/// The innermost open container.
#[inline]
fn innermost<'a>(holder: &'a mut Value, path: &[Step]) -> &'a mut Value {
    match path.split_last() {
        None => holder,
        Some((_, outer)) => {
            outer.iter().fold(newest(holder, None), |container, step| newest(container, Some(step)))
        }
    }
}

/// The value that a container is reading.
#[inline]
fn newest<'a>(container: &'a mut Value, step: Option<&Step>) -> &'a mut Value {
    let found = match (container, step) {
        (Value::Object(object), Some(Step::Key(key))) => object.get_mut(key),
        (array, _) => array.as_array_mut().and_then(|array| array.last_mut()),
    };
    found.expect("the path follows the value")
}

#[inline]
fn add<'a>(container: &'a mut Value, path: &[Step], value: Value) -> &'a mut Value {
    match (container, path.last()) {
        (Value::Object(object), Some(Step::Key(key))) => {
            let slot = object.entry(key).or_insert(Value::Null);
            *slot = value;
            slot
        }
        (array, _) => array.as_array_mut().expect("the path follows the value").push_mut(value),
    }
}

#[inline]
fn advance(path: &mut [Step]) {
    if let Some(Step::Index(index)) = path.last_mut() {
        *index += 1;
    }
}
