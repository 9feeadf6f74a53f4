//! `agui schema`.

use std::io::{self, Write};
use std::process::ExitCode;

use agui_schema::protocol;
use anyhow::Result;

use crate::command::arguments::Wire;

/// Print the JSON Schema of an event. The request's schema is among its `$defs`.
#[derive(clap::Args)]
pub struct Options {
    /// Whose schema.
    #[arg(long, value_enum, default_value = "ag-ui")]
    dialect: Wire,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let schema = match options.dialect {
        Wire::AgUi | Wire::Protobuf => protocol::ag_ui(),
        Wire::Compact => protocol::compact(),
    };
    writeln!(io::stdout(), "{schema:#}")?;
    Ok(ExitCode::SUCCESS)
}
