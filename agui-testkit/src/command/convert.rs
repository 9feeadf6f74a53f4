//! `agui convert`.

use std::io::{self, Write};
use std::process::ExitCode;

use agui_core::dialect::{AgUi, AiSdk, Compact, Dialect, Translator};
use agui_core::event::RunError;
use agui_core::{Consumer, Ending, ErrorCode, Event, RunInput};
use anyhow::Result;

use crate::command::format::{Format, Recording};
use crate::command::source::{BadInput, Source};
use crate::command::terminal;

/// Translate a stream, writing each event as soon as it is read.
///
/// If the input breaks a rule or stops early, the output ends with an error event and the exit
/// status is 1.
#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    source: Source,
    /// What the input speaks.
    #[arg(long, value_enum, default_value = "ag-ui")]
    from: Format,
    /// What the output speaks.
    #[arg(long, value_enum, default_value = "ag-ui")]
    to: Target,
    /// Write JSON Lines instead of SSE.
    #[arg(long)]
    jsonl: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Target {
    AgUi,
    Compact,
    /// AG-UI in the protobuf binding.
    Protobuf,
    /// The UI message stream of the Vercel AI SDK.
    AiSdk,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let mut recording = Recording::new(options.from, &RunInput::new("thread", "run", []));
    let dialect: &dyn Dialect = match options.to {
        Target::AgUi | Target::Protobuf => &AgUi,
        Target::Compact => &Compact,
        Target::AiSdk => &AiSdk,
    };
    let translator = dialect.translator();
    let encoding = match (options.to, options.jsonl) {
        (Target::Protobuf, true) => anyhow::bail!("protobuf is not JSON Lines"),
        (Target::Protobuf, false) => Encoding::Protobuf,
        (_, true) => Encoding::Json { translator, before: b"", after: b"\n" },
        (_, false) => Encoding::Json { translator, before: b"data: ", after: b"\n\n" },
    };
    let mut output = Output { encoding, bytes: Vec::new() };
    options.source.for_each_chunk(|chunk| {
        recording.push(chunk);
        Ok(output.take_from(&mut recording.consumer)?)
    })?;
    recording.end();
    output.take_from(&mut recording.consumer)?;

    let (report, is_faulty) = recording.finish();
    for warning in &report.warnings {
        eprintln!("agui: warning: {}", terminal::safe(&warning.to_string()));
    }
    let is_broken = matches!(report.ending, Ending::Rejected(_) | Ending::Truncated);
    if is_broken {
        let code = ErrorCode::ModelError;
        output.write(&RunError::new(code.friendly_message()).code(code).into());
    }
    if let Some(data) = dialect.conventions().last_frame.filter(|_| !options.jsonl) {
        write!(output.bytes, "data: {data}\n\n")?;
    }
    output.flush()?;
    if is_broken {
        return Err(BadInput(report.ending.to_string()).into());
    }
    Ok(ExitCode::from(u8::from(is_faulty)))
}

struct Output {
    encoding: Encoding,
    bytes: Vec<u8>,
}

enum Encoding {
    /// With what goes around each payload.
    Json {
        translator: Box<dyn Translator>,
        before: &'static [u8],
        after: &'static [u8],
    },
    Protobuf,
}

impl Output {
    /// Returns whether the stream is still accepted.
    fn take_from(&mut self, consumer: &mut Consumer) -> io::Result<bool> {
        loop {
            match consumer.next_update() {
                Ok(Some(update)) => self.write(&update.event),
                done => {
                    self.flush()?;
                    return Ok(done.is_ok());
                }
            }
        }
    }

    fn write(&mut self, event: &Event) {
        match &mut self.encoding {
            Encoding::Protobuf => agui_proto::encode_event(event, &mut self.bytes),
            Encoding::Json { translator, before, after } => {
                translator.translate(event, &mut |payload| {
                    self.bytes.extend_from_slice(before);
                    payload.write_json(&mut self.bytes);
                    self.bytes.extend_from_slice(after);
                })
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        let mut stdout = io::stdout().lock();
        stdout.write_all(&self.bytes)?;
        self.bytes.clear();
        stdout.flush()
    }
}
