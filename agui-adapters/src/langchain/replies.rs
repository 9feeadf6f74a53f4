//! The assistant's messages that a node returns, and that no model has streamed: a fixed reply, or
//! an answer that middleware has redacted.

use std::hash::BuildHasher;

use agui_core::{JsonIndex, JsonView};
use foldhash::HashSet;
use foldhash::fast::FixedState;

use super::line::{Role, Visibility, latest_messages, role_of};
use super::model::Model;
use super::tools::Tools;
use crate::error::Error;
use crate::read::Pieces;

/// It knows messages by hashes: of their ids, and of their texts, since a node may copy one.
#[derive(Debug, Default)]
pub(super) struct Replies {
    /// Those that have been shown, that the graph started with, or that must never show.
    known: HashSet<u64>,
    /// The texts of models that were not streamed.
    not_streamed: HashSet<u64>,
    /// The JSON of the last such message that has reached the graph's messages unchanged. It may be
    /// a router's note, or the answer, in which middleware found nothing to redact. So it shows
    /// only if the run ends with no other answer.
    withheld: Option<String>,
    has_answer: bool,
}

impl Replies {
    /// Takes note of a state that a node starts from.
    pub fn learn_input(&mut self, state: JsonView<'_>) {
        for message in latest_messages(state).filter(|message| role_of(*message) == Role::Ai) {
            self.known.extend(id_hash(message));
        }
    }

    pub fn learn_output(&mut self, message: JsonView<'_>, visibility: Visibility) {
        if visibility == Visibility::NotStreamed {
            return self.not_streamed.extend(text_hash(message));
        }
        self.known.extend(id_hash(message).into_iter().chain(text_hash(message)));
        if visibility == Visibility::Shown {
            self.has_answer = message.get("tool_calls").is_empty();
        }
    }

    /// Shows the new messages of what a node has returned.
    pub fn show_new(
        &mut self,
        update: JsonView<'_>,
        visibility: Visibility,
        tools: &mut Tools,
        out: &mut Pieces,
    ) -> Result<(), Error> {
        for message in latest_messages(update).filter(|message| role_of(*message) == Role::Ai) {
            let calls = message.get("tool_calls");
            let text = text_hash(message);
            let is_known =
                id_hash(message).into_iter().chain(text).any(|hash| self.known.contains(&hash));
            let is_withheld =
                calls.is_empty() && text.is_some_and(|text| self.not_streamed.contains(&text));
            if is_withheld && !self.known.contains(&text.unwrap_or_default()) {
                self.withheld = Some(message.text().into());
            } else if is_known || tools.knows_any(calls) {
                continue;
            } else if visibility == Visibility::Shown {
                self.show(message, tools, out)?;
            } else {
                self.learn_output(message, Visibility::Internal);
                tools.hide(calls);
            }
        }
        Ok(())
    }

    pub fn finish(&mut self, tools: &mut Tools, out: &mut Pieces) -> Result<(), Error> {
        match self.withheld.take().filter(|_| !self.has_answer) {
            Some(json) => self.show(JsonIndex::default().read(&json)?, tools, out),
            None => Ok(()),
        }
    }

    fn show(
        &mut self,
        message: JsonView<'_>,
        tools: &mut Tools,
        out: &mut Pieces,
    ) -> Result<(), Error> {
        self.learn_output(message, Visibility::Shown);
        let mut model = Model::new(JsonView::default(), Visibility::Shown, out)?;
        // If a model wrote it, its usage has been counted.
        model.has_usage = true;
        model.end(message, tools, out)
    }
}

fn id_hash(message: JsonView<'_>) -> Option<u64> {
    Some(FixedState::default().hash_one(("id", message.get("id").as_str()?)))
}

fn text_hash(message: JsonView<'_>) -> Option<u64> {
    let content =
        if message.is_string() { message } else { message.get("content").or(message.get("text")) };
    let blocks = content.items().filter_map(|block| block.get("text").or(block).as_str());
    let text = content.as_str().unwrap_or_else(|| blocks.collect::<String>().into());
    let text = text.trim();
    (!text.is_empty()).then(|| FixedState::default().hash_one(("text", text)))
}
