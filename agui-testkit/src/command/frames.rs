//! `agui frames`.

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use agui_sse::FrameDecoder;
use anyhow::Result;
use serde_json::Value;

use crate::command::source::{BadInput, Source};
use crate::http_head::HttpHead;

/// Print a JSON line for each event that a browser's EventSource would dispatch.
#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    source: Source,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let (mut head, mut decoder) = (HttpHead::default(), FrameDecoder::new());
    let mut out = BufWriter::new(io::stdout().lock());
    let (mut has_bytes, mut has_frames) = (false, false);
    options.source.for_each_chunk(|chunk| {
        has_bytes = true;
        let body = head.skip(chunk).map_err(|refusal| BadInput(refusal.message().into()))?;
        let mut frames = decoder.push(&body);
        while let Some(frame) = frames.next_frame().map_err(|error| BadInput(error.to_string()))? {
            has_frames = true;
            let [event, data, id] = [frame.event, frame.data, frame.id].map(Value::from);
            writeln!(out, r#"{{"event":{event},"data":{data},"id":{id}}}"#)?;
        }
        out.flush()?;
        Ok(true)
    })?;
    if decoder.unfinished().is_some() {
        eprintln!("agui: the last event has no blank line after it, so a browser drops it");
    } else if has_bytes && !has_frames {
        eprintln!(
            "agui: found no event; an SSE stream is UTF-8, and its events have `data:` lines"
        );
    }
    Ok(ExitCode::SUCCESS)
}
