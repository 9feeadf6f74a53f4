//! What an agent has asked the model.

use axum::http::request::Parts;
use serde_json::Value;

/// One request to the model, whatever its wire.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Prompt {
    /// The history: each message's text, with who wrote it. A tool's result is a message.
    pub messages: Vec<(Speaker, String)>,
    /// The names of the tools that are offered.
    pub tools: Vec<String>,
    /// The request's path and headers.
    pub head: Parts,
    /// Its body, as it was sent.
    pub body: Value,
}

/// Who wrote a message of a [`Prompt`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Speaker {
    /// The application, as instructions.
    System,
    /// The person.
    User,
    /// The model.
    Assistant,
    /// A tool, as its result.
    Tool,
}

impl Prompt {
    /// The texts that `speaker` wrote, in order.
    pub fn said_by(&self, speaker: Speaker) -> Vec<&str> {
        texts_of(&self.messages, speaker)
    }

    /// What the user said last, or `""`.
    pub fn question(&self) -> &str {
        self.said_by(Speaker::User).pop().unwrap_or_default()
    }

    /// The results of tools since the user last spoke.
    pub fn results(&self) -> Vec<&str> {
        let since = self.messages.rsplit(|(speaker, _)| *speaker == Speaker::User).next();
        texts_of(since.unwrap_or_default(), Speaker::Tool)
    }
}

fn texts_of(messages: &[(Speaker, String)], wanted: Speaker) -> Vec<&str> {
    let own = messages.iter().filter(|(speaker, _)| *speaker == wanted);
    own.map(|(_, text)| text.as_str()).collect()
}
