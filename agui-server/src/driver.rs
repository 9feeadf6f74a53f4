//! The task that runs one agent, keeps its clocks and calls the finish hook.

use std::any::Any;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use agui_core::RunInput;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::time::{Instant, Sleep, sleep_until, timeout};

use crate::outbox::Link;
use crate::runs::Registration;
use crate::session::{Session, State};
use crate::{AgentError, Finished, Run, RunOutcome};

/// The response ends when the hook has returned, so that the next turn finds this one saved, but no
/// later than this.
const SAVING_GRACE: Duration = Duration::from_secs(5);

pub(crate) type Agent =
    Arc<dyn Fn(RunInput, Run) -> BoxFuture<'static, Result<(), AgentError>> + Send + Sync>;
pub(crate) type Hook = Arc<dyn Fn(Finished) -> BoxFuture<'static, ()> + Send + Sync>;

pub(crate) async fn drive(
    session: Arc<Session>,
    input: RunInput,
    agent: Agent,
    hook: Option<Hook>,
    registration: Registration,
) {
    let mut timer = pin!(sleep_until(Instant::now()));
    let run = Run::new(session.clone());
    let mut work =
        Box::pin(AssertUnwindSafe(async move { agent(input, run).await }).catch_unwind());
    let outcome = poll_fn(|cx| {
        if let Poll::Ready(stopped) = poll_watch(&session, timer.as_mut(), cx, stop_reason) {
            return Poll::Ready(stopped);
        }
        work.as_mut().poll(cx).map(|result| {
            match (
                result.unwrap_or_else(|panic| Err(panicked(&*panic))),
                stop_reason(&session.state.lock()),
            ) {
                (_, Some(stopped)) => stopped,
                (Ok(()), None) => RunOutcome::Success,
                (Err(error), None) => RunOutcome::Failed(error),
            }
        })
    })
    .await;
    // Dropping the future is what stops the agent, and the agent's destructors may panic too.
    if let Err(panic) = catch_unwind(AssertUnwindSafe(|| drop(work))) {
        tracing::error!(error = %panicked(&*panic), "the agent failed while it was being stopped");
    }

    let finished = session.end(outcome);
    match &finished.outcome {
        RunOutcome::Failed(error) => tracing::error!(%error, "the agent failed"),
        RunOutcome::Stalled => tracing::warn!("the client stopped reading"),
        outcome => tracing::debug!(?outcome, "the run ended"),
    }
    let close = || session.state.lock().outbox.set_link(Link::Closing);
    if let Some(hook) = hook {
        let mut saving =
            Box::pin(AssertUnwindSafe(async move { hook(finished).await }).catch_unwind());
        let result = match timeout(SAVING_GRACE, &mut saving).await {
            Ok(result) => result,
            Err(_) => {
                close();
                saving.await
            }
        };
        result.unwrap_or_else(
            |panic| tracing::error!(error = %panicked(&*panic), "the finish hook failed"),
        );
    }
    close();
    drop(registration);
    poll_fn(|cx| {
        poll_watch(&session, timer.as_mut(), cx, |state| state.outbox.is_empty().then_some(()))
    })
    .await;
}

/// Keeps the outbox's clocks until `is_over` gives something.
fn poll_watch<T>(
    session: &Session,
    mut timer: Pin<&mut Sleep>,
    cx: &mut Context<'_>,
    is_over: impl Fn(&State) -> Option<T>,
) -> Poll<T> {
    loop {
        let now = Instant::now();
        let mut state = session.state.lock();
        let next_tick = state.outbox.tick(now);
        if let Some(value) = is_over(&state) {
            return Poll::Ready(value);
        }
        state.resumed_at = now;
        state.driver.get_or_insert_with(|| cx.waker().clone());
        drop(state);
        // Waking early costs less than moving the timer at every event.
        if next_tick < timer.deadline() || timer.deadline() <= now {
            timer.as_mut().reset(next_tick);
        }
        if timer.as_mut().poll(cx).is_pending() {
            return Poll::Pending;
        }
    }
}

fn stop_reason(state: &State) -> Option<RunOutcome> {
    match state.outbox.link() {
        _ if let Some(fault) = &state.fault => Some(RunOutcome::Failed(AgentError::from(&**fault))),
        _ if state.is_cancelled => Some(RunOutcome::Cancelled),
        Link::Disconnected => Some(RunOutcome::Disconnected),
        Link::Stalled => Some(RunOutcome::Stalled),
        Link::Open | Link::Saving | Link::Closing => None,
    }
}

fn panicked(panic: &(dyn Any + Send)) -> AgentError {
    let message = panic
        .downcast_ref::<String>()
        .map(String::as_str)
        .or_else(|| panic.downcast_ref::<&str>().copied());
    format!("panic: {}", message.unwrap_or("no message")).into()
}
