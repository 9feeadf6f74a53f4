//! `agui frames`.

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use agui_sse::FrameDecoder;
use anyhow::Result;
use serde_json::Value;

use crate::command::format::Lost;
use crate::command::source::{BadInput, Source};
use crate::http_head::HttpHead;
use crate::lines::Lines;
use crate::text::count_lines;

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
    let (mut lines, mut lost, mut line) = (Lines::default(), Lost::default(), 1);
    options.source.for_each_chunk(|chunk| {
        has_bytes = true;
        let body = head.skip(chunk).map_err(|refusal| BadInput(refusal.message().into()))?;
        line += std::mem::take(&mut head.lines);
        lines.push(&body, line);
        line += count_lines(&body);
        lost.add(std::mem::take(&mut lines.lost));
        let mut frames = decoder.push(&body);
        while let Some(frame) = frames.next_frame().map_err(|error| BadInput(error.to_string()))? {
            has_frames = true;
            let [event, data, id] = [frame.event, frame.data, frame.id].map(Value::from);
            writeln!(out, r#"{{"event":{event},"data":{data},"id":{id}}}"#)?;
        }
        out.flush()?;
        Ok(true)
    })?;
    lines.end(line);
    lost.add(lines.lost);
    lost.report();
    if decoder.unfinished().is_some() {
        eprintln!("agui: the last event has no blank line after it, so a browser drops it");
    } else if has_bytes && !has_frames {
        eprintln!(
            "agui: found no event; an SSE stream is UTF-8, and its events have `data:` lines"
        );
    }
    Ok(ExitCode::SUCCESS)
}
