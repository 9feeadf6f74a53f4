//! Shapes from before 1.0, translated into what replaced them.

use std::collections::BTreeMap;

use foldhash::HashSet;
use serde::de::{Deserializer, MapAccess};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use crate::content::{AudioPart, DocumentPart, ImagePart, MediaSource, Part, UrlSource, VideoPart};
use crate::violation::clip;
use crate::wire::{self, Members, Read, Reading, Record, Source, Tagged, Wire, record};
use crate::{Rule, RunId, Violation};

/// Turns `THINKING_*` events, which had no ids, into `REASONING_*` events.
#[derive(Debug, Default)]
pub(crate) struct Thinking {
    /// New ids start with it, so that they differ from those of other runs in the thread.
    pub run_id: RunId,
    spans: u64,
    messages: u64,
}

impl Thinking {
    pub fn translate(&mut self, json: &str) -> Option<(String, Violation)> {
        let mut members: BTreeMap<String, Box<RawValue>> = serde_json::from_str(json).ok()?;
        let old: String = serde_json::from_str(members.get("type")?.get()).ok()?;
        let (new, counter, label) = match old.as_str() {
            "THINKING_START" => ("REASONING_START", &mut self.spans, "span"),
            "THINKING_END" => ("REASONING_END", &mut self.spans, "span"),
            "THINKING_TEXT_MESSAGE_START" => {
                ("REASONING_MESSAGE_START", &mut self.messages, "message")
            }
            "THINKING_TEXT_MESSAGE_CONTENT" => {
                ("REASONING_MESSAGE_CONTENT", &mut self.messages, "message")
            }
            "THINKING_TEXT_MESSAGE_END" => ("REASONING_MESSAGE_END", &mut self.messages, "message"),
            _ => return None,
        };
        *counter += u64::from(new.ends_with("_START"));
        let id = format!("{}-thinking-{label}-{counter}", clip(&self.run_id));
        let role = (new == "REASONING_MESSAGE_START").then_some(("role", "reasoning"));
        for (key, value) in [("type", new), ("messageId", &id)].into_iter().chain(role) {
            members.insert(key.into(), to_raw_value(value).ok()?);
        }
        let loss = if members.remove("title").is_some() { ", without its title" } else { "" };
        let warning =
            Violation::new(Rule::RetiredShape, "/type", format_args!("read {old} as {new}{loss}"));
        Some((serde_json::to_string(&members).ok()?, warning))
    }
}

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
        let metadata = present(self.filename).map(|filename| json!({ "filename": filename }));
        Some(match self.mime_type.split_once('/') {
            Some(("image", _)) => ImagePart { metadata, ..ImagePart::new(source) }.into(),
            Some(("audio", _)) => AudioPart { metadata, ..AudioPart::new(source) }.into(),
            Some(("video", _)) => VideoPart { metadata, ..VideoPart::new(source) }.into(),
            _ => DocumentPart { metadata, ..DocumentPart::new(source) }.into(),
        })
    }
}

/// A part of any age.
pub(crate) struct AnyPart {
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
        wire::read_tagged(de, cx)
    }

    fn write(&self, out: &mut Vec<u8>) {
        self.part.write(out);
    }
}

/// Drops binary parts that repeat a current one, as peers that serve both ages send them.
pub(crate) fn upgrade_parts(parts: Vec<AnyPart>) -> Vec<Part> {
    let mut current = HashSet::default();
    if parts.iter().any(|any| any.was_binary) {
        for (source, filename) in
            parts.iter().filter(|any| !any.was_binary).filter_map(|any| identity(&any.part))
        {
            current.extend([(source.clone(), None), (source, filename)]);
        }
    }
    let is_repeat = |any: &AnyPart| {
        any.was_binary && identity(&any.part).is_some_and(|key| current.contains(&key))
    };
    parts.into_iter().filter(|any| !is_repeat(any)).map(|any| any.part).collect()
}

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
