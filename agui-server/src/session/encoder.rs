//! What a transport gives a session, so that events are written straight in the transport's form.

use agui_core::{Event, Violation};

pub(crate) trait Encoder: Send {
    /// Appends the bytes of `event`. It leaves out a payload that a client would refuse for its
    /// size, and then fails.
    fn encode(&mut self, event: &Event, out: &mut Vec<u8>) -> Result<(), Violation>;

    /// What keeps an idle connection open. It is empty if the transport has its own way.
    fn heartbeat(&self) -> &'static [u8] {
        b""
    }
}
