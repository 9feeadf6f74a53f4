//! The script of `agui mock --model`, and the cues by which `agui check --scenarios` steers it.
//!
//! The check never talks to the model. Its cue travels in the user's message, and whatever it needs to
//! know of the model's side comes back in the answer. So the two may be on different machines.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::model::{Prompt, Reply, Speaker};

pub const GREETING: &str = "Hello from the scripted model, and from 北京 🚀";
pub const THOUGHT: &str = "They want a greeting.";
pub const HALF: &str = "This answer will never";
pub const NO_SUCH_TOOL: &str = "I was offered no such tool.";
pub const RAMBLE: &str = "and on ";
pub const IS_GONE: &str = "That request has ended.";
pub const NEVER_CAME: &str = "That request never came.";
const STILL_THERE: &str = "That request goes on.";
const NO_CUE: &str = "This is the scripted model. No cue has reached it, so it greets you: 你好 🚀";
/// What a cue starts with. Agents may put text of their own around the user's.
const MARK: &str = "aguicue";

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
    /// Fail in mid-answer, under this tag.
    Fail(String),
    /// Talk for half a minute, under this tag.
    Ramble(String),
    /// Say whether the answer with this tag is still being read.
    Watch(String),
}

impl Cue {
    /// The message that a user would send. It is in hex, which no template or JSON wrapper escapes.
    pub fn message(&self) -> String {
        format!("{MARK}{}.", hex::encode(serde_json::json!(self).to_string()))
    }

    fn find(text: &str) -> Option<Self> {
        let (_, rest) = text.rsplit_once(MARK)?;
        let digits = rest.split(|character: char| !character.is_ascii_hexdigit()).next()?;
        serde_json::from_slice(&hex::decode(digits).ok()?).ok()
    }
}

pub fn recollection(questions: usize, answers: usize) -> String {
    format!("I got the first question {questions} time(s), and its answer {answers} time(s).")
}

pub fn receipt(results: usize) -> String {
    format!("I got {results} result(s):")
}

/// How many answers under each tag are being read.
type Readers = Arc<Mutex<HashMap<String, usize>>>;

pub struct Script {
    pace: Duration,
    readers: Readers,
}

/// It lasts as long as the response does.
struct Reader {
    tag: String,
    readers: Readers,
}

impl Drop for Reader {
    fn drop(&mut self) {
        if let Some(count) = lock(&self.readers).get_mut(&self.tag) {
            *count -= 1;
        }
    }
}

fn lock(readers: &Readers) -> MutexGuard<'_, HashMap<String, usize>> {
    readers.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Script {
    pub fn new(pace: Duration) -> Self {
        Self { pace, readers: Arc::default() }
    }

    pub fn answer(&self, prompt: &Prompt) -> Reply {
        const MAX_CALLS: usize = 8;
        let reply = Reply::new().paced(4, self.pace);
        let Some((cue, results)) = last_cue(prompt) else { return reply.text(NO_CUE) };
        match cue {
            Cue::Greet => reply.text(GREETING),
            Cue::Recall => reply.text(recall(prompt)),
            Cue::Call { tool, .. } if !prompt.tools.contains(&tool) => reply.text(NO_SUCH_TOOL),
            Cue::Call { tool, arguments, count } if results.is_empty() => {
                (0..count.min(MAX_CALLS)).fold(reply, |reply, _| reply.call(&tool, &arguments))
            }
            Cue::Call { .. } => {
                let count = results.iter().filter(|result| !result.is_empty()).count();
                // A real tool's result may be long, and would take minutes at this pace.
                reply.text(format!("{} {:.200}", receipt(count), results.join(" ")))
            }
            Cue::Think => reply.reasoning(THOUGHT).text(GREETING),
            Cue::Fail(tag) => reply.text(HALF).then_fail().holding(self.reader(tag)),
            Cue::Ramble(tag) => {
                let long = reply.text(RAMBLE.repeat(600));
                long.paced(RAMBLE.len(), Duration::from_millis(50)).holding(self.reader(tag))
            }
            Cue::Watch(tag) => reply.text(match lock(&self.readers).get(&tag) {
                None => NEVER_CAME,
                Some(0) => IS_GONE,
                Some(_) => STILL_THERE,
            }),
        }
    }

    fn reader(&self, tag: String) -> Reader {
        *lock(&self.readers).entry(tag.clone()).or_default() += 1;
        Reader { tag, readers: self.readers.clone() }
    }
}

/// With the results of tools that follow it. An agent may add messages in the user's name after it.
fn last_cue(prompt: &Prompt) -> Option<(Cue, Vec<&str>)> {
    let mut results = Vec::new();
    for (speaker, text) in prompt.messages.iter().rev() {
        if *speaker == Speaker::Tool {
            results.insert(0, text.as_str());
        } else if *speaker == Speaker::User
            && let Some(cue) = Cue::find(text)
        {
            return Some((cue, results));
        }
    }
    None
}

fn recall(prompt: &Prompt) -> String {
    let places = |wanted: Speaker, part: &str| {
        let mut places = Vec::new();
        for (place, (speaker, text)) in prompt.messages.iter().enumerate() {
            if *speaker == wanted {
                places.extend(text.matches(part).map(|_| place));
            }
        }
        places
    };
    let questions = places(Speaker::User, &Cue::Greet.message());
    let answers = places(Speaker::Assistant, GREETING);
    match (questions.first(), answers.first()) {
        (Some(question), Some(answer)) if answer < question => {
            "I got the first answer before its question.".into()
        }
        _ => recollection(questions.len(), answers.len()),
    }
}
