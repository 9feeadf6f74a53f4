//! Recognises the text of a message without keeping it.

use std::hash::{DefaultHasher, Hasher};

use crate::types::MessageId;

/// The length and a hash of what has been sent of one message.
#[derive(Debug, Default)]
pub(super) struct Spoken {
    message: Option<MessageId>,
    length: usize,
    hasher: DefaultHasher,
}

impl Spoken {
    /// Adds text of `message`, and forgets that of any other.
    pub fn add(&mut self, message: Option<&MessageId>, text: &str) {
        if self.message.as_ref() != message {
            *self = Self { message: message.cloned(), ..Self::default() };
        }
        self.length += text.len();
        self.hasher.write(text.as_bytes());
    }

    /// What follows the spoken text in `whole`, if it starts with that.
    pub fn strip_from<'a>(&self, whole: &'a str) -> Option<&'a str> {
        let (start, rest) = whole.split_at_checked(self.length)?;
        let mut theirs = Self::default();
        theirs.add(None, start);
        (theirs.hasher.finish() == self.hasher.finish()).then_some(rest)
    }
}
