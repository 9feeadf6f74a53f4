//! OpenAI's Responses API.

mod request;
mod stream;

use self::stream::ResponsesReader;
use crate::provider::Provider;
use crate::read::Reader;
use crate::request::prompt::{Body, CallIds, Media, MediaKind, Needs, Place, Prompt};
use crate::request::{PDF, WEB_IMAGES};

/// OpenAI's Responses API: `POST /v1/responses`, with a bearer token.
///
/// The request has the whole history and `"store": false`, so OpenAI keeps nothing between turns.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OpenAiResponses {
    name: &'static str,
}

impl OpenAiResponses {
    /// OpenAI's own.
    pub const fn new() -> Self {
        Self::named("openai")
    }

    /// Another provider that speaks this API. Neither gets the other's sealed values.
    pub const fn named(name: &'static str) -> Self {
        Self { name }
    }
}

impl Default for OpenAiResponses {
    fn default() -> Self {
        Self::new()
    }
}

impl Provider for OpenAiResponses {
    fn reader(&self) -> Box<dyn Reader> {
        Box::new(ResponsesReader::new(self.name))
    }

    fn needs(&self) -> Needs {
        Needs { call_ids: CallIds::UpTo(64), media_in_results: true, ..Needs::new(self.name) }
    }

    fn takes(&self, media: &Media<'_>) -> bool {
        match media.kind {
            MediaKind::Image => media.is_one_of(WEB_IMAGES),
            MediaKind::Document => media.place == Place::File || media.is_one_of(PDF),
            MediaKind::Audio | MediaKind::Video => false,
        }
    }

    fn write_request(&self, prompt: &Prompt<'_>, body: &mut Body<'_>) {
        request::write(prompt, body);
    }
}
