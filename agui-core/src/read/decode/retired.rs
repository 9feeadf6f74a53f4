//! The `THINKING_*` events from before 1.0, which had no ids, as `REASONING_*` events.

use std::collections::BTreeMap;

use serde_json::value::{RawValue, to_raw_value};

use crate::rules::{Rule, Violation, clip};
use crate::types::RunId;

#[derive(Debug, Default)]
pub(crate) struct Thinking {
    /// New ids start with it, so that they differ from those of other runs in the thread.
    pub run_id: RunId,
    spans: u64,
    messages: u64,
}

impl Thinking {
    /// The JSON of today's event and a warning, if `json` is a `THINKING_*` event.
    pub fn translate(&mut self, json: &str) -> Option<(String, Violation)> {
        let mut members: BTreeMap<String, Box<RawValue>> = serde_json::from_str(json).ok()?;
        let old: String = serde_json::from_str(members.get("type")?.get()).ok()?;
        let new = match old.as_str() {
            "THINKING_START" => "REASONING_START",
            "THINKING_END" => "REASONING_END",
            "THINKING_TEXT_MESSAGE_START" => "REASONING_MESSAGE_START",
            "THINKING_TEXT_MESSAGE_CONTENT" => "REASONING_MESSAGE_CONTENT",
            "THINKING_TEXT_MESSAGE_END" => "REASONING_MESSAGE_END",
            _ => return None,
        };
        let (counter, label) = if new.contains("MESSAGE") {
            (&mut self.messages, "message")
        } else {
            (&mut self.spans, "span")
        };
        if new.ends_with("_START") {
            *counter += 1;
        }
        let id = format!("{}-thinking-{label}-{counter}", clip(&self.run_id));
        members.insert("type".into(), to_raw_value(new).ok()?);
        members.insert("messageId".into(), to_raw_value(&id).ok()?);
        if new == "REASONING_MESSAGE_START" {
            members.insert("role".into(), to_raw_value("reasoning").ok()?);
        }
        let loss = if members.remove("title").is_some() { ", without its title" } else { "" };
        let warning =
            Violation::new(Rule::RetiredShape, "/type", format_args!("read {old} as {new}{loss}"));
        Some((serde_json::to_string(&members).ok()?, warning))
    }
}
