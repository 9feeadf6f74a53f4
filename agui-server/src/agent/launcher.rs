//! Decides whether a run may start, and starts it.

use std::collections::HashSet;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use agui_core::{Rule, RunInput, Violation};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Either, select};
use http::StatusCode;
use http::request::Parts;
use tokio::time::timeout;

use super::admission::Admission;
use super::driver::{self, Agent, Driver, FinishHook, Receipt};
use crate::refusal::Refusal;
use crate::session::{Encoder, Output, Runs, Session, Settings, schedulable};

type StartHook =
    Arc<dyn Fn(Admission) -> BoxFuture<'static, Result<Admission, Refusal>> + Send + Sync>;

/// An agent with all that its runs need, whatever their transport.
#[derive(Clone)]
pub(crate) struct Launcher {
    pub agent: Agent,
    pub start_hooks: Vec<StartHook>,
    /// What opens the run's thread. It stores the question, so it comes after all that may refuse.
    pub thread_hook: Option<StartHook>,
    pub finish_hook: Option<FinishHook>,
    pub runs: Runs,
    pub settings: Settings,
}

impl Launcher {
    /// Makes room for a run, and asks the start hooks.
    pub async fn admit(&self, input: RunInput, request: Parts) -> Result<Admission, Refusal> {
        self.check_ids(&input)?;
        let slot = self.runs.reserve(self.settings.max_runs)?;
        let mut admission = Admission::new(input, request, slot);
        admission.has_thread = self.thread_hook.is_some();
        for hook in self.start_hooks.iter().chain(&self.thread_hook) {
            // Boxed, since it is large and most endpoints have no hook.
            admission = Box::pin(self.unless_closed(self.ask(hook, admission))).await?;
            self.check_ids(&admission.input)?;
        }
        Ok(admission)
    }

    /// Starts the agent. A transport that stores the run passes a [`Receipt`].
    pub fn start(
        &self,
        admission: Admission,
        encoder: Box<dyn Encoder>,
        receipt: Option<Receipt>,
    ) -> Output {
        let Admission { input, request, slot, guards, mut journal, .. } = admission;
        let transcript = match &mut journal {
            Some(journal) => Some(journal.take_transcript()),
            None => self.finish_hook.as_ref().map(|_| input.messages.iter().cloned().collect()),
        };
        let mut input_ids = HashSet::new();
        if let (Some(transcript), Some(_)) = (&transcript, &self.finish_hook) {
            input_ids.extend(transcript.messages().iter().map(|message| message.id().clone()));
        }
        let mut settings = self.settings;
        if receipt.is_some() {
            // A store that is slow is not a client that has stalled. Its transport watches it.
            settings.stall_timeout = schedulable(Duration::MAX);
        }
        let session = Arc::new(Session::new(slot.key, &input, settings, encoder, transcript));
        if let Some(journal) = &mut journal {
            journal.open(&session);
        }
        slot.fill(&session);
        let driver = Driver {
            session: session.clone(),
            request: Arc::new(request),
            agent: self.agent.clone(),
            hook: self.finish_hook.clone(),
            journal,
            input_ids,
        };
        driver.spawn(input, receipt, (guards, slot));
        Output(session)
    }

    /// Gives `work` up when shutdown begins.
    pub async fn unless_closed<T>(
        &self,
        work: impl Future<Output = Result<T, Refusal>>,
    ) -> Result<T, Refusal> {
        match select(pin!(work), pin!(self.runs.closed())).await {
            Either::Left((result, _)) => result,
            Either::Right(_) => Err(Refusal::shutting_down()),
        }
    }

    async fn ask(&self, hook: &StartHook, admission: Admission) -> Result<Admission, Refusal> {
        let answer = AssertUnwindSafe(async { hook(admission).await }).catch_unwind();
        match timeout(self.settings.stall_timeout, answer).await {
            Ok(Ok(answer)) => answer,
            Ok(Err(panic)) => {
                tracing::error!(error = %driver::panicked(&*panic), "the start hook failed");
                Err(Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "the run could not be started"))
            }
            Err(_) => {
                tracing::error!("the start hook did not return within the stall timeout");
                Err(Refusal::unavailable("the run could not be started in time"))
            }
        }
    }

    /// The run's first and last events repeat these ids, and must fit whatever else happens.
    fn check_ids(&self, input: &RunInput) -> Result<(), Violation> {
        let ids = [
            ("/threadId", input.thread_id.as_str()),
            ("/runId", &input.run_id),
            ("/parentRunId", input.parent_run_id.as_deref().unwrap_or_default()),
        ];
        let limit = self.settings.limits.id_size;
        for (pointer, id) in ids {
            if id.len() > limit {
                let message = format_args!("the id is longer than {limit} bytes");
                return Err(Violation::new(Rule::IdTooLong, pointer, message));
            }
        }
        Ok(())
    }
}
