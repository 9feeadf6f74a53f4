//! The `agui` command.

mod container;
mod convert;
mod format;
mod frames;
mod mock;
mod render;
mod replay;
mod schema;
mod source;
mod terminal;

use std::io;
use std::process::ExitCode;

use clap::Parser;

/// Inspect and test AG-UI streams.
///
/// Exit status: 0 fine, 1 the input or the other side is at fault, 2 wrong usage or I/O.
#[derive(Parser)]
#[command(name = "agui", version)]
enum Command {
    Frames(frames::Options),
    Replay(replay::Options),
    Convert(convert::Options),
    Render(render::Options),
    Schema(schema::Options),
    Mock(mock::Options),
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Dialect {
    AgUi,
    Compact,
}

/// An error that is the input's fault, rather than the user's or the machine's.
#[derive(Debug)]
struct BadInput(String);

impl std::fmt::Display for BadInput {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for BadInput {}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Frames(options) => frames::run(&options),
        Command::Replay(options) => replay::run(&options),
        Command::Convert(options) => convert::run(&options),
        Command::Render(options) => render::run(&options),
        Command::Schema(options) => schema::run(&options),
        Command::Mock(options) => mock::run(&options),
    };
    result.unwrap_or_else(|error| {
        // A reader such as `head` has seen enough.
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
