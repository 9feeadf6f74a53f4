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
        let adapt = |format| Some(Adapter::new(format, Producer::new(thread_id, run_id)));
        let (consumer, adapter) = match format {
            Format::AgUi | Format::Protobuf => (Consumer::new(), None),
            Format::Compact => (Consumer::compact(thread_id, run_id), None),
            Format::Langchain => (Consumer::new(), adapt(agui_adapters::Format::LangChain)),
            Format::Openai => (Consumer::new(), adapt(agui_adapters::Format::OpenAi)),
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
        if let Some(adapter) = adapter {
            adapter.watch(chunk);
        }
        let pushed = container.push(chunk, &mut |json, _| {
            *has_payloads = true;
            match adapter {
                Some(adapter) => hand_over(adapter.push_json(json), adapter, consumer),
                None => consumer.push_json(json),
            }
        });
        if let Err(error) = pushed {
            consumer.push_error(error);
        }
    }

    /// Reports, and says on standard error why a truncated recording had no event, if it had none.
    pub fn finish(self) -> Report {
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
            Some(adapter) => hand_over(adapter.end(&rest), adapter, &mut self.consumer),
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
                consumer.push_error(Violation::new(Rule::InvalidJson, "", error));
            }
            (Event::RunError(_), Err(error)) => {
                eprintln!("agui: upstream error: {}", terminal::safe(&error.to_string()));
                consumer.push(event);
            }
            _ => consumer.push(event),
        }
    }
}
