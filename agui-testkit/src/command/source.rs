//! The file that a command reads.

use std::fs::File;
use std::io::{self, Read};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use agui_core::{Limits, RunInput};
use anyhow::{Context, Result};

/// An error that is the input's fault, rather than the user's or the machine's.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadInput(pub String);

#[derive(clap::Args)]
pub struct Source {
    /// The file to read, or `-` for standard input.
    file: PathBuf,
    /// Feed the decoder this many bytes at a time.
    #[arg(long, value_name = "N")]
    chunk: Option<NonZeroUsize>,
}

impl Source {
    pub fn of(file: impl Into<PathBuf>) -> Self {
        Self { file: file.into(), chunk: None }
    }

    pub fn chunk_size(&self) -> usize {
        self.chunk.map_or(usize::MAX, NonZeroUsize::get)
    }

    /// Hands over bytes as they arrive, until the input ends or `each` returns false.
    pub fn for_each_chunk(&self, mut each: impl FnMut(&[u8]) -> Result<bool>) -> Result<()> {
        let cannot_read = || format!("cannot read {}", self.file.display());
        let mut reader: Box<dyn Read> = match self.file.to_str() {
            Some("-") => Box::new(io::stdin().lock()),
            _ => Box::new(File::open(&self.file).with_context(cannot_read)?),
        };
        let mut buffer = vec![0; 64 << 10];
        loop {
            let length = reader.read(&mut buffer).with_context(cannot_read)?;
            if length == 0 {
                return Ok(());
            }
            for chunk in buffer[..length].chunks(self.chunk_size()) {
                if !each(chunk)? {
                    return Ok(());
                }
            }
        }
    }
}

/// Reads a file, or standard input for `-`, without the byte-order mark that some editors write.
pub fn read_text(path: &Path) -> Result<String> {
    let text = match path.to_str() {
        Some("-") => io::read_to_string(io::stdin()),
        _ => std::fs::read_to_string(path),
    };
    let text = text.with_context(|| format!("cannot read {}", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}').into())
}

pub fn read_input(path: &Path) -> Result<RunInput> {
    let parsed = RunInput::from_json(&read_text(path)?, &Limits::default());
    let (input, warnings) =
        parsed.map_err(|error| BadInput(format!("{}: {error}", path.display())))?;
    for warning in warnings {
        eprintln!("agui: {}: {warning}", path.display());
    }
    Ok(input)
}
