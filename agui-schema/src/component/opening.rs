//! Gives a tool call's arguments the `type` that the tool's name stands for.
//!
//! Models often leave it out, or write it last, and nothing can be drawn before it is known.

use agui_core::ToJson;

/// Arguments that begin with more white space than this are left as they are.
const MAX_HELD: usize = 256;
const TYPE_KEY: &str = r#""type""#;

/// The start of the arguments, held back until their first key shows.
#[derive(Debug)]
pub(super) struct Opening {
    name: String,
    pub held: String,
    /// What has been put into the arguments.
    pub added: String,
}

impl Opening {
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), held: String::new(), added: String::new() }
    }

    /// Returns the text to read in place of all deltas so far, once that is settled.
    pub fn push(&mut self, delta: &str) -> Option<String> {
        self.held.push_str(delta);
        let start = self.held.trim_start();
        let members = start.strip_prefix('{').map(str::trim_start);
        let is_open = members.map_or(start.is_empty(), |members| TYPE_KEY.starts_with(members));
        if is_open && self.held.len() <= MAX_HELD {
            return None;
        }
        match members {
            Some(members) if !is_open && !members.starts_with(TYPE_KEY) => {
                let comma = if members.starts_with('}') { "" } else { "," };
                self.added = format!("{TYPE_KEY}:{}{comma}", self.name.to_json());
                Some(format!("{{{}{members}", self.added))
            }
            _ => Some(std::mem::take(&mut self.held)),
        }
    }
}
