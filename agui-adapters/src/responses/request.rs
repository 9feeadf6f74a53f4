//! A prompt as a request to the Responses API.
//!
//! No item has its `id`. With ids, OpenAI requires each reasoning item to be followed by the very
//! item that it led to, which a stopped or edited thread cannot promise.

use agui_core::JsonIndex;
use serde_json::json;

use super::stream::{KEPT_ITEMS, REASONING};
use crate::origin;
use crate::request::prompt::{Body, Entry, Exchange, MediaKind, Part, Place, Prompt, Reply, Said};
use crate::request::{JsonWriter, ToolChoice};

pub(super) fn write(prompt: &Prompt<'_>, body: &mut Body<'_>) {
    let request = prompt.request;
    body.write("model", |json| json.string(&request.model));
    if !prompt.system.is_empty() {
        body.write("instructions", |json| json.string(&prompt.system));
    }
    body.write("input", |json| {
        json.list(&prompt.entries, |json, entry| match entry {
            Entry::User(parts) => json.typed("message", |json| {
                json.text("role", "user");
                content(json.key("content"), parts);
            }),
            Entry::Reply(reply) => reply_items(json, reply),
        });
    });
    body.set("stream", true);
    body.set("store", false);
    // GPT-4 models do not reason, and some refuse to be asked for it.
    if !request.model.starts_with("gpt-4") {
        body.write("include", |json| json.raw(r#"["reasoning.encrypted_content"]"#));
    }
    body.set("max_output_tokens", request.max_tokens);
    body.set("temperature", request.temperature);
    body.set("top_p", request.top_p);
    if prompt.tools.is_empty() {
        return;
    }
    body.write("tools", |json| {
        json.list(&prompt.tools, |json, tool| {
            json.typed("function", |json| {
                json.text("name", tool.name);
                json.text("description", tool.description);
                json.key("parameters").raw(&tool.parameters);
                // In strict mode, which is the default, no parameter may be optional.
                json.key("strict").raw("false");
            });
        });
    });
    match &request.tool_choice {
        ToolChoice::Auto => {}
        ToolChoice::None => body.set("tool_choice", "none"),
        ToolChoice::Required => body.set("tool_choice", "required"),
        ToolChoice::Tool(name) => {
            body.set("tool_choice", json!({ "type": "function", "name": name }))
        }
    }
}

fn reply_items(json: &mut JsonWriter, reply: &Reply<'_>) {
    for said in &reply.reasoning {
        reasoning_item(json, said);
    }
    if !reply.answer.text.is_empty() {
        json.typed("message", |json| {
            json.text("role", "assistant");
            json.text("content", &reply.answer.text);
            json.text_if_any("phase", reply.answer.kept.detail("phase"));
        });
    }
    let is_custom = |call: &Exchange<'_>| call.kept.kind() == Some(origin::CUSTOM);
    for call in &reply.calls {
        let (kind, key) = if is_custom(call) {
            ("custom_tool_call", "input")
        } else {
            ("function_call", "arguments")
        };
        json.typed(kind, |json| {
            json.text("call_id", &call.id);
            json.text("name", &call.name);
            json.text(key, &call.arguments);
            json.text_if_any("namespace", call.kept.detail("namespace"));
        });
    }
    for call in &reply.calls {
        let kind = if is_custom(call) { "custom_tool_call_output" } else { "function_call_output" };
        json.typed(kind, |json| {
            json.text("call_id", &call.id);
            content(json.key("output"), &call.result);
        });
    }
}

fn reasoning_item(json: &mut JsonWriter, said: &Said<'_>) {
    if let Some(block) = said.kept.block() {
        return kept_item(json, block);
    }
    let (Some(REASONING), Some(sealed)) = (said.kept.kind(), said.kept.sealed()) else { return };
    json.typed(REASONING, |json| {
        let summary = Some(&*said.text).filter(|text| !text.is_empty());
        json.key("summary").list(summary, |json, text| {
            json.typed("summary_text", |json| json.text("text", text));
        });
        json.text("encrypted_content", sealed);
    });
}

fn kept_item(json: &mut JsonWriter, block: &str) {
    let mut index = JsonIndex::default();
    let item = index.read(block).unwrap_or_default();
    let Some(kind) = item.get("type").as_str().filter(|kind| KEPT_ITEMS.contains(&&**kind)) else {
        return;
    };
    json.typed(&kind, |json| {
        for key in ["arguments", "call_id", "execution", "status", "tools", "encrypted_content"] {
            if !item.get(key).is_null() {
                json.key(key).raw(&item.get(key).valid_text());
            }
        }
    });
}

fn content(json: &mut JsonWriter, parts: &[Part<'_>]) {
    match parts {
        [] => json.string(""),
        [Part::Text(text)] => json.string(text),
        _ => json.list(parts, part),
    }
}

fn part(json: &mut JsonWriter, part: &Part<'_>) {
    match part {
        Part::Text(text) => json.typed("input_text", |json| json.text("text", text)),
        Part::Media(media) if media.kind == MediaKind::Image => json.typed("input_image", |json| {
            let key = if media.place == Place::File { "file_id" } else { "image_url" };
            json.text(key, &media.url());
            json.text("detail", "auto");
        }),
        Part::Media(media) => json.typed("input_file", |json| match media.place {
            Place::File => json.text("file_id", media.value),
            Place::Url => json.text("file_url", media.value),
            Place::Data => {
                json.text("filename", media.file_name.unwrap_or("document.pdf"));
                json.text("file_data", &media.url());
            }
        }),
    }
}
