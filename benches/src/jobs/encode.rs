//! Events to bytes, one at a time into a reused buffer. The answer is each frame's JSON, normalised.

use std::hint::black_box;

use bytes::Bytes;
use serde_json::Value;

use super::frame::{ag_ui_frames, sse_core_frames};
use super::tagged::Tagged;
use crate::race::{Answer, Contestant};

pub fn contestants(chunks: &[Bytes]) -> Vec<Contestant<'_>> {
    let (mut ours, mut tagged, mut theirs) = (Vec::new(), Vec::<Tagged>::new(), Vec::new());
    super::decode::events(chunks, |event| ours.push(event));
    sse_core_frames(chunks, |data| tagged.push(serde_json::from_str(data).unwrap()));
    ag_ui_frames(chunks, |frame| theirs.push(frame.into_event().unwrap()));
    vec![
        Contestant::new("agui", move |answer| {
            let mut out = Vec::new();
            for event in &ours {
                out.clear();
                agui_sse::encode_event(event, &mut out);
                add(answer, &out);
            }
        }),
        Contestant::new("serde_json", move |answer| {
            let mut out = Vec::new();
            for event in &tagged {
                out.clear();
                out.extend_from_slice(b"data: ");
                serde_json::to_writer(&mut out, event).unwrap();
                out.extend_from_slice(b"\n\n");
                add(answer, &out);
            }
        }),
        Contestant::new("ag-ui", move |answer| {
            let formatter = ag_ui::encode::sse::SseFormatter::new();
            for event in &theirs {
                add(answer, formatter.encode_to_string(event).unwrap().as_bytes());
            }
        }),
    ]
}

#[inline]
fn add(answer: &mut Answer, frame: &[u8]) {
    let frame = black_box(frame);
    answer.add_with(|| {
        let mut event: Value = serde_json::from_slice(&frame["data: ".len()..]).unwrap();
        event.sort_all_objects();
        event.to_string()
    });
}
