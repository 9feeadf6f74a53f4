//! `agui replay`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use agui_core::{Consumer, Ending, Event, Message, Report, RunInput, Status, ToJson};
use anyhow::Result;
use serde_json::json;

use crate::command::format::{Format, Recording};
use crate::command::source::{Source, read_input};
use crate::command::terminal;

/// Read a recorded stream as a client would, and print the conversation.
///
/// The stream may be SSE, JSON Lines or a JSON array. The exit status is 1 if it breaks a rule,
/// stops before its run ends, or has events in lines that SSE ignores.
#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    source: Source,
    /// Print the outcome, warnings, events, messages and state as one JSON object.
    #[arg(long)]
    json: bool,
    /// The request that the stream answers, whose messages and state it starts from.
    #[arg(long, value_name = "RUN_INPUT.json")]
    input: Option<PathBuf>,
    /// What the stream speaks.
    #[arg(long, value_enum, default_value = "ag-ui")]
    from: Format,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let input = match &options.input {
        Some(path) => read_input(path)?,
        None => RunInput::new("thread", "run", []),
    };
    let mut recording = Recording::new(options.from, &input);
    let mut delivered = Delivered { json: options.json.then(Vec::new), ..Delivered::default() };

    options.source.for_each_chunk(|chunk| {
        recording.push(chunk);
        Ok(delivered.take_from(&mut recording.consumer))
    })?;
    recording.end();
    delivered.take_from(&mut recording.consumer);
    let (report, is_faulty) = recording.finish();

    let mut out = terminal::Output::new();
    match &delivered.json {
        Some(events) => print_json(&report, events, delivered.run_error.as_deref(), &mut out)?,
        None => print_text(&report, &mut out)?,
    }
    out.flush()?;
    Ok(ExitCode::from(u8::from(is_faulty)))
}

#[derive(Default)]
struct Delivered {
    /// The events, with commas between them.
    json: Option<Vec<u8>>,
    run_error: Option<String>,
}

impl Delivered {
    /// Returns whether the stream is still accepted.
    fn take_from(&mut self, consumer: &mut Consumer) -> bool {
        loop {
            let event = match consumer.next_update() {
                Ok(Some(update)) => update.event,
                done => return done.is_ok(),
            };
            if let Some(json) = &mut self.json {
                if !json.is_empty() {
                    json.push(b',');
                }
                event.write_json(json);
            }

            if let Event::RunError(error) = event {
                self.run_error = Some(error.message);
            }
        }
    }
}

fn print_json(
    report: &Report,
    events: &[u8],
    run_error: Option<&str>,
    out: &mut impl Write,
) -> io::Result<()> {
    let (outcome, error) = match &report.ending {
        Ending::Rejected(error) => ("failed", Some(error.to_string())),
        Ending::Truncated => ("truncated", None),
        _ => ("completed", None),
    };
    let warnings: Vec<_> = report.warnings.iter().map(ToString::to_string).collect();
    let (error, run_error, warnings) = (json!(error), json!(run_error), json!(warnings));
    write!(
        out,
        r#"{{"outcome":"{outcome}","error":{error},"runError":{run_error},"warnings":{warnings},"events":["#
    )?;
    out.write_all(events)?;
    out.write_all(br#"],"messages":"#)?;
    serde_json::to_writer(&mut *out, report.conversation.messages())?;
    writeln!(out, r#","state":{}}}"#, report.conversation.state_json())
}

fn print_text(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let conversation = &report.conversation;
    let mut block = |heading: &str, body: &str| {
        writeln!(out, "{}", terminal::safe(&heading.replace('\n', " ")))?;
        for line in body.lines() {
            writeln!(out, "  {}", terminal::safe(line))?;
        }
        io::Result::Ok(())
    };
    let note = |status| if status == Status::Done { String::new() } else { format!(" ({status})") };
    for message in conversation.messages() {
        let mut body = match message {
            Message::Activity(activity) => {
                format!("{} {}", activity.activity_type, activity.content)
            }
            _ => message.text().into_owned(),
        };
        for call in message.tool_calls() {
            if !body.is_empty() {
                body.push('\n');
            }
            let status = note(conversation.tool_call_status(call));
            body += &format!("→ {}({}){status}", call.function.name, call.function.arguments);
        }
        block(&format!("{}{}:", message.role(), note(conversation.status(message))), &body)?;
    }
    if *conversation.state() != json!({}) {
        block("state:", &format!("{:#}", conversation.state()))?;
    }
    for warning in &report.warnings {
        block(&format!("warning: {warning}"), "")?;
    }
    block(&report.ending.to_string(), "")
}
