//! The assistant's messages that a node returns, and that no model has streamed: a fixed reply, or
//! an answer that middleware has redacted.

use std::hash::BuildHasher;

use agui_core::{JsonIndex, JsonView};
use foldhash::fast::FixedState;
use foldhash::{HashMap, HashSet};

use super::line::{Marks, Role, Visibility, content_of, latest_messages, role_of};
use super::model::{Model, read_stop};
use super::tools::Tools;
use crate::error::Error;
use crate::read::{Pieces, Step};

/// It knows messages by hashes: of their ids, and of their texts, since a node may copy one.
#[derive(Debug, Default)]
pub(super) struct Replies {
    /// Those that have been shown, that the graph started with, or that must never show.
    known: HashSet<u64>,
    /// The outputs of models that were not streamed, each with the JSON that says why it stopped.
    not_streamed: HashMap<u64, String>,
    withheld: Option<Withheld>,
    has_answer: bool,
}

/// The last message that was not streamed, and has reached the graph's messages unchanged. Its text may
/// be a router's note, or yet be redacted, or be the answer, in which middleware found nothing to
/// redact. So it shows only if the run ends with no other answer. Its calls cannot wait for that.
#[derive(Debug)]
struct Withheld {
    id: Option<u64>,
    json: String,
}

const TEXT_ALONE: Marks = Marks { shows_text: true, shows_calls: false };

impl Replies {
    /// Takes note of a state that a node starts from.
    pub fn learn_input(&mut self, state: JsonView<'_>) {
        for message in latest_messages(state).filter(|message| role_of(*message) == Role::Ai) {
            self.known.extend(id_hash(message));
        }
    }

    pub fn learn_output(&mut self, message: JsonView<'_>, visibility: Visibility) {
        if visibility == Visibility::NotStreamed {
            let stop = message.get("response_metadata").text();
            return self.not_streamed.extend(hashes(message).map(|hash| (hash, stop.into())));
        }
        self.known.extend(hashes(message));
        if visibility == Visibility::Shown {
            self.has_answer = message.get("tool_calls").is_empty();
        }
    }

    /// Shows the new messages of what a node has returned.
    pub fn show_new(
        &mut self,
        update: JsonView<'_>,
        marks: Marks,
        tools: &mut Tools,
        out: &mut Pieces,
    ) -> Result<(), Error> {
        for message in latest_messages(update).filter(|message| role_of(*message) == Role::Ai) {
            let (id, calls) = (id_hash(message), message.get("tool_calls"));
            let is_unchanged = text_hash(message).is_some_and(|text| {
                self.not_streamed.contains_key(&text) && !self.known.contains(&text)
            });
            let is_known =
                hashes(message).any(|hash| self.known.contains(&hash)) || tools.knows_any(calls);
            if is_unchanged {
                self.withheld = Some(Withheld { id, json: message.text().into() });
                if !is_known && !calls.is_empty() {
                    self.known.extend(id);
                    self.has_answer = false;
                    self.show(message, Marks { shows_text: false, ..marks }, tools, out)?;
                }
                continue;
            }
            let replaced = self.withheld.take_if(|withheld| id.is_some() && withheld.id == id);
            if is_known && replaced.is_none() {
                continue;
            }
            if marks.shows_text {
                self.learn_output(message, Visibility::Shown);
                self.show(message, if is_known { TEXT_ALONE } else { marks }, tools, out)?;
            } else {
                self.learn_output(message, Visibility::Internal);
                tools.hide(calls);
            }
        }
        Ok(())
    }

    pub fn finish(&mut self, tools: &mut Tools, out: &mut Pieces) -> Result<(), Error> {
        match self.withheld.take().filter(|_| !self.has_answer) {
            Some(withheld) => {
                self.show(JsonIndex::default().read(&withheld.json)?, TEXT_ALONE, tools, out)
            }
            None => Ok(()),
        }
    }

    fn show(
        &self,
        message: JsonView<'_>,
        marks: Marks,
        tools: &mut Tools,
        out: &mut Pieces,
    ) -> Result<(), Error> {
        let model = Model::stand_in(marks, out)?;
        // A copy ends as its original did, although it may not say so.
        if let Some(stop) = hashes(message).find_map(|hash| self.not_streamed.get(&hash)) {
            out.add(Step::ForgetStops);
            read_stop(JsonIndex::default().read(stop).unwrap_or_default(), out);
        }
        model.end(message, tools, out)
    }
}

fn hashes(message: JsonView<'_>) -> impl Iterator<Item = u64> {
    id_hash(message).into_iter().chain(text_hash(message))
}

fn id_hash(message: JsonView<'_>) -> Option<u64> {
    Some(FixedState::default().hash_one(("id", message.get("id").as_str()?)))
}

fn text_hash(message: JsonView<'_>) -> Option<u64> {
    let content = content_of(message);
    let blocks = content.items().filter_map(|block| block.get("text").or(block).as_str());
    let text = content.as_str().unwrap_or_else(|| blocks.collect::<String>().into());
    let text = text.trim();
    (!text.is_empty()).then(|| FixedState::default().hash_one(("text", text)))
}
