//! A conversation with an agent, across turns.

mod request;
mod tools;

use std::collections::HashSet;

use agui_core::content::Content;
use agui_core::input::{Context, Tool};
use agui_core::message::{ToolCall, ToolMessage};
use agui_core::outcome::Interrupt;
use agui_core::patch::Operation;
use agui_core::saved::{SavedRun, SavedThread};
use agui_core::{
    Conversation, Event, Json, Message, MessageId, Metadata, RunId, RunInput, ThreadId, ToolCallId,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::request::Action;
pub(crate) use self::request::Request;
pub(crate) use self::tools::{Calls, Handlers};
use super::client::Client;
use super::transport::stored;
use crate::error::Error;

/// A conversation with an agent: its messages, its state, and what the agent waits for.
///
/// Each run starts from what the last one left, however that ended. A request that fails leaves the
/// thread as it was, so you can send it again; the thread never does so itself. A clone is a copy
/// that goes its own way.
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
#[derive(Clone, Debug)]
pub struct Thread {
    pub(super) client: Client,
    /// Every branch, as of the end of the last run.
    saved: SavedThread,
    /// The newest branch, with what the application has added since.
    conversation: Conversation,
    /// The next run's input, without the messages and the state.
    next: RunInput,
    pub(super) handlers: Handlers,
    /// The branch that is shown is not the one that the open interrupts are on.
    is_on_other_branch: bool,
}

/// The `finish_reason` of a saved run that the application stopped before its end had arrived.
pub(super) const STOPPED: &str = "stopped";

/// Conversations.
impl Client {
    /// Starts a new conversation.
    pub fn thread(&self) -> Thread {
        self.restore(SavedThread::new(new_id::<ThreadId>()))
    }

    /// Takes up a conversation that [`Thread::to_saved`] gave. Tools and context are not saved.
    pub fn restore(&self, saved: SavedThread) -> Thread {
        let conversation = saved.conversation();
        Thread {
            client: self.for_thread(),
            is_on_other_branch: has_left_last_run(&saved, &conversation),
            conversation,
            next: RunInput::new(&saved.thread_id, new_id::<RunId>(), []),
            saved,
            handlers: Handlers::default(),
        }
    }

    /// Reads a thread from the server's [store](Self::threads), with all its branches. If a run is
    /// under way there, [`Thread::follow`] streams it.
    pub async fn open_thread(&self, id: &str) -> Result<Thread, Error> {
        Ok(self.restore(stored::load(&self.remote, id).await?))
    }

    /// Takes up a conversation from the input of its next run, such as one that a gateway received.
    pub fn thread_from(&self, mut input: RunInput) -> Thread {
        let mut thread = self.restore(SavedThread::new(&input.thread_id));
        thread.conversation = Conversation::from_iter(input.messages.drain(..));
        if let Some(state) = input.state.take() {
            thread.conversation.set_state(state);
        }
        thread.next = input;
        thread
    }
}

/// What the agent is sent.
impl Thread {
    /// [Offers tools](Self::set_tools).
    #[must_use]
    pub fn with_tools(mut self, tools: impl IntoIterator<Item = Tool>) -> Self {
        self.set_tools(tools);
        self
    }

    /// [Sets the context](Self::set_context).
    #[must_use]
    pub fn with_context(mut self, context: impl IntoIterator<Item = Context>) -> Self {
        self.set_context(context);
        self
    }

    /// [Sets the forwarded props](Self::set_forwarded_props).
    #[must_use]
    pub fn with_forwarded_props(mut self, props: impl Into<Json>) -> Self {
        self.set_forwarded_props(props);
        self
    }

    /// Offers tools whose calls you [`answer`](Self::answer) yourself, in place of earlier such tools.
    /// `Ending::Success` lists their calls.
    pub fn set_tools(&mut self, tools: impl IntoIterator<Item = Tool>) {
        self.next.tools = Vec::from_iter(tools);
    }

    /// Sets what the model should know in every run.
    pub fn set_context(&mut self, context: impl IntoIterator<Item = Context>) {
        self.next.context = Vec::from_iter(context);
    }

    /// Sets application data that reaches the agent untouched. In the compact dialect, the members
    /// of an object join the request's body.
    pub fn set_forwarded_props(&mut self, props: impl Into<Json>) {
        self.next.forwarded_props = Some(props.into());
    }

    /// Names the run that starts this thread's runs, when one agent calls another.
    pub fn set_parent_run_id(&mut self, id: impl Into<RunId>) {
        self.next.parent_run_id = Some(id.into());
    }

    /// Sends this header from now on, in place of any earlier one of its name.
    pub fn set_header(&mut self, name: &str, value: &str) -> Result<(), Error> {
        self.client = self.client.clone().header(name, value)?;
        Ok(())
    }

    /// Sends this token from now on, such as one that has been refreshed.
    pub fn set_bearer_token(&mut self, token: &str) -> Result<(), Error> {
        self.client = self.client.clone().bearer_token(token)?;
        Ok(())
    }

    /// Replaces the whole shared state.
    pub fn set_state(&mut self, state: &impl Serialize) -> Result<(), Error> {
        self.conversation.set_state(Json::from_serialize(state).map_err(Error::state)?);
        Ok(())
    }

    /// Sets the part of the shared state that a JSON pointer names, and leaves the rest.
    pub fn set_state_at(&mut self, pointer: &str, value: &impl Serialize) -> Result<(), Error> {
        let value = Json::from_serialize(value).map_err(Error::state)?;
        let operation = match self.conversation.state().pointer(pointer) {
            Some(_) => Operation::replace(pointer, value),
            None => Operation::add(pointer, value),
        };
        match self.conversation.apply(&Event::state_delta(vec![operation])).warning {
            Some(refusal) => Err(Error::state(refusal)),
            None => Ok(()),
        }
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
        self.add_answer(failure(call, error))
    }

    fn add_answer(&mut self, answer: ToolMessage) -> Result<(), Error> {
        if !self.conversation.is_unanswered(&answer.tool_call_id) {
            return Err(Error::UnknownToolCall(answer.tool_call_id));
        }
        self.conversation.push(answer);
        Ok(())
    }

    /// Forgets the calls that have no result, as if they had never been made.
    pub fn drop_unanswered_tool_calls(&mut self) {
        self.conversation.drop_unanswered_tool_calls();
    }

    /// Shows the branch that the message `id` is on, up to its newest end. The next run goes on from
    /// there. Each message of [`to_saved`](Self::to_saved) names its parent, which tells the branches.
    pub fn switch_to(&mut self, id: &MessageId) -> Result<(), Error> {
        record(&mut self.saved, &self.conversation);
        let mut last = None;
        // A message is saved after its parent.
        let mut below = HashSet::new();
        for saved in &self.saved.messages {
            let own = saved.message.id();
            if own == id || saved.parent.as_ref().is_some_and(|parent| below.contains(parent)) {
                below.insert(own);
                last = Some(own);
            }
        }
        self.conversation = self.saved.conversation_at(Some(last.ok_or(Error::NoSuchMessage)?));
        self.is_on_other_branch = has_left_last_run(&self.saved, &self.conversation);
        Ok(())
    }

    /// The conversation, for adding a message of your own.
    pub fn conversation_mut(&mut self) -> &mut Conversation {
        &mut self.conversation
    }
}

/// What the thread holds.
impl Thread {
    /// The thread's id.
    pub fn id(&self) -> &ThreadId {
        &self.saved.thread_id
    }

    /// The messages of the newest branch, and the state.
    pub fn conversation(&self) -> &Conversation {
        &self.conversation
    }

    /// The shared state, as a type of your own.
    pub fn state<T: DeserializeOwned>(&self) -> Result<T, Error> {
        self.conversation.state_json().parse().map_err(Error::state)
    }

    /// What the agent waits for. They stay until a resumed run does anything.
    pub fn interrupts(&self) -> &[Interrupt] {
        if self.is_on_other_branch { &[] } else { &self.saved.interrupts }
    }

    /// The calls that have no result. Some may be cut short: run only those that a
    /// [`RunReport`](crate::RunReport) lists.
    pub fn unanswered_tool_calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.conversation.unanswered_tool_calls()
    }

    /// The whole thread, to store with serde: every branch, the statuses, the state, the open
    /// interrupts, and how each run ended. [`Client::restore`] takes it up again.
    pub fn to_saved(&self) -> SavedThread {
        self.to_saved_with(&self.conversation)
    }

    pub(super) fn to_saved_with(&self, conversation: &Conversation) -> SavedThread {
        let mut saved = self.saved.clone();
        record(&mut saved, conversation);
        saved
    }

    /// The conversation with the tools, the context and the forwarded props, as the protocol's input.
    pub fn to_input(&self) -> RunInput {
        self.input_for(&self.conversation)
    }

    fn input_for(&self, conversation: &Conversation) -> RunInput {
        let RunInput { messages, state, protocol_version, .. } =
            conversation.to_input(self.id(), &self.next.run_id);
        let mut input = self.next.clone();
        (input.messages, input.state, input.protocol_version) = (messages, state, protocol_version);
        input.tools.retain(|tool| !self.handlers.runs(&tool.name));
        input.tools.extend(self.handlers.tools().cloned());
        // Producers from before 1.0 require it.
        input.forwarded_props.get_or_insert_with(|| Metadata::new().into());
        input
    }

    pub(super) fn offers(&self, call: &ToolCall) -> bool {
        let name = &call.function.name;
        self.handlers.runs(name) || self.next.tools.iter().any(|tool| tool.name == *name)
    }
}

/// What a run gives back.
impl Thread {
    /// The server has taken the request, so the answers that it carried are spent.
    pub(super) fn note_accepted(&mut self) {
        self.next.resume = None;
    }

    /// The agent has acted on the answers, so sending them again could repeat the action.
    #[inline]
    pub(super) fn forget_interrupts(&mut self) {
        self.saved.interrupts.clear();
    }

    pub(super) fn end_run(
        &mut self,
        mut run: SavedRun,
        conversation: Conversation,
        is_followed: bool,
    ) {
        // What the application added to a branch that it then left is kept too.
        record(&mut self.saved, &self.conversation);
        record(&mut self.saved, &conversation);
        let earlier = std::mem::replace(&mut self.conversation, conversation);
        self.is_on_other_branch = false;
        if is_followed {
            // A tool has run, and the server has yet to hear of it.
            for message in earlier.messages() {
                if matches!(message, Message::Tool(result) if self.conversation.is_unanswered(&result.tool_call_id))
                {
                    self.conversation.push(message.clone());
                }
            }
        }
        if !run.interrupts().is_empty() {
            self.saved.interrupts = run.interrupts().to_vec();
        }
        run.head.clone_from(&self.saved.head);
        // A run that is followed may be known already.
        if let Some(known) = self.saved.runs.pop_if(|last| last.run_id == run.run_id) {
            run.answers = known.answers;
            if run.usage.is_empty() {
                run.usage = known.usage;
            }
            if run.pending_tool_call_ids.is_empty() {
                run.pending_tool_call_ids = known.pending_tool_call_ids;
            }
        }
        self.saved.runs.push(run);
    }
}

fn has_left_last_run(saved: &SavedThread, shown: &Conversation) -> bool {
    let head = saved.runs.last().and_then(|run| run.head.as_ref());
    head.is_some_and(|head| shown.message(head).is_none())
}

fn record(saved: &mut SavedThread, conversation: &Conversation) {
    saved.record(conversation);
    saved.state = Some(conversation.state_json().clone());
}

fn failure(call: impl Into<ToolCallId>, error: &str) -> ToolMessage {
    ToolMessage::new(new_id::<MessageId>(), call, error).error(error)
}

fn new_id<T: From<String>>() -> T {
    uuid::Uuid::new_v4().to_string().into()
}
