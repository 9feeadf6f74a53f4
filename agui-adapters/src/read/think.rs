//! Tells reasoning from the answer where a server leaves it in the text, between `<think>` tags.
//!
//! Only a tag at the very start counts, so that an answer can speak of such tags. Text that may be
//! the start of a tag is held back until the next delta tells.

use super::step::TextKind;

/// The second is that of Gemini's compatible endpoint.
const TAGS: [(&str, &str); 2] = [("<think>", "</think>"), ("<thought>", "</thought>")];

/// White space that is longer than this is no lead-in to a tag.
const MAX_LEAD_IN: usize = 64;

#[derive(Debug, Default)]
pub(super) struct ThinkTags {
    place: Place,
    held: String,
}

#[derive(Clone, Copy, Debug, Default)]
enum Place {
    #[default]
    Start,
    /// With the tag that ends it.
    Inside(&'static str),
    /// In the white space after the closing tag.
    After,
    Answer,
}

impl ThinkTags {
    /// Whether `text`, which comes next, and all after it are the answer.
    #[inline]
    pub fn are_over_before(&mut self, text: &str) -> bool {
        let is_plain_start =
            || self.held.is_empty() && text.starts_with(|first: char| first != '<' && first > ' ');
        if matches!(self.place, Place::Start) && is_plain_start() {
            self.place = Place::Answer;
        }
        matches!(self.place, Place::Answer)
    }

    /// Returns the reasoning and the answer that are certain after `text`.
    pub fn split(&mut self, text: &str) -> (String, String) {
        let mut rest = std::mem::take(&mut self.held) + text;
        if let Place::Start = self.place {
            let start = rest.trim_ascii_start();
            if let Some((opening, closing)) = TAGS.iter().find(|tag| start.starts_with(tag.0)) {
                rest = start[opening.len()..].trim_ascii_start().into();
                self.place = Place::Inside(closing);
            } else if rest.len() <= MAX_LEAD_IN && TAGS.iter().any(|tag| tag.0.starts_with(start)) {
                self.held = rest;
                return Default::default();
            } else {
                self.place = Place::Answer;
            }
        }

        let mut reasoning = String::new();
        if let Place::Inside(closing) = self.place {
            let Some((inside, after)) = rest.split_once(closing) else {
                if let Some(start) = rest.rfind('<').filter(|&at| closing.starts_with(&rest[at..]))
                {
                    self.held = rest.split_off(start);
                }
                return (rest, String::new());
            };
            (reasoning, rest) = (inside.into(), after.into());
            self.place = Place::After;
        }

        if let Place::After = self.place {
            rest = rest.trim_ascii_start().into();
            if !rest.is_empty() {
                self.place = Place::Answer;
            }
        }
        (reasoning, rest)
    }

    /// Gives up what is held back, since no text follows it directly.
    #[inline]
    pub fn release(&mut self) -> Option<(TextKind, String)> {
        if self.held.is_empty() {
            return None;
        }
        let held = std::mem::take(&mut self.held);
        if let Place::Inside(_) = self.place {
            return Some((TextKind::Reasoning, held));
        }
        self.place = Place::Answer;
        Some((TextKind::Answer, held))
    }
}
