//! An agent's side of a run: the request, whole events, and the ending.

use std::fmt;
use std::sync::Arc;

use agui_core::outcome::{Interrupt, TokenUsage};
use agui_core::{Event, Json, Producer, SubagentRunId, Turn, Violation};
use http::request::Parts;
use http::{Extensions, HeaderMap, Uri};
use serde_json::Value;
use tokio::sync::Mutex;

use crate::error::AgentError;
use crate::session::{RunKey, Session};

/// An agent's side of one run. It is cheap to clone, and it and its handles may move to other tasks.
///
/// Each write waits while the client is behind, and is all or nothing: one that a client would
/// reject returns an error and changes nothing. So does every write after the run has stopped.
///
/// Handles are independent, and dropping one sends nothing. What is still open is closed when the
/// agent returns `Ok`.
///
/// ```
/// # async fn agent(run: agui_server::Run) -> Result<(), agui_server::AgentError> {
/// let step = run.step("search").await?;
/// run.update_state(|state| state["hits"] = 3.into()).await?;
/// step.end().await?;
/// run.say("I found three things.").await
/// # }
/// ```
#[derive(Clone)]
pub struct Run {
    pub(super) session: Arc<Session>,
    pub(super) shared: Arc<Shared>,
    pub(super) subagent: Option<SubagentRunId>,
}

pub(super) struct Shared {
    request: Arc<Parts>,
    /// Held from reading the state until its change is sent, so that no other change comes between.
    /// It is not the session's lock, since a user's closure runs under it.
    ///
    /// It holds the copy of the state that `update_state` last changed, while that is up to date.
    pub state_lock: Mutex<Option<Value>>,
}

/// The request.
impl Run {
    /// The server's id for the run.
    pub fn key(&self) -> RunKey {
        self.session.key
    }

    /// The request's headers.
    pub fn headers(&self) -> &HeaderMap {
        &self.shared.request.headers
    }

    /// What middleware attached to the request, such as the user that it authenticated.
    pub fn extensions(&self) -> &Extensions {
        &self.shared.request.extensions
    }

    /// The request's path and query.
    pub fn uri(&self) -> &Uri {
        &self.shared.request.uri
    }
}

/// Whole events.
impl Run {
    /// Sends any event, or fails if it is out of order.
    ///
    /// The server starts and ends the run itself. So `RUN_STARTED` is skipped, `RUN_FINISHED` only
    /// passes on its usage, result and outcome, and `RUN_ERROR` is returned as the error. Through a
    /// subagent, a cancelled outcome is returned as an error too, and the run goes on.
    pub async fn send(&self, event: impl Into<Event>) -> Result<(), AgentError> {
        self.send_in(None, event.into()).await
    }

    /// Sends an event, as part of `turn` if there is one.
    pub(super) async fn send_in(
        &self,
        turn: Option<&mut Turn>,
        event: Event,
    ) -> Result<(), AgentError> {
        let _state_lock = match event {
            Event::StateSnapshot(_) | Event::StateDelta(_) => Some(self.lock_state().await),
            _ => None,
        };
        let event = self.attribute(event);
        let send = self.session.write(|state| match (event, turn) {
            (Event::RunStarted(_), _) => Ok(()),
            (Event::RunFinished(mut finished), turn) => {
                turn.unwrap_or(&mut self.new_turn()).learn_ending(&mut finished);
                state.take_ending(finished, self.subagent.is_some())
            }
            (Event::RunError(mut error), _) => {
                for usage in error.usage.drain(..) {
                    state.producer.add_usage(usage);
                }
                Err(AgentError::from_event(error))
            }
            (event, Some(turn)) => Ok(state.producer.forward(turn, event)?),
            (event, None) => Ok(state.producer.send(event)?),
        });
        send.await
    }
}

/// Ending.
impl Run {
    /// Makes the run end waiting for an answer to `interrupt`, when the agent returns `Ok`. The
    /// answer comes in a later run, from [`RunInput::answer_to`](agui_core::RunInput::answer_to).
    pub fn interrupt(&self, mut interrupt: Interrupt) {
        interrupt.subagent_run_id = interrupt.subagent_run_id.or_else(|| self.subagent.clone());
        self.session.lock().interrupts.push(interrupt);
    }

    /// Adds to the usage that the run reports, however it ends.
    pub fn add_usage(&self, usage: TokenUsage) {
        self.session.lock().producer.add_usage(usage);
    }

    /// Sets the run's return value. One that is too large for a client fails the run when it ends.
    pub fn set_result(&self, result: impl Into<Json>) {
        let result = result.into();
        self.session.lock().set_result(result);
    }

    /// Stops the agent, closes what is open and ends the run as cancelled.
    pub fn cancel(&self) {
        self.session.cancel();
    }

    /// Whether the run is over, for any reason. The agent's own future is simply dropped then; this
    /// is for the tasks and threads that it started.
    pub fn is_stopped(&self) -> bool {
        self.session.lock().is_stopped()
    }

    /// Waits until the run [is stopped](Self::is_stopped).
    pub async fn stopped(&self) {
        self.session.stopped().await;
    }
}

impl Run {
    pub(super) fn new(session: Arc<Session>, request: Arc<Parts>) -> Self {
        let shared = Arc::new(Shared { request, state_lock: Mutex::new(None) });
        Self { session, shared, subagent: None }
    }

    /// Makes one write. `write` runs under the session's lock, so it must call no code of the user's.
    #[inline]
    pub(super) fn write<T>(
        &self,
        write: impl FnOnce(&mut Producer) -> Result<T, Violation>,
    ) -> impl Future<Output = Result<T, AgentError>> {
        self.session.write(|state| Ok(write(&mut state.producer)?))
    }

    /// A turn for a handle, which has no use for a transcript.
    pub(super) fn new_turn(&self) -> Turn {
        Turn::without_transcript().with_subagent(self.subagent.clone())
    }

    #[inline]
    pub(super) fn attribute(&self, event: Event) -> Event {
        match &self.subagent {
            Some(subagent) => event.attributed_to(subagent),
            None => event,
        }
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run")
            .field("run_id", &self.session.run_id)
            .field("subagent", &self.subagent)
            .finish_non_exhaustive()
    }
}
