//! The events as a program without an AG-UI library declares them: a derived, internally tagged enum.

use serde::{Deserialize, Serialize};
use serde_json::Value;

macro_rules! tagged {
    ($( $name:ident { $($required:ident: $rtype:ty),* } { $($optional:ident: $otype:ty),* } )*) => {
        #[derive(Serialize, Deserialize)]
        #[serde(tag = "type", rename_all = "SCREAMING_SNAKE_CASE", rename_all_fields = "camelCase")]
        pub enum Tagged {$(
            $name {
                $( $required: $rtype, )*
                $( #[serde(skip_serializing_if = "Option::is_none")] $optional: Option<$otype>, )*
                #[serde(skip_serializing_if = "Option::is_none")]
                subagent_run_id: Option<String>,
                #[serde(skip_serializing_if = "Option::is_none")]
                timestamp: Option<i64>,
                #[serde(skip_serializing_if = "Option::is_none")]
                raw_event: Option<Value>,
                #[serde(skip_serializing_if = "Option::is_none")]
                metadata: Option<Value>,
            },
        )*}
    };
}

tagged! {
    RunStarted { thread_id: String, run_id: String } { protocol_version: String, parent_run_id: String, input: Value }
    RunFinished { thread_id: String, run_id: String } { result: Value, outcome: Value, usage: Value }
    RunError { message: String } { code: String, usage: Value }
    StepStarted { step_name: String } {}
    StepFinished { step_name: String } {}
    TextMessageStart { message_id: String } { role: String, name: String }
    TextMessageContent { message_id: String, delta: String } {}
    TextMessageEnd { message_id: String } {}
    TextMessageChunk {} { message_id: String, role: String, name: String, delta: String }
    ToolCallStart { tool_call_id: String, tool_call_name: String } { parent_message_id: String }
    ToolCallArgs { tool_call_id: String, delta: String } {}
    ToolCallEnd { tool_call_id: String } {}
    ToolCallChunk {} { tool_call_id: String, tool_call_name: String, parent_message_id: String, delta: String }
    ToolCallResult { message_id: String, tool_call_id: String, content: Value } { role: String }
    ReasoningStart { message_id: String } {}
    ReasoningMessageStart { message_id: String, role: String } {}
    ReasoningMessageContent { message_id: String, delta: String } {}
    ReasoningMessageEnd { message_id: String } {}
    ReasoningMessageChunk {} { message_id: String, delta: String }
    ReasoningEnd { message_id: String } {}
    ReasoningEncryptedValue { subtype: String, entity_id: String, encrypted_value: String } {}
    StateSnapshot { snapshot: Value } {}
    StateDelta { delta: Value } {}
    MessagesSnapshot { messages: Value } {}
    ActivitySnapshot { message_id: String, activity_type: String, content: Value } { replace: bool }
    ActivityDelta { message_id: String, activity_type: String, patch: Value } {}
    SubagentStarted { name: String } { description: String, parent_subagent_run_id: String, parent_tool_call_id: String, parent_message_id: String }
    SubagentFinished {} { result: Value, outcome: Value }
    SubagentError { message: String } { code: String }
    Raw { event: Value } { source: String }
    Custom { name: String, value: Value } {}
}
