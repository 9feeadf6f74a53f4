//! An image, a sound, a video or a document, in one shape whatever its source.

use agui_core::content::{MediaSource, Part};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

/// A part of a message that is not text.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Media<'a> {
    /// What it is.
    pub kind: MediaKind,
    /// What `value` is.
    pub place: Place,
    /// Its bytes in base64, its URL, or the provider's handle.
    pub value: &'a str,
    /// Its media type in lower case and without parameters. It is empty if none is known.
    pub media_type: String,
    /// The `filename` in the part's metadata.
    pub file_name: Option<&'a str>,
}

/// What a [`Media`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MediaKind {
    /// An image.
    Image,
    /// A sound recording.
    Audio,
    /// A video.
    Video,
    /// A document that is not plain text, such as a PDF.
    Document,
}

/// Where the bytes of a [`Media`] are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// In the message.
    Data,
    /// At a URL, which the provider fetches.
    Url,
    /// With this provider, under a handle.
    File,
}

/// The types of image that OpenAI and Anthropic take.
pub(crate) const WEB_IMAGES: &[&str] = &["image/png", "image/jpeg", "image/gif", "image/webp"];

pub(crate) const PDF: &[&str] = &["application/pdf"];

impl<'a> Media<'a> {
    /// `None` stands for text, and for the handle of another provider than this one.
    pub(super) fn of(part: &'a Part, provider: &str) -> Option<Self> {
        let (kind, source, metadata) = match part {
            Part::Image(part) => (MediaKind::Image, &part.source, &part.metadata),
            Part::Audio(part) => (MediaKind::Audio, &part.source, &part.metadata),
            Part::Video(part) => (MediaKind::Video, &part.source, &part.metadata),
            Part::Document(part) => (MediaKind::Document, &part.source, &part.metadata),
            _ => return None,
        };
        let (place, value, media_type) = match source {
            MediaSource::Data(data) => (Place::Data, &*data.value, Some(&*data.mime_type)),
            MediaSource::Url(url) => match split_data_url(&url.value) {
                Some((media_type, data)) => (Place::Data, data, Some(media_type)),
                None => (Place::Url, &*url.value, url.mime_type.as_deref()),
            },
            MediaSource::File(file) if file.provider.as_deref().is_none_or(|by| by == provider) => {
                (Place::File, &*file.value, file.mime_type.as_deref())
            }
            _ => return None,
        };
        // A browser's `blob:` URL, or a relative one, means nothing to a provider.
        if place == Place::Url && !value.contains("://") || value.starts_with("blob:") {
            return None;
        }
        let parsed = media_type.and_then(|text| text.parse::<mime::Mime>().ok());
        let media_type = match parsed.as_ref().map_or("", mime::Mime::essence_str) {
            "image/jpg" => "image/jpeg",
            other => other,
        };
        let file_name = metadata.as_ref().and_then(|metadata| metadata.get("filename")?.as_str());
        Some(Self { kind, place, value, media_type: media_type.into(), file_name })
    }

    /// Whether it has one of these media types. A URL or a handle need not say which it has.
    pub fn is_one_of(&self, media_types: &[&str]) -> bool {
        self.has_unknown_type() || media_types.contains(&self.media_type.as_str())
    }

    pub(crate) fn has_unknown_type(&self) -> bool {
        self.media_type.is_empty() && self.place != Place::Data
    }

    /// Its URL, which is a `data:` URL if its bytes are in the message.
    pub fn url(&self) -> String {
        match self.place {
            Place::Data => format!("data:{};base64,{}", self.media_type, self.value),
            _ => self.value.into(),
        }
    }

    /// A document of plain text as that text, which every model can read.
    pub(super) fn to_text(&self) -> Option<String> {
        let is_text = self.media_type.starts_with("text/")
            || ["application/json", "application/xml"].contains(&self.media_type.as_str());
        if !is_text || self.place != Place::Data {
            return None;
        }
        let bytes = BASE64_STANDARD.decode(self.value).ok()?;
        let name = self.file_name.unwrap_or("Document");
        Some(format!("{name}:\n{}", String::from_utf8_lossy(&bytes)))
    }
}

fn split_data_url(url: &str) -> Option<(&str, &str)> {
    url.strip_prefix("data:")?.split_once(";base64,")
}
