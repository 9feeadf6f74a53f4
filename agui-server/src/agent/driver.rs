//! The task that polls a run's agent, keeps its clocks and calls the finish hook.

use std::any::Any;
use std::collections::HashSet;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Poll, ready};
use std::time::Duration;

use agui_core::{MessageId, RunInput};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::request::Parts;
use tokio::sync::oneshot;
use tokio::time::{Instant, Sleep, sleep_until, timeout};
use tracing::Instrument;

use super::finished::Finished;
use super::journal::Journal;
use super::run::Run;
use crate::error::AgentError;
use crate::session::{RunOutcome, Session};

/// The response ends when the hook has returned, so that the next turn finds this one saved, but no
/// later than this.
const SAVING_GRACE: Duration = Duration::from_secs(5);

pub(crate) type Agent =
    Arc<dyn Fn(RunInput, Run) -> BoxFuture<'static, Result<(), AgentError>> + Send + Sync>;
pub(crate) type FinishHook = Arc<dyn Fn(Finished) -> BoxFuture<'static, ()> + Send + Sync>;

/// Says whether the transport has stored the run's last event, where its viewers will find it.
/// The finish hook waits for it, so that it is told the same ending as they are.
pub(crate) type Receipt = oneshot::Receiver<Result<(), AgentError>>;

pub(super) struct Driver {
    pub session: Arc<Session>,
    pub request: Arc<Parts>,
    pub agent: Agent,
    pub hook: Option<FinishHook>,
    pub journal: Option<Box<dyn Journal>>,
    /// The messages that were there before the run, if the hook will ask.
    pub input_ids: HashSet<MessageId>,
}

impl Driver {
    /// Drives the run in a task of its own, and keeps `guards` until the finish hook has returned.
    pub fn spawn(self, input: RunInput, receipt: Option<Receipt>, guards: impl Send + 'static) {
        let span = self.session.lock().trace.span();
        tokio::spawn(self.drive(Box::new(input), receipt, guards).instrument(span));
    }

    async fn drive(mut self, input: Box<RunInput>, receipt: Option<Receipt>, guards: impl Send) {
        let mut timer = pin!(sleep_until(Instant::now()));
        let outcome = self.run_agent(input, timer.as_mut()).await;
        // Boxed, so that a run does not carry this future's size for as long as it streams.
        Box::pin(self.finish(outcome, receipt)).await;
        // A client that has seen the response end may start its next run at once.
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| drop(guards))) {
            tracing::error!(error = %panicked(&*panic), "a guard failed while it was being dropped");
        }
        self.session.close();
        poll_fn(|cx| self.session.poll_sent(timer.as_mut(), cx)).await;
    }

    /// Sends the last events, saves the run and calls the finish hook.
    async fn finish(&mut self, outcome: RunOutcome, receipt: Option<Receipt>) {
        // A client that has seen the run end must find it saved.
        self.session.hold_back(self.journal.is_some());
        let mut ended = self.session.end(outcome);
        let mut save_error = None;
        if let Some(journal) = &self.journal {
            save_error = self.within_grace(journal.save(&ended, self.hook.is_some())).await.err();
            if let Some(error) = &save_error {
                tracing::error!(%error, "the run could not be saved in its thread");
            }
            self.session.hold_back(false);
        }
        if let Some(receipt) = receipt
            && let Err(error) =
                receipt.await.unwrap_or_else(|_| Err("the run's recorder is gone".into()))
        {
            ended.outcome = RunOutcome::Failed(error);
        }
        let trace = std::mem::take(&mut self.session.lock().trace);
        trace.end(&ended.outcome, &ended.usage, ended.time_to_first_token);
        match &ended.outcome {
            RunOutcome::Failed(error) => tracing::error!(%error, "the run failed"),
            RunOutcome::Stalled => tracing::warn!("the client stopped reading"),
            outcome => tracing::debug!(%outcome, "the run ended"),
        }
        if let Some(hook) = &self.hook {
            let finished = Finished {
                key: self.session.key,
                thread_id: self.session.thread_id.clone(),
                run_id: self.session.run_id.clone(),
                outcome: ended.outcome,
                conversation: ended.conversation,
                usage: ended.usage,
                time_to_first_token: ended.time_to_first_token,
                duration: ended.duration,
                request: self.request.clone(),
                save_error,
                input_ids: std::mem::take(&mut self.input_ids),
            };
            let hook = Box::pin(AssertUnwindSafe(async { hook(finished).await }).catch_unwind());
            if let Err(panic) = self.within_grace(hook).await {
                tracing::error!(error = %panicked(&*panic), "the finish hook failed");
            }
        }
        if let Some(journal) = self.journal.take() {
            journal.close().await;
        }
    }

    /// Polls the agent until it returns or the run is stopped.
    async fn run_agent(&self, input: Box<RunInput>, mut timer: Pin<&mut Sleep>) -> RunOutcome {
        if let Some(stopped) = self.session.stop_outcome() {
            return stopped;
        }
        let run = Run::new(self.session.clone(), self.request.clone());
        let mut work = match catch_unwind(AssertUnwindSafe(|| (self.agent)(*input, run))) {
            Ok(work) => AssertUnwindSafe(work).catch_unwind(),
            Err(panic) => return RunOutcome::Failed(panicked(&*panic)),
        };
        let outcome = poll_fn(|cx| {
            if let Poll::Ready(stopped) = self.session.poll_stop(timer.as_mut(), cx) {
                return Poll::Ready(stopped);
            }
            let result = ready!(work.poll_unpin(cx)).unwrap_or_else(|panic| Err(panicked(&*panic)));
            // After a stop the agent's writes fail, and that error must not take the stop's place.
            Poll::Ready(match (self.session.stop_outcome(), result) {
                (Some(stopped), _) => stopped,
                (None, Ok(())) => RunOutcome::Success,
                (None, Err(error)) => RunOutcome::Failed(error),
            })
        })
        .await;
        // Dropping the future is what stops the agent, and the agent's destructors may panic too.
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| drop(work))) {
            tracing::error!(error = %panicked(&*panic), "the agent failed while it was being stopped");
        }
        outcome
    }

    /// Awaits `saving`, and lets the response end if that takes long.
    async fn within_grace<T>(&self, mut saving: impl Future<Output = T> + Unpin) -> T {
        match timeout(SAVING_GRACE, &mut saving).await {
            Ok(result) => result,
            Err(_) => {
                self.session.hold_back(false);
                self.session.close();
                saving.await
            }
        }
    }
}

pub(super) fn panicked(panic: &(dyn Any + Send)) -> AgentError {
    let message = panic
        .downcast_ref::<String>()
        .map(String::as_str)
        .or_else(|| panic.downcast_ref::<&str>().copied());
    format!("panic: {}", message.unwrap_or("no message")).into()
}
