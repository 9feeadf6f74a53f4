//! Tells from a connection's bytes whether a request's head is under way.
//!
//! hyper can time heads, but `axum::serve` gives it no timer, and has no setting for one.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Phase {
    /// Nothing has arrived but empty lines, which may come before a request.
    Connected,
    /// In a head, which ends with an empty line.
    Head { is_line_empty: bool },
    /// The head is whole, and its response has not begun.
    Requested,
    /// A response has begun, and may have ended. The next request may come.
    Answered,
    /// The connection carries HTTP/2 or a WebSocket.
    Other,
}

impl Phase {
    pub fn awaits_head(self) -> bool {
        matches!(self, Self::Connected | Self::Head { .. })
    }

    pub fn note_read(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            *self = match (*self, byte) {
                (Self::Requested | Self::Other, _) => return,
                (_, b'\r') | (Self::Connected | Self::Answered, b'\n') => continue,
                // A method is in capitals, so this is the rest of a body that was answered early.
                (Self::Answered, _) if !byte.is_ascii_uppercase() => return,
                (Self::Head { is_line_empty: true }, b'\n') => Self::Requested,
                _ => Self::Head { is_line_empty: byte == b'\n' },
            };
        }
    }

    /// Takes the start of a write.
    pub fn note_written(&mut self, bytes: &[u8]) {
        *self = match *self {
            Self::Requested if !bytes.starts_with(b"HTTP/1.") => Self::Other,
            Self::Requested if bytes.starts_with(b"HTTP/1.1 101") => Self::Other,
            Self::Requested if bytes.starts_with(b"HTTP/1.1 100") => Self::Requested,
            Self::Other => Self::Other,
            _ => Self::Answered,
        };
    }
}
