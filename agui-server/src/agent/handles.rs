//! The items that an agent opens by hand: messages, tool calls, steps and subagents.

use std::ops::Deref;

use agui_core::content::Content;
use agui_core::event::{SubagentError, SubagentStarted};
use agui_core::{Delta, Event, MessageId, Piece, SubagentRunId, ToolCallId, Turn};
use serde::Serialize;

use super::run::Run;
use crate::error::AgentError;

/// Messages, tool calls, steps and subagents.
impl Run {
    /// Opens a message of the assistant.
    pub async fn text(&self) -> Result<Text, AgentError> {
        self.open_message(Piece::StartText, false).await
    }

    /// Opens a reasoning message, inside a span of its own.
    pub async fn reasoning(&self) -> Result<Text, AgentError> {
        self.open_message(Piece::StartReasoning, true).await
    }

    /// Sends a whole message of the assistant.
    pub async fn say(&self, text: impl Into<Delta>) -> Result<(), AgentError> {
        let (mut turn, text) = (self.new_turn(), text.into());
        self.write(|producer| {
            producer.write(&mut turn, Piece::Text(text))?;
            producer.end_turn(&mut turn)?;
            Ok(())
        })
        .await
    }

    /// Opens a tool call, which shares a message with the text and the calls before it. Give it a
    /// [`result`](ToolCall::result), or end it without one to leave it to the front end.
    pub async fn tool_call(&self, name: impl Into<String>) -> Result<ToolCall, AgentError> {
        self.open_call(None, name.into()).await
    }

    /// Opens a tool call with the id that the model gave it. If an earlier call in the thread has
    /// that id, this one gets a new [`id`](ToolCall::id). It fails while a call with that id is open.
    pub async fn tool_call_with_id(
        &self,
        id: impl Into<ToolCallId>,
        name: impl Into<String>,
    ) -> Result<ToolCall, AgentError> {
        self.open_call(Some(id.into()), name.into()).await
    }

    /// Answers a tool call by its id, such as one that an earlier run paused for approval.
    pub async fn tool_result(
        &self,
        id: impl Into<ToolCallId>,
        content: impl Into<Content>,
    ) -> Result<(), AgentError> {
        let result = Piece::Result(id.into(), content.into());
        self.write(|producer| producer.write(&mut self.new_turn(), result)).await
    }

    /// Answers a tool call by its id, as [`ToolCall::fail`] does. Returns the result that it sent.
    pub async fn tool_failure(
        &self,
        id: impl Into<ToolCallId>,
        error: impl Into<AgentError>,
    ) -> Result<String, AgentError> {
        let (id, error) = (id.into(), error.into());
        tracing::warn!(%error, "a tool call failed");
        self.session.lock().trace.fail_tool(&id);
        self.tool_result(id, error.as_tool_result()).await?;
        Ok(error.as_tool_result().into())
    }

    /// The span of a tool call, which ends with its result. Instrument the tool's work with it, so
    /// that the spans of that work are its children.
    pub fn tool_span(&self, id: &ToolCallId, name: &str) -> tracing::Span {
        self.session.lock().trace.tool(id, name)
    }

    /// Opens a named phase of the run. Handles with the same name share a step, until the last ends.
    pub async fn step(&self, name: impl Into<String>) -> Result<Step, AgentError> {
        let name = name.into();
        self.send(Event::step_started(&name)).await?;
        Ok(Step { run: self.clone(), name })
    }

    /// Starts a subagent. What is written through the handle is attributed to it.
    pub async fn subagent(&self, name: impl Into<String>) -> Result<Subagent, AgentError> {
        let name = name.into();
        let start = self.write(|producer| {
            let id: SubagentRunId = producer.new_id();
            let mut started = SubagentStarted::new(&id, name);
            started.parent_subagent_run_id.clone_from(&self.subagent);
            producer.send(started)?;
            Ok(id)
        });
        let id = start.await?;
        Ok(Subagent { run: Self { subagent: Some(id.clone()), ..self.clone() }, id })
    }

    async fn open_message(
        &self,
        start: fn(MessageId) -> Piece,
        is_reasoning: bool,
    ) -> Result<Text, AgentError> {
        let mut turn = self.new_turn();
        let open = self.write(|producer| {
            let id: MessageId = producer.new_id();
            producer.write(&mut turn, start(id.clone()))?;
            Ok(id)
        });
        let id = open.await?;
        Ok(Text { run: self.clone(), turn, id, is_reasoning })
    }

    async fn open_call(
        &self,
        id: Option<ToolCallId>,
        name: String,
    ) -> Result<ToolCall, AgentError> {
        let mut turn = self.new_turn();
        self.write(|producer| {
            let id = id.unwrap_or_else(|| producer.new_id());
            producer.write(&mut turn, Piece::StartCall(id, name))
        })
        .await?;
        let id = turn.last_call_id().expect("the turn has just opened a call").clone();
        Ok(ToolCall { run: self.clone(), turn, id })
    }
}

/// An open message: the assistant's text, or its reasoning.
///
/// ```
/// # async fn agent(run: agui_server::Run) -> Result<(), agui_server::AgentError> {
/// let mut answer = run.text().await?;
/// for delta in ["Hel", "lo"] {
///     answer.push(delta).await?;
/// }
/// answer.end().await
/// # }
/// ```
#[derive(Debug)]
pub struct Text {
    run: Run,
    turn: Turn,
    id: MessageId,
    is_reasoning: bool,
}

impl Text {
    /// The message's id.
    pub fn id(&self) -> &MessageId {
        &self.id
    }

    /// Appends text.
    pub async fn push(&mut self, delta: impl Into<Delta>) -> Result<(), AgentError> {
        let event = if self.is_reasoning {
            Event::reasoning_message_content(&self.id, delta)
        } else {
            Event::text_message_content(&self.id, delta)
        };
        self.run.write(|producer| producer.send(self.run.attribute(event))).await
    }

    /// Closes the message.
    pub async fn end(mut self) -> Result<(), AgentError> {
        self.run.write(|producer| producer.end_turn(&mut self.turn)).await?;
        Ok(())
    }
}

/// A tool call.
///
/// ```
/// # async fn agent(run: agui_server::Run) -> Result<(), agui_server::AgentError> {
/// let mut call = run.tool_call("search").await?;
/// call.arguments(serde_json::json!({ "query": "rust" })).await?;
/// call.result("3 hits").await
/// # }
/// ```
#[derive(Debug)]
pub struct ToolCall {
    run: Run,
    turn: Turn,
    id: ToolCallId,
}

impl ToolCall {
    /// The call's id, as the client knows it.
    pub fn id(&self) -> &ToolCallId {
        &self.id
    }

    /// Appends to the arguments, as the model writes them.
    pub async fn push(&mut self, delta: impl Into<Delta>) -> Result<(), AgentError> {
        let event = self.run.attribute(Event::tool_call_args(&self.id, delta));
        self.run.write(|producer| producer.send(event)).await
    }

    /// Sends all the arguments at once, and ends them.
    pub async fn arguments(&mut self, arguments: impl Serialize) -> Result<(), AgentError> {
        let event = Event::tool_call_args(&self.id, serde_json::to_string(&arguments)?);
        let send = self.run.write(|producer| {
            producer.send(self.run.attribute(event))?;
            producer.end_turn(&mut self.turn)?;
            Ok(())
        });
        send.await
    }

    /// Ends the arguments, which are `{}` if none were sent. Without a result, the call is the front
    /// end's to run.
    pub async fn end(&mut self) -> Result<(), AgentError> {
        self.run.write(|producer| producer.end_turn(&mut self.turn)).await?;
        Ok(())
    }

    /// Ends the arguments if they are open, and answers the call. If the result is refused for its
    /// size, send a shorter one or [`fail`](Self::fail).
    pub async fn result(&self, content: impl Into<Content>) -> Result<(), AgentError> {
        self.run.tool_result(&self.id, content).await
    }

    /// Answers a call that failed or was given up, so that it is not left to the front end.
    ///
    /// The result, which the model and the user read, is the text of
    /// [`with_message`](AgentError::with_message), or else says that the tool failed. The error's
    /// own text goes only to the log.
    pub async fn fail(&self, error: impl Into<AgentError>) -> Result<(), AgentError> {
        self.run.tool_failure(&self.id, error).await?;
        Ok(())
    }
}

/// An open phase of the run.
///
/// ```
/// # async fn agent(run: agui_server::Run) -> Result<(), agui_server::AgentError> {
/// let step = run.step("research").await?;
/// run.say("Reading the sources.").await?;
/// step.end().await
/// # }
/// ```
#[derive(Debug)]
pub struct Step {
    run: Run,
    name: String,
}

impl Step {
    /// Closes the step.
    pub async fn end(self) -> Result<(), AgentError> {
        self.run.send(Event::step_finished(self.name)).await
    }
}

/// An invocation of a subagent. It has all the methods of a [`Run`].
///
/// ```
/// # async fn agent(run: agui_server::Run) -> Result<(), agui_server::AgentError> {
/// let researcher = run.subagent("researcher").await?;
/// researcher.say("Two sources agree.").await?;
/// researcher.end().await
/// # }
/// ```
#[derive(Debug)]
pub struct Subagent {
    run: Run,
    id: SubagentRunId,
}

impl Subagent {
    /// The invocation's id.
    pub fn id(&self) -> &SubagentRunId {
        &self.id
    }

    /// Ends the invocation.
    pub async fn end(self) -> Result<(), AgentError> {
        self.run.send(Event::subagent_finished(self.id)).await
    }

    /// Ends the invocation as failed; the run goes on. The error's detail goes only to the log.
    pub async fn fail(self, error: impl Into<AgentError>) -> Result<(), AgentError> {
        let error = error.into();
        tracing::warn!(%error, "a subagent failed");
        let mut event = SubagentError::new(self.id, &error.event().message);
        event.code.clone_from(&error.event().code);
        self.run.send(event).await
    }
}

impl Deref for Subagent {
    type Target = Run;

    fn deref(&self) -> &Run {
        &self.run
    }
}
