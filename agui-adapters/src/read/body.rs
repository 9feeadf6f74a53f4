//! Finds the payloads in a response's bytes, which are SSE unless they start as JSON does.

use agui_core::Violation;
use agui_sse::{FrameDecoder, JsonValues};

use super::payloads::{DONE, Payloads};
use crate::error::Error;

pub(super) const UNNAMED_EVENT: &str = "message";

#[derive(Debug, Default)]
pub(super) enum Body {
    /// Nothing but white space has come.
    #[default]
    Unknown,
    Sse(Box<FrameDecoder>),
    /// JSON Lines, a body that is not streamed, or Gemini's array.
    Json(JsonValues),
}

impl Body {
    pub fn push(&mut self, mut chunk: &[u8], max_size: usize, payloads: &mut Payloads) {
        if let Self::Unknown = self {
            chunk = chunk.trim_ascii_start();
            *self = match chunk.first() {
                None => return,
                Some(b'{' | b'[') => Self::Json(JsonValues::default()),
                Some(_) => Self::Sse(Box::new(FrameDecoder::new().with_max_size(max_size))),
            };
        }
        let is_too_large = match self {
            Self::Unknown => false,
            Self::Sse(decoder) => push_sse(decoder, chunk, payloads).is_none(),
            Self::Json(values) => {
                values.push(chunk, |json, _| payloads.push(UNNAMED_EVENT, json));
                values.unfinished().len() > max_size
            }
        };
        if is_too_large {
            payloads.fail(Violation::too_large(max_size).into());
        }
    }

    /// Returns the payload that was begun and not ended, with the name of its event.
    pub fn end(&mut self) -> (String, String) {
        match self {
            Self::Sse(decoder) => {
                let unfinished = decoder.unfinished();
                // This ends a last line that is stray.
                _ = decoder.push(b"\n").next_frame();
                unfinished
                    .map(|frame| (frame.event().into(), frame.into_data()))
                    .unwrap_or_default()
            }
            Self::Json(values) => {
                (UNNAMED_EVENT.into(), String::from_utf8_lossy(values.unfinished()).into())
            }
            Self::Unknown => Default::default(),
        }
    }

    pub fn stray_error(&self) -> Option<Error> {
        match self {
            Self::Sse(decoder) => stray_error(decoder),
            _ => None,
        }
    }
}

/// Returns `None` if a frame is too large.
fn push_sse(decoder: &mut FrameDecoder, chunk: &[u8], payloads: &mut Payloads) -> Option<()> {
    let mut frames = decoder.push(chunk);
    while let Some(frame) = frames.next_frame().ok()? {
        if frame.data != DONE {
            payloads.push(frame.event, frame.data);
            continue;
        }
        drop(frames);
        match stray_error(decoder) {
            Some(error) => payloads.fail(error),
            None => payloads.end(true),
        }
        break;
    }
    Some(())
}

/// An error in lines that SSE ignores. Older llama.cpp reports one in a field named `error`, and then
/// ends as if all were well. Gemini writes bare JSON.
fn stray_error(decoder: &FrameDecoder) -> Option<Error> {
    let mut rest = decoder.stray_lines();
    while let Some((line, after)) = rest.split_once('\n') {
        if let Some(text) = line.strip_prefix("error:") {
            return Some(Error::reported_text(text.trim_ascii()));
        }
        if line.starts_with('{') && rest[1..].trim_ascii_start().starts_with(r#""error""#) {
            return Some(Error::reported_text(rest));
        }
        rest = after;
    }
    None
}
