//! A run's input as a Chat Completions request.

use agui_core::content::{Content, MediaSource, Part};
use agui_core::input::Tool;
use agui_core::message::ToolCall;
use agui_core::{Json, Message, MessageId, RunInput};
use foldhash::HashMap;
use serde_json::{Value, json};

/// These models refuse a turn that comes back without its reasoning, and others refuse the member.
const WANT_REASONING: [&str; 2] = ["deepseek", "kimi"];
const REASONING: &str = "reasoning_content";

/// A message has media that Chat Completions cannot carry.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("message {message_id} has a part of the type {kind} that Chat Completions cannot carry")]
pub struct UnsupportedContent {
    message_id: MessageId,
    kind: &'static str,
}

/// The body of a streaming Chat Completions request, to which you may add your own members.
///
/// The first instructions and the context become one system message, since some chat templates allow
/// no second. Activities are left out, and so is reasoning, except for DeepSeek and Kimi models.
/// Providers refuse a history in which a tool call is not followed by its result, so each result is
/// put behind its call, and a call that has none, as after Stop, is left out.
///
/// ```
/// use agui_core::{Message, RunInput};
///
/// let input = RunInput::new("thread", "run", [Message::user("1", "Hi")]);
/// let mut body = agui_adapters::openai_request("some-model", &input)?;
/// body["temperature"] = 0.2.into();
/// assert_eq!(body["messages"][0]["content"], "Hi");
/// # Ok::<(), agui_adapters::UnsupportedContent>(())
/// ```
pub fn openai_request(model: &str, input: &RunInput) -> Result<Value, UnsupportedContent> {
    let model_name = model.to_lowercase();
    let wants_reasoning = WANT_REASONING.iter().any(|name| model_name.contains(name));
    let is_instruction =
        |message: &&Message| matches!(message, Message::System(_) | Message::Developer(_));
    let (instructions, turns) =
        input.messages.split_at(input.messages.iter().take_while(is_instruction).count());
    let context =
        input.context.iter().map(|item| format!("{}:\n{}", item.description, item.value).into());
    let system = Vec::from_iter(instructions.iter().map(Message::text).chain(context)).join("\n\n");

    let mut messages = history(turns, wants_reasoning)?;
    // DeepSeek's own API wants the member also on a turn that had no reasoning.
    if model_name.starts_with("deepseek-") && !model_name.contains("distill") {
        for turn in
            messages.iter_mut().filter(|turn| is_assistants(turn) && turn.get(REASONING).is_none())
        {
            turn[REASONING] = "".into();
        }
    }
    if !system.is_empty() {
        messages.insert(0, json!({ "role": "system", "content": system }));
    }

    let mut body =
        json!({ "model": model, "stream": true, "stream_options": { "include_usage": true } });
    body["messages"] = messages.into();
    if !input.tools.is_empty() {
        body["tools"] = input.tools.iter().map(tool).collect();
    }
    Ok(body)
}

/// Goes backwards, so that a call meets the nearest result even where a provider reuses ids.
fn history(messages: &[Message], wants_reasoning: bool) -> Result<Vec<Value>, UnsupportedContent> {
    let (mut reversed, mut results) = (Vec::<Value>::new(), HashMap::default());
    for message in messages.iter().rev() {
        match message {
            Message::Tool(result) => {
                let text = result.content.text();
                let content = match &result.error {
                    Some(error) => format!("Error: {error}\n{text}"),
                    None => text.into(),
                };
                results.insert(&result.tool_call_id, content);
            }
            Message::Assistant(_) => {
                let answered: Vec<_> = message
                    .tool_calls()
                    .iter()
                    .filter_map(|call| Some((call, results.remove(&call.id)?)))
                    .collect();
                let mut turn = json!({ "role": "assistant", "content": message.text() });
                if !answered.is_empty() {
                    turn["tool_calls"] = answered.iter().map(|(call, _)| tool_call(call)).collect();
                } else if message.text().is_empty() {
                    continue;
                }
                for (call, content) in answered.iter().rev() {
                    reversed.push(
                        json!({ "role": "tool", "tool_call_id": call.id, "content": content }),
                    );
                }
                reversed.push(turn);
            }
            Message::User(user) => {
                reversed
                    .push(json!({ "role": "user", "content": content(&user.id, &user.content)? }));
            }
            // Not every provider knows the role `developer`.
            Message::System(_) | Message::Developer(_) => {
                reversed.push(json!({ "role": "system", "content": message.text() }));
            }
            Message::Reasoning(reasoning) if wants_reasoning => {
                if let Some(turn) = reversed.last_mut().filter(|turn| is_assistants(turn)) {
                    turn[REASONING] = reasoning.content.as_str().into();
                }
            }
            _ => {}
        }
    }
    reversed.reverse();
    Ok(reversed)
}

fn tool(tool: &Tool) -> Value {
    let no_parameters = || json!({ "type": "object", "properties": {} });
    let parameters = tool.parameters.as_ref().map_or_else(no_parameters, Json::to_value);
    let function =
        json!({ "name": tool.name, "description": tool.description, "parameters": parameters });
    json!({ "type": "function", "function": function })
}

fn is_assistants(turn: &Value) -> bool {
    turn["role"] == "assistant"
}

fn tool_call(call: &ToolCall) -> Value {
    let arguments =
        Some(call.function.arguments.as_str()).filter(|text| !text.is_empty()).unwrap_or("{}");
    json!({ "id": call.id, "type": "function", "function": { "name": call.function.name, "arguments": arguments } })
}

fn content(id: &MessageId, content: &Content) -> Result<Value, UnsupportedContent> {
    let Content::Parts(parts) = content else { return Ok(content.text().into()) };
    let unsupported =
        |part: &Part| UnsupportedContent { message_id: id.clone(), kind: part.kind() };
    parts.iter().map(|given| part(given).ok_or_else(|| unsupported(given))).collect()
}

fn part(part: &Part) -> Option<Value> {
    let url = |source: &MediaSource| match source {
        MediaSource::Data(data) => Some(format!("data:{};base64,{}", data.mime_type, data.value)),
        MediaSource::Url(url) => Some(url.value.clone()),
        _ => None,
    };
    Some(match part {
        Part::Text(text) => json!({ "type": "text", "text": text.text }),
        Part::Image(image) => {
            json!({ "type": "image_url", "image_url": { "url": url(&image.source)? } })
        }
        Part::Video(video) => {
            json!({ "type": "video_url", "video_url": { "url": url(&video.source)? } })
        }
        Part::Audio(audio) => {
            let MediaSource::Data(data) = &audio.source else { return None };
            let media_type: mime::Mime = data.mime_type.parse().ok()?;
            if media_type.type_() != mime::AUDIO {
                return None;
            }
            let format = match media_type.subtype().as_str() {
                "mpeg" => "mp3",
                subtype => subtype.trim_start_matches("x-"),
            };
            json!({ "type": "input_audio", "input_audio": { "data": data.value, "format": format } })
        }
        Part::Document(document) => match &document.source {
            MediaSource::File(file) => json!({ "type": "file", "file": { "file_id": file.value } }),
            MediaSource::Url(_) => return None,
            data => {
                json!({ "type": "file", "file": { "filename": "document", "file_data": url(data)? } })
            }
        },
        _ => return None,
    })
}
