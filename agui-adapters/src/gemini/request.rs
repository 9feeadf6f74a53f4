//! A prompt as a `generateContent` request.

use agui_core::JsonIndex;
use serde_json::{Map, json};

use super::stream::TOOL_PARTS;
use crate::request::prompt::{Body, Entry, Exchange, Part, Place, Prompt, Said};
use crate::request::{JsonWriter, ToolChoice};

/// Google's documented stand-in for the signature of a call that Gemini did not make.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

pub(super) fn write(prompt: &Prompt<'_>, body: &mut Body<'_>) {
    let request = prompt.request;
    if !prompt.system.is_empty() {
        body.write("systemInstruction", |json| {
            json.object(|json| json.key("parts").array(|json| text_part(json, &prompt.system)));
        });
    }
    body.write("contents", |json| {
        json.list(prompt.turns(), |json, turn| contents(prompt, json, turn))
    });

    let mut config = Map::from_iter([
        ("maxOutputTokens".into(), request.max_tokens.into()),
        ("temperature".into(), request.temperature.into()),
        ("topP".into(), request.top_p.into()),
        ("stopSequences".into(), Some(&request.stop[..]).filter(|stop| !stop.is_empty()).into()),
    ]);
    config.retain(|_, value| !value.is_null());
    if !config.is_empty() {
        body.set("generationConfig", config);
    }
    if prompt.tools.is_empty() {
        return;
    }
    body.write("tools", |json| json.array(|json| json.object(|json| declarations(prompt, json))));
    let calling = match &request.tool_choice {
        ToolChoice::Auto => return,
        ToolChoice::None => json!({ "mode": "NONE" }),
        ToolChoice::Required => json!({ "mode": "ANY" }),
        ToolChoice::Tool(name) => json!({ "mode": "ANY", "allowedFunctionNames": [name] }),
    };
    body.set("toolConfig", json!({ "functionCallingConfig": calling }));
}

fn declarations(prompt: &Prompt<'_>, json: &mut JsonWriter) {
    json.key("functionDeclarations").list(&prompt.tools, |json, tool| {
        json.object(|json| {
            json.text("name", tool.name);
            json.text("description", tool.description);
            // `parameters` takes only a subset of OpenAPI's schemas.
            json.key("parametersJsonSchema").raw(&tool.parameters);
        });
    });
}

fn contents(prompt: &Prompt<'_>, json: &mut JsonWriter, turn: &[Entry<'_>]) {
    let Some(Entry::Reply(last)) = turn.last() else {
        return content(json, "user", |json| {
            for part in turn.iter().flat_map(Entry::parts) {
                user_part(json, part);
            }
        });
    };
    content(json, "model", |json| {
        for reply in turn.iter().filter_map(Entry::reply) {
            for said in &reply.reasoning {
                reasoning_part(json, said);
            }
            if !reply.answer.text.is_empty() {
                json.object(|json| {
                    json.text("text", &reply.answer.text);
                    json.text_if_any("thoughtSignature", reply.answer.kept.sealed());
                });
            }
        }
        for (position, call) in last.calls.iter().enumerate() {
            json.object(|json| {
                json.key("functionCall").object(|json| {
                    json.text("id", &call.id);
                    json.text("name", &call.name);
                    json.key("args").raw(call.arguments_object());
                });
                json.text_if_any(
                    "thoughtSignature",
                    signature_of(call, position, &prompt.request.model),
                );
            });
        }
    });
    if last.calls.is_empty() {
        return;
    }
    content(json, "user", |json| {
        for call in &last.calls {
            json.object(|json| json.key("functionResponse").object(|json| response(json, call)));
        }
    });
}

/// Of parallel calls only the first is signed, and from Gemini 3 on it must be.
pub(crate) fn signature_of<'a>(
    call: &Exchange<'a>,
    position: usize,
    model: &str,
) -> Option<&'a str> {
    let is_older = model.contains("gemini-1.") || model.contains("gemini-2.");
    call.kept.sealed().or((position == 0 && !is_older).then_some(NO_SIGNATURE))
}

fn response(json: &mut JsonWriter, call: &Exchange<'_>) {
    json.text("id", &call.id);
    json.text("name", &call.name);
    let key = if call.is_error { "error" } else { "output" };
    json.key("response").object(|json| json.text(key, &call.result_text()));
}

/// A summary of thoughts is of no use to the model, unless it has a signature.
fn reasoning_part(json: &mut JsonWriter, said: &Said<'_>) {
    if let Some(block) = said.kept.block() {
        let mut index = JsonIndex::default();
        let part = index.read(block).unwrap_or_default();
        let is_known = |key| key == "thoughtSignature" || TOOL_PARTS.contains(&key);
        // A client has had the block, and could have made it a part that names any file.
        json.object(|json| {
            for (key, value) in part.members().filter(|(key, _)| is_known(key)) {
                json.any_key(key).raw(&value.valid_text());
            }
        });
    } else if let Some(signature) = said.kept.sealed() {
        json.object(|json| {
            json.text("text", &said.text);
            if !said.text.is_empty() {
                json.key("thought").raw("true");
            }
            json.text("thoughtSignature", signature);
        });
    }
}

fn content(json: &mut JsonWriter, role: &str, parts: impl FnOnce(&mut JsonWriter)) {
    json.object(|json| {
        json.text("role", role);
        json.key("parts").array(parts);
    });
}

fn text_part(json: &mut JsonWriter, text: &str) {
    json.object(|json| json.text("text", text));
}

fn user_part(json: &mut JsonWriter, part: &Part<'_>) {
    let media = match part {
        Part::Text(text) => return text_part(json, text),
        Part::Media(media) => media,
    };
    let (key, value_key) =
        if media.place == Place::Data { ("inlineData", "data") } else { ("fileData", "fileUri") };
    json.object(|json| {
        json.key(key).object(|json| {
            json.text_if_any("mimeType", Some(&*media.media_type).filter(|text| !text.is_empty()));
            json.text(value_key, media.value);
        });
    });
}
