//! Ids and names for calls that a provider accepts, whoever made the calls.

use std::borrow::Cow;

use agui_core::input::Tool;
use foldhash::HashSet;

/// The ids that a provider accepts for a call. Any other is replaced, and so is one that is used twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CallIds {
    /// All that are not empty.
    Any,
    /// Those of up to so many bytes.
    UpTo(usize),
    /// Those of letters, digits, `_` and `-`.
    Word,
    /// Those of exactly nine letters and digits.
    NineCharacters,
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-".contains(&byte)
}

/// `given`, unless it is like `clock<|channel|>`, for which OpenAI would refuse the whole history.
pub(super) fn accepted_name<'a>(given: &'a str, tools: &[Tool]) -> Cow<'a, str> {
    const MAX_LEN: usize = 64;
    let is_word = given.len() <= MAX_LEN && given.bytes().all(is_word_byte);
    if is_word || tools.iter().any(|tool| tool.name == given) {
        return given.into();
    }
    let bytes = given.bytes().take(MAX_LEN);
    bytes.map(|byte| if is_word_byte(byte) { char::from(byte) } else { '_' }).collect()
}

pub(super) struct Ids<'a> {
    rule: CallIds,
    used: HashSet<Cow<'a, str>>,
    made: usize,
}

impl<'a> Ids<'a> {
    pub fn new(rule: CallIds, count: usize) -> Self {
        Self { rule, used: HashSet::with_capacity_and_hasher(count, Default::default()), made: 0 }
    }

    /// An id depends only on those before it, so a longer history keeps the provider's cache.
    pub fn accepted(&mut self, given: &'a str) -> Cow<'a, str> {
        let fits = match self.rule {
            CallIds::Any => true,
            CallIds::UpTo(length) => given.len() <= length,
            CallIds::Word => given.bytes().all(is_word_byte),
            CallIds::NineCharacters => {
                given.len() == 9 && given.bytes().all(|byte| byte.is_ascii_alphanumeric())
            }
        };
        if fits && !given.is_empty() && self.used.insert(given.into()) {
            return given.into();
        }
        loop {
            self.made += 1;
            let id = format!("c{:08}", self.made);
            if self.used.insert(id.clone().into()) {
                return id.into();
            }
        }
    }
}
