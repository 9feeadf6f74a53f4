//! A run's conversation, for a reader that is not the task which polls it.

use std::sync::Arc;

use agui_core::{Conversation, Event};
use parking_lot::Mutex;

/// Reads a run's conversation from anywhere, such as the thread that draws a window. Once the run
/// has ended, it stays as the run left it.
#[derive(Clone, Debug)]
pub struct View(Arc<Mutex<Conversation>>);

impl View {
    /// Calls `read` with the conversation so far. The run waits meanwhile, so keep it short.
    pub fn read<T>(&self, read: impl FnOnce(&Conversation) -> T) -> T {
        read(&self.0.lock())
    }

    pub(super) fn new(conversation: &Conversation) -> Self {
        Self(Arc::new(Mutex::new(conversation.clone())))
    }

    pub(super) fn set(&self, conversation: &Conversation) {
        *self.0.lock() = conversation.clone();
    }

    /// It keeps a copy, so that a run which nobody views takes no lock.
    pub(super) fn apply(&self, event: &Event) {
        self.0.lock().apply(event);
    }
}
