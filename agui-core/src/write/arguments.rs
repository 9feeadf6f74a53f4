//! How far the arguments of an open call have got, which decides whether a client may run it.

use crate::json::JsonNesting;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Arguments {
    /// None have come, and if none do, they are `{}`.
    Empty,
    /// None have come from a model or another stream. Only the end of that tells whether any were meant.
    Awaited,
    /// They began with a bracket.
    Json(JsonNesting),
    /// Free text, or the arguments of a call that is sent again. There is no telling where they end.
    Opaque,
}

impl Arguments {
    #[inline]
    pub fn with(self, delta: &str) -> Self {
        let mut nesting = match self {
            Self::Json(nesting) => nesting,
            Self::Opaque => return self,
            Self::Empty | Self::Awaited => match delta.trim_ascii_start().bytes().next() {
                None => return self,
                Some(b'{' | b'[') => JsonNesting::default(),
                Some(_) => return Self::Opaque,
            },
        };
        for byte in delta.bytes() {
            nesting.push(byte);
        }
        Self::Json(nesting)
    }

    pub fn are_missing(self) -> bool {
        matches!(self, Self::Empty | Self::Awaited)
    }

    /// Whether they are JSON with a bracket still open.
    pub fn are_half_written(self) -> bool {
        matches!(self, Self::Json(nesting) if nesting.depth() > 0)
    }
}
