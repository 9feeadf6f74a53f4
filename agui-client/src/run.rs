//! One answer of an agent, as it streams.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use agui_core::content::Content;
use agui_core::input::Resume;
use agui_core::outcome::TokenUsage;
use agui_core::{
    Change, Consumer, Conversation, Ending, Event, Message, MessageId, Report, RunId, Violation,
};
use futures_util::stream::{FusedStream, Stream};

use crate::connection::{Connection, StopHandle};
use crate::error::Error;
use crate::thread::{Requested, Thread, new_id};
use crate::transport::{Flow, Rest};

/// Starting a run.
impl Thread {
    /// Sends the user's next turn.
    pub async fn send(&mut self, content: impl Into<Content>) -> Result<Run<'_>, Error> {
        let message = Message::user(new_id::<MessageId>(), content);
        let requested = self.request_run(Some(message), None).await?;
        Ok(Run::new(self, requested))
    }

    /// Runs the agent on the conversation as it stands: after answering its tool calls, or to try again.
    pub async fn run(&mut self) -> Result<Run<'_>, Error> {
        let requested = self.request_run(None, None).await?;
        Ok(Run::new(self, requested))
    }

    /// Continues an interrupted run. Each of its [`interrupts`](Self::interrupts) needs an answer.
    pub async fn resume(
        &mut self,
        answers: impl IntoIterator<Item = Resume>,
    ) -> Result<Run<'_>, Error> {
        let requested = self.request_run(None, Some(Vec::from_iter(answers))).await?;
        Ok(Run::new(self, requested))
    }

    /// Follows a resumable run from its start. The thread should be as it was when that run was requested.
    pub async fn attach(&mut self, resume_token: &str) -> Result<Run<'_>, Error> {
        let requested = self.request_attach(resume_token).await?;
        Ok(Run::new(self, requested))
    }
}

/// A run that is under way: a stream of checked events.
///
/// An error is the last item. Dropping the run closes the connection, which stops the agent; the
/// thread keeps what had arrived, with unfinished messages marked as aborted. A resumable run goes on
/// until it is [stopped](Self::stop), or its grace period is over.
///
/// ```
/// # async fn example(thread: &mut agui_client::Thread) -> Result<(), agui_client::Error> {
/// let mut run = thread.send("Hi").await?;
/// while let Some(event) = run.next().await {
///     println!("{}: {:?}", event?.kind(), run.change());
/// }
/// println!("{}", run.finish().await.ending);
/// # Ok(()) }
/// ```
#[must_use = "dropping a run stops it"]
pub struct Run<'a> {
    thread: &'a mut Thread,
    id: RunId,
    /// The stream is in an earlier run, which a server may replay before this one.
    is_in_other_run: bool,
    resume_token: Option<String>,
    stop: StopHandle,
    stage: Stage,
    change: Change,
    usage: Vec<TokenUsage>,
}

enum Stage {
    Reading(Box<Consumer>, Connection),
    /// No more bytes come, for this reason if it was not a clean end.
    Draining(Box<Consumer>, Option<Error>),
    Ended(Option<Box<RunReport>>),
}

/// How a run ended. Its messages and state are in the [`Thread`].
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use = "a run can end without success, and without an error"]
pub struct RunReport {
    /// The ending.
    pub ending: Ending,
    /// Why the ending is `Truncated`: a stop, a timeout, a broken connection or an early end.
    pub cause: Option<Error>,
    /// The tokens that the agent reported.
    pub usage: Vec<TokenUsage>,
    /// What was dropped, translated or skipped on the way.
    pub warnings: Vec<Violation>,
}

impl<'a> Run<'a> {
    fn new(thread: &'a mut Thread, requested: Requested) -> Self {
        let Requested { id, consumer, connection, resume_token } = requested;
        Self {
            thread,
            id,
            is_in_other_run: false,
            resume_token,
            stop: connection.stop_handle(),
            stage: Stage::Reading(Box::new(consumer), connection),
            change: Change::None,
            usage: Vec::new(),
        }
    }

    /// The next event, as `StreamExt::next` gives it.
    #[expect(clippy::should_implement_trait, reason = "it is the async counterpart")]
    pub fn next(&mut self) -> impl Future<Output = Option<Result<Event, Error>>> {
        poll_fn(|cx| Pin::new(&mut *self).poll_next(cx))
    }

    /// Reads the rest of the run, and says how it ended.
    pub async fn finish(mut self) -> RunReport {
        while self.next().await.is_some() {}
        let Stage::Ended(report) = &mut self.stage else {
            unreachable!("the stream ends with the run")
        };
        *report.take().expect("only this takes the report")
    }

    /// Stops the run now, and says how it ended.
    pub async fn stop(self) -> RunReport {
        self.stop.stop();
        self.finish().await
    }

    /// A handle that stops the run from elsewhere.
    pub fn stop_handle(&self) -> StopHandle {
        self.stop.clone()
    }

    /// The run's id.
    pub fn id(&self) -> &RunId {
        &self.id
    }

    /// What [`Thread::attach`] needs, if the server keeps this run. Whoever has it may read and stop the run.
    pub fn resume_token(&self) -> Option<&str> {
        self.resume_token.as_deref()
    }

    /// The conversation as the last event left it.
    pub fn conversation(&self) -> &Conversation {
        match &self.stage {
            Stage::Reading(consumer, _) | Stage::Draining(consumer, _) => consumer.conversation(),
            Stage::Ended(_) => self.thread.conversation(),
        }
    }

    /// What the last event changed in the conversation.
    pub fn change(&self) -> Change {
        self.change
    }

    /// Hands the conversation back to the thread, and returns the error that the stream still owes.
    fn conclude(&mut self) -> Option<Error> {
        let (consumer, cause) = match std::mem::replace(&mut self.stage, Stage::Ended(None)) {
            Stage::Reading(consumer, _) => (consumer, None),
            Stage::Draining(consumer, cause) => (consumer, cause),
            ended => {
                self.stage = ended;
                return None;
            }
        };
        let mut report = consumer.finish();
        self.thread.end_run(&mut report);
        let cause = (report.ending == Ending::Truncated).then(|| cause.unwrap_or(Error::Truncated));
        let usage = std::mem::take(&mut self.usage);
        let Report { ending, warnings, .. } = report;
        self.stage = Stage::Ended(Some(Box::new(RunReport {
            ending,
            cause: cause.clone(),
            usage,
            warnings,
        })));
        cause.filter(|cause| !matches!(cause, Error::Stopped))
    }

    fn stop_reading(&mut self, cause: Option<Error>) {
        if let Stage::Reading(mut consumer, connection) =
            std::mem::replace(&mut self.stage, Stage::Ended(None))
        {
            match connection.close() {
                Rest::Text(rest) => consumer.end(&rest),
                #[cfg(feature = "protobuf")]
                Rest::Bytes => consumer.cut(),
            }
            self.stage = Stage::Draining(consumer, cause);
        }
    }

    /// Notes what an event says about the run as a whole.
    #[inline]
    fn observe(&mut self, event: &Event) {
        if !matches!(event, Event::RunStarted(_) | Event::RunError(_)) {
            self.thread.forget_interrupts();
        }
        let (usage, may_be_last) = match event {
            Event::RunStarted(started) => {
                self.is_in_other_run = started.run_id != self.id;
                (&[][..], false)
            }
            Event::RunFinished(finished) => (&finished.usage[..], !self.is_in_other_run),
            Event::RunError(error) => (&error.usage[..], true),
            _ => return,
        };
        if !usage.is_empty() {
            self.usage = usage.to_vec();
        }
        if let Stage::Reading(_, connection) = &mut self.stage {
            connection.expect_end(may_be_last);
            if may_be_last && !self.is_in_other_run {
                connection.note_run_ended();
            }
        }
    }
}

impl Stream for Run<'_> {
    type Item = Result<Event, Error>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let this = self.get_mut();
        loop {
            let (consumer, connection) = match &mut this.stage {
                Stage::Reading(consumer, connection) => (consumer, Some(connection)),
                Stage::Draining(consumer, _) => (consumer, None),
                Stage::Ended(_) => return Poll::Ready(None),
            };
            match (consumer.next_update(), connection) {
                (Ok(Some(update)), _) => {
                    this.change = update.change;
                    this.observe(&update.event);
                    return Poll::Ready(Some(Ok(update.event)));
                }
                (Ok(None), Some(connection)) => {
                    match ready!(connection.poll_payloads(cx, &mut |json| consumer.push_json(json)))
                    {
                        Ok(Flow::Open) => {}
                        Ok(Flow::Closed) => this.stop_reading(None),
                        Err(Error::Protocol(violation)) => consumer.push_error(violation),
                        Err(error) => this.stop_reading(Some(error)),
                    }
                }
                (Ok(None), None) => return Poll::Ready(this.conclude().map(Err)),
                (Err(violation), _) => {
                    this.conclude();
                    return Poll::Ready(Some(Err(violation.into())));
                }
            }
        }
    }
}

impl FusedStream for Run<'_> {
    fn is_terminated(&self) -> bool {
        matches!(self.stage, Stage::Ended(_))
    }
}

/// Leaves out the token.
impl std::fmt::Debug for Run<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Run").field("id", &self.id).finish_non_exhaustive()
    }
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        self.conclude();
    }
}
