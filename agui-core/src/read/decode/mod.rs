//! JSON payloads to the events of either vocabulary.

mod cache;
mod halves;
mod ids;
mod queue;
mod retired;
mod template;
mod vocabulary;

use serde::de::IgnoredAny;

use self::cache::Cache;
use self::halves::Halves;
use self::ids::Ids;
pub(super) use self::queue::{Queue, Severity};
use self::template::Context;
use self::vocabulary::Vocabulary;
use crate::json::{self, Reading};
use crate::rules::{Limits, Rule, Violation};

/// Decodes the payloads of one stream into a queue.
#[derive(Debug)]
pub(crate) struct Payloads<E: Vocabulary> {
    pub limits: Limits,
    pub queue: Queue<E>,
    /// The stream ended in the middle of a payload.
    pub is_cut: bool,
    cache: Cache<E>,
    halves: Halves<E>,
    retired: E::Retired,
    /// Where strings with escapes are unescaped.
    scratch: String,
    ids: Ids,
}

impl<E: Vocabulary> Default for Payloads<E> {
    fn default() -> Self {
        Self {
            limits: Limits::default(),
            queue: Queue::default(),
            is_cut: false,
            cache: Cache::default(),
            halves: Halves::default(),
            retired: E::Retired::default(),
            scratch: String::new(),
            ids: Ids::default(),
        }
    }
}

impl<E: Vocabulary> Payloads<E> {
    #[inline]
    pub fn push(&mut self, json: &str) {
        // A waiting half of a surrogate pair must see every event, so the cache rests meanwhile.
        let may_recall = self.halves.is_empty() && json.len() <= cache::max_len(&self.limits);
        let mut cx = Context {
            ids: &mut self.ids,
            scratch: &mut self.scratch,
            max_depth: self.limits.depth,
        };
        if may_recall && self.cache.recall(json, &mut cx, &mut self.queue) {
            self.queue.payload_index += 1;
        } else {
            self.parse(json);
        }
    }

    pub fn end(&mut self, rest: &str) {
        let is_object = rest.trim_ascii_start().starts_with('{');
        if is_object && serde_json::from_str::<IgnoredAny>(rest).is_ok() {
            let message = "the stream ends without a blank line after its last event";
            self.queue
                .report(Severity::Warning, Violation::new(Rule::UnterminatedFrame, "", message));
            self.push(rest);
        } else {
            self.is_cut |= is_object;
        }
        for event in self.halves.give_up() {
            self.queue.push(event);
        }
    }

    #[inline(never)]
    fn parse(&mut self, json: &str) {
        if json.trim_ascii().is_empty() {
            return;
        }
        if let Err(error) = self.read(json) {
            let is_skipped = E::SKIPS_NON_JSON && error.rule() == Rule::InvalidJson;
            self.queue.report(if is_skipped { Severity::Warning } else { Severity::Error }, error);
        }
        self.queue.payload_index += 1;
    }

    fn read(&mut self, json: &str) -> Result<(), Violation> {
        if json.len() > self.limits.event_size {
            return Err(Violation::too_large(self.limits.event_size));
        }
        let mut cx = Reading::new(self.limits);
        cx.last_id = self.ids.parsed.take();
        let read = json::read_text::<E>(json, &mut self.scratch, &mut cx);
        self.ids.parsed = cx.last_id;
        // An event is large, so it is looked at by reference and moved only into the queue.
        let event = read.as_ref().map_err(Violation::clone)?.as_ref();
        if let Some((upgraded, warning)) = E::upgrade(&mut self.retired, event, json) {
            self.queue.report(Severity::Warning, warning);
            return self.read(&upgraded);
        }
        for warning in &cx.warnings {
            self.queue.report(Severity::Warning, warning.clone());
        }
        if let Some(event) = event {
            self.cache.learn(json, event, &cx.warnings);
        }
        match read {
            Ok(Some(event)) if self.halves.lets_through(&event) => self.queue.push(event),
            Ok(Some(event)) => self.halves.pass(event, json, |event| self.queue.push(event)),
            _ => {}
        }
        Ok(())
    }
}
