//! A prompt as a request to the Messages API.

use agui_core::JsonIndex;
use foldhash::{HashMap, HashSet};
use serde_json::json;

use super::stream::REDACTED;
use crate::request::prompt::{Body, Entry, Exchange, Media, MediaKind, Part, Place, Prompt, Said};
use crate::request::{JsonWriter, ToolChoice};

const DEFAULT_MAX_TOKENS: u32 = 16_384;

pub(super) fn write(prompt: &Prompt<'_>, body: &mut Body<'_>) {
    let request = prompt.request;
    body.write("model", |json| json.string(&request.model));
    body.set("max_tokens", request.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS));
    if !prompt.system.is_empty() {
        // As a list, so that a block of the user's own is added to it.
        body.write("system", |json| json.array(|json| text_block(json, &prompt.system)));
    }
    body.write("messages", |json| json.array(|json| messages(prompt, json)));
    body.set("stream", true);
    body.set("temperature", request.temperature);
    body.set("top_p", request.top_p);
    if !request.stop.is_empty() {
        body.set("stop_sequences", &request.stop[..]);
    }
    if prompt.tools.is_empty() {
        return;
    }
    body.write("tools", |json| {
        json.list(&prompt.tools, |json, tool| {
            json.object(|json| {
                json.text("name", tool.name);
                json.text("description", tool.description);
                json.key("input_schema").raw(&tool.parameters);
            });
        });
    });
    match &request.tool_choice {
        ToolChoice::Auto => {}
        ToolChoice::None => body.set("tool_choice", json!({ "type": "none" })),
        ToolChoice::Required => body.set("tool_choice", json!({ "type": "any" })),
        ToolChoice::Tool(name) => body.set("tool_choice", json!({ "type": "tool", "name": name })),
    }
}

fn messages(prompt: &Prompt<'_>, json: &mut JsonWriter) {
    let accepted = accepted_blocks(prompt);
    let is_accepted =
        |said: &Said<'_>| said.kept.block().is_some_and(|block| accepted.contains(block));
    // The results of calls open the user's next message.
    let mut answered: &[Exchange<'_>] = &[];
    for turn in prompt.turns() {
        let replies = turn.iter().filter_map(Entry::reply);
        let Some(last) = replies.clone().next_back() else {
            user_message(json, std::mem::take(&mut answered), turn);
            continue;
        };
        if !answered.is_empty() {
            user_message(json, answered, &[]);
        }
        answered = &last.calls;

        // Each block of thinking must lead to something, since a message may not end with one.
        let mut replies = Vec::from_iter(replies.map(|reply| {
            let is_only_blocks = reply.answer.text.is_empty() && reply.calls.is_empty();
            let end = reply.reasoning.iter().rposition(is_accepted).map_or(0, |last| last + 1);
            (reply, if is_only_blocks { &reply.reasoning[..end] } else { &reply.reasoning[..] })
        }));
        replies.retain(|(reply, reasoning)| {
            !(reasoning.is_empty() && reply.answer.text.is_empty() && reply.calls.is_empty())
        });
        if replies.is_empty() {
            continue;
        }
        message(json, "assistant", |json| {
            for (reply, reasoning) in replies {
                for said in
                    reasoning.iter().filter(|said| said.kept.block().is_none() || is_accepted(said))
                {
                    reasoning_block(json, said);
                }
                if !reply.answer.text.is_empty() {
                    text_block(json, &reply.answer.text);
                }
            }
            for call in answered {
                json.typed("tool_use", |json| {
                    json.text("id", &call.id);
                    json.text("name", &call.name);
                    json.key("input").raw(call.arguments_object());
                });
            }
        });
    }
    if !answered.is_empty() {
        user_message(json, answered, &[]);
    }
}

/// The kept blocks that may go back. Anthropic refuses a result without its use, and a use without
/// its result unless it is still at work on that.
fn accepted_blocks<'a>(prompt: &Prompt<'a>) -> HashSet<&'a str> {
    let (mut accepted, mut waiting) = (HashSet::default(), HashMap::default());
    let mut index = JsonIndex::default();
    for entry in &prompt.entries {
        let Entry::Reply(reply) = entry else {
            waiting.clear();
            continue;
        };
        for json in reply.reasoning.iter().filter_map(|said| said.kept.block()) {
            let Ok(block) = index.read(json) else { continue };
            let id_under = |key| block.get(key).text().to_owned();
            match block.get("type").as_str().as_deref().unwrap_or_default() {
                "compaction" | "fallback" => _ = accepted.insert(json),
                "server_tool_use" | "mcp_tool_use" => _ = waiting.insert(id_under("id"), json),
                kind if kind.ends_with("_tool_result")
                    && let Some(tool_use) = waiting.remove(&id_under("tool_use_id")) =>
                {
                    accepted.extend([tool_use, json]);
                }
                _ => {}
            }
        }
    }
    accepted.extend(waiting.into_values());
    accepted
}

fn reasoning_block(json: &mut JsonWriter, said: &Said<'_>) {
    match (said.kept.kind(), said.kept.sealed()) {
        _ if let Some(block) = said.kept.block() => json.raw(block),
        (Some(REDACTED), Some(data)) => json.typed(REDACTED, |json| json.text("data", data)),
        (_, Some(signature)) => json.typed("thinking", |json| {
            json.text("thinking", &said.text);
            json.text("signature", signature);
        }),
        // Anthropic refuses thinking without its signature.
        (_, None) => {}
    }
}

fn user_message(json: &mut JsonWriter, answered: &[Exchange<'_>], entries: &[Entry<'_>]) {
    message(json, "user", |json| {
        for call in answered {
            json.typed("tool_result", |json| {
                json.text("tool_use_id", &call.id);
                if call.is_error {
                    json.key("is_error").raw("true");
                }
                if !call.result.is_empty() {
                    json.key("content").list(&call.result, part_block);
                }
            });
        }
        for part in entries.iter().flat_map(Entry::parts) {
            part_block(json, part);
        }
    });
}

fn message(json: &mut JsonWriter, role: &str, blocks: impl FnOnce(&mut JsonWriter)) {
    json.object(|json| {
        json.text("role", role);
        json.key("content").array(blocks);
    });
}

fn text_block(json: &mut JsonWriter, text: &str) {
    json.typed("text", |json| json.text("text", text));
}

fn part_block(json: &mut JsonWriter, part: &Part<'_>) {
    match part {
        Part::Text(text) => text_block(json, text),
        Part::Media(media) if media.kind == MediaKind::Image => {
            json.typed("image", |json| source(json, media));
        }
        Part::Media(media) => json.typed("document", |json| {
            source(json, media);
            json.text_if_any("title", media.file_name);
        }),
    }
}

fn source(json: &mut JsonWriter, media: &Media<'_>) {
    let json = json.key("source");
    match media.place {
        Place::Data => json.typed("base64", |json| {
            json.text("media_type", &media.media_type);
            json.text("data", media.value);
        }),
        Place::Url => json.typed("url", |json| json.text("url", media.value)),
        Place::File => json.typed("file", |json| json.text("file_id", media.value)),
    }
}
