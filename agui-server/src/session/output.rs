//! The connection's end of a run.

use std::sync::Arc;
use std::task::{Context, Poll};

use super::shared::{Session, Taken};

/// The bytes of a run. Dropping it says that the client has left, which is how an idle run finds out.
#[derive(Debug)]
pub(crate) struct Output(pub Arc<Session>);

impl Output {
    pub fn poll_take(&self, cx: &Context<'_>) -> Poll<Taken> {
        self.0.poll_take(cx)
    }

    /// Whether the run has ended, and all its bytes have been taken.
    #[cfg(feature = "resume")]
    pub fn is_spent(&self) -> bool {
        let state = self.0.lock();
        state.outbox.link() != super::outbox::Link::Open && state.outbox.is_empty()
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        self.0.disconnect();
    }
}
