//! Gemini's `generateContent` API.

mod arguments;
mod request;
mod stream;

pub(crate) use self::request::signature_of;
use self::stream::GeminiReader;
use crate::provider::Provider;
use crate::read::Reader;
use crate::request::PDF;
use crate::request::prompt::{Body, Media, MediaKind, Needs, Prompt};

const IMAGES: &[&str] = &["image/png", "image/jpeg", "image/webp", "image/heic", "image/heif"];

/// Gemini's own API: `POST /v1beta/models/MODEL:streamGenerateContent?alt=sse`, with the header
/// `x-goog-api-key`. The model's name is in the URL, and not in the body.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gemini {
    name: &'static str,
}

impl Gemini {
    /// Google's own.
    pub const fn new() -> Self {
        Self::named("google")
    }

    /// Another provider that speaks this API, such as Vertex AI. Neither gets the other's sealed values.
    pub const fn named(name: &'static str) -> Self {
        Self { name }
    }
}

impl Default for Gemini {
    fn default() -> Self {
        Self::new()
    }
}

impl Provider for Gemini {
    fn reader(&self) -> Box<dyn Reader> {
        Box::new(GeminiReader::new(self.name))
    }

    fn needs(&self) -> Needs {
        Needs { user_first_and_last: true, ..Needs::new(self.name) }
    }

    fn takes(&self, media: &Media<'_>) -> bool {
        let is_of = |family| media.media_type.starts_with(family) || media.has_unknown_type();
        match media.kind {
            MediaKind::Image => media.is_one_of(IMAGES),
            MediaKind::Audio => is_of("audio/"),
            MediaKind::Video => is_of("video/"),
            MediaKind::Document => media.is_one_of(PDF) || is_of("text/"),
        }
    }

    fn write_request(&self, prompt: &Prompt<'_>, body: &mut Body<'_>) {
        request::write(prompt, body);
    }
}
