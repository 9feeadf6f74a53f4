//! The script of `agui mock --model`, and the cues by which `agui check --scenarios` steers it.
//!
//! The check never talks to the model. Its cue travels in the user's message, and whatever it needs to
//! know of the model's side comes back in the answer. So the two may be on different machines.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use crate::model::{Prompt, Reply, Speaker};

pub const GREETING: &str = "Hello from the scripted model, and from 北京 🚀";
pub const THOUGHT: &str = "They want a greeting.";
pub const HALF: &str = "This answer will never";
pub const NO_SUCH_TOOL: &str = "I was offered no such tool.";
pub const IS_GONE: &str = "That request has ended.";
const STILL_THERE: &str = "That request goes on.";
/// What a cue starts with. Agents may put text of their own around the user's.
const MARK: &str = "agui-cue ";

#[derive(serde::Deserialize, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cue {
    Greet,
    /// Say how often the history has a request for the greeting, and the greeting.
    Recall,
    /// Call a tool so many times at once, and then repeat the results.
    Call {
        tool: String,
        arguments: String,
        count: usize,
    },
    Think,
    Fail,
    /// Talk for half a minute, under this tag.
    Ramble(String),
    /// Say whether the answer with this tag is still being read.
    Watch(String),
}

impl Cue {
    /// The message that a user would send.
    pub fn message(&self) -> String {
        format!("{MARK}{}", serde_json::json!({ "do": self }))
    }

    fn find(text: &str) -> Option<Self> {
        #[derive(serde::Deserialize)]
        struct Wrapped {
            r#do: Cue,
        }
        let json = &text[text.rfind(MARK)? + MARK.len()..];
        let wrapped: Wrapped = serde_json::Deserializer::from_str(json).into_iter().next()?.ok()?;
        Some(wrapped.r#do)
    }
}

pub fn recollection(questions: usize, answers: usize) -> String {
    format!("I got the first question {questions} time(s), and its answer {answers} time(s).")
}

pub fn receipt(results: usize) -> String {
    format!("I got {results} result(s):")
}

pub struct Script {
    pace: Duration,
    /// The tags of the long answers that are being read.
    rambling: Arc<Mutex<HashSet<String>>>,
}

/// It lasts as long as the response does.
struct Rambling(Arc<Mutex<HashSet<String>>>, String);

impl Drop for Rambling {
    fn drop(&mut self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).remove(&self.1);
    }
}

impl Script {
    pub fn new(pace: Duration) -> Self {
        Self { pace, rambling: Arc::default() }
    }

    pub fn answer(&self, prompt: &Prompt) -> Reply {
        const MAX_CALLS: usize = 8;
        let reply = Reply::new().paced(4, self.pace);
        let rambling = || self.rambling.lock().unwrap_or_else(PoisonError::into_inner);
        match Cue::find(prompt.question()).unwrap_or(Cue::Greet) {
            Cue::Greet => reply.text(GREETING),
            Cue::Recall => {
                let count =
                    |speaker, text: &str| prompt.said_by(speaker).concat().matches(text).count();
                let questions = count(Speaker::User, &Cue::Greet.message());
                reply.text(recollection(questions, count(Speaker::Assistant, GREETING)))
            }
            Cue::Call { tool, .. } if !prompt.tools.contains(&tool) => reply.text(NO_SUCH_TOOL),
            Cue::Call { tool, arguments, count } => match &prompt.results()[..] {
                [] => {
                    (0..count.min(MAX_CALLS)).fold(reply, |reply, _| reply.call(&tool, &arguments))
                }
                // A real tool's result may be long, and would take minutes at this pace.
                results => {
                    reply.text(format!("{} {:.200}", receipt(results.len()), results.join(" ")))
                }
            },
            Cue::Think => reply.reasoning(THOUGHT).text(GREETING),
            Cue::Fail => reply.text(HALF).then_fail(),
            Cue::Ramble(tag) => {
                rambling().insert(tag.clone());
                let long = reply.text("and on ".repeat(600)).paced(7, Duration::from_millis(50));
                long.holding(Rambling(self.rambling.clone(), tag))
            }
            Cue::Watch(tag) => {
                reply.text(if rambling().contains(&tag) { STILL_THERE } else { IS_GONE })
            }
        }
    }
}
