//! One answer of an agent, as it streams.

mod progress;
mod round;
mod view;

use std::future::poll_fn;
use std::ops::{Deref, DerefMut};
use std::pin::Pin;
use std::task::{Context, Poll};

use agui_core::content::Content;
use agui_core::input::Resume;
use agui_core::saved::SavedThread;
use agui_core::{Change, Conversation, Event, MessageId, RunId};
use futures_util::StreamExt;
use futures_util::stream::{FusedStream, Stream};

use self::progress::Progress;
pub use self::progress::RunReport;
pub use self::view::View;
use super::connection::StopHandle;
use super::thread::{Action, Thread};
use crate::error::Error;

/// Starting a run.
impl Thread {
    /// Sends the user's next turn.
    pub async fn send(&mut self, content: impl Into<Content>) -> Result<Run<'_>, Error> {
        self.begin(Action::Send(content.into())).await
    }

    /// Runs the agent on the conversation as it stands: after answering its tool calls, or to try again.
    /// Calls that still wait for a [handler](Self::with_handler) are run first.
    pub async fn run(&mut self) -> Result<Run<'_>, Error> {
        self.begin(Action::Run).await
    }

    /// Continues an interrupted run. Each of its [`interrupts`](Self::interrupts) needs an answer,
    /// except one that has expired, which is cancelled for you.
    pub async fn resume(
        &mut self,
        answers: impl IntoIterator<Item = Resume>,
    ) -> Result<Run<'_>, Error> {
        self.begin(Action::Resume(Vec::from_iter(answers))).await
    }

    /// Asks again with `content` in place of the user's message `id`. That starts a branch: the
    /// state stays as it is, and [`to_saved`](Self::to_saved) still has the old messages.
    pub async fn edit(
        &mut self,
        id: impl Into<MessageId>,
        content: impl Into<Content>,
    ) -> Result<Run<'_>, Error> {
        self.begin(Action::Edit(id.into(), content.into())).await
    }

    /// Asks for another answer to the user's last message. That starts a branch, as an edit does.
    pub async fn regenerate(&mut self) -> Result<Run<'_>, Error> {
        self.begin(Action::Regenerate).await
    }

    /// Takes the newest branch and the state from the server's [store](crate::Client::threads), and
    /// streams any run that is under way there. It calls no handler, since that is for whoever
    /// started the run.
    pub async fn follow(&mut self) -> Result<Run<'_>, Error> {
        self.begin(Action::Follow).await
    }

    /// Follows a resumable run from its start. The thread should be as it was when that run was requested.
    pub async fn attach(&mut self, resume_token: &str) -> Result<Run<'_>, Error> {
        self.begin(Action::Attach(resume_token.into())).await
    }

    /// Starts a run that owns the thread, so that it can be kept in a struct or spawned. It returns
    /// at once, and sends its request when it is first polled.
    pub fn start(mut self, action: Action) -> OwnedRun {
        let progress = Progress::new(&mut self, action);
        OwnedRun(Run { thread: Lease::Owned(Box::new(self)), progress })
    }

    async fn begin(&mut self, action: Action) -> Result<Run<'_>, Error> {
        let mut progress = Progress::new(self, action);
        poll_fn(|cx| progress.poll_accepted(self, cx)).await?;
        Ok(Run { thread: Lease::Borrowed(self), progress })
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
    thread: Lease<'a>,
    progress: Box<Progress>,
}

enum Lease<'a> {
    Borrowed(&'a mut Thread),
    Owned(Box<Thread>),
}

impl Run<'_> {
    /// The next event, as `StreamExt::next` gives it.
    #[expect(clippy::should_implement_trait, reason = "it is the async counterpart")]
    pub fn next(&mut self) -> impl Future<Output = Option<Result<Event, Error>>> {
        poll_fn(|cx| self.poll_next_unpin(cx))
    }

    /// Reads the rest of the run, and says how it ended.
    pub async fn finish(mut self) -> RunReport {
        self.read_to_end().await
    }

    /// Stops the run now, and says how it ended.
    pub async fn stop(self) -> RunReport {
        self.stop_handle().stop();
        self.finish().await
    }

    /// A handle that stops the run from elsewhere.
    pub fn stop_handle(&self) -> StopHandle {
        self.progress.connection.stop_handle()
    }

    /// The run's id. Each round of [handlers](Thread::with_handler) is followed by another.
    pub fn id(&self) -> &RunId {
        &self.progress.id
    }

    /// What [`Thread::attach`] needs, if the server keeps this run. Whoever has it may read and stop the run.
    pub fn resume_token(&self) -> Option<&str> {
        self.progress.resume_token.as_deref()
    }

    /// The conversation as the last event left it.
    pub fn conversation(&self) -> &Conversation {
        self.progress.conversation(self.thread())
    }

    /// What the last event changed in the conversation.
    pub fn change(&self) -> Change {
        self.progress.change
    }

    /// The thread as [`Thread::to_saved`] would give it, with what has arrived so far.
    pub fn to_saved(&self) -> SavedThread {
        self.thread().to_saved_with(self.conversation())
    }

    /// A handle that reads the conversation from elsewhere, while a task polls the run.
    pub fn view(&mut self) -> View {
        let (thread, progress) = self.parts();
        progress.view(thread)
    }

    async fn read_to_end(&mut self) -> RunReport {
        while self.next().await.is_some() {}
        self.progress.report.clone()
    }

    fn thread(&self) -> &Thread {
        match &self.thread {
            Lease::Borrowed(thread) => thread,
            Lease::Owned(thread) => thread,
        }
    }

    #[inline]
    fn parts(&mut self) -> (&mut Thread, &mut Progress) {
        let thread = match &mut self.thread {
            Lease::Borrowed(thread) => &mut **thread,
            Lease::Owned(thread) => thread,
        };
        (thread, &mut self.progress)
    }
}

impl Stream for Run<'_> {
    type Item = Result<Event, Error>;

    #[inline]
    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let (thread, progress) = self.get_mut().parts();
        progress.poll_next(thread, cx)
    }
}

impl FusedStream for Run<'_> {
    fn is_terminated(&self) -> bool {
        self.progress.is_over()
    }
}

/// Leaves out the token.
impl std::fmt::Debug for Run<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Run").field("id", self.id()).finish_non_exhaustive()
    }
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        let (thread, progress) = self.parts();
        progress.leave(thread);
    }
}

/// A [`Run`] that owns its thread, and gives it back at the end. It is `Send` and `'static`.
///
/// If its request fails, that error is its only item, and the thread is as it was.
///
/// ```
/// # async fn example(thread: agui_client::Thread) {
/// use agui_client::Action;
///
/// let mut run = thread.start(Action::Send("Hi".into()));
/// let (view, stop) = (run.view(), run.stop_handle());
/// let task = tokio::spawn(run.finish());
/// println!("{} messages so far", view.read(|conversation| conversation.messages().len()));
/// let (thread, report) = task.await.unwrap();
/// # }
/// ```
#[derive(Debug)]
#[must_use = "it sends its request when it is polled"]
pub struct OwnedRun(Run<'static>);

impl OwnedRun {
    /// Reads the rest of the run, and gives the thread with how the run ended.
    pub async fn finish(mut self) -> (Thread, RunReport) {
        let report = self.0.read_to_end().await;
        (self.into_thread(), report)
    }

    /// Stops the run now, and gives the thread with how the run ended.
    pub async fn stop(self) -> (Thread, RunReport) {
        self.stop_handle().stop();
        self.finish().await
    }

    /// Leaves the run, as dropping it does, and gives the thread with what had arrived.
    pub fn into_thread(mut self) -> Thread {
        let (thread, progress) = self.0.parts();
        progress.leave(thread);
        let stand_in = thread.client.thread();
        std::mem::replace(thread, stand_in)
    }
}

impl Deref for OwnedRun {
    type Target = Run<'static>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for OwnedRun {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl Stream for OwnedRun {
    type Item = Result<Event, Error>;

    #[inline]
    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.poll_next_unpin(cx)
    }
}

impl FusedStream for OwnedRun {
    fn is_terminated(&self) -> bool {
        self.0.is_terminated()
    }
}
