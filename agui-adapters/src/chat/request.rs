//! A prompt as a Chat Completions request.

use serde_json::json;

use super::presets::{ChatCompletions, ReasoningBack};
use crate::gemini::signature_of;
use crate::origin;
use crate::request::prompt::{
    Body, Entry, Exchange, Kept, Media, MediaKind, Part, Place, Prompt, Reply,
};
use crate::request::{JsonWriter, ToolChoice, join};

/// What the assistant says between a tool's result and the user's message, if it must say something.
const ACKNOWLEDGEMENT: &str = "OK.";

pub(super) fn write(preset: &ChatCompletions, prompt: &Prompt<'_>, body: &mut Body<'_>) {
    let request = prompt.request;
    body.write("model", |json| json.string(&request.model));
    body.write("messages", |json| json.array(|json| messages(preset, prompt, json)));
    body.set("stream", true);
    if preset.asks_for_usage {
        body.write("stream_options", |json| json.raw(r#"{"include_usage":true}"#));
    }
    body.set(preset.max_tokens_key, request.max_tokens);
    body.set("temperature", request.temperature);
    body.set("top_p", request.top_p);
    if !request.stop.is_empty() {
        body.set("stop", &request.stop[..]);
    }
    if prompt.tools.is_empty() {
        return;
    }
    body.write("tools", |json| {
        json.list(&prompt.tools, |json, tool| {
            json.typed("function", |json| {
                json.key("function").object(|json| {
                    json.text("name", tool.name);
                    json.text("description", tool.description);
                    json.key("parameters").raw(&tool.parameters);
                });
            });
        });
    });
    match &request.tool_choice {
        ToolChoice::Auto => {}
        ToolChoice::None => body.set("tool_choice", "none"),
        ToolChoice::Required => body.set("tool_choice", "required"),
        ToolChoice::Tool(name) => {
            body.set("tool_choice", json!({ "type": "function", "function": { "name": name } }));
        }
    }
}

fn messages(preset: &ChatCompletions, prompt: &Prompt<'_>, json: &mut JsonWriter) {
    if !prompt.system.is_empty() {
        plain_message(json, "system", &prompt.system);
    }
    let mut follows_results = false;
    for turn in prompt.turns() {
        for entries in turn.chunks(if preset.alternates { turn.len() } else { 1 }) {
            let Some(Entry::Reply(last)) = entries.last() else {
                if follows_results && preset.answers_after_results {
                    plain_message(json, "assistant", ACKNOWLEDGEMENT);
                }
                user_message(json, entries);
                follows_results = false;
                continue;
            };
            assistant_message(preset, prompt, json, entries, last);
            for call in &last.calls {
                json.object(|json| {
                    json.text("role", "tool");
                    json.text("tool_call_id", &call.id);
                    json.text("content", &call.result_text());
                });
            }
            follows_results = !last.calls.is_empty();
        }
    }
}

fn plain_message(json: &mut JsonWriter, role: &str, text: &str) {
    json.object(|json| {
        json.text("role", role);
        json.text("content", text);
    });
}

fn user_message(json: &mut JsonWriter, entries: &[Entry<'_>]) {
    let parts = entries.iter().flat_map(Entry::parts);
    // Servers of models that read only text may refuse a list.
    if parts.clone().all(|part| part.text().is_some()) {
        return plain_message(json, "user", &join(parts.filter_map(Part::text)));
    }
    json.object(|json| {
        json.text("role", "user");
        json.key("content").list(parts, |json, part| match part {
            Part::Text(text) => json.typed("text", |json| json.text("text", text)),
            Part::Media(media) => media_part(json, media),
        });
    });
}

fn media_part(json: &mut JsonWriter, media: &Media<'_>) {
    let kind = match media.kind {
        MediaKind::Image => "image_url",
        MediaKind::Video => "video_url",
        MediaKind::Audio => "input_audio",
        MediaKind::Document => "file",
    };
    json.typed(kind, |json| {
        json.key(kind).object(|json| match media.kind {
            MediaKind::Image | MediaKind::Video => json.text("url", &media.url()),
            MediaKind::Audio => {
                json.text("data", media.value);
                json.text_if_any("format", audio_format(media));
            }
            MediaKind::Document if media.place == Place::File => json.text("file_id", media.value),
            MediaKind::Document => {
                json.text("filename", media.file_name.unwrap_or("document.pdf"));
                json.text("file_data", &media.url());
            }
        });
    });
}

pub(super) fn audio_format(media: &Media<'_>) -> Option<&'static str> {
    match media.media_type.as_str() {
        "audio/mpeg" | "audio/mp3" => Some("mp3"),
        "audio/wav" | "audio/x-wav" | "audio/wave" => Some("wav"),
        _ => None,
    }
}

/// `last` is the last of `entries`, and the only one that may have calls.
fn assistant_message(
    preset: &ChatCompletions,
    prompt: &Prompt<'_>,
    json: &mut JsonWriter,
    entries: &[Entry<'_>],
    last: &Reply<'_>,
) {
    let text = join(entries.iter().filter_map(Entry::reply).map(|reply| &*reply.answer.text));
    // A reply may have only a block of another API of this provider, such as a Responses summary.
    if text.is_empty() && last.calls.is_empty() {
        return;
    }
    let reasoning = || join(last.reasoning.iter().map(|said| &*said.text));
    json.object(|json| {
        json.text("role", "assistant");
        json.text("content", &text);
        match preset.reasoning {
            ReasoningBack::Under(key) if !last.reasoning.is_empty() => json.text(key, &reasoning()),
            ReasoningBack::Always => json.text("reasoning_content", &reasoning()),
            ReasoningBack::Details => reasoning_details(json, last),
            _ => {}
        }
        if last.calls.is_empty() {
            return;
        }
        json.key("tool_calls").list(last.calls.iter().enumerate(), |json, (position, call)| {
            let signature = match preset.reasoning {
                ReasoningBack::Signatures => signature_of(call, position, &prompt.request.model),
                _ => None,
            };
            tool_call(json, call, signature);
        });
    });
}

fn tool_call(json: &mut JsonWriter, call: &Exchange<'_>, signature: Option<&str>) {
    let (kind, arguments_key) = match call.kept.kind() {
        Some(origin::CUSTOM) => ("custom", "input"),
        _ => ("function", "arguments"),
    };
    json.typed(kind, |json| {
        json.text("id", &call.id);
        json.key(kind).object(|json| {
            json.text("name", &call.name);
            json.text(arguments_key, &call.arguments);
        });
        if let Some(signature) = signature {
            json.key("extra_content").object(|json| {
                json.key("google").object(|json| json.text("thought_signature", signature));
            });
        }
    });
}

/// A detail is sealed on whatever was written last when it came, which may be the text or a call.
fn reasoning_details(json: &mut JsonWriter, reply: &Reply<'_>) {
    let unsealed = reply.reasoning.iter().find(|said| said.kept.sealed().is_none());
    let unsealed = unsealed.map_or("", |said| &*said.text);
    let mut details: Vec<(Kept<'_>, &str)> = Vec::new();
    details.extend(reply.reasoning.iter().map(|said| (said.kept, &*said.text)));
    details.push((reply.answer.kept, unsealed));
    details.extend(reply.calls.iter().map(|call| (call.kept, unsealed)));
    details.retain(|(kept, _)| kept.sealed().is_some());
    if details.is_empty() {
        return json.text_if_any("reasoning", Some(unsealed).filter(|text| !text.is_empty()));
    }
    json.key("reasoning_details").list(details, |json, (kept, text)| {
        let kind = kept.kind().unwrap_or("reasoning.encrypted");
        json.typed(kind, |json| {
            if kind == "reasoning.text" {
                json.text("text", text);
                json.text_if_any("signature", kept.sealed());
            } else {
                json.text_if_any("data", kept.sealed());
            }
            json.text_if_any("id", kept.detail("id"));
            json.text_if_any("format", kept.detail("format"));
        });
    });
}
