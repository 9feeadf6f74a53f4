//! What the start hook is given.

use std::fmt;
use std::sync::Arc;

use agui_core::RunInput;
use http::request::Parts;

use super::journal::Journal;
use crate::session::{RunKey, Slot};

/// A run that is about to start. The [start hook](crate::Endpoint::on_start) returns it to let it.
///
/// ```
/// use agui_server::{Admission, Refusal};
/// use http::StatusCode;
///
/// async fn admit(mut run: Admission) -> Result<Admission, Refusal> {
///     if !run.request.headers.contains_key("authorization") {
///         return Err(Refusal::new(StatusCode::UNAUTHORIZED, "Please sign in."));
///     }
///     run.input.tools.clear();
///     Ok(run)
/// }
/// ```
pub struct Admission {
    /// What the agent will get.
    pub input: RunInput,
    /// The request's headers and extensions. The agent and the finish hook see what you add.
    pub request: Parts,
    pub(crate) slot: Arc<Slot>,
    pub(super) guards: Vec<Box<dyn Send + Sync>>,
    pub(crate) journal: Option<Box<dyn Journal>>,
    pub(super) has_thread: bool,
    /// The run's token, if it is resumable.
    #[cfg(feature = "resume")]
    pub(crate) token: uuid::Uuid,
}

impl Admission {
    pub(super) fn new(input: RunInput, request: Parts, slot: Slot) -> Self {
        Self {
            input,
            request,
            slot: Arc::new(slot),
            guards: Vec::new(),
            journal: None,
            has_thread: false,
            #[cfg(feature = "resume")]
            token: uuid::Uuid::new_v4(),
        }
    }

    /// Whether the endpoint keeps threads. After the start hooks, the input's history is then
    /// replaced by the stored one, and its answers to interrupts are checked.
    pub fn has_thread(&self) -> bool {
        self.has_thread
    }

    /// The server's id for the run.
    pub fn key(&self) -> RunKey {
        self.slot.key
    }

    /// Keeps `guard`, such as a semaphore's permit, until the run has ended and its finish hook has
    /// returned. If the run is refused after all, it is dropped at once.
    pub fn hold(&mut self, guard: impl Send + Sync + 'static) {
        self.guards.push(Box::new(guard));
    }
}

/// Leaves out the request and the input, which hold credentials and what people said.
impl fmt::Debug for Admission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Admission").field("key", &self.key()).finish_non_exhaustive()
    }
}
