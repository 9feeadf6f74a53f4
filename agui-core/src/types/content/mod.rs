//! The content of user and tool messages: text, or parts of several kinds.
//!
//! ```
//! use agui_core::content::{Content, MediaSource, Part};
//!
//! let image = Part::image(MediaSource::url("https://example.com/cat.png"));
//! assert_eq!(Content::from(vec![Part::text("What is this?"), image]).text(), "What is this?");
//! ```

mod binary;

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserializer, SeqAccess, Visitor};
use serde::{Serialize, Serializer};

use crate::json::{
    self, Gauge, Json, Read, Reading, Source, Wire, deserialize_by_wire, record, tagged,
};
use crate::rules::Violation;

/// Text, or an ordered list of parts.
#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    /// Plain text.
    Text(String),
    /// Text and media.
    Parts(Vec<Part>),
}

impl Content {
    /// The text, or the text parts joined.
    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Text(text) => text.into(),
            Self::Parts(parts) => {
                let texts = parts.iter().filter_map(|part| match part {
                    Part::Text(part) => Some(part.text.as_str()),
                    _ => None,
                });
                Cow::Owned(texts.collect())
            }
        }
    }
}

impl From<&str> for Content {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Content {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<Vec<Part>> for Content {
    fn from(parts: Vec<Part>) -> Self {
        Self::Parts(parts)
    }
}

macro_rules! parts {
    ($( $(#[doc = $doc:literal])* $variant:ident($name:ident): $short:ident = $tag:literal { $($required:tt)* } )*) => {
        tagged! {
            /// One part of a message's content.
            pub enum Part by "type" else UnknownMember {
                $( $variant($name) = $tag, )*
            }
        }

        record! {$(
            $(#[doc = $doc])*
            pub struct $name: Part::$short {
                required { $($required)* }
                optional {
                    /// Names the part.
                    id: String = "id",
                    /// Data that the protocol does not model, such as a file's name.
                    metadata: Json = "metadata",
                }
            }
        )*}
    };
}

parts! {
    /// Text.
    Text(TextPart): text = "text" {
        /// The text.
        text: String = "text",
    }
    /// An image.
    Image(ImagePart): image = "image" {
        /// Where its bytes are.
        source: MediaSource = "source",
    }
    /// A sound recording.
    Audio(AudioPart): audio = "audio" {
        /// Where its bytes are.
        source: MediaSource = "source",
    }
    /// A video.
    Video(VideoPart): video = "video" {
        /// Where its bytes are.
        source: MediaSource = "source",
    }
    /// A document, such as a PDF.
    Document(DocumentPart): document = "document" {
        /// Where its bytes are.
        source: MediaSource = "source",
    }
}

tagged! {
    /// Where the bytes of a media part are.
    pub enum MediaSource by "type" else UnknownMember {
        Data(DataSource) = "data",
        Url(UrlSource) = "url",
        File(FileSource) = "file",
    }
}

record! {
    /// Bytes that travel in the message.
    pub struct DataSource: MediaSource::data {
        required {
            /// The bytes, in base64.
            value: String = "value",
            /// Their media type.
            mime_type: String = "mimeType",
        }
    }

    /// Bytes that can be fetched.
    pub struct UrlSource: MediaSource::url {
        required {
            /// The URL.
            value: String = "value",
        }
        optional {
            /// Their media type.
            mime_type: String = "mimeType",
        }
    }

    /// Bytes that a model's provider already holds.
    pub struct FileSource: MediaSource::file {
        required {
            /// The provider's handle, which nobody else may fetch or parse.
            value: String = "value",
        }
        optional {
            /// The provider that issued the handle.
            provider: String = "provider",
            /// Their media type.
            mime_type: String = "mimeType",
        }
    }
}

impl Wire for Content {
    fn read<'de, D: Deserializer<'de>, S: Source>(
        de: D,
        cx: &mut Reading<S>,
    ) -> Read<Self, D::Error> {
        struct TextOrParts<'a, S>(&'a mut Reading<S>);

        impl<'de, S: Source> Visitor<'de> for TextOrParts<'_, S> {
            type Value = Content;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string or an array of parts")
            }

            fn visit_str<E>(self, text: &str) -> Result<Content, E> {
                Ok(text.into())
            }

            fn visit_seq<A: SeqAccess<'de>>(self, seq: A) -> Result<Content, A::Error> {
                json::read_list(seq, self.0).map(binary::upgrade_parts).map(Content::Parts)
            }
        }

        de.deserialize_any(TextOrParts(cx)).map(Some)
    }

    fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::Text(text) => text.write(out),
            Self::Parts(parts) => parts.write(out),
        }
    }

    fn check(&self, gauge: &mut Gauge) -> Result<(), Violation> {
        match self {
            Self::Text(text) => text.check(gauge),
            Self::Parts(parts) => parts.check(gauge),
        }
    }
}

impl Serialize for Content {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Text(text) => text.serialize(serializer),
            Self::Parts(parts) => parts.serialize(serializer),
        }
    }
}

deserialize_by_wire!(Content);

json::json_schema_impl!(Content, |generator| {
    let parts = generator.subschema_for::<Vec<Part>>();
    schemars::json_schema!({ "oneOf": [{ "type": "string" }, parts] })
});
