//! The `binary` part from before 1.0, which is read as the typed part that replaced it.

use serde::de::{Deserializer, MapAccess};
use serde_json::{Value, json};

use super::{AudioPart, DocumentPart, ImagePart, MediaSource, Part, UrlSource, VideoPart};
use crate::hash::HashSet;
use crate::json::{self, Gauge, Members, Read, Reading, Record, Source, Tagged, Wire, record};
use crate::rules::{Rule, Violation};

record! {
    /// The one part that all media used to share.
    struct BinaryPart {
        required {
            mime_type: String = "mimeType",
        }
        optional {
            id: String = "id",
            url: String = "url",
            data: String = "data",
            filename: String = "filename",
        }
    }
}

impl BinaryPart {
    fn upgrade(self) -> Option<Part> {
        let present = |text: Option<String>| text.filter(|text| !text.is_empty());
        let source = match present(self.data) {
            Some(data) => MediaSource::data(data, &self.mime_type),
            None => UrlSource::new(present(self.url)?).mime_type(&self.mime_type).into(),
        };
        let metadata =
            present(self.filename).map(|filename| json!({ "filename": filename }).into());
        let media_type = self.mime_type.parse().unwrap_or(mime::APPLICATION_OCTET_STREAM);
        Some(match media_type.type_() {
            mime::IMAGE => ImagePart { metadata, ..ImagePart::new(source) }.into(),
            mime::AUDIO => AudioPart { metadata, ..AudioPart::new(source) }.into(),
            mime::VIDEO => VideoPart { metadata, ..VideoPart::new(source) }.into(),
            _ => DocumentPart { metadata, ..DocumentPart::new(source) }.into(),
        })
    }
}

/// A part of either version of the protocol.
pub(super) struct AnyPart {
    part: Part,
    was_binary: bool,
}

impl Tagged for AnyPart {
    const KEY: &str = Part::KEY;

    fn read_variant<'de, A: MapAccess<'de>, S: Source>(
        tag: &str,
        members: Members<'de, A, S>,
        cx: &mut Reading<S>,
    ) -> Read<Self, A::Error> {
        if tag != "binary" {
            return Ok(
                Part::read_variant(tag, members, cx)?.map(|part| Self { part, was_binary: false })
            );
        }
        let part = BinaryPart::read_members(members, cx)?.and_then(BinaryPart::upgrade);
        match &part {
            Some(part) => {
                cx.warn(Rule::RetiredShape, format_args!("read a binary part as {}", part.kind()))
            }
            None => {
                cx.warn(Rule::RetiredShape, "dropped a binary part that has neither data nor a URL")
            }
        }
        Ok(part.map(|part| Self { part, was_binary: true }))
    }
}

impl Wire for AnyPart {
    fn read<'de, D: Deserializer<'de>, S: Source>(
        de: D,
        cx: &mut Reading<S>,
    ) -> Read<Self, D::Error> {
        json::read_tagged(de, cx)
    }

    fn write(&self, out: &mut Vec<u8>) {
        self.part.write(out);
    }

    fn check(&self, gauge: &mut Gauge) -> Result<(), Violation> {
        self.part.check(gauge)
    }
}

/// Drops binary parts that repeat a typed one. A peer that serves both versions sends media twice.
pub(super) fn upgrade_parts(parts: Vec<AnyPart>) -> Vec<Part> {
    let mut current = HashSet::default();
    if parts.iter().any(|any| any.was_binary) {
        for (source, filename) in
            parts.iter().filter(|any| !any.was_binary).filter_map(|any| identity(&any.part))
        {
            // The repeat may leave out the file's name.
            current.insert((source.clone(), None));
            current.insert((source, filename));
        }
    }
    let is_repeat = |any: &AnyPart| {
        any.was_binary && identity(&any.part).is_some_and(|key| current.contains(&key))
    };
    parts.into_iter().filter(|any| !is_repeat(any)).map(|any| any.part).collect()
}

/// What tells media apart: its kind with its source, and its file's name.
fn identity(part: &Part) -> Option<(Vec<u8>, Option<Value>)> {
    let (Part::Image(ImagePart { source, metadata, .. })
    | Part::Audio(AudioPart { source, metadata, .. })
    | Part::Video(VideoPart { source, metadata, .. })
    | Part::Document(DocumentPart { source, metadata, .. })) = part
    else {
        return None;
    };
    let mut key = part.kind().into();
    source.write(&mut key);
    Some((key, metadata.as_ref().and_then(|metadata| metadata.get("filename")).cloned()))
}
