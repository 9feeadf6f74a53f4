//! The response's body.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body::{Body, Frame};

use crate::outbox::Link;
use crate::session::Session;

/// The connection drops this when the client leaves, which is how an idle run finds out.
pub(crate) struct RunBody(pub Arc<Session>);

impl Body for RunBody {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let mut state = self.0.state.lock();
        let was_full = state.outbox.is_full();
        let chunk = ready!(state.outbox.poll_take(cx.waker()));
        if state.outbox.link() == Link::Stalled {
            return Poll::Ready(Some(Err(io::ErrorKind::TimedOut.into())));
        }
        drop(state);
        if was_full {
            self.0.changed.notify_waiters();
        }
        Poll::Ready(chunk.map(|chunk| Ok(Frame::data(chunk))))
    }
}

impl Drop for RunBody {
    fn drop(&mut self) {
        self.0.disconnect();
    }
}
