//! One event of `astream_events`, and the messages inside it.

use agui_core::JsonView;

/// How much of a runnable's output its author wants shown.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Visibility {
    Shown,
    /// LangGraph's tag `nostream`. Only what reaches the graph's messages shows, which may be a
    /// redacted copy.
    NotStreamed,
    /// It is for the graph alone.
    Internal,
}

pub(super) fn visibility(line: JsonView<'_>) -> Visibility {
    let metadata = line.get("metadata");
    // LangChain's middleware marks its own calls, such as the one that writes a summary.
    if is_switched_off(line, "emit-messages")
        || !metadata.get("lc_internal_call").is_null()
        || metadata.get("lc_source").text() == r#""summarization""#
        || has_hidden_tag(line)
    {
        Visibility::Internal
    } else if has_tag(line, |tag| matches!(tag, "nostream" | "langsmith:nostream")) {
        Visibility::NotStreamed
    } else {
        Visibility::Shown
    }
}

/// What the author of a graph node wants shown of the messages that it returns.
#[derive(Clone, Copy, Debug)]
pub(super) struct Marks {
    pub shows_text: bool,
    pub shows_calls: bool,
}

impl Marks {
    pub fn of(line: JsonView<'_>) -> Self {
        let shows_text = visibility(line) == Visibility::Shown;
        Self { shows_text, shows_calls: shows_text && !hides_calls(line) }
    }
}

pub(super) fn hides_calls(line: JsonView<'_>) -> bool {
    is_switched_off(line, "emit-tool-calls")
}

pub(super) fn has_hidden_tag(line: JsonView<'_>) -> bool {
    has_tag(line, |tag| tag == "langsmith:hidden")
}

/// A switch of the AG-UI integration, or CopilotKit's of the same name, in the metadata.
fn is_switched_off(line: JsonView<'_>, switch: &str) -> bool {
    line.get("metadata").members().any(|(key, value)| {
        key.strip_prefix("copilotkit:").unwrap_or(key) == switch && value.text() == "false"
    })
}

pub(super) fn has_tag(line: JsonView<'_>, test: impl Fn(&str) -> bool) -> bool {
    line.get("tags").items().filter_map(JsonView::as_str).any(|tag| test(&tag))
}

/// The members of an object that `dumps` may have wrapped.
pub(super) fn unwrapped(value: JsonView<'_>) -> JsonView<'_> {
    if value.get("type").text() == r#""constructor""# { value.get("kwargs") } else { value }
}

/// The message inside a model's chunk or output. In v1, that of a model that failed has none.
pub(super) fn innermost(value: JsonView<'_>) -> Option<JsonView<'_>> {
    let wrapped = value.get("kwargs").or(value.get("message"));
    if wrapped.is_object() {
        return innermost(wrapped);
    }
    let generations = value.get("generations");
    if generations.is_array() {
        return innermost(generations.items().flat_map(JsonView::items).next()?);
    }
    Some(value)
}

/// A message's text or blocks. A plain language model gives a string, or a generation with a `text`.
pub(super) fn content_of(message: JsonView<'_>) -> JsonView<'_> {
    if message.is_string() { message } else { message.get("content").or(message.get("text")) }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    Human,
    Ai,
    Tool,
    Other,
}

/// `message` is unwrapped. A node may also return a plain object with a `role`.
pub(super) fn role_of(message: JsonView<'_>) -> Role {
    match message.get("type").or(message.get("role")).as_str().as_deref() {
        Some("human" | "user") => Role::Human,
        Some("ai" | "AIMessageChunk" | "assistant") => Role::Ai,
        Some("tool") => Role::Tool,
        _ => Role::Other,
    }
}

/// The unwrapped messages of a state or an update that come after the user's last.
pub(super) fn latest_messages(state: JsonView<'_>) -> impl Iterator<Item = JsonView<'_>> {
    let messages = state.get("messages");
    let single = Some(messages).filter(|message| message.is_object());
    let all = messages.items().chain(single).map(unwrapped);
    let humans = all.clone().enumerate().filter(|(_, message)| role_of(*message) == Role::Human);
    all.skip(humans.last().map_or(0, |(position, _)| position + 1))
}
