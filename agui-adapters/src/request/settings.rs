//! The settings of a request, which are the same for every provider.

use serde_json::{Map, Value};

/// A model and its settings. Make one, and [`write`](Self::write) the request for each run from it.
///
/// ```
/// use agui_adapters::{Anthropic, Request};
/// use serde_json::json;
///
/// let request = Request::new("some-model")
///     .instructions("You help with travel.")
///     .max_tokens(8000)
///     .member("thinking", json!({ "type": "adaptive" }));
/// # let input = agui_core::RunInput::new("thread", "run", [agui_core::Message::user("1", "Hi")]);
/// let body = request.write(&Anthropic::new(), &input);
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Request {
    /// The model's name.
    pub model: String,
    /// The limit on the answer's tokens.
    pub max_tokens: Option<u32>,
    /// The sampling temperature.
    pub temperature: Option<f64>,
    /// The share of probability to sample from.
    pub top_p: Option<f64>,
    /// Texts that end the answer.
    pub stop: Vec<String>,
    /// Whether the model must call a tool.
    pub tool_choice: ToolChoice,
    pub(crate) instructions: String,
    pub(crate) takes_media: bool,
    pub(crate) members: Map<String, Value>,
}

/// Whether a model must call a tool.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum ToolChoice {
    /// It decides.
    #[default]
    Auto,
    /// It must not.
    None,
    /// It must call one.
    Required,
    /// It must call the one with this name.
    Tool(String),
}

impl Request {
    /// A request for this model, with the provider's own defaults.
    pub fn new(model: impl Into<String>) -> Self {
        Self {
            model: model.into(),
            max_tokens: None,
            temperature: None,
            top_p: None,
            stop: Vec::new(),
            tool_choice: ToolChoice::Auto,
            instructions: String::new(),
            takes_media: true,
            members: Map::new(),
        }
    }

    /// Sets instructions that go before those in the run's input.
    #[must_use]
    pub fn instructions(mut self, text: impl Into<String>) -> Self {
        self.instructions = text.into();
        self
    }

    /// Limits the answer's tokens. Anthropic requires a limit, and gets 16,384 without one.
    #[must_use]
    pub fn max_tokens(mut self, tokens: u32) -> Self {
        self.max_tokens = Some(tokens);
        self
    }

    /// Sets the sampling temperature.
    #[must_use]
    pub fn temperature(mut self, temperature: f64) -> Self {
        self.temperature = Some(temperature);
        self
    }

    /// Sets the share of probability to sample from.
    #[must_use]
    pub fn top_p(mut self, share: f64) -> Self {
        self.top_p = Some(share);
        self
    }

    /// Adds a text that ends the answer. OpenAI's Responses API has no such setting.
    #[must_use]
    pub fn stop(mut self, text: impl Into<String>) -> Self {
        self.stop.push(text.into());
        self
    }

    /// Sets whether the model must call a tool. It is sent only if the input has tools.
    #[must_use]
    pub fn tool_choice(mut self, choice: ToolChoice) -> Self {
        self.tool_choice = choice;
        self
    }

    /// Skips all images, sound, video and PDFs, for a model that takes less than its provider does.
    #[must_use]
    pub fn without_media(mut self) -> Self {
        self.takes_media = false;
        self
    }

    /// Adds a member of your own to the body. If the body has one with that key, a list is appended
    /// to it, an object is merged into it, `null` removes it, and anything else replaces it.
    #[must_use]
    pub fn member(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.members.insert(key.into(), value.into());
        self
    }
}
