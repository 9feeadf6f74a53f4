//! A bound on what a reader keeps of a response. The run's limits count only what is sent.

use crate::error::Error;

const MAX_SIZE: usize = 64 << 20;

/// What keeping anything costs, beside its text.
const OVERHEAD: usize = 32;

/// The bytes that a reader has kept so far.
#[derive(Debug, Default)]
pub(crate) struct Held(usize);

impl Held {
    /// Counts `text`, and returns it.
    pub fn add<'a>(&mut self, text: &'a str) -> Result<&'a str, Error> {
        self.0 += text.len() + OVERHEAD;
        if self.0 > MAX_SIZE {
            return Err(Error::malformed("over 64 MiB of the response would have to be held back"));
        }
        Ok(text)
    }
}
