//! Bytes to a conversation, with all rules on. The answer is the text of the assistant's messages.

use std::hint::black_box;

use ag_ui::client::{Applier, ChunkNormalizer, Verifier};
use agui_core::{Ending, Message};
use bytes::Bytes;

use super::frame::ag_ui_frames;
use crate::race::Contestant;

pub fn contestants(chunks: &[Bytes]) -> Vec<Contestant<'_>> {
    vec![
        Contestant::new("agui", |answer| {
            let mut run = agui_sse::RunDecoder::new();
            for chunk in chunks.iter() {
                run.push(chunk);
                while let Some(update) = run.next_update().unwrap() {
                    black_box(&update);
                }
            }
            let report = run.finish();
            assert!(!matches!(report.ending, Ending::Rejected(_)));
            let said = report
                .conversation
                .messages()
                .iter()
                .filter(|message| matches!(message, Message::Assistant(_)));
            said.map(Message::text)
                .filter(|text| !text.is_empty())
                .for_each(|text| answer.add(&*text));
        }),
        // Its own client also parses each event into a `Value` first, to strip unknown fields.
        Contestant::new("ag-ui", |answer| {
            let (mut normalizer, mut verifier, mut applier) =
                (ChunkNormalizer::new(), Verifier::new(), Applier::new());
            let mut expanded = Vec::new();
            ag_ui_frames(chunks, |frame| {
                normalizer.normalize(frame.into_event().unwrap(), &mut expanded).unwrap();
                for event in expanded.drain(..) {
                    verifier.verify(&event).unwrap();
                    black_box(&applier.apply(&event));
                }
            });
            let said = applier.messages().iter().filter_map(|message| match message {
                ag_ui::Message::Assistant(message) => message.content.as_deref(),
                _ => None,
            });
            said.filter(|text| !text.is_empty()).for_each(|text| answer.add(text));
        }),
    ]
}
