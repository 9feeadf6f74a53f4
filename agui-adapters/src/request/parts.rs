//! The content of a user's message or of a tool's result, as far as a provider can take it.

use agui_core::MessageId;
use agui_core::content::{self, Content};

use super::media::Media;
use super::types::{Part, Skipped};

/// It stands in for a message that has nothing else, so that the model does not answer to nothing.
const LEFT_OUT: &str = "(An attachment that you cannot read was left out.)";

pub(super) struct PartFilter<'p> {
    pub provider: &'static str,
    pub takes: &'p dyn Fn(&Media<'_>) -> bool,
    pub skipped: Vec<Skipped>,
}

impl PartFilter<'_> {
    pub fn parts<'a>(&mut self, id: &MessageId, content: &'a Content) -> Vec<Part<'a>> {
        let given = match content {
            Content::Text(text) => return Vec::from_iter(text_part(text)),
            Content::Parts(given) => given,
        };
        let skipped_before = self.skipped.len();
        let mut parts = Vec::new();
        for part in given {
            if let content::Part::Text(part) = part {
                parts.extend(text_part(&part.text));
                continue;
            }
            match Media::of(part, self.provider) {
                Some(media) if let Some(text) = media.to_text() => {
                    parts.push(Part::Text(text.into()));
                }
                Some(media) if (self.takes)(&media) => parts.push(Part::Media(media)),
                _ => self.skipped.push(Skipped { message_id: id.clone(), kind: part.kind() }),
            }
        }
        if parts.is_empty() && self.skipped.len() > skipped_before {
            parts.push(Part::Text(LEFT_OUT.into()));
        }
        parts
    }
}

/// Anthropic refuses a text that is blank.
fn text_part(text: &str) -> Option<Part<'_>> {
    (!is_blank(text)).then_some(Part::Text(text.into()))
}

pub(super) fn is_blank(text: &str) -> bool {
    text.trim_start().is_empty()
}
