//! What a program would write without agui: serde types for each format, as the providers' Rust
//! SDKs declare them, and a `match` that hands on each delta. They assemble and check nothing.

#![expect(dead_code, reason = "an SDK's types have members that one program does not read")]

use agui_adapters::Format;
use serde::Deserialize;
use serde_json::Value;

/// Calls `each` with every delta of text, reasoning or arguments in `payload`.
pub fn read(format: Format, payload: &str, mut each: impl FnMut(String)) -> serde_json::Result<()> {
    let mut each = |delta: Option<String>| {
        if let Some(delta) = delta.filter(|delta| !delta.is_empty()) {
            each(delta);
        }
    };
    match format {
        Format::OpenAi => {
            for ChatChoice { delta, .. } in serde_json::from_str::<ChatChunk>(payload)?.choices {
                each(delta.reasoning_content.or(delta.reasoning));
                each(delta.content.and_then(Content::into_text));
                for call in delta.tool_calls.unwrap_or_default() {
                    each(call.function.and_then(|function| function.arguments));
                }
            }
        }
        Format::Anthropic => {
            if let AnthropicEvent::ContentBlockDelta { delta, .. } = serde_json::from_str(payload)?
            {
                each(delta.text.or(delta.thinking).or(delta.partial_json));
            }
        }
        Format::OpenAiResponses => {
            if let ResponsesEvent::Delta { delta, .. } = serde_json::from_str(payload)? {
                each(Some(delta));
            }
        }
        Format::Gemini => {
            for candidate in serde_json::from_str::<GeminiChunk>(payload)?.candidates {
                for part in candidate.content.parts {
                    each(part.text);
                }
            }
        }
        Format::LangChain => {
            let event: LangChainEvent = serde_json::from_str(payload)?;
            if event.event == "on_chat_model_stream" {
                let chunk = &event.data["chunk"];
                each(chunk.get("kwargs").unwrap_or(chunk)["content"].as_str().map(String::from));
            }
        }
        _ => match serde_json::from_str(payload)? {
            UiPart::TextDelta { delta, .. } | UiPart::ReasoningDelta { delta, .. } => {
                each(Some(delta))
            }
            UiPart::ToolInputDelta { input_text_delta, .. } => each(Some(input_text_delta)),
            _ => {}
        },
    }
    Ok(())
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ChatChunk {
    id: String,
    object: String,
    created: u64,
    model: String,
    service_tier: Option<String>,
    system_fingerprint: Option<String>,
    choices: Vec<ChatChoice>,
    usage: Option<Usage>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ChatChoice {
    index: u64,
    delta: ChatDelta,
    logprobs: Option<Value>,
    finish_reason: Option<String>,
}

#[derive(Default, Deserialize)]
struct ChatDelta {
    role: Option<String>,
    content: Option<Content>,
    reasoning_content: Option<String>,
    reasoning: Option<String>,
    refusal: Option<String>,
    tool_calls: Option<Vec<ChatCall>>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Content {
    Text(String),
    Blocks(Vec<Value>),
}

impl Content {
    fn into_text(self) -> Option<String> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }
}

#[derive(Deserialize)]
struct ChatCall {
    index: Option<u64>,
    id: Option<String>,
    function: Option<ChatFunction>,
}

#[derive(Deserialize)]
struct ChatFunction {
    name: Option<String>,
    arguments: Option<String>,
}

#[derive(Deserialize)]
struct Usage {
    #[serde(alias = "prompt_tokens", alias = "promptTokenCount")]
    input_tokens: Option<u64>,
    #[serde(alias = "completion_tokens", alias = "candidatesTokenCount")]
    output_tokens: Option<u64>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum AnthropicEvent {
    MessageStart {
        message: Response,
    },
    ContentBlockStart {
        index: u64,
        content_block: Item,
    },
    ContentBlockDelta {
        index: u64,
        delta: AnthropicDelta,
    },
    MessageDelta {
        delta: Response,
        usage: Usage,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct AnthropicDelta {
    text: Option<String>,
    thinking: Option<String>,
    partial_json: Option<String>,
    signature: Option<String>,
    citation: Option<Value>,
}

#[derive(Deserialize)]
struct Response {
    id: Option<String>,
    model: Option<String>,
    #[serde(alias = "status")]
    stop_reason: Option<String>,
    output: Option<Vec<Item>>,
    usage: Option<Usage>,
}

/// A block of Anthropic's, or an item of OpenAI's.
#[derive(Deserialize)]
struct Item {
    r#type: String,
    id: Option<String>,
    name: Option<String>,
    #[serde(alias = "arguments")]
    input: Option<Value>,
    content: Option<Value>,
    #[serde(alias = "data")]
    encrypted_content: Option<String>,
}

#[derive(Deserialize)]
#[serde(tag = "type")]
enum ResponsesEvent {
    #[serde(
        rename = "response.output_text.delta",
        alias = "response.reasoning_summary_text.delta",
        alias = "response.function_call_arguments.delta"
    )]
    Delta { item_id: String, output_index: u64, delta: String },
    #[serde(rename = "response.output_item.added", alias = "response.output_item.done")]
    Item { output_index: u64, item: Item },
    #[serde(
        rename = "response.completed",
        alias = "response.incomplete",
        alias = "response.created"
    )]
    Response { response: Response },
    #[serde(other)]
    Other,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct GeminiChunk {
    candidates: Vec<Candidate>,
    usage_metadata: Option<Usage>,
    model_version: String,
    response_id: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Candidate {
    content: GeminiContent,
    finish_reason: Option<String>,
    grounding_metadata: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct GeminiContent {
    role: String,
    parts: Vec<GeminiPart>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct GeminiPart {
    text: Option<String>,
    thought: Option<bool>,
    thought_signature: Option<String>,
    #[serde(alias = "executableCode", alias = "toolCall")]
    function_call: Option<Value>,
    #[serde(alias = "codeExecutionResult")]
    tool_response: Option<Value>,
}

/// What `data` holds depends on the runnable.
#[derive(Default, Deserialize)]
#[serde(default)]
struct LangChainEvent {
    event: String,
    run_id: String,
    name: String,
    tags: Vec<String>,
    data: Value,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case", rename_all_fields = "camelCase")]
enum UiPart {
    TextDelta {
        id: String,
        delta: String,
    },
    ReasoningDelta {
        id: String,
        delta: String,
    },
    ToolInputStart {
        tool_call_id: String,
        tool_name: String,
    },
    ToolInputDelta {
        tool_call_id: String,
        input_text_delta: String,
    },
    ToolInputAvailable {
        tool_call_id: String,
        tool_name: String,
        input: Value,
    },
    ToolOutputAvailable {
        tool_call_id: String,
        output: Value,
    },
    #[serde(other)]
    Other,
}
