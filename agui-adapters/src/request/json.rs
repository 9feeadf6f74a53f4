//! Writes JSON straight to bytes, and sets the commas.

use agui_core::ToJson;
use serde_json::Value;

#[derive(Debug)]
pub(crate) struct JsonWriter(pub(super) Vec<u8>);

impl JsonWriter {
    /// `key` needs no escapes. Its value must come next.
    #[inline]
    pub fn key(&mut self, key: &'static str) -> &mut Self {
        self.separate();
        self.0.push(b'"');
        self.0.extend_from_slice(key.as_bytes());
        self.0.extend_from_slice(b"\":");
        self
    }

    pub fn any_key(&mut self, key: &str) -> &mut Self {
        self.string(key);
        self.0.push(b':');
        self
    }

    /// A member whose value is a string.
    #[inline]
    pub fn text(&mut self, key: &'static str, text: &str) {
        self.key(key).string(text);
    }

    /// The same, if there is one.
    #[inline]
    pub fn text_if_any(&mut self, key: &'static str, text: Option<&str>) {
        if let Some(text) = text {
            self.text(key, text);
        }
    }

    #[inline]
    pub fn string(&mut self, text: &str) {
        self.separate();
        text.write_json(&mut self.0);
    }

    /// `json` is valid.
    #[inline]
    pub fn raw(&mut self, json: &str) {
        self.separate();
        self.0.extend_from_slice(json.as_bytes());
    }

    pub fn value(&mut self, value: &Value) {
        self.separate();
        serde_json::to_writer(&mut self.0, value).expect("a `Value` can be written to memory");
    }

    #[inline]
    pub fn object(&mut self, members: impl FnOnce(&mut Self)) {
        self.separate();
        self.0.push(b'{');
        members(self);
        self.0.push(b'}');
    }

    /// An object whose first member is its `type`.
    #[inline]
    pub fn typed(&mut self, kind: &str, members: impl FnOnce(&mut Self)) {
        self.object(|json| {
            json.text("type", kind);
            members(json);
        });
    }

    #[inline]
    pub fn array(&mut self, items: impl FnOnce(&mut Self)) {
        self.separate();
        self.0.push(b'[');
        items(self);
        self.0.push(b']');
    }

    /// An array, for which `write` gets each of `items`.
    #[inline]
    pub fn list<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T),
    ) {
        self.array(|json| {
            for item in items {
                write(json, item);
            }
        });
    }

    #[inline]
    fn separate(&mut self) {
        if !matches!(self.0.last(), Some(b'{' | b'[' | b':')) {
            self.0.push(b',');
        }
    }
}
