//! One reading of an output, from the search for its component to the verdict on it.

use agui_core::{Event, MessageId};
use serde_json::Value;

use super::drawing::Drawing;
use super::finder::Finder;
use super::readable;
use super::reader::{Reader, content_len, is_blank};
use super::reasons::Reasons;
use crate::json::lexer::Fault;
use crate::registry::Registry;

#[derive(Debug)]
pub(super) struct Attempt {
    stage: Stage,
    draws: bool,
    takes_defaults: bool,
    pub reasons: Reasons,
}

#[derive(Debug)]
enum Stage {
    Searching(Finder),
    /// With where in the output the component starts.
    Reading(Box<Reader>, usize),
}

pub(super) struct Outcome {
    /// The component, or why there is none.
    pub component: Result<Value, String>,
    pub reasons: Reasons,
    /// Where the component starts, if one was found.
    pub start: Option<usize>,
    /// Where the text after its last bracket starts, if it has one.
    pub end: Option<usize>,
    pub has_bad_syntax: bool,
    /// The first syntax error inside the component.
    pub fault: Option<Fault>,
    pub has_used_default: bool,
    /// What the client has, if it has anything.
    pub drawing: Option<Drawing>,
}

impl Attempt {
    pub fn new(draws: bool) -> Self {
        let stage = Stage::Searching(Finder::default());
        Self { stage, draws, takes_defaults: true, reasons: Reasons::default() }
    }

    /// Reads a whole output. `lost` is the content that has been dropped from it already.
    pub fn whole(
        output: &str,
        registry: &Registry,
        takes_defaults: bool,
        reasons: Reasons,
        lost: usize,
    ) -> Outcome {
        let mut attempt = Self { takes_defaults, reasons, ..Self::new(false) };
        attempt.push(output, 0, registry);
        attempt.finish(output, registry, lost)
    }

    /// `output` is all the text so far, of which that from `start` on is new.
    #[inline]
    pub fn push(&mut self, output: &str, mut start: usize, registry: &Registry) {
        if let Stage::Searching(finder) = &mut self.stage {
            let Some((found_at, component)) = finder.search(output, registry) else { return };
            start = found_at;
            if !is_blank(output[..start].trim_start_matches('\u{feff}')) {
                self.reasons.add(String::new, "removed text before the JSON");
            }
            let mut reader = Reader::new(component, registry.limits, self.draws);
            reader.draft.takes_defaults = self.takes_defaults;
            self.stage = Stage::Reading(Box::new(reader), start);
        }
        if let Stage::Reading(reader, _) = &mut self.stage {
            reader.push(&output[start..], &mut self.reasons);
        }
    }

    #[inline]
    pub fn draw(&mut self, id: &MessageId, is_catching_up: bool) -> Option<Event> {
        match &mut self.stage {
            Stage::Reading(reader, _) if !reader.is_in_doubt() => {
                reader.draft.draw(id, is_catching_up)
            }
            _ => None,
        }
    }

    pub fn held_back(&self) -> Option<usize> {
        let Stage::Reading(reader, _) = &self.stage else { return None };
        reader.draft.held_back()
    }

    pub fn finish(self, output: &str, registry: &Registry, lost: usize) -> Outcome {
        let mut reasons = self.reasons;
        let (mut reader, start) = match self.stage {
            Stage::Reading(reader, start) => (reader, start),
            Stage::Searching(finder) => {
                return Outcome {
                    component: Err(finder.complaint(registry)),
                    reasons,
                    start: None,
                    end: None,
                    has_bad_syntax: true,
                    fault: None,
                    has_used_default: false,
                    drawing: None,
                };
            }
        };
        let end = output.len() - reader.end(&mut reasons);
        let (before, after) = (readable::answer(&output[..start]), &output[end..]);
        let lost_after = if !reader.is_whole() {
            readable::content_in_json(after)
        } else {
            if !is_blank(after) {
                reasons.add(String::new, "removed text after the JSON");
            }
            discarded(after, registry)
        };
        Outcome {
            component: reader.result(lost + discarded(before, registry) + lost_after, &reasons),
            reasons,
            start: Some(start),
            end: reader.is_whole().then_some(end),
            has_bad_syntax: reader.fault.is_some()
                || !reader.is_whole()
                || readable::goes_on(after),
            fault: reader.fault,
            has_used_default: reader.draft.has_used_default,
            drawing: reader.draft.take_drawing(),
        }
    }
}

/// How much content is lost by dropping text around a component. JSON always counts:
/// it is another answer, or a part that a stray bracket has cut off.
fn discarded(text: &str, registry: &Registry) -> usize {
    if text.trim_start_matches([']', '}', ' ', '\n', '\r', '\t']).starts_with([',', '"']) {
        return content_len(text);
    }
    let (prose, json) = text.split_at(readable::json_start(text));
    let (json, prose_after) = json.split_at(json.rfind(['}', ']']).map_or(json.len(), |at| at + 1));
    readable::lost_prose(content_len(prose) + content_len(prose_after))
        + content_len(&readable::text(json, registry))
}
