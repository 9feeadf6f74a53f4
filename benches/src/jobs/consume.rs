//! Bytes to a conversation, with all rules on. The answer is the text of the assistant's messages.

use std::hint::black_box;

use ag_ui::client::{Applier, ChunkNormalizer, Verifier};
use agui_core::{Ending, Message};
use bytes::Bytes;

use super::frame::{ag_ui_frames, sse_core_frames};
use crate::race::{Answer, Contestant};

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
            for text in said.map(Message::text).filter(|text| !text.is_empty()) {
                answer.add(&*text);
            }
        }),
        Contestant::new("ag-ui", |answer| {
            let mut stages = Stages::default();
            ag_ui_frames(chunks, |frame| stages.apply(frame.into_event().unwrap()));
            stages.answer(answer);
        }),
    ]
}

/// Beside `ag-ui` with its decoder swapped for a faster one.
pub fn mixed(chunks: &[Bytes]) -> Vec<Contestant<'_>> {
    let theirs = Contestant::new("sse-core+ag-ui", |answer| {
        let mut stages = Stages::default();
        sse_core_frames(chunks, |data| stages.apply(serde_json::from_str(data).unwrap()));
        stages.answer(answer);
    });
    vec![contestants(chunks).swap_remove(0), theirs]
}

/// `ag-ui` after its decoder. Its own client also parses each event into a `Value` first, to strip
/// unknown fields.
#[derive(Default)]
struct Stages {
    normalizer: ChunkNormalizer,
    expanded: Vec<ag_ui::Event>,
    verifier: Verifier,
    applier: Applier,
}

impl Stages {
    #[inline]
    fn apply(&mut self, event: ag_ui::Event) {
        self.normalizer.normalize(event, &mut self.expanded).unwrap();
        for event in self.expanded.drain(..) {
            self.verifier.verify(&event).unwrap();
            black_box(&self.applier.apply(&event));
        }
    }

    fn answer(&self, answer: &mut Answer) {
        let said = self.applier.messages().iter().filter_map(|message| match message {
            ag_ui::Message::Assistant(message) => message.content.as_deref(),
            _ => None,
        });
        for text in said.filter(|text| !text.is_empty()) {
            answer.add(text);
        }
    }
}
