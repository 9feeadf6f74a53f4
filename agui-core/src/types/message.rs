//! The messages of a conversation.
//!
//! ```
//! use agui_core::message::{AssistantMessage, FunctionCall, Message, ToolCall};
//!
//! let call = ToolCall::new("call-1", FunctionCall::new("search", r#"{"q":"rust"}"#));
//! let message = Message::from(AssistantMessage::new("1").content("Let me look.").tool_calls([call]));
//! let arguments: serde_json::Value = message.tool_calls()[0].function.parse_arguments()?;
//! assert_eq!(arguments["q"], "rust");
//! # Ok::<(), serde_json::Error>(())
//! ```

use std::borrow::Cow;

use serde::Deserialize;

use crate::json::{Json, OBJECT, closed_set, record, tagged};
use crate::types::content::Content;
use crate::types::{MessageId, Metadata, SubagentRunId, ToolCallId};

closed_set! {
    /// Who speaks in a streamed text message.
    #[derive(Default)]
    pub enum Role {
        /// The agent.
        #[default]
        Assistant = "assistant",
        /// The person.
        User = "user",
        /// The platform's instructions.
        System = "system",
        /// The application's instructions.
        Developer = "developer",
    }
}

/// Declares messages: records with the fields that every role shares around their own.
macro_rules! messages {
    ($(
        $(#[doc = $doc:literal])*
        $variant:ident($name:ident): $short:ident = $role:literal {
            required { $($required:tt)* }
            optional { $($optional:tt)* }
        }
    )*) => {
        tagged! {
            /// One message of a conversation.
            pub enum Message by "role" else UnknownMember {
                $( $variant($name) = $role, )*
            }
        }

        record! {$(
            $(#[doc = $doc])*
            pub struct $name: Message::$short {
                required {
                    /// Unique within the thread.
                    id: MessageId = "id",
                    $($required)*
                }
                optional {
                    $($optional)*
                    /// The subagent that wrote it; absent for the agent itself.
                    subagent_run_id: SubagentRunId = "subagentRunId",
                    /// Data that the protocol does not model.
                    metadata: Metadata = "metadata",
                }
            }
        )*}

        impl Message {
            /// The message's id.
            #[inline]
            pub fn id(&self) -> &MessageId {
                match self { $( Self::$variant(message) => &message.id, )* }
            }

            /// Its role as the protocol spells it, such as `user` or `assistant`.
            pub fn role(&self) -> &'static str {
                self.kind()
            }

            /// The subagent that wrote the message.
            pub fn subagent_run_id(&self) -> Option<&SubagentRunId> {
                match self { $( Self::$variant(message) => message.subagent_run_id.as_ref(), )* }
            }

            /// Data that the protocol does not model.
            pub fn metadata(&self) -> Option<&Metadata> {
                match self { $( Self::$variant(message) => message.metadata.as_ref(), )* }
            }

            pub(crate) fn metadata_mut(&mut self) -> &mut Option<Metadata> {
                match self { $( Self::$variant(message) => &mut message.metadata, )* }
            }

            pub(crate) fn set_owner(&mut self, owner: Option<&SubagentRunId>) {
                match self { $( Self::$variant(message) => message.subagent_run_id = owner.cloned(), )* }
            }
        }
    };
}

messages! {
    /// What the agent said, and the tools that it called.
    Assistant(AssistantMessage): assistant = "assistant" {
        required {}
        optional {
            /// The text; absent when the turn only called tools.
            content: String = "content",
            /// The calls, in the order that they were made.
            tool_calls: Vec<ToolCall> = "toolCalls",
            /// Tells apart speakers of this role.
            name: String = "name",
            /// A provider's private reasoning.
            encrypted_value: String = "encryptedValue",
        }
    }

    /// What the person said.
    User(UserMessage): user = "user" {
        required {
            /// Text, or parts of several kinds.
            content: Content = "content",
        }
        optional {
            /// Tells apart speakers of this role.
            name: String = "name",
            /// A provider's private reasoning.
            encrypted_value: String = "encryptedValue",
        }
    }

    /// Instructions from the platform.
    System(SystemMessage): system = "system" {
        required {
            /// The text.
            content: String = "content",
        }
        optional {
            /// Tells apart speakers of this role.
            name: String = "name",
            /// A provider's private reasoning.
            encrypted_value: String = "encryptedValue",
        }
    }

    /// Instructions from the application.
    Developer(DeveloperMessage): developer = "developer" {
        required {
            /// The text.
            content: String = "content",
        }
        optional {
            /// Tells apart speakers of this role.
            name: String = "name",
            /// A provider's private reasoning.
            encrypted_value: String = "encryptedValue",
        }
    }

    /// The answer to a tool call.
    Tool(ToolMessage): tool = "tool" {
        required {
            /// The call that is answered.
            tool_call_id: ToolCallId = "toolCallId",
            /// What the tool returned.
            content: Content = "content",
        }
        optional {
            /// Why the tool failed.
            error: String = "error",
            /// A provider's private reasoning.
            encrypted_value: String = "encryptedValue",
        }
    }

    /// What the model thought.
    Reasoning(ReasoningMessage): reasoning = "reasoning" {
        required {
            /// The text.
            content: String = "content",
        }
        optional {
            /// A provider's private reasoning.
            encrypted_value: String = "encryptedValue",
        }
    }

    /// Structured content that a UI draws as a component. It is never sent back to the agent.
    Activity(ActivityMessage): activity = "activity" {
        required {
            /// Says which component draws it.
            activity_type: String = "activityType",
            /// A JSON object.
            content: Json = "content" where OBJECT,
        }
        optional {}
    }
}

crate::json::to_json!(Message);

impl Message {
    /// The message's text. Parts that are not text, and an activity's content, are left out.
    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Assistant(message) => message.content.as_deref().unwrap_or_default().into(),
            Self::User(UserMessage { content, .. }) | Self::Tool(ToolMessage { content, .. }) => {
                content.text()
            }
            Self::System(SystemMessage { content, .. })
            | Self::Developer(DeveloperMessage { content, .. })
            | Self::Reasoning(ReasoningMessage { content, .. }) => content.into(),
            Self::Activity(_) => "".into(),
        }
    }

    /// The tool calls of an assistant message; none for any other.
    pub fn tool_calls(&self) -> &[ToolCall] {
        match self {
            Self::Assistant(message) => message.tool_calls.as_deref().unwrap_or_default(),
            _ => &[],
        }
    }

    /// The text that deltas append to. An activity, or content made of parts, has none.
    #[inline]
    pub(crate) fn text_mut(&mut self) -> Option<&mut String> {
        match self {
            Self::Assistant(message) => Some(message.content.get_or_insert_default()),
            Self::User(UserMessage { content: Content::Text(content), .. })
            | Self::Tool(ToolMessage { content: Content::Text(content), .. })
            | Self::System(SystemMessage { content, .. })
            | Self::Developer(DeveloperMessage { content, .. })
            | Self::Reasoning(ReasoningMessage { content, .. }) => Some(content),
            Self::User(_) | Self::Tool(_) | Self::Activity(_) => None,
        }
    }

    pub(crate) fn encrypted_value_mut(&mut self) -> Option<&mut Option<String>> {
        match self {
            Self::Assistant(AssistantMessage { encrypted_value, .. })
            | Self::User(UserMessage { encrypted_value, .. })
            | Self::System(SystemMessage { encrypted_value, .. })
            | Self::Developer(DeveloperMessage { encrypted_value, .. })
            | Self::Tool(ToolMessage { encrypted_value, .. })
            | Self::Reasoning(ReasoningMessage { encrypted_value, .. }) => Some(encrypted_value),
            Self::Activity(_) => None,
        }
    }
}

record! {
    /// A request to run a tool.
    pub struct ToolCall {
        required {
            /// What a [`ToolMessage`] answers.
            id: ToolCallId = "id",
            /// The tool and its arguments.
            function: FunctionCall = "function",
        }
        optional {
            /// A provider's private reasoning.
            encrypted_value: String = "encryptedValue",
            /// Data that the protocol does not model.
            metadata: Metadata = "metadata",
        }
        fixed { "type" = "function" }
    }

    /// A tool's name and the arguments that the model wrote for it.
    pub struct FunctionCall {
        required {
            /// The tool.
            name: String = "name",
            /// The arguments as text: by convention JSON, and never to be trusted.
            arguments: String = "arguments",
        }
    }
}

impl FunctionCall {
    /// Parses the arguments as JSON. No arguments at all mean `{}`.
    pub fn parse_arguments<'a, T: Deserialize<'a>>(&'a self) -> serde_json::Result<T> {
        let is_blank = self.arguments.trim_ascii().is_empty();
        serde_json::from_str(if is_blank { "{}" } else { &self.arguments })
    }
}
