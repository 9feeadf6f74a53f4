//! The course of a run: a request, its response, the application's tools, and the next request.
//!
//! Invariants:
//! - The thread changes when a round ends, and when a handler answers. A request that is refused
//!   changes nothing.
//! - However the run ends, no call that a handler began is left without a result.

use std::mem;
use std::task::{Context, Poll, ready};

use agui_core::message::ToolCall;
use agui_core::outcome::TokenUsage;
use agui_core::{Change, Conversation, Ending, Event, RunId, Violation};
use futures_util::StreamExt;

use super::round::Round;
use super::view::View;
use crate::agent::connection::Connection;
use crate::agent::thread::{Action, Calls, Request, Thread};
use crate::error::Error;

/// How a run ended. Its messages and state are in the [`Thread`].
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use = "a run can end without success, and without an error"]
pub struct RunReport {
    /// The ending.
    pub ending: Ending,
    /// Why the ending is `Truncated`: a stop, a timeout, a refusal, a broken connection or an early end.
    pub cause: Option<Error>,
    /// Whether the server said that it took the request. If not, the thread is as it was, without the
    /// user's message. After a broken connection the server may have taken it all the same.
    pub was_accepted: bool,
    /// Whole calls that the agent left without a result, of tools that the thread did not offer.
    /// Some frameworks ask for approval that way. Look at each before you answer it.
    pub unoffered_tool_calls: Vec<ToolCall>,
    /// The tokens that the agent reported.
    pub usage: Vec<TokenUsage>,
    /// What was dropped, translated or skipped on the way.
    pub warnings: Vec<Violation>,
}

pub(super) struct Progress {
    pub connection: Connection,
    pub id: RunId,
    pub resume_token: Option<String>,
    pub change: Change,
    pub report: RunReport,
    stage: Stage,
    /// How often handlers have been called.
    rounds: usize,
    view: Option<View>,
    /// The conversation is about to change in a way that no event tells.
    is_redraw_due: bool,
}

enum Stage {
    Requesting {
        request: Request,
        is_sent: bool,
    },
    Reading(Round),
    Calling {
        calls: Calls,
        has_begun: bool,
    },
    /// With the error that the stream has yet to yield.
    Ended(Option<Error>),
}

impl Progress {
    pub fn new(thread: &mut Thread, action: Action) -> Box<Self> {
        let mut progress = Box::new(Self {
            connection: Connection::new(thread.client.remote.idle_timeout),
            id: "".into(),
            resume_token: None,
            change: Change::None,
            report: RunReport {
                ending: Ending::Truncated,
                cause: None,
                was_accepted: false,
                unoffered_tool_calls: Vec::new(),
                usage: Vec::new(),
                warnings: Vec::new(),
            },
            stage: Stage::Ended(None),
            rounds: 0,
            view: None,
            is_redraw_due: matches!(action, Action::Follow),
        });
        // Calls may be left from a run that was dropped or followed.
        if !(matches!(action, Action::Run) && progress.call_handlers(thread)) {
            progress.request(thread, action);
        }
        progress
    }

    pub fn conversation<'a>(&'a self, thread: &'a Thread) -> &'a Conversation {
        let own = match &self.stage {
            Stage::Requesting { request, .. } if !request.is_following => {
                Some(request.consumer.conversation())
            }
            Stage::Reading(round) => round.conversation(),
            _ => None,
        };
        own.unwrap_or(thread.conversation())
    }

    pub fn view(&mut self, thread: &Thread) -> View {
        let view = self.view.take().unwrap_or_else(|| View::new(self.conversation(thread)));
        self.view.insert(view).clone()
    }

    pub fn is_over(&self) -> bool {
        matches!(self.stage, Stage::Ended(None))
    }

    /// Waits until the server has taken the request that is under way.
    pub fn poll_accepted(
        &mut self,
        thread: &mut Thread,
        cx: &mut Context<'_>,
    ) -> Poll<Result<(), Error>> {
        let started = match &mut self.stage {
            Stage::Requesting { request, is_sent } => {
                let was_sent = mem::replace(is_sent, true);
                ready!(self.connection.poll_request(cx, &mut request.response, was_sent))?
            }
            Stage::Ended(error) => return Poll::Ready(error.take().map_or(Ok(()), Err)),
            _ => return Poll::Ready(Ok(())),
        };
        self.connection.open(started.transport)?;
        self.resume_token = started.resume_token;
        self.report.was_accepted = true;
        if let Stage::Requesting { request, .. } = mem::replace(&mut self.stage, Stage::Ended(None))
        {
            thread.note_accepted();
            if request.withdraws_interrupts {
                thread.forget_interrupts();
            }
            self.stage =
                Stage::Reading(Round::new(request.run, request.consumer, request.is_following));
        }
        Poll::Ready(Ok(()))
    }

    #[inline]
    pub fn poll_next(
        &mut self,
        thread: &mut Thread,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Event, Error>>> {
        loop {
            let result = match &mut self.stage {
                Stage::Reading(round) => {
                    if let Some(update) =
                        ready!(round.poll_update(&mut self.connection, thread, cx))
                    {
                        self.change = update.change;
                        if self.view.is_some() || self.is_redraw_due || round.is_following {
                            self.show(&update.event, thread);
                        }
                        return Poll::Ready(Some(Ok(update.event)));
                    }
                    self.end_round(thread, true);
                    Ok(())
                }
                Stage::Requesting { .. } => ready!(self.poll_accepted(thread, cx)),
                Stage::Calling { .. } => ready!(self.poll_handlers(thread, cx)),
                Stage::Ended(error) => return Poll::Ready(error.take().map(Err)),
            };
            if let Err(error) = result {
                self.cut_short(thread, error);
            }
        }
    }

    /// Ends the run where it is, since nobody will poll it again.
    pub fn leave(&mut self, thread: &mut Thread) {
        match self.stage {
            Stage::Reading(_) => self.end_round(thread, false),
            Stage::Requesting { .. } | Stage::Calling { .. } => {
                self.cut_short(thread, Error::Stopped)
            }
            Stage::Ended(_) => {}
        }
    }

    /// Brings what the application sees up to date, where the event's own change does not.
    fn show(&mut self, event: &Event, thread: &Thread) {
        let Stage::Reading(round) = &self.stage else { return };
        if matches!(event, Event::RunStarted(_)) {
            self.id = round.run.run_id.clone();
        }
        if round.is_restating {
            self.change = Change::None;
        } else if mem::take(&mut self.is_redraw_due) {
            self.change = Change::Messages;
            self.refresh_view(thread);
        } else if let Some(view) = &self.view {
            view.apply(event);
        }
    }

    fn refresh_view(&self, thread: &Thread) {
        if let Some(view) = &self.view {
            view.set(self.conversation(thread));
        }
    }

    fn request(&mut self, thread: &mut Thread, action: Action) {
        match thread.request(action) {
            Ok(request) => {
                self.id = request.run.run_id.clone();
                self.stage = Stage::Requesting { request, is_sent: false };
            }
            Err(error) => self.cut_short(thread, error),
        }
    }

    fn end_round(&mut self, thread: &mut Thread, is_polled: bool) {
        let Stage::Reading(mut round) = mem::replace(&mut self.stage, Stage::Ended(None)) else {
            return;
        };
        let (failure, runs_handlers) = (round.failure.take(), is_polled && !round.is_following);
        let is_stopped =
            matches!(failure, Some(Error::Stopped)) || !is_polled && !round.is_following;
        let (mut report, mut run) = round.finish(&mut self.connection, thread, is_stopped);
        self.report.usage.append(&mut run.usage);
        self.report.warnings.append(&mut report.warnings);
        self.report.ending = report.ending;
        self.refresh_view(thread);
        match &mut self.report.ending {
            Ending::Truncated => self.cut_short(thread, failure.unwrap_or(Error::Truncated)),
            Ending::Rejected(violation) => {
                self.stage = Stage::Ended(Some(violation.clone().into()))
            }
            Ending::Success { pending_tool_calls: pending, .. } => {
                self.report.unoffered_tool_calls =
                    pending.extract_if(.., |call| !thread.offers(call)).collect();
                if runs_handlers {
                    self.call_handlers(thread);
                }
            }
            _ => {}
        }
    }

    /// Returns whether any call waits for a handler.
    fn call_handlers(&mut self, thread: &mut Thread) -> bool {
        let calls = thread.start_handlers();
        if calls.is_empty() {
            return false;
        }
        self.stage = Stage::Calling { calls, has_begun: false };
        if self.rounds == thread.handlers.max_rounds {
            self.cut_short(thread, Error::TooManyRounds(self.rounds));
        }
        self.rounds += 1;
        self.is_redraw_due = true;
        true
    }

    /// Gives each result to the thread as it comes, and then asks the agent again.
    fn poll_handlers(
        &mut self,
        thread: &mut Thread,
        cx: &mut Context<'_>,
    ) -> Poll<Result<(), Error>> {
        let Stage::Calling { calls, has_begun } = &mut self.stage else {
            return Poll::Ready(Ok(()));
        };
        let waiting = calls.len();
        let mut poll_next = |cx: &mut Context<'_>| {
            *has_begun = true;
            calls.poll_next_unpin(cx)
        };
        while let Poll::Ready(next) = self.connection.poll_work(cx, &mut poll_next) {
            match next? {
                Some((id, Ok(result))) => thread.answer(id, result)?,
                Some((id, Err(failure))) => thread.answer_with_error(id, &failure)?,
                None => break,
            }
        }
        let still_waiting = calls.len();
        if still_waiting < waiting {
            self.refresh_view(thread);
        }
        if still_waiting > 0 {
            return Poll::Pending;
        }
        self.stage = Stage::Ended(None);
        let mut is_anything_left = !self.report.unoffered_tool_calls.is_empty();
        if let Ending::Success { pending_tool_calls, .. } = &mut self.report.ending {
            pending_tool_calls.retain(|call| thread.conversation().is_unanswered(&call.id));
            is_anything_left |= !pending_tool_calls.is_empty();
        }
        if !is_anything_left {
            self.request(thread, Action::Run);
        }
        Poll::Ready(Ok(()))
    }

    #[cold]
    fn cut_short(&mut self, thread: &mut Thread, cause: Error) {
        if let Stage::Calling { has_begun, .. } = self.stage {
            thread.fail_handled_calls(if has_begun {
                "This call was stopped. It is not known whether it took effect."
            } else {
                "This call did not run."
            });
        }
        self.report.ending = Ending::Truncated;
        self.report.cause = Some(cause.clone());
        self.stage = Stage::Ended(Some(cause).filter(|cause| !matches!(cause, Error::Stopped)));
        self.refresh_view(thread);
    }
}
