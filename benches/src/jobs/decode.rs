//! Bytes to events. The answer is the delta of each text event, and nothing for any other.

use std::borrow::Cow;
use std::hint::black_box;

use agui_core::Event;
use bytes::Bytes;
use serde::Deserialize;
use sonic_rs::JsonValueTrait;

use super::frame::{ag_ui_frames, sse_core_frames};
use super::tagged::Tagged;
use crate::race::Contestant;

/// The least that a client needs to show text. It owns nothing, and skips what is not a string delta.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(dead_code, reason = "the fields are there to be parsed")]
struct Borrowed<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    message_id: Option<&'a str>,
    #[serde(borrow, default)]
    delta: Cow<'a, str>,
    timestamp: Option<i64>,
}

pub fn contestants(chunks: &[Bytes]) -> Vec<Contestant<'_>> {
    vec![
        Contestant::new("agui", |answer| {
            events(chunks, |event| match black_box(&event) {
                Event::TextMessageContent(text) => answer.add(text.delta.as_str()),
                _ => answer.add(""),
            });
        }),
        Contestant::new("sse-core+serde", |answer| {
            sse_core_frames(chunks, |data| match black_box(&serde_json::from_str(data).unwrap()) {
                Tagged::TextMessageContent { delta, .. } => answer.add(delta),
                _ => answer.add(""),
            });
        }),
        Contestant::new("sse-core+sonic-rs", |answer| {
            sse_core_frames(chunks, |data| match black_box(&sonic_rs::from_str(data)) {
                Ok(Borrowed { kind: "TEXT_MESSAGE_CONTENT", delta, .. }) => answer.add(&**delta),
                _ => answer.add(""),
            });
        }),
        Contestant::new("sse-core+sonic-Value", |answer| {
            sse_core_frames(chunks, |data| {
                let event: sonic_rs::Value = black_box(sonic_rs::from_str(data).unwrap());
                let is_text = event["type"].as_str() == Some("TEXT_MESSAGE_CONTENT");
                answer.add(if is_text { event["delta"].as_str().unwrap() } else { "" });
            });
        }),
        Contestant::new("ag-ui", |answer| {
            ag_ui_frames(chunks, |frame| match black_box(&frame.into_event().unwrap()) {
                ag_ui::Event::TextMessageContent(text) => answer.add(&text.delta),
                _ => answer.add(""),
            });
        }),
    ]
}

#[inline]
pub fn events(chunks: &[Bytes], mut each: impl FnMut(Event)) {
    let mut decoder = agui_sse::EventDecoder::new();
    for chunk in chunks {
        decoder.push(chunk);
        while let Some(event) = decoder.next_event().unwrap() {
            each(event);
        }
    }
}
