//! The `agui` command.

mod arguments;
mod check;
mod convert;
mod faults;
mod format;
mod frames;
mod mock;
mod render;
mod replay;
mod report;
mod request;
mod rules;
mod schema;
mod script;
mod source;
mod suite;
mod terminal;

use std::io;
use std::process::ExitCode;

use clap::Parser;

use self::source::BadInput;
use crate::cases::{FramingCase, ProtocolCase};

/// Inspect and test AG-UI streams.
///
/// Exit status: 0 fine, 1 the input or the other side is at fault, 2 wrong usage or I/O.
#[derive(Parser)]
#[command(name = "agui", version)]
enum Command {
    Check(check::Options),
    Rules(rules::Options),
    /// Serve each protocol case to a client program, and check what it sends and reports.
    TestClient(suite::Options),
    /// Serve each framing case to an SSE parser program, and check the events that it prints.
    TestParser(suite::Options),
    Frames(frames::Options),
    Replay(replay::Options),
    Convert(convert::Options),
    Request(request::Options),
    Render(render::Options),
    Schema(schema::Options),
    Mock(mock::Options),
}

/// Runs the command with the arguments of this process.
pub fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Check(options) => check::run(&options),
        Command::Rules(options) => rules::run(&options),
        Command::TestClient(options) => suite::run::<ProtocolCase>(&options),
        Command::TestParser(options) => suite::run::<FramingCase>(&options),
        Command::Frames(options) => frames::run(&options),
        Command::Replay(options) => replay::run(&options),
        Command::Convert(options) => convert::run(&options),
        Command::Request(options) => request::run(&options),
        Command::Render(options) => render::run(&options),
        Command::Schema(options) => schema::run(&options),
        Command::Mock(options) => mock::run(&options),
    };
    result.unwrap_or_else(|error| {
        // A reader such as `head` has seen enough of a stream. A verdict goes through `terminal::Output`.
        if error
            .downcast_ref::<io::Error>()
            .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
        {
            return ExitCode::SUCCESS;
        }
        eprintln!("agui: {}", terminal::safe(&format!("{error:#}")));
        ExitCode::from(if error.is::<BadInput>() { 1 } else { 2 })
    })
}
