//! The request and the events of the compact dialect.

use crate::json::{Constraint, Json, open_set, read_request, record, tagged, to_json};
use crate::rules::{Limits, Violation};
use crate::types::{Delta, ErrorCode, InterruptId, MessageId, ToolCallId};

/// The key in an activity's metadata that holds a component's `status`.
pub const STATUS_KEY: &str = "status";

/// The status of a component that is still being written.
pub const STREAMING: &str = "streaming";

tagged! {
    /// One event of the compact dialect.
    pub enum Event by "type" else UnknownEvent {
        TextDelta(TextDelta) = "text_delta",
        ToolStart(ToolStart) = "tool_start",
        ToolEnd(ToolEnd) = "tool_end",
        ComponentRender(ComponentRender) = "component_render",
        Interrupt(Interrupt) = "interrupt",
        Finish(Finish) = "finish",
        Error(Error) = "error",
    }
}

record! {
    /// A piece of the assistant's text.
    pub struct TextDelta: Event::text_delta {
        required {
            /// The text.
            delta: Delta = "delta",
        }
        optional {
            /// The message; absent continues the current one.
            message_id: MessageId = "messageId",
        }
    }

    /// A tool has started.
    pub struct ToolStart: Event::tool_start {
        required {
            /// The tool.
            name: String = "name",
        }
        optional {
            /// The call.
            id: ToolCallId = "id",
        }
    }

    /// A tool has ended.
    pub struct ToolEnd: Event::tool_end {
        required {
            /// The tool.
            name: String = "name",
        }
        optional {
            /// The call; absent means the oldest open call of this tool.
            id: ToolCallId = "id",
            /// Its arguments. A string stands for arguments that are not JSON.
            args: Json = "args",
            /// What it returned.
            result: Json = "result",
        }
    }

    /// Draws a component.
    pub struct ComponentRender: Event::component_render {
        required {
            /// An object whose own `type` says which component it is.
            component: Json = "component" where COMPONENT,
        }
        optional {
            /// A component with the same id is replaced.
            id: MessageId = "id",
            /// How far the component got, such as `streaming`.
            status: String = "status",
        }
    }

    /// The run needs something from a person. A `finish` follows.
    pub struct Interrupt: Event::interrupt {
        required {
            /// Names the question.
            id: InterruptId = "id",
            /// The kind of need, such as `approval`.
            reason: String = "reason",
        }
        optional {
            /// The question, for a person.
            message: String = "message",
        }
    }

    /// Ends a run that did not fail.
    pub struct Finish: Event::finish {
        required {
            /// Why it ended.
            reason: FinishReason = "reason",
        }
    }

    /// Ends a run that failed.
    pub struct Error: Event::error {
        required {
            /// What went wrong, for a person.
            message: String = "message",
        }
        optional {
            /// What went wrong, for a program.
            code: ErrorCode = "code",
        }
    }
}

record! {
    /// The body of a request.
    pub struct Request {
        required {
            /// What the person said.
            message: String = "message",
        }
        open {
            /// Any other members, which the dialect leaves to the application.
            extra
        }
    }
}

to_json!(Event, Request);

impl Request {
    /// Reads a request's body.
    ///
    /// ```
    /// use agui_core::{Limits, compact::Request};
    ///
    /// let request = Request::from_json(r#"{"message":"Hi","page":7}"#, &Limits::default())?;
    /// assert_eq!((&*request.message, &request.extra["page"]), ("Hi", &7.into()));
    /// # Ok::<(), agui_core::Violation>(())
    /// ```
    pub fn from_json(json: &str, limits: &Limits) -> Result<Self, Violation> {
        read_request(json, limits).map(|(request, _)| request)
    }
}

open_set! {
    /// Why a run ended. Any other reason is kept, and read as `Stop`.
    pub enum FinishReason {
        /// It completed.
        Stop = "stop",
        /// It was cancelled.
        Aborted = "aborted",
        /// It waits for a person.
        Interrupt = "interrupt",
    }
}

const COMPONENT: Constraint<Json> = Constraint {
    holds: |component| component["type"].is_string(),
    expected: "an object with a string `type`",
    keywords: r#"{"type": "object", "properties": {"type": {"type": "string"}}, "required": ["type"]}"#,
};
