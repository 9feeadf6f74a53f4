//! What a recording speaks, and its way into a consumer.

use agui_adapters::{Adapter, ErrorKind};
use agui_core::{Consumer, Ending, Event, Producer, Report, Rule, RunInput, Violation};

use crate::command::terminal;
use crate::container::Container;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    AgUi,
    Compact,
    Protobuf,
    /// `astream_events` of LangChain or LangGraph.
    Langchain,
    /// Chat Completions chunks.
    Openai,
    /// The events of OpenAI's Responses API.
    OpenaiResponses,
    /// The events of Anthropic's Messages API.
    Anthropic,
    /// The chunks of Gemini's `streamGenerateContent`.
    Gemini,
    /// The UI message stream of the Vercel AI SDK.
    AiSdk,
}

/// Reads the bytes of a recording in any format.
pub struct Recording {
    pub consumer: Consumer,
    container: Container,
    adapter: Option<Adapter>,
    has_payloads: bool,
}

impl Recording {
    pub fn new(format: Format, input: &RunInput) -> Self {
        let (thread_id, run_id) = (&input.thread_id, &input.run_id);
        let adapt = |format: agui_adapters::Format| {
            Some(Adapter::new(format, Producer::new(thread_id, run_id).with_input(input)))
        };
        let (consumer, adapter) = match format {
            Format::AgUi | Format::Protobuf => (Consumer::new(), None),
            Format::Compact => (Consumer::compact(thread_id, run_id), None),
            Format::Langchain => (Consumer::new(), adapt(agui_adapters::Format::LangChain)),
            Format::Openai => (Consumer::new(), adapt(agui_adapters::Format::OpenAi)),
            Format::OpenaiResponses => {
                (Consumer::new(), adapt(agui_adapters::Format::OpenAiResponses))
            }
            Format::Anthropic => (Consumer::new(), adapt(agui_adapters::Format::Anthropic)),
            Format::Gemini => (Consumer::new(), adapt(agui_adapters::Format::Gemini)),
            Format::AiSdk => (Consumer::new(), adapt(agui_adapters::Format::AiSdk)),
        };
        let container =
            if matches!(format, Format::Protobuf) { Container::protobuf } else { Container::new };
        let container = container(consumer.limits().event_size);
        Self {
            consumer: consumer.with_conversation(input),
            container,
            adapter,
            has_payloads: false,
        }
    }

    pub fn push(&mut self, chunk: &[u8]) {
        let Self { consumer, container, adapter, has_payloads } = self;
        let pushed = match adapter {
            Some(adapter) => container.unpack(chunk, |container, body| {
                hand_over(adapter.push_bytes(body), adapter, consumer);
                // The container can say why a file has no event, so it reads up to the first.
                if *has_payloads {
                    return Ok(());
                }
                container.push_body(body, &mut |_, _| *has_payloads = true)
            }),
            None => container.push(chunk, &mut |json, _| {
                *has_payloads = true;
                consumer.push_json(json);
            }),
        };
        if let Err(error) = pushed {
            consumer.push_error(error);
        }
    }

    /// Reports, and says on standard error why a truncated recording had no event, if it had none.
    pub fn finish(self) -> Report {
        for (kind, count) in self.adapter.iter().flat_map(Adapter::skipped) {
            eprintln!("agui: skipped: {} ({count})", terminal::line(kind));
        }
        let report = self.consumer.finish();
        if !self.has_payloads && report.ending == Ending::Truncated {
            eprintln!(
                "agui: found no whole event; {}",
                terminal::line(&self.container.why_empty())
            );
        }
        report
    }

    pub fn end(&mut self) {
        let rest = self.container.rest();
        match &mut self.adapter {
            Some(adapter) => hand_over(adapter.end(""), adapter, &mut self.consumer),
            None if self.container.is_in_binary_frame() => self.consumer.cut(),
            None => self.consumer.end(&rest),
        }
    }
}

/// A cut or malformed recording gets the verdict that it would in AG-UI, and is no failed run.
fn hand_over(
    result: Result<(), agui_adapters::Error>,
    adapter: &mut Adapter,
    consumer: &mut Consumer,
) {
    for event in adapter.drain() {
        match (&event, &result) {
            (Event::RunError(_), Err(error)) if error.kind() == ErrorKind::Cut => {}
            (Event::RunError(_), Err(error)) if error.kind() == ErrorKind::Malformed => {
                let advice = error.likely_format().map(|name| format!("; pass `--from {name}`"));
                let message = format_args!("{error}{}", advice.unwrap_or_default());
                consumer.push_error(Violation::new(
                    error.rule().unwrap_or(Rule::InvalidJson),
                    "",
                    message,
                ));
            }
            (Event::RunError(_), Err(error)) => {
                eprintln!("agui: upstream error: {}", terminal::safe(&error.to_string()));
                consumer.push(event);
            }
            _ => consumer.push(event),
        }
    }
}
