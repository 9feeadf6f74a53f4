//! Looks inside JSON text of unknown shape, without building a tree.

use std::borrow::Cow;

use serde::de::{Error as _, IgnoredAny};

use super::free::Json;
use super::scan::{Observer, observe, scan};
use super::string::{self, Text};
use super::surrogate;

/// Where the values of a JSON text are. Keep one to read many texts without allocating.
///
/// It suits the payloads of a model's stream, which are small, have many members that do not
/// matter, and differ from one provider to the next. Unlike `serde_json`, it accepts half a
/// surrogate pair. A text may nest 128 levels.
///
/// ```
/// let mut index = agui_core::JsonIndex::default();
/// let chunk = index.read(r#"{"choices":[{"delta":{"content":"Hi"}}],"usage":null}"#)?;
/// let choice = chunk.get("choices").items().next().unwrap();
/// assert_eq!(choice.get("delta").get("content").as_str().unwrap(), "Hi");
/// assert!(chunk.get("usage").get("total_tokens").is_null());
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct JsonIndex {
    /// Each value and each key, in the order in which they start.
    nodes: Vec<Node>,
}

#[derive(Clone, Copy, Debug)]
struct Node {
    start: u32,
    end: u32,
    /// How many nodes it takes, with those inside it.
    count: u32,
}

/// One value of a [`JsonIndex`]. What is absent reads as `null`, so look-ups can be chained.
#[derive(Clone, Copy, Debug, Default)]
pub struct JsonView<'a> {
    /// The whole text, which the nodes point into.
    json: &'a str,
    /// Its own node, and then those inside it. There are none if it is absent.
    nodes: &'a [Node],
}

impl JsonIndex {
    /// Validates `json`, and returns its value.
    #[inline]
    pub fn read<'a>(&'a mut self, json: &'a str) -> serde_json::Result<JsonView<'a>> {
        let json = json.trim_ascii();
        match self.read_start(json) {
            Some(view) if view.text().len() == json.len() => Ok(view),
            _ => Err(what_is_wrong(json)),
        }
    }

    /// The value that `json` starts with, whatever follows it.
    #[inline(always)]
    pub fn read_start<'a>(&'a mut self, json: &'a str) -> Option<JsonView<'a>> {
        /// Enough for most payloads, so that the list seldom grows.
        const CAPACITY: usize = 80;
        self.nodes.clear();
        self.nodes.reserve(CAPACITY);
        u32::try_from(json.len()).ok()?;
        observe(json, &mut self.nodes)?;
        Some(JsonView { json, nodes: &self.nodes })
    }
}

#[cold]
fn what_is_wrong(json: &str) -> serde_json::Error {
    match serde_json::from_str::<IgnoredAny>(json) {
        Ok(_) => serde_json::Error::custom("the JSON is too deep or too long"),
        Err(error) => error,
    }
}

impl Observer for &mut Vec<Node> {
    const TAKES_LONE_SURROGATES: bool = true;

    #[inline(always)]
    fn open(&mut self) -> usize {
        self.push(Node { start: 0, end: 0, count: 0 });
        self.len() - 1
    }

    #[inline(always)]
    fn close(&mut self, opened: usize, start: usize, end: usize) {
        let count = (self.len() - opened) as u32;
        self[opened] = Node { start: start as u32, end: end as u32, count };
    }

    #[inline(always)]
    fn scalar(&mut self, start: usize, end: usize) {
        self.push(Node { start: start as u32, end: end as u32, count: 1 });
    }
}

impl<'a> JsonView<'a> {
    /// Its JSON text as it was written.
    #[inline]
    pub fn text(self) -> &'a str {
        match self.nodes.first() {
            Some(node) => &self.json[node.start as usize..node.end as usize],
            None => "null",
        }
    }

    /// Its JSON text, with `\ufffd` for half a surrogate pair, so that any parser takes it.
    pub fn valid_text(self) -> Cow<'a, str> {
        surrogate::replace_lone(self.text()).map_or(self.text().into(), Cow::Owned)
    }

    /// A copy to keep or to send.
    pub fn to_json(self) -> Json {
        Json::from_scanned(&scan(&self.valid_text()).expect("the text is valid"))
    }

    /// Whether it is `null` or absent.
    #[inline]
    pub fn is_null(self) -> bool {
        self.first_byte() == b'n'
    }

    /// Whether it is `true`.
    #[inline]
    pub fn is_true(self) -> bool {
        self.first_byte() == b't'
    }

    /// Whether it is a string.
    #[inline]
    pub fn is_string(self) -> bool {
        self.first_byte() == b'"'
    }

    /// Whether it is an object.
    #[inline]
    pub fn is_object(self) -> bool {
        self.first_byte() == b'{'
    }

    /// Whether it is an array.
    #[inline]
    pub fn is_array(self) -> bool {
        self.first_byte() == b'['
    }

    /// Whether it is `null`, absent, or an empty string, array or object.
    #[inline]
    pub fn is_empty(self) -> bool {
        match self.first_byte() {
            b'n' => true,
            b'"' => self.nodes[0].end - self.nodes[0].start == 2,
            b'[' | b'{' => self.nodes.len() == 1,
            _ => false,
        }
    }

    /// Itself, or `other` if it [is empty](Self::is_empty).
    #[inline]
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        if self.is_empty() { other } else { self }
    }

    /// The text of a string, with U+FFFD for half a surrogate pair.
    #[inline(always)]
    pub fn as_str(self) -> Option<Cow<'a, str>> {
        let after_quote = self.text().strip_prefix('"')?;
        // The closing quote is the last byte, so the search for an escape may run past it.
        let start = self.nodes[0].start as usize + 1;
        match string::read_plain(&self.json[start..]) {
            Some((text, _)) => Some(text.into()),
            None => Some(unescape(after_quote).into()),
        }
    }

    /// A whole number that is not negative.
    #[inline]
    pub fn as_u64(self) -> Option<u64> {
        self.nodes.first().and_then(|_| self.text().parse().ok())
    }

    /// The first member of an object with this key, which is compared as it was written.
    #[inline]
    #[must_use]
    pub fn get(self, key: &str) -> Self {
        if !self.is_object() {
            return Self::default();
        }
        let mut rest = &self.nodes[1..];
        while let [name, value, ..] = rest {
            let (member, after) = rest.split_at(1 + value.count as usize);
            let (start, end) = (name.start as usize + 1, name.end as usize - 1);
            if end - start == key.len() && &self.json.as_bytes()[start..end] == key.as_bytes() {
                return Self { nodes: &member[1..], ..self };
            }
            rest = after;
        }
        Self::default()
    }

    /// The elements of an array. Anything else has none.
    #[inline]
    pub fn items(self) -> impl Iterator<Item = Self> + Clone {
        self.children(self.is_array())
    }

    /// The members of an object, each with its key as it was written. Anything else has none.
    #[inline]
    pub fn members(self) -> impl Iterator<Item = (&'a str, Self)> {
        let mut children = self.children(self.is_object());
        std::iter::from_fn(move || {
            let key = children.next()?.text();
            Some((&key[1..key.len() - 1], children.next()?))
        })
    }

    #[inline]
    fn children(self, are_wanted: bool) -> impl Iterator<Item = Self> + Clone {
        let mut rest = if are_wanted { &self.nodes[1..] } else { &[] };
        std::iter::from_fn(move || {
            let nodes = rest.split_off(..rest.first()?.count as usize)?;
            Some(Self { nodes, ..self })
        })
    }

    #[inline]
    fn first_byte(self) -> u8 {
        self.nodes.first().map_or(b'n', |node| self.json.as_bytes()[node.start as usize])
    }
}

fn unescape(after_quote: &str) -> String {
    let mut text = String::new();
    match string::read(after_quote, &mut text) {
        Some((Text::Plain(plain), _)) => plain.into(),
        Some((Text::Unescaped(_), _)) => text,
        None => unescape(&surrogate::replace_lone(after_quote).expect("nothing else can be wrong")),
    }
}
