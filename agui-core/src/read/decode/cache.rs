//! Keeps a [`Template`] for each shape of event that a stream repeats.
//!
//! Ids are holes too, so a stream has a few shapes however many items are open.

use super::queue::Queue;
use super::template::{Context, Template};
use super::vocabulary::Vocabulary;
use crate::json::weight;
use crate::rules::{Limits, Violation};

const MAX_TEMPLATES: usize = 8;
/// A template keeps the event that it was made from.
const MAX_PAYLOAD_LEN: usize = 32 << 10;
const MAX_PAUSE: u32 = 64;

#[derive(Debug)]
pub(super) struct Cache<E> {
    /// The one that fitted last comes first.
    templates: Vec<Template<E>>,
    /// How many events to pass over before the next template is made.
    pause: u32,
    /// The pause after that. It grows while templates are made and none fits.
    next_pause: u32,
}

impl<E> Default for Cache<E> {
    fn default() -> Self {
        // Making a template costs as much as parsing, and a short run may have only one delta.
        Self { templates: Vec::new(), pause: 1, next_pause: 0 }
    }
}

/// The longest payload that can pass no limit but that on depth, which is all that a template checks.
#[inline]
pub(super) fn max_len(limits: &Limits) -> usize {
    limits.event_size.min(limits.conversation_size / weight::MAX_PER_BYTE.next_power_of_two())
}

impl<E: Vocabulary> Cache<E> {
    /// Queues the event of `json` if a template fits it, and returns whether one did.
    #[inline(always)]
    pub fn recall(&mut self, json: &str, cx: &mut Context<'_>, queue: &mut Queue<E>) -> bool {
        for (position, template) in self.templates.iter().enumerate() {
            if template.fill(json, cx, queue).is_none() {
                continue;
            }
            if position > 0 {
                self.templates.swap(0, position);
            }
            self.next_pause = 0;
            return true;
        }
        false
    }

    #[inline]
    pub fn learn(&mut self, json: &str, event: &E, warnings: &[Violation]) {
        if !event.repeats() || json.len() > MAX_PAYLOAD_LEN {
            return;
        }
        if self.pause > 0 {
            self.pause -= 1;
            return;
        }
        self.pause = self.next_pause;
        self.next_pause = MAX_PAUSE.min(2 * self.next_pause + 1);
        if let Some(template) = Template::new(json, event, warnings) {
            self.templates.truncate(MAX_TEMPLATES - 1);
            self.templates.reserve_exact(1);
            self.templates.insert(0, template);
        }
    }
}
