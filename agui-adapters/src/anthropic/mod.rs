//! Anthropic's Messages API.

mod request;
mod stream;

use self::stream::AnthropicReader;
use crate::provider::Provider;
use crate::read::Reader;
use crate::request::prompt::{Body, CallIds, Media, MediaKind, Needs, Prompt};
use crate::request::{PDF, WEB_IMAGES};

/// Anthropic's Messages API: `POST /v1/messages`, with the headers `x-api-key` and
/// `anthropic-version: 2023-06-01`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Anthropic {
    name: &'static str,
}

impl Anthropic {
    /// Anthropic's own.
    pub const fn new() -> Self {
        Self::named("anthropic")
    }

    /// Another provider that speaks this API. Neither gets the other's sealed values.
    pub const fn named(name: &'static str) -> Self {
        Self { name }
    }
}

impl Default for Anthropic {
    fn default() -> Self {
        Self::new()
    }
}

impl Provider for Anthropic {
    fn reader(&self) -> Box<dyn Reader> {
        Box::new(AnthropicReader::new(self.name))
    }

    fn needs(&self) -> Needs {
        Needs {
            name: self.name,
            call_ids: CallIds::Word,
            user_first_and_last: true,
            media_in_results: true,
        }
    }

    fn takes(&self, media: &Media<'_>) -> bool {
        match media.kind {
            MediaKind::Image => media.is_one_of(WEB_IMAGES),
            MediaKind::Document => media.is_one_of(PDF),
            MediaKind::Audio | MediaKind::Video => false,
        }
    }

    fn write_request(&self, prompt: &Prompt<'_>, body: &mut Body<'_>) {
        request::write(prompt, body);
    }
}
