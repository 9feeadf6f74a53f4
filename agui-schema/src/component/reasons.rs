//! Why an output was not valid as written.

use std::fmt;

/// One thing that was wrong with an output.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reason {
    /// A JSON pointer into the output as the model wrote it; empty for the whole.
    pub path: String,
    /// What was wrong, and what was done about it.
    pub message: String,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.is_empty() {
            write!(f, "{}: ", self.path.escape_debug())?;
        }
        f.write_str(&self.message)
    }
}

#[derive(Debug, Default)]
pub(super) struct Reasons(pub Vec<Reason>);

impl Reasons {
    pub fn add(&mut self, path: impl FnOnce() -> String, message: impl fmt::Display) {
        if !self.is_full() {
            self.add_last(path(), message);
        }
    }

    pub fn is_full(&self) -> bool {
        self.0.len() >= 50
    }

    pub fn add_last(&mut self, path: String, message: impl fmt::Display) {
        let mut message = message.to_string();
        message.truncate(message.floor_char_boundary(400));
        self.0.push(Reason { path, message });
    }
}
