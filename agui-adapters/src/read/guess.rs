//! Recognises a stream that is read as the wrong format, so that the error can name the right one.

use agui_core::{JsonIndex, JsonView};

use crate::error::Error;

#[derive(Clone, Copy, Debug)]
pub(super) struct Guess {
    title: &'static str,
    /// Its name on the command line, if it can be read.
    name: Option<&'static str>,
}

pub(super) fn guess(payload: JsonView<'_>) -> Option<Guess> {
    let has = |key| !payload.get(key).is_null();
    let kind = payload.get("type").as_str().unwrap_or_default();
    let (title, name) = match &*kind {
        _ if has("choices") => ("Chat Completions", Some("openai")),
        _ if has("candidates") || has("promptFeedback") => ("Gemini", Some("gemini")),
        _ if has("event") && has("run_id") => ("LangChain", Some("langchain")),
        _ if has("done") && has("model") => ("Ollama's own, which is not that of its `/v1`", None),
        _ if payload.get("log").get("entries").is_array() => {
            ("a HAR file, of which only a response's own text can be read", None)
        }
        _ if kind.starts_with("response.") || has("output") && has("object") => {
            ("OpenAI Responses", Some("openai-responses"))
        }
        "message" | "message_start" | "content_block_delta" => {
            ("Anthropic Messages", Some("anthropic"))
        }
        "start" | "start-step" | "text-start" | "text-delta" => ("AI SDK", Some("ai-sdk")),
        "RUN_STARTED" | "TEXT_MESSAGE_CONTENT" => ("AG-UI", Some("ag-ui")),
        "text_delta" => ("compact", Some("compact")),
        _ => return None,
    };
    Some(Guess { title, name })
}

impl Error {
    /// The error that names the format which `payload` seems to be in, for a caller that could not
    /// read it as another.
    pub fn wrong_format(payload: &str) -> Option<Self> {
        guess(JsonIndex::default().read(payload).ok()?).map(Guess::into_error)
    }
}

impl Guess {
    pub fn into_error(self) -> Error {
        let error = Error::malformed(format_args!(
            "the stream is read in the wrong format: its own seems to be {}",
            self.title
        ));
        match self.name {
            Some(name) => error.with_likely_format(name),
            None => error,
        }
    }
}
