//! Validates a JSON value and measures it in one pass, without building anything.

use std::borrow::Cow;
use std::ops::Range;

use serde::de::IgnoredAny;

use super::nesting::depth_of;
use super::weight::{self, Size};
use super::{string, surrogate};

/// The scanner is recursive, and leaves anything deeper to `serde_json`, which is not.
const MAX_DEPTH: usize = 128;

/// When a user parses their own type, `serde_json` reads the string under this key as more JSON.
const RAW_VALUE_KEY: &str = "$serde_json::private::RawValue";

/// The text of one valid JSON value, with no lone surrogate, and what is known about it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scanned<'a> {
    pub text: &'a str,
    /// A string counts with the length of its text, so the weight is no less than the tree's.
    pub size: Size,
    pub has_line_break: bool,
    /// It has a number such as `1e999`, which a `Value` cannot hold.
    pub has_huge_number: bool,
}

impl<'a> Scanned<'a> {
    /// In valid JSON a line break can only be white space, so a space may take its place.
    #[inline]
    pub fn on_one_line(&self) -> Cow<'a, str> {
        if self.has_line_break {
            self.text.replace(['\n', '\r'], " ").into()
        } else {
            self.text.into()
        }
    }
}

/// Scans the value that `json` starts with. `None` stands for anything wrong.
#[inline]
pub(crate) fn scan(json: &str) -> Option<Scanned<'_>> {
    let mut scanner = Scanner::new(json, ());
    let Some(end) = scanner.value(0, 0) else {
        return if scanner.size.depth > MAX_DEPTH { scan_deep(json) } else { None };
    };
    let Scanner { size, has_line_break, has_huge_number, .. } = scanner;
    Some(Scanned { text: json.get(..end)?, size, has_line_break, has_huge_number })
}

/// Is told where each value and each key is.
pub(super) trait Observer {
    const TAKES_LONE_SURROGATES: bool = false;

    /// An array or an object starts. What this returns comes back with its end.
    fn open(&mut self) -> usize {
        0
    }

    fn close(&mut self, _opened: usize, _start: usize, _end: usize) {}

    fn scalar(&mut self, _start: usize, _end: usize) {}
}

impl Observer for () {}

/// Validates the value that `json` starts with, and returns its length.
#[inline(always)]
pub(super) fn observe(json: &str, observer: impl Observer) -> Option<usize> {
    Scanner::new(json, observer).value(0, 0)
}

/// For a value that is too deep for the scanner. It assumes the worst where that is safe.
#[cold]
fn scan_deep(json: &str) -> Option<Scanned<'_>> {
    let mut values = serde_json::Deserializer::from_str(json).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    let text = &json[..values.byte_offset()];
    if surrogate::lone(text).next().is_some() {
        return None;
    }
    let size = Size { weight: text.len() * weight::MAX_PER_BYTE, depth: depth_of(text) };
    Some(Scanned { text, size, has_line_break: true, has_huge_number: false })
}

/// Each method takes the offset at which something starts, and returns the offset after it.
struct Scanner<'a, O> {
    json: &'a [u8],
    observer: O,
    size: Size,
    has_line_break: bool,
    has_huge_number: bool,
}

impl<'a, O: Observer> Scanner<'a, O> {
    #[inline(always)]
    fn new(json: &'a str, observer: O) -> Self {
        Self {
            json: json.as_bytes(),
            observer,
            size: Size::default(),
            has_line_break: false,
            has_huge_number: false,
        }
    }

    /// `outer` is the number of containers around the value.
    #[inline(always)]
    fn value(&mut self, at: usize, outer: usize) -> Option<usize> {
        let end = match self.json.get(at)? {
            b'"' => self.string(at),
            b'{' => return self.container(at, outer + 1, Self::object),
            b'[' => return self.container(at, outer + 1, Self::array),
            b't' => self.word(at, b"true"),
            b'f' => self.word(at, b"false"),
            b'n' => self.word(at, b"null"),
            _ => self.number(at),
        }?;
        self.observer.scalar(at, end);
        Some(end)
    }

    #[inline(always)]
    fn container(
        &mut self,
        start: usize,
        depth: usize,
        read: impl FnOnce(&mut Self, usize, usize) -> Option<usize>,
    ) -> Option<usize> {
        let opened = self.observer.open();
        let end = read(self, start, depth)?;
        self.observer.close(opened, start, end);
        Some(end)
    }

    fn object(&mut self, start: usize, depth: usize) -> Option<usize> {
        self.enter(depth)?;
        let (mut at, mut next) = self.next_mark(start + 1)?;
        if next == b'}' {
            return Some(at + 1);
        }
        let mut count = 0;
        while next == b'"' {
            count += 1;
            let key = at..self.string(at)?;
            self.observer.scalar(key.start, key.end);
            let (colon, b':') = self.next_mark(key.end)? else { return None };
            let (value_start, _) = self.next_mark(colon + 1)?;
            at = self.value(value_start, depth)?;
            if key.len() > RAW_VALUE_KEY.len() {
                self.weigh_if_raw(key, at - value_start);
            }
            match self.next_mark(at)? {
                (comma, b',') => (at, next) = self.next_mark(comma + 1)?,
                (end, b'}') => {
                    self.size.weight += weight::of_object(count);
                    return Some(end + 1);
                }
                _ => return None,
            }
        }
        None
    }

    fn array(&mut self, start: usize, depth: usize) -> Option<usize> {
        self.enter(depth)?;
        self.size.weight += weight::of_array(0);
        let (mut at, first) = self.next_mark(start + 1)?;
        if first == b']' {
            return Some(at + 1);
        }
        loop {
            self.size.weight += weight::ELEMENT;
            at = self.value(at, depth)?;
            match self.next_mark(at)? {
                (comma, b',') => (at, _) = self.next_mark(comma + 1)?,
                (end, b']') => return Some(end + 1),
                _ => return None,
            }
        }
    }

    #[inline(always)]
    fn enter(&mut self, depth: usize) -> Option<()> {
        self.size.depth = self.size.depth.max(depth);
        (depth <= MAX_DEPTH).then_some(())
    }

    /// The first byte from `at` on that is not white space, with its offset.
    #[inline(always)]
    fn next_mark(&mut self, mut at: usize) -> Option<(usize, u8)> {
        loop {
            let byte = *self.json.get(at)?;
            if byte > b' ' {
                return Some((at, byte));
            }
            match byte {
                b' ' | b'\t' => {}
                b'\n' | b'\r' => self.has_line_break = true,
                _ => return None,
            }
            at += 1;
        }
    }

    #[inline(always)]
    fn string(&mut self, at: usize) -> Option<usize> {
        let len = string::len_with(self.json.get(at..)?, O::TAKES_LONE_SURROGATES)?;
        self.size.weight += weight::of_string(len - 2);
        Some(at + len)
    }

    #[inline(always)]
    fn word<const N: usize>(&self, at: usize, word: &[u8; N]) -> Option<usize> {
        (self.json.get(at..)?.first_chunk() == Some(word)).then_some(at + N)
    }

    #[inline(always)]
    fn number(&mut self, start: usize) -> Option<usize> {
        /// A number that has no exponent and is shorter than this fits an `f64`.
        const SURELY_FINITE_LEN: usize = 300;
        let first_digit = start + usize::from(self.json[start] == b'-');
        let mut at = self.digits(first_digit)?;
        if self.json[first_digit] == b'0' && at > first_digit + 1 {
            return None;
        }
        if self.json.get(at) == Some(&b'.') {
            at = self.digits(at + 1)?;
        }
        let has_exponent = matches!(self.json.get(at), Some(b'e' | b'E'));
        if has_exponent {
            let has_sign = matches!(self.json.get(at + 1), Some(b'+' | b'-'));
            at = self.digits(at + 1 + usize::from(has_sign))?;
        }
        if has_exponent || at - start >= SURELY_FINITE_LEN {
            self.note_if_huge(start, at);
        }
        Some(at)
    }

    /// One digit or more.
    #[inline(always)]
    fn digits(&self, start: usize) -> Option<usize> {
        let mut at = start;
        while self.json.get(at).is_some_and(u8::is_ascii_digit) {
            at += 1;
        }
        (at > start).then_some(at)
    }

    #[cold]
    fn weigh_if_raw(&mut self, key: Range<usize>, value_len: usize) {
        let key = &self.json[key];
        if key.iter().any(|byte| matches!(byte, b'$' | b'\\'))
            && serde_json::from_slice::<String>(key).is_ok_and(|key| key == RAW_VALUE_KEY)
        {
            self.size.weight += value_len * weight::MAX_PER_BYTE;
        }
    }

    #[cold]
    fn note_if_huge(&mut self, start: usize, end: usize) {
        let number = serde_json::from_slice::<serde_json::Number>(&self.json[start..end]);
        self.has_huge_number |= number.is_err();
    }
}

/// The members of a valid object: the text between each key's quotes, and the text of its value.
pub(crate) fn members(object: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut rest = object;
    std::iter::from_fn(move || {
        // What comes before each key is `{` or `,`.
        let member = rest.trim_ascii_start().get(1..)?.trim_ascii_start();
        let (key, after_key) = member.split_at(string::len(member.as_bytes())?);
        let at_value = after_key.trim_ascii_start().get(1..)?.trim_ascii_start();
        let value = scan(at_value)?.text;
        rest = &at_value[value.len()..];
        Some((&key[1..key.len() - 1], value))
    })
}
