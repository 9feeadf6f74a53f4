//! Hands valid JSON text to any serde format, value by value, without building a tree.

use std::cell::Cell;

use serde::ser::{Error, SerializeMap, SerializeSeq};
use serde::{Serialize, Serializer};

use super::scan::scan;
use super::string::{self, Text};

pub(super) fn serialize_text<S: Serializer>(json: &str, serializer: S) -> Result<S::Ok, S::Error> {
    Rest(Cell::new(json)).serialize(serializer)
}

/// The text that is left. Serializing it takes one value from its start.
struct Rest<'a>(Cell<&'a str>);

impl Rest<'_> {
    /// Steps over `mark` if it comes next, and returns whether it did. The text is known to be valid,
    /// so commas and colons are passed over like white space.
    fn take(&self, mark: char) -> bool {
        let rest = self.0.get().trim_start_matches([' ', '\t', ',', ':']);
        let after_mark = rest.strip_prefix(mark);
        self.0.set(after_mark.unwrap_or(rest));
        after_mark.is_some()
    }
}

impl Serialize for Rest<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // This happens only if a format serializes a value twice.
        let invalid = || S::Error::custom("JSON text ended early");
        if self.take('"') {
            let mut scratch = String::new();
            let (Text::Plain(text) | Text::Unescaped(text), rest) =
                string::read(self.0.get(), &mut scratch).ok_or_else(invalid)?;
            self.0.set(rest);
            return serializer.serialize_str(text);
        }
        if self.take('{') {
            let mut map = serializer.serialize_map(None)?;
            while !self.take('}') {
                map.serialize_key(self)?;
                map.serialize_value(self)?;
            }
            return map.end();
        }
        if self.take('[') {
            let mut seq = serializer.serialize_seq(None)?;
            while !self.take(']') {
                seq.serialize_element(self)?;
            }
            return seq.end();
        }
        let word = scan(self.0.get()).ok_or_else(invalid)?.text;
        self.0.set(&self.0.get()[word.len()..]);
        match word {
            "true" | "false" => serializer.serialize_bool(word == "true"),
            "null" => serializer.serialize_unit(),
            _ => word.parse::<serde_json::Number>().map_err(Error::custom)?.serialize(serializer),
        }
    }
}
