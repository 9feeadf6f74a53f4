//! Reading objects: finding a union's tag, and judging each member.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};

use super::borrowed::Str;
use super::{Read, Reading, Record, Seed, Source, Tagged, Wire};
use crate::rules::{Rule, clip};

/// The members of an object other than its tag: first those held back while the tag was sought.
pub(crate) struct Members<'de, A, S: Source> {
    early: Early<'de, S>,
    /// The value of the key that was last taken from `early`.
    held: Option<S::Held<'de>>,
    rest: A,
    tag_key: Option<&'static str>,
    /// A required member was of an unknown kind, which makes the whole object unknown.
    pub is_unknown: bool,
}

type Held<'de, S> = (Cow<'de, str>, <S as Source>::Held<'de>);

/// The members before the tag. The first needs no allocation, since clients put a message's `id` there.
struct Early<'de, S: Source> {
    first: Option<Held<'de, S>>,
    others: VecDeque<Held<'de, S>>,
}

impl<S: Source> Default for Early<'_, S> {
    fn default() -> Self {
        Self { first: None, others: VecDeque::new() }
    }
}

impl<'de, S: Source> Early<'de, S> {
    #[inline]
    fn push(&mut self, member: Held<'de, S>) {
        match self.first {
            None => self.first = Some(member),
            Some(_) => self.others.push_back(member),
        }
    }

    #[inline(always)]
    fn take(&mut self) -> Option<Held<'de, S>> {
        let first = self.first.take()?;
        self.first = self.others.pop_front();
        Some(first)
    }
}

impl<'de, A: MapAccess<'de>, S: Source> Members<'de, A, S> {
    #[inline(always)]
    pub fn next_key(&mut self, cx: &mut Reading<S>) -> Result<Option<Cow<'de, str>>, A::Error> {
        if let Some((key, value)) = self.early.take() {
            self.held = Some(value);
            return Ok(Some(key));
        }
        match self.rest.next_key_seed(Str)? {
            // Parsers disagree about which of two tags counts.
            Some(key) if Some(&*key) == self.tag_key => {
                cx.under(key, |_| Err(de::Error::custom("repeated field")))
            }
            key => Ok(key),
        }
    }

    #[inline(always)]
    fn value<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<T::Value, A::Error> {
        match self.held.take() {
            Some(held) => S::replay(held, seed).map_err(de::Error::custom),
            None => self.rest.next_value_seed(seed),
        }
    }

    #[inline(always)]
    pub fn required<T: Wire>(
        &mut self,
        key: &str,
        slot: &mut Option<T>,
        cx: &mut Reading<S>,
    ) -> Result<(), A::Error> {
        *slot = cx.under(
            key,
            #[inline(always)]
            |cx| self.value(Seed::new(cx)),
        )?;
        if slot.is_none() {
            self.is_unknown = true;
        }
        Ok(())
    }

    #[inline(always)]
    pub fn optional<T: Wire>(
        &mut self,
        key: &str,
        slot: &mut Option<T>,
        cx: &mut Reading<S>,
    ) -> Result<(), A::Error> {
        if let Some(value) = cx.under(key, |cx| self.value(Nullable(Seed::new(cx))))? {
            *slot = Some(value);
        }
        Ok(())
    }

    pub fn constant(
        &mut self,
        key: &str,
        expected: &str,
        cx: &mut Reading<S>,
    ) -> Result<(), A::Error> {
        cx.under(key, |_| match self.value(Str)? {
            found if found == expected => Ok(()),
            found => Err(de::Error::invalid_value(de::Unexpected::Str(clip(&found)), &expected)),
        })
    }

    #[cold]
    pub fn unknown_field(&mut self, key: &str, cx: &mut Reading<S>) -> Result<(), A::Error> {
        cx.under(key, |cx| {
            cx.warn(Rule::UnknownField, "dropped an unknown field");
            self.value(PhantomData::<IgnoredAny>).map(drop)
        })
    }

    #[cold]
    pub fn unknown_variant<T>(
        mut self,
        rule: Rule,
        tag: &str,
        cx: &mut Reading<S>,
    ) -> Read<T, A::Error> {
        cx.warn(rule, format_args!("unknown {} {:?}", self.tag_key.unwrap_or_default(), clip(tag)));
        while self.rest.next_entry::<IgnoredAny, IgnoredAny>()?.is_some() {}
        Ok(None)
    }
}

pub(crate) fn read_object<'de, T: Record, D: Deserializer<'de>, S: Source>(
    de: D,
    cx: &mut Reading<S>,
) -> Read<T, D::Error> {
    struct Object<'a, T, S>(Seed<'a, T, S>);

    impl<'de, T: Record, S: Source> Visitor<'de> for Object<'_, T, S> {
        type Value = Option<T>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, rest: A) -> Read<T, A::Error> {
            let early = Early::default();
            T::read_members(
                Members { early, held: None, rest, tag_key: None, is_unknown: false },
                self.0.0,
            )
        }
    }

    de.deserialize_map(Object(Seed::new(cx)))
}

#[inline(always)]
pub(crate) fn read_tagged<'de, T: Tagged, D: Deserializer<'de>, S: Source>(
    de: D,
    cx: &mut Reading<S>,
) -> Read<T, D::Error> {
    struct Union<'a, T, S>(Seed<'a, T, S>);

    impl<'de, T: Tagged, S: Source> Visitor<'de> for Union<'_, T, S> {
        type Value = Option<T>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            write!(f, "an object with a `{}`", T::KEY)
        }

        #[inline(always)]
        fn visit_map<A: MapAccess<'de>>(self, mut rest: A) -> Read<T, A::Error> {
            let cx = self.0.0;
            let mut early = Early::default();
            loop {
                match rest.next_key_seed(Str)? {
                    Some(key) if key == T::KEY => break,
                    Some(key) => early.push((key, rest.next_value_seed(Hold(PhantomData::<S>))?)),
                    None => return Err(cx.missing(T::KEY)),
                }
            }
            let tag = cx.under(T::KEY, |_| rest.next_value_seed(Str))?;
            let members =
                Members { early, held: None, rest, tag_key: Some(T::KEY), is_unknown: false };
            T::read_variant(&tag, members, cx)
        }
    }

    de.deserialize_map(Union(Seed::new(cx)))
}

/// Keeps a member that comes before the tag, until it is known what it is.
struct Hold<S>(PhantomData<S>);

impl<'de, S: Source> DeserializeSeed<'de> for Hold<S> {
    type Value = S::Held<'de>;

    fn deserialize<D: Deserializer<'de>>(self, de: D) -> Result<Self::Value, D::Error> {
        S::hold(de)
    }
}

/// Reads `null` as absent, with a warning.
struct Nullable<'a, T, S>(Seed<'a, T, S>);

impl<'de, T: Wire, S: Source> DeserializeSeed<'de> for Nullable<'_, T, S> {
    type Value = Option<T>;

    fn deserialize<D: Deserializer<'de>>(self, de: D) -> Read<T, D::Error> {
        de.deserialize_option(self)
    }
}

impl<'de, T: Wire, S: Source> Visitor<'de> for Nullable<'_, T, S> {
    type Value = Option<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an optional value")
    }

    fn visit_some<D: Deserializer<'de>>(self, de: D) -> Read<T, D::Error> {
        self.0.deserialize(de)
    }

    fn visit_none<E: de::Error>(self) -> Read<T, E> {
        if S::IS_TEXT {
            self.0.0.warn(Rule::NullField, "read `null` as an absent field");
        }
        Ok(None)
    }

    fn visit_unit<E: de::Error>(self) -> Read<T, E> {
        self.visit_none()
    }
}
