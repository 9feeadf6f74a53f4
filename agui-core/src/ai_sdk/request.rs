//! From the body that `useChat` posts to a run's input.

use serde_json::json;

use super::{CALL_KEY, SEALED_PART};
use crate::hash::HashMap;
use crate::json::{Json, closed_set, read_request, record};
use crate::rules::{Limits, Violation};
use crate::types::content::{self, Content, MediaSource};
use crate::types::input::{Context, Resume, Tool};
use crate::types::message::{AssistantMessage, FunctionCall, ToolCall, ToolMessage};
use crate::types::{Message, MessageId, Metadata, RunInput};

closed_set! {
    /// Who wrote a message.
    pub enum Role {
        /// The platform.
        System = "system",
        /// The person.
        User = "user",
        /// The agent. One message holds all that it did in answer to the user's.
        Assistant = "assistant",
    }
}

record! {
    /// The members after `trigger` are not the SDK's. An application may add them through `body`.
    struct Request {
        required { messages: Vec<UiMessage> = "messages", }
        optional {
            id: String = "id",
            message_id: String = "messageId",
            trigger: String = "trigger",
            state: Json = "state",
        }
        lists(omit_empty = true) {
            tools: Tool = "tools",
            context: Context = "context",
            resume: Resume = "resume",
        }
        open { extra }
    }

    struct UiMessage {
        required {
            id: MessageId = "id",
            role: Role = "role",
            parts: Vec<Part> = "parts",
        }
        optional { metadata: Json = "metadata", }
    }

    /// The members of all kinds of part.
    struct Part {
        required { kind: String = "type", }
        optional {
            text: String = "text",
            url: String = "url",
            media_type: String = "mediaType",
            tool_call_id: String = "toolCallId",
            tool_name: String = "toolName",
            state: String = "state",
            input: Json = "input",
            output: Json = "output",
            error_text: String = "errorText",
            approval: Approval = "approval",
            data: Json = "data",
            provider_metadata: Json = "providerMetadata",
            call_provider_metadata: Json = "callProviderMetadata",
        }
        open { extra }
    }

    struct Approval {
        required { id: String = "id", }
        optional {
            approved: bool = "approved",
            reason: String = "reason",
        }
        open { extra }
    }
}

pub(crate) fn read(
    json: &str,
    limits: &Limits,
    new_id: fn() -> String,
) -> Result<(RunInput, Vec<Violation>), Violation> {
    let (request, warnings) = read_request::<Request>(json, limits)?;
    let mut resume = request.resume;
    if request.trigger.as_deref() != Some("regenerate-message") {
        resume.extend(answers(&request.messages));
    }
    let mut messages = Vec::new();
    for message in request.messages {
        match message.role {
            Role::User => messages.push(Message::user(message.id, content_of(message.parts))),
            Role::System => {
                messages.push(Message::system(message.id, content_of(message.parts).text()))
            }
            Role::Assistant => add_answer(message, &mut messages),
        }
    }
    let mut input = RunInput::new(request.id.unwrap_or_else(new_id), new_id(), messages)
        .tools(request.tools)
        .context(request.context);
    input.state = request.state;
    input.resume = (!resume.is_empty()).then_some(resume);
    input.forwarded_props = (!request.extra.is_empty()).then(|| request.extra.as_json().clone());
    Ok((input, warnings))
}

/// The decisions in the last answer. A user who writes on instead of deciding has cancelled.
fn answers(messages: &[UiMessage]) -> Vec<Resume> {
    let (answer, has_moved_on) = match messages {
        [.., last] if last.role == Role::Assistant => (last, false),
        [.., answer, _] => (answer, true),
        _ => return Vec::new(),
    };
    let decision = |part: &Part| {
        let approval = part.approval.as_ref()?;
        let decision = match part.state.as_deref()? {
            "approval-responded" if !has_moved_on => {
                let payload = json!({ "approved": approval.approved, "reason": approval.reason });
                Resume::resolved(&approval.id, payload)
            }
            "approval-responded" | "approval-requested" if has_moved_on => {
                Resume::cancelled(&approval.id)
            }
            _ => return None,
        };
        Some(
            decision.metadata(Metadata::from_iter([(
                CALL_KEY.into(),
                part.tool_call_id.clone()?.into(),
            )])),
        )
    };
    answer.parts.iter().filter_map(decision).collect()
}

fn content_of(parts: Vec<Part>) -> Content {
    let parts = Vec::from_iter(parts.into_iter().filter_map(|part| match part.kind.as_str() {
        "text" => Some(content::Part::text(part.text?)),
        "file" => Some(file(part.url?, part.media_type.unwrap_or_default())),
        _ => None,
    }));
    match &parts[..] {
        [content::Part::Text(only)] => only.text.as_str().into(),
        _ => parts.into(),
    }
}

fn file(url: String, media_type: String) -> content::Part {
    let inline = url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
    let source = match inline {
        Some((_, bytes)) => MediaSource::data(bytes, &media_type),
        None => content::UrlSource::new(url).mime_type(&media_type).into(),
    };
    match media_type.split('/').next() {
        Some("image") => content::Part::image(source),
        Some("audio") => content::Part::audio(source),
        Some("video") => content::Part::video(source),
        _ => content::Part::document(source),
    }
}

/// Splits one UI message into the messages and the results that it stands for.
fn add_answer(answer: UiMessage, messages: &mut Vec<Message>) {
    let sealed = answer.parts.iter().filter(|part| part.kind == SEALED_PART);
    let sealed = sealed.filter_map(|part| part.data.as_ref()?.parse::<(String, String)>().ok());
    let mut sealed: HashMap<String, String> = sealed.collect();
    // The message that calls join, and their results, which must wait for the last of them.
    let (mut caller, mut results) = (None, Vec::new());
    for (index, part) in answer.parts.into_iter().enumerate() {
        let own = part.provider_metadata.as_ref().or(part.call_provider_metadata.as_ref());
        let own = own.and_then(|all| all.get("agui"));
        let id = own.and_then(|own| own["id"].as_str());
        let id = id.map_or_else(|| format!("{}-{index}", answer.id), String::from);
        let metadata = own.and_then(|own| own["metadata"].as_object()).cloned().map(Metadata::from);

        if let Some(mut call) = call_of(&part) {
            call.encrypted_value = sealed.remove(call.id.as_str());
            call.metadata = metadata;
            results.extend(result_of(part, &call));
            let caller = *caller.get_or_insert_with(|| {
                messages.push(AssistantMessage::new(id).into());
                messages.len() - 1
            });
            if let Message::Assistant(message) = &mut messages[caller] {
                message.tool_calls.get_or_insert_default().push(call);
            }
            continue;
        }
        let mut message = match (part.kind.as_str(), part.text) {
            ("text", Some(text)) => AssistantMessage::new(&id).content(text).into(),
            ("reasoning", Some(text)) => Message::reasoning(&id, text),
            ("step-start", _) => {
                caller = None;
                messages.append(&mut results);
                continue;
            }
            _ => continue,
        };
        *message.metadata_mut() = metadata;
        if let Some(slot) = message.encrypted_value_mut() {
            *slot = sealed.remove(&id);
        }
        messages.append(&mut results);
        caller = matches!(message, Message::Assistant(_)).then_some(messages.len());
        messages.push(message);
    }
    messages.append(&mut results);
}

/// A call whose arguments never ended is left out, as the SDK's own conversion leaves it.
fn call_of(part: &Part) -> Option<ToolCall> {
    let name = match part.kind.as_str() {
        "dynamic-tool" => part.tool_name.as_deref()?,
        kind => kind.strip_prefix("tool-")?,
    };
    if part.state.as_deref() == Some("input-streaming") {
        return None;
    }
    let arguments = part.input.as_ref().map_or("{}".into(), Json::text);
    Some(ToolCall::new(part.tool_call_id.as_deref()?, FunctionCall::new(name, arguments)))
}

fn result_of(part: Part, call: &ToolCall) -> Option<Message> {
    let result = |text: String| ToolMessage::new(format!("{}-result", call.id), &call.id, text);
    Some(match part.state.as_deref()? {
        "output-available" => {
            let text = |output: Json| output.parse().unwrap_or_else(|_| output.text().into());
            result(part.output.map(text).unwrap_or_default()).into()
        }
        "output-error" => {
            let error = part.error_text.unwrap_or_default();
            result(error.clone()).error(error).into()
        }
        "output-denied" => result("The user declined, so this call did not run.".into()).into(),
        _ => return None,
    })
}
