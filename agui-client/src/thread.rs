//! A conversation with an agent, across turns.

use agui_core::content::Content;
use agui_core::input::{Context, Resume, Tool};
use agui_core::message::{ToolCall, ToolMessage};
use agui_core::outcome::Interrupt;
use agui_core::{
    Consumer, Conversation, Ending, Json, Message, MessageId, Metadata, Report, RunId, RunInput,
    ThreadId, ToolCallId,
};

use crate::client::Client;
use crate::connection::Connection;
use crate::error::Error;
use crate::transport::{Started, resumable};

/// A conversation with an agent: its messages, its state, and what the agent waits for.
///
/// Each run starts from what the last one left, however that ended. A request that fails leaves the
/// thread as it was, so you can send it again; the thread never does so itself.
///
/// ```
/// # async fn example(thread: &mut agui_client::Thread) -> Result<(), agui_client::Error> {
/// use agui_core::Ending;
///
/// let report = thread.send("What time is it?").await?.finish().await;
/// if let Ending::Success { pending_tool_calls, .. } = report.ending {
///     for call in pending_tool_calls {
///         thread.answer(call.id, "noon")?;
///     }
///     println!("{}", thread.run().await?.finish().await.ending);
/// }
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Thread {
    client: Client,
    conversation: Conversation,
    interrupts: Vec<Interrupt>,
    /// The next run's input, without the messages and the state.
    next: RunInput,
}

/// Conversations.
impl Client {
    /// Starts a new conversation.
    pub fn thread(&self) -> Thread {
        self.thread_from(RunInput::new(new_id::<String>(), new_id::<String>(), []))
    }

    /// Takes up a conversation from the input of its next run, such as one that
    /// [`Thread::to_input`] gave or that a gateway received.
    pub fn thread_from(&self, input: RunInput) -> Thread {
        Thread::new(self.for_thread(), input)
    }
}

/// What the agent is sent.
impl Thread {
    /// Offers tools that the application runs itself. `Ending::Success` lists calls of these only.
    #[must_use]
    pub fn with_tools(mut self, tools: impl IntoIterator<Item = Tool>) -> Self {
        self.next = self.next.tools(tools);
        self
    }

    /// Sets what the model should know in every run.
    #[must_use]
    pub fn with_context(mut self, context: impl IntoIterator<Item = Context>) -> Self {
        self.next = self.next.context(context);
        self
    }

    /// Sets application data that reaches the agent untouched. In the compact dialect, the members
    /// of an object join the request's body.
    #[must_use]
    pub fn with_forwarded_props(mut self, props: impl Into<Json>) -> Self {
        self.next = self.next.forwarded_props(props);
        self
    }

    /// Answers a tool call that the agent left to the application. Then call [`run`](Self::run).
    pub fn answer(
        &mut self,
        call: impl Into<ToolCallId>,
        result: impl Into<Content>,
    ) -> Result<(), Error> {
        self.add_answer(ToolMessage::new(new_id::<MessageId>(), call, result))
    }

    /// Answers a tool call that failed, or that the user declined.
    pub fn answer_with_error(
        &mut self,
        call: impl Into<ToolCallId>,
        error: &str,
    ) -> Result<(), Error> {
        self.add_answer(ToolMessage::new(new_id::<MessageId>(), call, error).error(error))
    }

    fn add_answer(&mut self, answer: ToolMessage) -> Result<(), Error> {
        if !self.unanswered_tool_calls().any(|call| call.id == answer.tool_call_id) {
            return Err(Error::UnknownToolCall(answer.tool_call_id));
        }
        self.conversation.push(answer);
        Ok(())
    }

    /// Forgets the calls that have no result, such as those of a run that was stopped.
    pub fn drop_unanswered_tool_calls(&mut self) {
        self.conversation.drop_unanswered_tool_calls();
    }

    /// The conversation, for adding a message or setting the state.
    pub fn conversation_mut(&mut self) -> &mut Conversation {
        &mut self.conversation
    }
}

/// What the thread holds.
impl Thread {
    /// The thread's id.
    pub fn id(&self) -> &ThreadId {
        &self.next.thread_id
    }

    /// The messages and the state.
    pub fn conversation(&self) -> &Conversation {
        &self.conversation
    }

    /// What the agent waits for. They stay until a resumed run does anything.
    pub fn interrupts(&self) -> &[Interrupt] {
        &self.interrupts
    }

    /// The calls that must be answered or dropped before the next turn. Some may be cut short: run
    /// only those that `Ending::Success` lists.
    pub fn unanswered_tool_calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.conversation.unanswered_tool_calls()
    }

    /// The input of the next run. [`Client::thread_from`] takes the conversation up from it.
    pub fn to_input(&self) -> RunInput {
        let RunInput { messages, state, protocol_version, .. } =
            self.conversation.to_input(self.id(), &self.next.run_id);
        let mut input = self.next.clone();
        (input.messages, input.state, input.protocol_version) = (messages, state, protocol_version);
        // Producers from before 1.0 require it.
        input.forwarded_props.get_or_insert_with(|| Metadata::new().into());
        input
    }
}

/// What a run takes from the thread, and gives back.
impl Thread {
    fn new(client: Client, mut next: RunInput) -> Self {
        let mut conversation = Conversation::from_iter(next.messages.drain(..));
        if let Some(state) = next.state.take() {
            conversation.set_state(state);
        }
        Self { client, conversation, interrupts: Vec::new(), next }
    }

    /// Requests a run. The thread changes only if the request succeeds.
    pub(crate) async fn request_run(
        &mut self,
        message: Option<Message>,
        answers: Option<Vec<Resume>>,
    ) -> Result<Requested, Error> {
        self.client.check_settings()?;
        let mut input = self.to_input();
        input.messages.extend(message.clone());
        input.resume = answers.or(input.resume);
        if self.client.dialect.sends_history() {
            self.check(&input)?;
        }
        let body = self.client.dialect.request(&input)?;
        // The agent may have started even if the request fails, so the id is spent either way.
        self.next.run_id = new_id();
        let started = self.client.start(body, &input.run_id).await?;
        if let Some(message) = message {
            self.conversation.push(message);
        }
        Ok(self.lend_to(input.run_id, started))
    }

    pub(crate) async fn request_attach(&mut self, resume_token: &str) -> Result<Requested, Error> {
        let started = resumable::attach(&self.client.remote, resume_token).await?;
        let id = std::mem::replace(&mut self.next.run_id, new_id());
        Ok(self.lend_to(id, started))
    }

    /// Hands the conversation to the run's consumer, until [`end_run`](Self::end_run).
    fn lend_to(&mut self, id: RunId, started: Started) -> Requested {
        self.next.resume = None;
        let remote = &self.client.remote;
        let consumer = self
            .client
            .dialect
            .consumer(&self.next.thread_id, &id)
            .with_limits(remote.limits)
            .with_conversation(std::mem::take(&mut self.conversation));
        let connection = Connection::new(started.transport, remote.idle_timeout);
        Requested { id, consumer, connection, resume_token: started.resume_token }
    }

    fn check(&self, input: &RunInput) -> Result<(), Error> {
        if let Some(open) =
            self.interrupts.iter().find(|interrupt| input.answer_to(&interrupt.id).is_none())
        {
            return Err(Error::UnansweredInterrupt(open.id.clone()));
        }
        let answers = input.resume.as_deref().unwrap_or_default();
        // A thread that was taken up from an input does not know its interrupts.
        let is_known = |answer: &&Resume| {
            self.interrupts.is_empty()
                || self.interrupts.iter().any(|open| open.id == answer.interrupt_id)
        };
        if let Some(stray) = answers.iter().find(|answer| !is_known(answer)) {
            return Err(Error::UnknownInterrupt(stray.interrupt_id.clone()));
        }
        // The calls that an interrupt paused are the agent's to answer.
        match self.unanswered_tool_calls().next() {
            Some(call) if answers.is_empty() => Err(Error::UnansweredToolCall(call.id.clone())),
            _ => Ok(()),
        }
    }

    /// Takes back the conversation that a run borrowed.
    pub(crate) fn end_run(&mut self, report: &mut Report) {
        self.conversation = std::mem::take(&mut report.conversation);
        match &mut report.ending {
            Ending::Interrupted(interrupts) => self.interrupts.clone_from(interrupts),
            Ending::Success { pending_tool_calls, .. } => {
                pending_tool_calls.retain(|call| {
                    self.next.tools.iter().any(|tool| tool.name == call.function.name)
                });
            }
            _ => {}
        }
    }

    /// The agent has acted on the answers, so sending them again could repeat the action.
    pub(crate) fn forget_interrupts(&mut self) {
        self.interrupts.clear();
    }
}

/// A run whose answer has begun.
pub(crate) struct Requested {
    pub id: RunId,
    pub consumer: Consumer,
    pub connection: Connection,
    pub resume_token: Option<String>,
}

pub(crate) fn new_id<T: From<String>>() -> T {
    uuid::Uuid::new_v4().to_string().into()
}
