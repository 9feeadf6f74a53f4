//! Tool arguments as they stream.

use std::collections::{HashMap, HashSet};

use agui_core::outcome::Outcome;
use agui_core::{Event, ToolCallId};

use super::partial::PartialJson;

/// The arguments so far of each tool call in a run, for a client to draw.
///
/// Arguments that stop being JSON keep their last good value, and affect no other call.
///
/// ```
/// use agui_core::Event;
///
/// let mut arguments = agui_schema::ToolArguments::new();
/// arguments.apply(&Event::tool_call_start("c1", "send_email"));
/// let so_far = arguments.apply(&Event::tool_call_args("c1", r#"{"body": "Dear A"#)).unwrap();
/// assert_eq!(so_far.value().unwrap()["body"], "Dear A");
/// assert!(so_far.clone().finish().is_err());
/// ```
#[derive(Clone, Debug, Default)]
pub struct ToolArguments {
    calls: HashMap<ToolCallId, PartialJson>,
    /// The calls that ended without arguments.
    bare: HashSet<ToolCallId>,
}

impl ToolArguments {
    /// No calls yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes any checked event, and returns the arguments that it changed. A call is forgotten when
    /// it gets its result, or when the next run starts.
    pub fn apply(&mut self, event: &Event) -> Option<&PartialJson> {
        let (id, delta) = match event {
            Event::ToolCallArgs(args) => (&args.tool_call_id, args.delta.as_str()),
            Event::ToolCallEnd(end) if !self.calls.contains_key(&end.tool_call_id) => {
                self.bare.insert(end.tool_call_id.clone());
                return None;
            }
            // A cancel also ends calls, and theirs may just not have reached their arguments.
            Event::RunFinished(finished)
                if !matches!(finished.outcome, Some(Outcome::Cancelled(_))) =>
            {
                for id in self.bare.drain() {
                    self.calls.entry(id).or_insert_with(|| {
                        let mut json = PartialJson::new();
                        json.push("{}").expect("this is JSON");
                        json
                    });
                }
                return None;
            }
            Event::ToolCallResult(result) => {
                self.bare.remove(&result.tool_call_id);
                self.calls.remove(&result.tool_call_id);
                return None;
            }
            Event::RunStarted(_) => {
                *self = Self::default();
                return None;
            }
            _ => return None,
        };
        if delta.is_empty() {
            return None;
        }
        let json = self.calls.entry(id.clone()).or_default();
        // It keeps the error, for `PartialJson::error`.
        _ = json.push(delta);
        Some(json)
    }

    /// The arguments of a call, once it has any. One without any has `{}` when the run has
    /// finished and was not cancelled.
    pub fn get(&self, tool_call_id: &str) -> Option<&PartialJson> {
        self.calls.get(tool_call_id)
    }

    /// Takes the arguments of a call out, to [`finish`](PartialJson::finish) them.
    pub fn take(&mut self, tool_call_id: &str) -> Option<PartialJson> {
        self.calls.remove(tool_call_id)
    }
}
