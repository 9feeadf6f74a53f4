//! A serde deserializer for one JSON text, made for events: a few short strings in an object.
//!
//! It reads strings and punctuation itself, which is quicker than `serde_json`, and hands that
//! crate the numbers. Its syntax errors say nothing: the caller asks
//! `serde_json` what was wrong.

use serde::de::value::{BorrowedStrDeserializer, Error, UsizeDeserializer};
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::scan::{Scanned, scan};
use super::string::{self, Text};
use super::weight::Size;

pub(crate) struct Cursor<'de, 'a> {
    rest: &'de str,
    scratch: &'a mut String,
}

#[cold]
fn syntax() -> Error {
    de::Error::custom("invalid JSON")
}

impl<'de, 'a> Cursor<'de, 'a> {
    pub fn new(json: &'de str, scratch: &'a mut String) -> Self {
        Self { rest: json, scratch }
    }

    /// Fails unless only white space is left.
    #[inline]
    pub fn end(&mut self) -> Result<(), Error> {
        if self.peek().is_none() { Ok(()) } else { Err(syntax()) }
    }

    /// Steps over white space, and returns the byte after it.
    #[inline(always)]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match self.rest.as_bytes().first()? {
                b' ' | b'\n' | b'\r' | b'\t' => self.rest = &self.rest[1..],
                &byte => return Some(byte),
            }
        }
    }

    /// Steps over `mark` if it comes next, after any white space, and returns whether it did.
    #[inline(always)]
    fn take(&mut self, mark: char) -> bool {
        let rest = self.rest.strip_prefix(mark).or_else(|| {
            self.peek();
            self.rest.strip_prefix(mark)
        });
        let Some(rest) = rest else { return false };
        self.rest = rest;
        true
    }

    #[inline(always)]
    fn expect(&mut self, mark: char) -> Result<(), Error> {
        if self.take(mark) { Ok(()) } else { Err(syntax()) }
    }

    #[inline(always)]
    fn string<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value, Error> {
        let (text, rest) = string::read(self.rest, self.scratch).ok_or_else(syntax)?;
        self.rest = rest;
        match text {
            Text::Plain(text) => visitor.visit_borrowed_str(text),
            Text::Unescaped(text) => visitor.visit_str(text),
        }
    }

    /// Steps over the next value.
    #[inline]
    fn skip(&mut self) -> Result<Scanned<'de>, Error> {
        self.peek();
        let scanned = scan(self.rest).ok_or_else(syntax)?;
        self.rest = &self.rest[scanned.text.len()..];
        Ok(scanned)
    }

    /// Reads a number, `true`, `false` or `null`.
    fn word<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value, Error> {
        let is_end = |byte| matches!(byte, b',' | b']' | b'}' | ..=b' ');
        let length = self.rest.bytes().position(is_end).unwrap_or(self.rest.len());
        let (word, rest) = self.rest.split_at(length);
        self.rest = rest;
        match word {
            "true" | "false" => visitor.visit_bool(word == "true"),
            "null" => visitor.visit_unit(),
            number => {
                let mut de = serde_json::Deserializer::from_str(number);
                de.deserialize_any(visitor)
                    .and_then(|value| de.end().map(|()| value))
                    .map_err(de::Error::custom)
            }
        }
    }
}

impl<'de> Deserializer<'de> for &mut Cursor<'de, '_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.peek() {
            Some(b'"') => self.deserialize_str(visitor),
            Some(b'{') => self.deserialize_map(visitor),
            Some(b'[') => {
                self.expect('[')?;
                visitor.visit_seq(Items { cursor: self, is_first: true })
            }
            _ => self.word(visitor),
        }
    }

    #[inline(always)]
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.take('"') { self.string(visitor) } else { self.deserialize_any(visitor) }
    }

    #[inline(always)]
    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    #[inline(always)]
    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.take('{') {
            visitor.visit_map(Items { cursor: self, is_first: true })
        } else {
            self.deserialize_any(visitor)
        }
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.peek() == Some(b'n') { self.word(visitor) } else { visitor.visit_some(self) }
    }

    /// No protocol type holds bytes, so this is how [`read_scanned`] asks for a value's text. Serde
    /// passes only its own types, so the answer is a sequence: the text, and then the other facts.
    #[inline(always)]
    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let Scanned { text, size, has_line_break, has_huge_number } = self.skip()?;
        let facts = [size.weight, size.depth, has_line_break.into(), has_huge_number.into()];
        visitor.visit_seq(Parts { text: Some(text), facts: facts.into_iter() })
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.skip().and_then(|_| visitor.visit_unit())
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char byte_buf unit unit_struct newtype_struct
        seq tuple tuple_struct struct enum identifier
    }
}

/// The members of an object or the elements of an array. Every visitor here reads them to their end.
struct Items<'c, 'de, 'a> {
    cursor: &'c mut Cursor<'de, 'a>,
    is_first: bool,
}

impl Items<'_, '_, '_> {
    #[inline(always)]
    fn has_next(&mut self, close: char) -> Result<bool, Error> {
        if self.is_first {
            self.is_first = false;
            return Ok(!self.cursor.take(close));
        }
        if self.cursor.take(',') {
            return Ok(true);
        }
        self.cursor.expect(close)?;
        Ok(false)
    }
}

impl<'de> MapAccess<'de> for Items<'_, 'de, '_> {
    type Error = Error;

    #[inline(always)]
    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Error> {
        if !self.has_next('}')? {
            return Ok(None);
        }
        if self.cursor.peek() != Some(b'"') {
            return Err(syntax());
        }
        seed.deserialize(&mut *self.cursor).map(Some)
    }

    #[inline(always)]
    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Error> {
        self.cursor.expect(':')?;
        seed.deserialize(&mut *self.cursor)
    }
}

impl<'de> SeqAccess<'de> for Items<'_, 'de, '_> {
    type Error = Error;

    #[inline]
    fn next_element_seed<T: DeserializeSeed<'de>>(
        &mut self,
        seed: T,
    ) -> Result<Option<T::Value>, Error> {
        if !self.has_next(']')? {
            return Ok(None);
        }
        seed.deserialize(&mut *self.cursor).map(Some)
    }
}

/// A [`Scanned`] on its way through serde.
struct Parts<'de> {
    text: Option<&'de str>,
    facts: std::array::IntoIter<usize, 4>,
}

impl<'de> SeqAccess<'de> for Parts<'de> {
    type Error = Error;

    #[inline(always)]
    fn next_element_seed<T: DeserializeSeed<'de>>(
        &mut self,
        seed: T,
    ) -> Result<Option<T::Value>, Error> {
        match self.text.take() {
            Some(text) => seed.deserialize(BorrowedStrDeserializer::new(text)).map(Some),
            None => self
                .facts
                .next()
                .map(|fact| seed.deserialize(UsizeDeserializer::new(fact)))
                .transpose(),
        }
    }
}

/// Reads the next value of a [`Cursor`] as its text.
#[inline]
pub(super) fn read_scanned<'de, D: Deserializer<'de>>(de: D) -> Result<Scanned<'de>, D::Error> {
    struct Assemble;

    impl<'de> Visitor<'de> for Assemble {
        type Value = Scanned<'de>;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            // It shows only with `arbitrary_precision`, under which a number looks like an object.
            f.write_str("an object")
        }

        #[inline(always)]
        fn visit_seq<A: SeqAccess<'de>>(self, mut parts: A) -> Result<Scanned<'de>, A::Error> {
            let text = parts.next_element()?.unwrap_or_default();
            let mut fact = || Ok(parts.next_element::<usize>()?.unwrap_or_default());
            Ok(Scanned {
                text,
                size: Size { weight: fact()?, depth: fact()? },
                has_line_break: fact()? != 0,
                has_huge_number: fact()? != 0,
            })
        }
    }

    de.deserialize_bytes(Assemble)
}
