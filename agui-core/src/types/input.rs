//! The request that opens a run.
//!
//! ```
//! use agui_core::input::{Resume, RunInput, Tool};
//!
//! let input = RunInput::new("thread", "run", [agui_core::Message::user("1", "Send it")])
//!     .tools([Tool::new("clock", "Tells the time.")])
//!     .resume([Resume::resolved("ask-1", true)]);
//! assert!(input.answer_to("ask-1").is_some());
//! ```

use crate::json::{Json, closed_set, read_request, record};
use crate::rules::{Limits, Violation, version};
use crate::types::{InterruptId, Message, Metadata, RunId, ThreadId};

record! {
    /// Everything that an agent is told: the one message that travels from application to agent.
    pub struct RunInput {
        required {
            /// The conversation.
            thread_id: ThreadId = "threadId",
            /// The run that is asked for.
            run_id: RunId = "runId",
            /// The conversation so far.
            messages: Vec<Message> = "messages",
        }
        optional {
            /// The version that the consumer speaks; absent before 1.0.
            protocol_version: String = "protocolVersion",
            /// The run that starts this one.
            parent_run_id: RunId = "parentRunId",
            /// The state that the run starts from; absent means `{}`.
            state: Json = "state",
            /// Application data that reaches the agent untouched.
            forwarded_props: Json = "forwardedProps",
            /// Answers to the interrupts that ended the last run.
            resume: Vec<Resume> = "resume",
        }
        // Producers from before 1.0 require both lists.
        lists(omit_empty = false) {
            /// Tools that the application runs when the agent calls them.
            tools: Tool = "tools",
            /// What the application wants the model to know.
            context: Context = "context",
        }
    }

    /// A tool that a model may call.
    pub struct Tool {
        required {
            /// Its name.
            name: String = "name",
            /// What it does, for the model.
            description: String = "description",
        }
        optional {
            /// A JSON Schema for its arguments.
            parameters: Json = "parameters",
            /// Data that the protocol does not model.
            metadata: Metadata = "metadata",
        }
    }

    /// One thing that the model should know.
    pub struct Context {
        required {
            /// What it is.
            description: String = "description",
            /// The information.
            value: String = "value",
        }
    }

    /// The answer to an [`Interrupt`](crate::types::outcome::Interrupt).
    pub struct Resume {
        required {
            /// The interrupt.
            interrupt_id: InterruptId = "interruptId",
            /// Whether it was answered or abandoned.
            status: ResumeStatus = "status",
        }
        optional {
            /// The answer.
            payload: Json = "payload",
            /// Data about the answer.
            metadata: Metadata = "metadata",
        }
    }
}

closed_set! {
    /// What became of an interrupt.
    pub enum ResumeStatus {
        /// It was answered.
        Resolved = "resolved",
        /// It was abandoned.
        Cancelled = "cancelled",
    }
}

crate::json::to_json!(RunInput);

impl RunInput {
    /// Reads a request's body. The warnings name what was dropped or translated.
    ///
    /// ```
    /// use agui_core::{Limits, RunInput};
    ///
    /// let body = r#"{"threadId":"t","runId":"r","messages":[{"id":7,"role":"user"}]}"#;
    /// let error = RunInput::from_json(body, &Limits::default()).unwrap_err();
    /// assert_eq!(error.pointer(), "/messages/0/id");
    /// ```
    pub fn from_json(json: &str, limits: &Limits) -> Result<(Self, Vec<Violation>), Violation> {
        let (input, mut warnings) = read_request::<Self>(json, limits)?;
        warnings.extend(version::warning(input.protocol_version.as_deref()));
        Ok((input, warnings))
    }

    /// What this input says about the interrupt with this id, if it resumes one.
    pub fn answer_to(&self, interrupt_id: &str) -> Option<&Resume> {
        self.resume.iter().flatten().find(|answer| answer.interrupt_id == interrupt_id)
    }
}

impl Resume {
    /// Answers an interrupt.
    pub fn resolved(interrupt_id: impl Into<InterruptId>, payload: impl Into<Json>) -> Self {
        Self::new(interrupt_id, ResumeStatus::Resolved).payload(payload)
    }

    /// Abandons an interrupt.
    pub fn cancelled(interrupt_id: impl Into<InterruptId>) -> Self {
        Self::new(interrupt_id, ResumeStatus::Cancelled)
    }
}
