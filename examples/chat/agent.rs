//! The loop: ask the model, run the tools that it calls, and ask again.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;

use agui_adapters::Format;
use agui_core::message::ToolCall;
use agui_core::outcome::Interrupt;
use agui_core::{Answer, Event, Message, RunInput};
use agui_schema::{Registry, SchemaError};
use agui_server::{AgentError, Run, relay};
use futures_util::TryStreamExt;
use uuid::Uuid;

use crate::model::Model;
use crate::tools::{self, Verdict};

const MAX_TURNS: usize = 8;

pub struct Agent {
    model: Model,
    components: Registry,
}

impl Agent {
    pub fn new(model: Model) -> Result<Self, SchemaError> {
        Ok(Self { model, components: tools::components()? })
    }

    /// Stop drops this future, and with it the model's connection.
    pub async fn run(self: Arc<Self>, mut input: RunInput, run: Run) -> Result<(), AgentError> {
        input.tools = [tools::definitions(), self.components.tools()].concat();
        for _ in 0..MAX_TURNS {
            let mut is_paused = false;
            for call in unanswered(&input.messages) {
                let verdict = if self.is_component(&call.function.name) {
                    tools::shown(&self.components.render(&call.function.arguments))
                } else {
                    tools::call(&call.function, input.answer_to(&call.id))
                };
                let result = match verdict {
                    Verdict::Done(result) => {
                        run.tool_result(&call.id, result.as_str()).await?;
                        result
                    }
                    Verdict::Ask(question) => {
                        let interrupt = Interrupt::new(call.id.as_str(), "tool_call");
                        run.interrupt(interrupt.tool_call_id(&call.id).message(question));
                        is_paused = true;
                        continue;
                    }
                };
                input.messages.push(Message::tool(Uuid::new_v4().to_string(), call.id, result));
            }
            if is_paused {
                return Ok(());
            }
            input.resume = None;
            let answer = self.turn(&input, &run).await?;
            input.messages.extend(answer.messages);
            if answer.calls.is_empty() {
                return Ok(());
            }
        }
        Err("the model keeps calling tools".into())
    }

    /// Streams one answer. A call of a component is also drawn.
    async fn turn(&self, input: &RunInput, run: &Run) -> Result<Answer, AgentError> {
        let mut events = pin!(relay(Format::OpenAi, self.model.ask(input).await?));
        let mut turn = run.turn();
        let mut drawing = HashMap::new();
        while let Some(event) = events.try_next().await? {
            match &event {
                Event::ToolCallStart(start) if self.is_component(&start.tool_call_name) => {
                    drawing
                        .insert(start.tool_call_id.clone(), run.component(&self.components).await?);
                }
                Event::ToolCallArgs(args)
                    if let Some(component) = drawing.get_mut(&args.tool_call_id) =>
                {
                    component.push(&args.delta).await?;
                }
                Event::ToolCallEnd(end)
                    if let Some(component) = drawing.remove(&end.tool_call_id) =>
                {
                    component.end().await?;
                }
                _ => {}
            }
            turn.send(event).await?;
        }
        turn.end().await
    }

    fn is_component(&self, name: &str) -> bool {
        self.components.names().any(|known| known == name)
    }
}

/// The calls since the user last spoke that have no result. Older ones were stopped.
fn unanswered(messages: &[Message]) -> Vec<ToolCall> {
    let mut calls: Vec<ToolCall> = Vec::new();
    for message in messages {
        match message {
            Message::User(_) => calls.clear(),
            Message::Tool(result) => calls.retain(|call| call.id != result.tool_call_id),
            _ => calls.extend_from_slice(message.tool_calls()),
        }
    }
    calls
}
