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
}

impl Drop for Output {
    fn drop(&mut self) {
        self.0.disconnect();
    }
}
