//! Chat Completions: OpenAI's, and the many that follow it, each with its own quirks.

mod presets;
mod request;
mod stream;
mod usage;

use agui_core::RunInput;
use serde_json::Value;

pub use self::presets::ChatCompletions;
use self::stream::ChatReader;
use crate::provider::Provider;
use crate::read::Reader;
use crate::request::prompt::{Body, Media, MediaKind, Needs, Place, Prompt};
use crate::request::{PDF, Request, WEB_IMAGES};

impl Provider for ChatCompletions {
    fn reader(&self) -> Box<dyn Reader> {
        Box::new(ChatReader::default())
    }

    fn needs(&self) -> Needs {
        Needs {
            call_ids: self.call_ids,
            user_first_and_last: self.alternates,
            ..Needs::new(self.name)
        }
    }

    fn takes(&self, media: &Media<'_>) -> bool {
        let fits = match (media.kind, media.place) {
            (MediaKind::Image, Place::Data | Place::Url) => media.is_one_of(WEB_IMAGES),
            (MediaKind::Audio, Place::Data) => request::audio_format(media).is_some(),
            (MediaKind::Video, Place::Data | Place::Url) => true,
            (MediaKind::Document, Place::Data | Place::File) => media.is_one_of(PDF),
            _ => false,
        };
        fits && self.media.contains(&media.kind)
    }

    fn write_request(&self, prompt: &Prompt<'_>, body: &mut Body<'_>) {
        request::write(self, prompt, body);
    }
}

/// A streaming Chat Completions request as a tree, with the preset [for its model](ChatCompletions::for_model).
/// [`Request`] is faster, and has settings. This fails only if a tool's schema is too deep for a tree.
///
/// ```
/// use agui_core::{Message, RunInput};
///
/// let input = RunInput::new("thread", "run", [Message::user("1", "Hi")]);
/// let mut body = agui_adapters::openai_request("some-model", &input)?;
/// body["temperature"] = 0.2.into();
/// assert_eq!(body["messages"][0]["content"], "Hi");
/// # Ok::<(), serde_json::Error>(())
/// ```
pub fn openai_request(model: &str, input: &RunInput) -> serde_json::Result<Value> {
    let body = Request::new(model).write(&ChatCompletions::for_model(model), input);
    serde_json::from_slice(&body.bytes)
}
