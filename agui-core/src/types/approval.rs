//! The convention for approving a tool call, which the approval gates of front ends know.

use serde_json::{Value, json};

use super::input::{Resume, ResumeStatus};
use super::outcome::Interrupt;
use super::{InterruptId, ToolCallId};

impl Interrupt {
    /// Asks a person whether this tool call may run. The answer is `{"approved": true}` or `false`.
    pub fn approval(id: impl Into<InterruptId>, call: impl Into<ToolCallId>) -> Self {
        let answer = json!({
            "type": "object",
            "properties": { "approved": { "type": "boolean" }, "reason": { "type": "string" } },
            "required": ["approved"],
        });
        Self::new(id, "tool_call").tool_call_id(call).response_schema(answer)
    }
}

impl Resume {
    /// Answers a request for approval.
    pub fn approval(interrupt_id: impl Into<InterruptId>, is_approved: bool) -> Self {
        Self::resolved(interrupt_id, json!({ "approved": is_approved }))
    }

    /// Whether the answer is `{"approved": true}`, or just `true`. One with `editedArgs` approves
    /// other arguments than those that were shown, and so does not count.
    ///
    /// ```
    /// use agui_core::input::Resume;
    ///
    /// assert!(Resume::approval("ask-1", true).is_approved());
    /// assert!(!Resume::resolved("ask-1", "yes").is_approved());
    /// ```
    pub fn is_approved(&self) -> bool {
        self.status == ResumeStatus::Resolved
            && self.payload.as_deref().is_some_and(|answer| {
                *answer == Value::Bool(true)
                    || answer["approved"] == true && answer["editedArgs"].is_null()
            })
    }
}
