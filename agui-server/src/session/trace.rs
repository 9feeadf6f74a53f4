//! The spans of a run, of its calls to models and of its tools.
//!
//! Fields have the names of OpenTelemetry's GenAI conventions, and those that begin with `otel.` are
//! read by `tracing-opentelemetry`. No field holds what a person, a model or a tool has said.

use std::time::Duration;

use agui_core::outcome::TokenUsage;
use agui_core::{ErrorCode, Event, RunInput, StopReason, ToolCallId};
use foldhash::HashMap;
use tokio::time::Instant;
use tracing::Span;
use tracing::field::Empty;

use super::key::RunKey;
use super::outcome::RunOutcome;
use crate::error::AgentError;

#[derive(Debug, Default)]
pub(crate) struct RunTrace {
    run: Option<Span>,
    /// The calls whose arguments are being written, with their tool's name.
    names: HashMap<ToolCallId, String>,
    /// The calls that wait for their result.
    tools: HashMap<ToolCallId, Span>,
}

impl RunTrace {
    pub(super) fn start(key: RunKey, input: &RunInput) -> Self {
        // At this level, so that an error in any log says which run it belongs to.
        let run = tracing::error_span!(
            "run",
            otel.name = "invoke_agent",
            otel.status_code = Empty,
            gen_ai.operation.name = "invoke_agent",
            gen_ai.conversation.id = input.thread_id.as_str(),
            agui.run.id = input.run_id.as_str(),
            agui.run.key = %key,
            agui.outcome = Empty,
            "error.type" = Empty,
            gen_ai.usage.input_tokens = Empty,
            gen_ai.usage.output_tokens = Empty,
            gen_ai.response.time_to_first_chunk = Empty,
        );
        Self { run: (!run.is_disabled()).then_some(run), ..Self::default() }
    }

    pub fn span(&self) -> Span {
        self.run.clone().unwrap_or_else(Span::none)
    }

    /// A tool's span lasts from the end of its arguments to its result, whoever sends those.
    #[inline]
    pub(super) fn note_event(&mut self, event: &Event) {
        if self.run.is_none() {
            return;
        }
        match event {
            Event::ToolCallStart(start) => {
                self.names.insert(start.tool_call_id.clone(), start.tool_call_name.clone());
            }
            Event::ToolCallEnd(end) => {
                if let Some(name) = self.names.remove(&end.tool_call_id) {
                    self.tool(&end.tool_call_id, &name);
                }
            }
            Event::ToolCallResult(result) => {
                if let Some(span) = self.tools.remove(&result.tool_call_id) {
                    span.record("agui.outcome", "answered");
                }
            }
            _ => {}
        }
    }

    pub fn tool(&mut self, id: &ToolCallId, name: &str) -> Span {
        let Some(run) = &self.run else { return Span::none() };
        let span = self.tools.entry(id.clone()).or_insert_with(|| {
            tracing::info_span!(
                parent: run,
                "tool",
                otel.name = format!("execute_tool {name}"),
                otel.status_code = Empty,
                gen_ai.operation.name = "execute_tool",
                gen_ai.tool.name = name,
                gen_ai.tool.call.id = id.as_str(),
                agui.outcome = Empty,
                "error.type" = Empty,
            )
        });
        span.clone()
    }

    pub fn fail_tool(&mut self, id: &ToolCallId) {
        if let Some(name) = self.names.remove(id) {
            self.tool(id, &name);
        }
        if let Some(span) = self.tools.remove(id) {
            record_failure(&span, None);
        }
    }

    pub fn end(self, outcome: &RunOutcome, usage: &[TokenUsage], first_token: Option<Duration>) {
        let Some(run) = self.run else { return };
        for tool in self.tools.into_values() {
            tool.record("agui.outcome", "unanswered");
        }
        if let RunOutcome::Failed(error) = outcome {
            record_failure(&run, error.event().code.as_ref());
        } else {
            run.record("agui.outcome", outcome.to_string());
        }
        Tokens::of(usage).record(&run);
        run.record("gen_ai.response.time_to_first_chunk", first_token.map(|t| t.as_secs_f64()));
    }
}

/// The span of one call to a model. One that is dropped before its [`end`](Self::end) was abandoned.
#[derive(Debug)]
pub(crate) struct ModelTrace {
    /// `None` if nobody is listening.
    span: Option<Span>,
    /// When the call began, until its first chunk has come.
    waiting_since: Option<Instant>,
    tokens: Tokens,
    has_ended: bool,
}

impl ModelTrace {
    pub fn start() -> Self {
        let span = tracing::info_span!(
            "model",
            otel.name = "chat",
            otel.kind = "client",
            otel.status_code = Empty,
            gen_ai.operation.name = "chat",
            gen_ai.provider.name = Empty,
            gen_ai.request.model = Empty,
            gen_ai.response.model = Empty,
            gen_ai.response.finish_reasons = Empty,
            agui.outcome = Empty,
            "error.type" = Empty,
            gen_ai.usage.input_tokens = Empty,
            gen_ai.usage.output_tokens = Empty,
            gen_ai.response.time_to_first_chunk = Empty,
        );
        let mut trace = Self::none();
        if !span.is_disabled() {
            trace.span = Some(span);
            trace.waiting_since = Some(Instant::now());
        }
        trace
    }

    pub fn none() -> Self {
        Self { span: None, waiting_since: None, tokens: Tokens::default(), has_ended: false }
    }

    #[inline]
    pub fn note_chunk(&mut self) {
        if let (Some(span), Some(since)) = (&self.span, self.waiting_since.take()) {
            span.record("gen_ai.response.time_to_first_chunk", since.elapsed().as_secs_f64());
        }
    }

    /// For a model whose answer comes as the events of a run.
    #[inline]
    pub fn note_event(&mut self, event: &Event) {
        let Some(span) = &self.span else { return };
        let usage = match event {
            Event::RunStarted(_) => return,
            Event::RunFinished(finished) => {
                span.record("agui.outcome", "answered");
                &finished.usage
            }
            Event::RunError(error) => {
                record_failure(span, error.code.as_ref());
                &error.usage
            }
            _ => return self.note_chunk(),
        };
        self.has_ended = true;
        for usage in usage {
            self.add_usage(usage);
        }
    }

    #[cfg(feature = "adapters")]
    pub fn name_request(&self, provider: &str, model: &str) {
        if let Some(span) = &self.span {
            span.record("otel.name", format!("chat {model}"));
            span.record("gen_ai.provider.name", provider);
            span.record("gen_ai.request.model", model);
        }
    }

    pub fn add_usage(&mut self, usage: &TokenUsage) {
        self.name_model(usage);
        self.tokens.add(usage);
    }

    /// Counts the tokens that `write` adds to the run as this call's.
    #[cfg(feature = "adapters")]
    #[inline]
    pub fn measure<T>(
        &mut self,
        producer: &mut agui_core::Producer,
        write: impl FnOnce(&mut agui_core::Producer) -> T,
    ) -> T {
        if self.span.is_none() {
            return write(producer);
        }
        let counts = |usage: &TokenUsage| (usage.input_tokens, usage.output_tokens);
        let before = Vec::from_iter(producer.usage().iter().map(counts));
        let written = write(producer);
        for (index, total) in producer.usage().iter().enumerate() {
            let (input, output) = before.get(index).copied().unwrap_or_default();
            if counts(total) != (input, output) {
                let mut added = total.clone();
                added.input_tokens = total.input_tokens.map(|now| now - input.unwrap_or(0));
                added.output_tokens = total.output_tokens.map(|now| now - output.unwrap_or(0));
                self.add_usage(&added);
            }
        }
        written
    }

    pub fn end(&mut self, result: Result<&StopReason, &AgentError>) {
        let Some(span) = &self.span else { return };
        if let Ok(stop) = result {
            span.record("gen_ai.response.finish_reasons", stop.as_str());
        }
        if self.has_ended {
            return;
        }
        self.has_ended = true;
        match result {
            Ok(StopReason::Failed) => record_failure(span, None),
            Ok(_) => _ = span.record("agui.outcome", "answered"),
            Err(error) => record_failure(span, error.event().code.as_ref()),
        }
    }

    fn name_model(&self, usage: &TokenUsage) {
        if let Some(span) = &self.span {
            span.record("gen_ai.provider.name", usage.provider.as_deref());
            span.record("gen_ai.response.model", usage.model.as_deref());
        }
    }
}

impl Drop for ModelTrace {
    fn drop(&mut self) {
        let Some(span) = &self.span else { return };
        self.tokens.record(span);
        if !self.has_ended {
            span.record("agui.outcome", "abandoned");
        }
    }
}

/// A count that nobody has reported is unknown, and not zero.
#[derive(Debug, Default)]
struct Tokens {
    input: Option<u64>,
    output: Option<u64>,
}

impl Tokens {
    fn of(usages: &[TokenUsage]) -> Self {
        let mut tokens = Self::default();
        for usage in usages {
            tokens.add(usage);
        }
        tokens
    }

    fn add(&mut self, usage: &TokenUsage) {
        for (sum, count) in
            [(&mut self.input, usage.input_tokens), (&mut self.output, usage.output_tokens)]
        {
            if let Some(count) = count {
                *sum = Some(sum.unwrap_or(0).saturating_add(count));
            }
        }
    }

    /// OpenTelemetry has only signed integers, and would get an unsigned one as text.
    fn record(&self, span: &Span) {
        span.record("gen_ai.usage.input_tokens", self.input.map(u64::cast_signed));
        span.record("gen_ai.usage.output_tokens", self.output.map(u64::cast_signed));
    }
}

fn record_failure(span: &Span, code: Option<&ErrorCode>) {
    span.record("agui.outcome", "failed");
    span.record("otel.status_code", "error");
    span.record("error.type", code.map_or("_OTHER", ErrorCode::as_str));
}
