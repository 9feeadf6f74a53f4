//! One run of an agent: settle what the last run left, then ask the model and run its tools in rounds.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::SystemTime;

use agui_core::content::Content;
use agui_core::input::ResumeStatus;
use agui_core::message::ToolCall;
use agui_core::outcome::Interrupt;
use agui_core::{Message, RunInput, StopReason};
use agui_server::{Admission, AgentError, Endpoint, Run};
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use tracing::Instrument;
use uuid::Uuid;

use crate::agent::Agent;
use crate::approvals::{Decision, NOT_WAITING, NOT_WAITING_CODE};
use crate::tool::Work;

const MAX_PARALLEL_CALLS: usize = 32;

/// What becomes of a call.
enum Plan {
    Run(Work),
    Answer(String),
    /// The model is told this, as an error.
    Refuse(String),
    /// A person or the front end will answer it, in a later run.
    Wait,
}

/// Serving.
impl Agent {
    /// The agent as a service. Add [`threads`](Endpoint::threads) to save its conversations.
    pub fn endpoint(self) -> Endpoint {
        let capabilities = self.capabilities();
        let (approvals, agent) = (self.approvals.clone(), Arc::new(self));
        let run = move |input, run| {
            let agent = agent.clone();
            async move { agent.run(input, run).await }
        };
        Endpoint::new(run).capabilities(capabilities).on_start(move |run: Admission| {
            let checked = match &run.input.resume {
                Some(answers) if !run.has_thread() => {
                    approvals.check(&run.input.thread_id, answers)
                }
                _ => Ok(()),
            };
            std::future::ready(checked.map(|()| run))
        })
    }

    /// Runs the agent, for an [`Endpoint`] of your own that does more before or after it.
    pub async fn run(&self, input: RunInput, run: Run) -> Result<(), AgentError> {
        let mut turn = Turn { agent: self, input, run };
        turn.offer_tools();
        turn.choose_instructions();
        if turn.settle().await? {
            return Ok(());
        }
        for _ in 0..self.max_rounds {
            if turn.round().await? {
                return Ok(());
            }
        }
        let message = "The assistant took too many steps, and was stopped.";
        Err(AgentError::new("TOO_MANY_ROUNDS").with_message(message))
    }
}

struct Turn<'a> {
    agent: &'a Agent,
    /// The next request to the model.
    input: RunInput,
    run: Run,
}

impl Turn<'_> {
    fn offer_tools(&mut self) {
        let Self { agent, input, .. } = self;
        // A client must not redefine a tool that the server runs.
        input.tools.retain(|tool| !agent.owns(&tool.name));
        input.tools.splice(..0, agent.definitions());
    }

    fn choose_instructions(&mut self) {
        let messages = &mut self.input.messages;
        if !self.agent.trusts_client_instructions {
            messages
                .retain(|message| !matches!(message, Message::System(_) | Message::Developer(_)));
        } else if let Some(thread) = self.run.thread() {
            messages.splice(..0, thread.client_instructions.iter().cloned());
        }
    }

    /// Acts on the answers that the input brings. Returns whether the front end still owes a result.
    async fn settle(&mut self) -> Result<bool, AgentError> {
        let decisions = self.take_decisions()?;
        let is_resumed = !decisions.is_empty();
        let mut plans = Vec::new();
        for Decision { call, answer } in decisions {
            self.restore_call(&call);
            let plan = if answer.is_approved() {
                self.plan(&call, true)
            } else if answer.status == ResumeStatus::Cancelled {
                Plan::Answer("The user did not answer, so this call did not run.".into())
            } else {
                let reason =
                    answer.payload.as_deref().and_then(|payload| payload["reason"].as_str());
                let reason =
                    reason.map(|reason| format!(" They said: {reason:?}")).unwrap_or_default();
                Plan::Answer(format!("The user declined, so this call did not run.{reason}"))
            };
            plans.push((call, plan));
        }
        self.carry_out(plans).await?;

        // Without a word on such a call, the model would take it as never made, and make it again.
        let mut plans = Vec::new();
        for call in unanswered(&self.input.messages) {
            if self.agent.find_tool(&call.function.name).is_some_and(|tool| tool.needs_approval) {
                let thread = self.run.thread();
                let fate = if thread.is_none_or(|thread| thread.approved_calls.contains(&call.id)) {
                    "this call was interrupted, and it is not known whether it took effect"
                } else {
                    "nobody approved this call, so it did not run"
                };
                plans.push((call, Plan::Refuse(fate.into())));
            }
        }
        self.carry_out(plans).await?;

        let messages = &self.input.messages;
        let since_user = messages.rsplit(|message| matches!(message, Message::User(_))).next();
        let waiting = unanswered(since_user.unwrap_or_default());
        let is_mid_turn = is_resumed || matches!(messages.last(), Some(Message::Tool(_)));
        Ok(is_mid_turn && waiting.iter().any(|call| self.is_front_ends(&call.function.name)))
    }

    fn take_decisions(&mut self) -> Result<Vec<Decision>, AgentError> {
        let answers = self.input.resume.take().unwrap_or_default();
        let Some(thread) = self.run.thread() else {
            let decisions = self.agent.approvals.take(&self.input.thread_id, &answers);
            return decisions
                .ok_or_else(|| AgentError::new(NOT_WAITING_CODE).with_message(NOT_WAITING));
        };
        // The history is the stored one, so its calls are as they were shown.
        let waiting = unanswered(&self.input.messages);
        let decide = |(asked, answer): (&Interrupt, _)| {
            let call = waiting.iter().find(|call| Some(&call.id) == asked.tool_call_id.as_ref())?;
            Some(Decision { call: call.clone(), answer })
        };
        Ok(thread.answered.iter().zip(answers).filter_map(decide).collect())
    }

    /// Makes the history say what was shown and approved, whatever the client has sent back.
    fn restore_call(&mut self, shown: &ToolCall) {
        for message in self.input.messages.iter_mut().rev() {
            if let Message::Assistant(message) = message
                && let Some(call) =
                    message.tool_calls.iter_mut().flatten().find(|call| call.id == shown.id)
            {
                call.function = shown.function.clone();
                return;
            }
        }
        let mut message = agui_core::message::AssistantMessage::new(new_id());
        message.tool_calls = Some(vec![shown.clone()]);
        self.input.messages.push(message.into());
    }

    /// Asks the model once, and deals with its calls. Returns whether the run is over.
    async fn round(&mut self) -> Result<bool, AgentError> {
        let Agent { model, components, .. } = self.agent;
        let components = components.names().next().map(|_| components);
        let answer = model.answer_drawing(&self.input, &self.run, components).await?;
        // A call that could not be read is not among `calls`. It has an error as its result already.
        let has_called = answer.messages.iter().any(|message| !message.tool_calls().is_empty());
        self.input.messages.extend(answer.messages);

        let plans = Vec::from_iter(answer.calls.into_iter().map(|call| {
            let plan = self.plan(&call, false);
            (call, plan)
        }));
        let is_waiting = plans.iter().any(|(_, plan)| matches!(plan, Plan::Wait));
        self.carry_out(plans).await?;
        let goes_on = match &answer.stop {
            // Asked again, it would run out of tokens at the same place.
            StopReason::Length => false,
            stop => has_called || stop.as_str() == "pause_turn",
        };
        Ok(is_waiting || !goes_on)
    }

    fn plan(&self, call: &ToolCall, is_approved: bool) -> Plan {
        let name = &call.function.name;
        if self.agent.is_component(name) {
            let shown = self.agent.components.render_call(name, &call.function.arguments);
            return Plan::Answer(match (&shown.component, shown.reasons.first()) {
                (_, None) => "The user sees it.".into(),
                (Some(_), Some(reason)) => format!("The user sees it, after a repair: {reason}"),
                (None, Some(reason)) => format!("The user sees only its text: {reason}"),
            });
        }
        let Some(tool) = self.agent.find_tool(name) else {
            let is_known = self.is_front_ends(name) && !is_approved;
            return if is_known {
                Plan::Wait
            } else {
                Plan::Refuse("there is no such tool".into())
            };
        };
        match tool.prepare(&call.function, &self.run) {
            Err(fault) => Plan::Refuse(format!("the arguments are not valid: {fault:.1000}")),
            Ok(work) if is_approved || !tool.needs_approval => Plan::Run(work),
            Ok(_) => {
                self.ask_for_approval(call);
                Plan::Wait
            }
        }
    }

    fn ask_for_approval(&self, call: &ToolCall) {
        let question = format!("Allow {}?", call.function.name);
        let mut interrupt = Interrupt::approval(new_id(), &call.id).message(question);
        if let Some(time) =
            self.agent.approval_timeout.and_then(|wait| SystemTime::now().checked_add(wait))
        {
            interrupt = interrupt.expires(time);
        }
        if self.run.thread().is_none() {
            self.agent.approvals.ask(&self.input.thread_id, &interrupt, call);
        }
        self.run.interrupt(interrupt);
    }

    /// Each result goes to the client as soon as it exists.
    async fn carry_out(&mut self, plans: Vec<(ToolCall, Plan)>) -> Result<(), AgentError> {
        let results =
            Vec::from_iter(plans.into_iter().map(|(call, plan)| self.result_of(call, plan)));
        let results: Vec<_> =
            stream::iter(results).buffer_unordered(MAX_PARALLEL_CALLS).try_collect().await?;
        self.input.messages.extend(results.into_iter().flatten());
        Ok(())
    }

    async fn result_of(&self, call: ToolCall, plan: Plan) -> Result<Option<Message>, AgentError> {
        let span = self.run.tool_span(&call.id, &call.function.name);
        let result = match plan {
            Plan::Wait => return Ok(None),
            Plan::Answer(text) => Ok(text.into()),
            Plan::Refuse(fault) => Err(told(&fault)),
            Plan::Run(work) => self.work(work).instrument(span).await,
        };
        let error = match result {
            Ok(content) => match self.run.tool_result(&call.id, content.clone()).await {
                Ok(()) => return Ok(Some(Message::tool(new_id(), call.id, content))),
                Err(error) if error.violation().is_none() => return Err(error),
                Err(error) => {
                    told("the tool ran, but its result is too large").with_detail(error.to_string())
                }
            },
            Err(error) => error,
        };
        let text = self.run.tool_failure(&call.id, error).await?;
        Ok(Some(Message::tool(new_id(), call.id, text)))
    }

    async fn work(&self, work: Work) -> Result<Content, AgentError> {
        match tokio::time::timeout(self.agent.tool_timeout, AssertUnwindSafe(work).catch_unwind())
            .await
        {
            Ok(Ok(result)) => result,
            Ok(Err(_)) => Err("the tool panicked".into()),
            Err(_) => {
                Err(told("the tool took too long, and it is not known whether it took effect"))
            }
        }
    }

    fn is_front_ends(&self, name: &str) -> bool {
        !self.agent.owns(name) && self.input.tools.iter().any(|tool| tool.name == name)
    }
}

/// A failure whose cause the model reads. That may quote the arguments, so it stays out of the log.
fn told(fault: &str) -> AgentError {
    let error = AgentError::new("TOOL_ERROR").with_message(format!("Error: {fault}."));
    error.with_detail(fault.split(':').next().unwrap_or_default().to_owned())
}

/// The calls in `messages` that have no result there.
fn unanswered(messages: &[Message]) -> Vec<ToolCall> {
    let mut answered = std::collections::HashSet::new();
    let mut calls = Vec::new();
    for message in messages.iter().rev() {
        if let Message::Tool(result) = message {
            answered.insert(&result.tool_call_id);
        }
        calls.extend(
            message.tool_calls().iter().rev().filter(|call| answered.insert(&call.id)).cloned(),
        );
    }
    calls.reverse();
    calls
}

fn new_id() -> String {
    Uuid::new_v4().to_string()
}
