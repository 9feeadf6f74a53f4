//! Bounds on what a peer can make a reader hold.

/// Bounds on what a peer can make a reader hold. Passing one is an error.
///
/// ```
/// let mut limits = agui_core::Limits::default();
/// limits.event_size = 1 << 20;
/// let consumer = agui_core::Consumer::new().with_limits(limits);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Bytes in one event. The default is 16 MiB.
    pub event_size: usize,
    /// Levels of nesting in a free-form JSON value, as it arrives and after each patch.
    ///
    /// The default of 120 keeps a whole event within the 128 that `serde_json` reads. Values are
    /// walked recursively, so a limit in the thousands needs a larger stack.
    pub depth: usize,
    /// Messages, tool calls, reasoning spans, steps and subagents open at once. The default is 4,096.
    pub open_items: usize,
    /// Bytes in the id of such an item. Chunks repeat it without sending it. The default is 16 KiB.
    pub id_size: usize,
    /// Estimated bytes of memory that patches may grow the state and all activities to, together.
    /// The default is 128 MiB.
    pub state_size: usize,
    /// Estimated bytes of memory that a conversation may take, and so may one request or one event.
    /// The default is 256 MiB.
    ///
    /// Free-form JSON counts as the tree that it becomes once you look inside. A writer can only
    /// estimate what its reader holds, so readers tolerate an eighth more.
    pub conversation_size: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            event_size: 16 << 20,
            depth: 120,
            open_items: 4096,
            id_size: 16 << 10,
            state_size: 128 << 20,
            conversation_size: 256 << 20,
        }
    }
}

impl Limits {
    /// For a copy of a conversation whose events have been held to the limits already.
    #[must_use]
    pub fn without_memory_limits(self) -> Self {
        Self { state_size: usize::MAX, conversation_size: usize::MAX, ..self }
    }

    /// For a writer's model of its reader: limits whose tolerance ends where that of these begins.
    pub(crate) fn without_tolerance(self) -> Self {
        Self { conversation_size: self.conversation_size - self.conversation_size / 9, ..self }
    }

    /// The weight past which a reader fails.
    #[inline]
    pub(crate) fn tolerated_weight(&self) -> usize {
        self.conversation_size.saturating_add(self.conversation_size / 8)
    }
}
