//! What stores a run as it goes. The driver calls these methods once each, in their order.

use std::sync::Arc;

use agui_core::Conversation;
use futures_util::future::BoxFuture;

use crate::error::BoxError;
use crate::session::{Ended, Session};

pub(crate) trait Journal: Send + Sync {
    /// The stored conversation that the run adds to.
    fn take_transcript(&mut self) -> Conversation;

    /// The run is about to start. A journal that is dropped before this takes its turn back.
    fn open(&mut self, session: &Arc<Session>);

    /// Stores how the run ended. Unless `stays_open`, the thread is then free for its next run.
    fn save<'a>(
        &'a self,
        ended: &'a Ended,
        stays_open: bool,
    ) -> BoxFuture<'a, Result<(), BoxError>>;

    /// Frees the thread, if saving has not.
    fn close(&self) -> BoxFuture<'_, ()>;
}
