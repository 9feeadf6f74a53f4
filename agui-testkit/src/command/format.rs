//! What a recording speaks, and its way into a consumer.

use agui_adapters::{Adapter, ErrorKind};
use agui_core::{Consumer, Ending, Event, Producer, Report, Rule, RunInput, Violation};

use clap::ValueEnum;

use crate::command::arguments::Wire;
use crate::command::terminal;
use crate::container::Container;
use crate::lines::Ignored;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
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

impl From<Wire> for Format {
    fn from(wire: Wire) -> Self {
        match wire {
            Wire::AgUi => Self::AgUi,
            Wire::Compact => Self::Compact,
            Wire::Protobuf => Self::Protobuf,
        }
    }
}

/// Reads the bytes of a recording in any format.
pub struct Recording {
    pub consumer: Consumer,
    container: Container,
    adapter: Option<Adapter>,
    format: Format,
    first_payload: Option<String>,
    lost: Lost,
}

/// The lines that SSE ignores, and that seem to hold an event.
#[derive(Default)]
pub struct Lost {
    first: Vec<Ignored>,
    count: usize,
}

impl Lost {
    pub fn add(&mut self, lines: Vec<Ignored>) {
        const LISTED: usize = 5;
        self.count += lines.len();
        self.first.extend(lines.into_iter().take(LISTED - self.first.len()));
    }

    /// Names them on standard error, and returns whether there are any.
    pub fn report(&self) -> bool {
        for line in &self.first {
            eprintln!("agui: {}", terminal::line(&describe(line)));
        }
        if self.count > self.first.len() {
            eprintln!("agui: and {} more like it", self.count - self.first.len());
        }
        self.count > 0
    }
}

pub fn describe(Ignored { line, excerpt }: &Ignored) -> String {
    format!("line {line}: {}: {excerpt}", Ignored::violation().message())
}

/// For a recording that could not be read as `chosen`: says on standard error what it seems to be.
pub fn advise(chosen: Format, first_payload: Option<&str>) {
    let Some(payload) = first_payload else {
        if chosen == Format::Protobuf {
            eprintln!("agui: if the file is text, leave out `--from protobuf`");
        }
        return;
    };
    let Some(error) = agui_adapters::Error::wrong_format(payload) else { return };
    if error.likely_format().and_then(|name| Format::from_str(name, false).ok()) != Some(chosen) {
        eprintln!("agui: {error}{}", advice(&error));
    }
}

fn advice(error: &agui_adapters::Error) -> String {
    match error.likely_format() {
        Some(name @ ("ag-ui" | "compact")) => format!("; pass `--from {name}`"),
        Some(name) => format!("; pass `--from {name}` to `agui replay` or `agui convert`"),
        None => "; `--from` has the formats that can be read".into(),
    }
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
            format,
            first_payload: None,
            lost: Lost::default(),
        }
    }

    pub fn push(&mut self, chunk: &[u8]) {
        let Self { consumer, container, adapter, first_payload, lost, .. } = self;
        let pushed = match adapter {
            Some(adapter) => container.unpack(chunk, |container, body| {
                hand_over(adapter.push_bytes(body), adapter, consumer);
                // The container can say why a file has no event, so it reads up to the first.
                if first_payload.is_some() {
                    container.pass_body(body);
                    return Ok(());
                }
                container.push_body(body, &mut |_, _| *first_payload = Some(String::new()))
            }),
            None => container.push(chunk, &mut |json, _| {
                first_payload.get_or_insert_with(|| json.into());
                consumer.push_json(json);
            }),
        };
        lost.add(container.take_lost());
        if let Err(error) = pushed {
            consumer.push_error(error);
        }
    }

    /// Reports, with whether the recording is at fault. Standard error gets what else is known of why.
    pub fn finish(self) -> (Report, bool) {
        for (kind, count) in self.adapter.iter().flat_map(Adapter::skipped) {
            eprintln!("agui: skipped: {} ({count})", terminal::line(kind));
        }
        let report = self.consumer.finish();
        let is_broken = matches!(report.ending, Ending::Rejected(_) | Ending::Truncated);
        // Some providers report an error in such a line, and their adapter has read it.
        let is_upstreams = self.adapter.is_some() && matches!(report.ending, Ending::Failed(_));
        let has_lost_events = !is_upstreams && self.lost.report();
        if is_broken && self.adapter.is_none() {
            advise(self.format, self.first_payload.as_deref());
        }
        if self.first_payload.is_none() && report.ending == Ending::Truncated {
            eprintln!(
                "agui: found no whole event; {}",
                terminal::line(&self.container.why_empty())
            );
        }
        (report, is_broken || has_lost_events)
    }

    pub fn end(&mut self) {
        self.container.end();
        self.lost.add(self.container.take_lost());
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
                let message = format_args!("{error}{}", advice(error));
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
