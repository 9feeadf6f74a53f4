//! What an agent declares about itself. An absent field is undeclared, not unsupported.
//!
//! ```
//! use agui_core::capabilities::{Capabilities, Tools};
//!
//! let declared = Capabilities::new().tools(Tools::new().supported(true));
//! assert_eq!(serde_json::to_string(&declared)?, r#"{"tools":{"supported":true}}"#);
//! # Ok::<(), serde_json::Error>(())
//! ```

use crate::json::record;
use crate::types::Metadata;
use crate::types::input::Tool;

record! {
    /// Everything that an agent declares.
    pub struct Capabilities {
        required {}
        optional {
            /// Who it is.
            identity: Identity = "identity",
            /// How it can be reached.
            transport: Transport = "transport",
            /// Its use of tools.
            tools: Tools = "tools",
            /// What it can produce.
            output: Output = "output",
            /// Its use of shared state.
            state: State = "state",
            /// Its work with other agents.
            multi_agent: MultiAgent = "multiAgent",
            /// Whether it shows its thinking.
            reasoning: Reasoning = "reasoning",
            /// The media that it takes and gives.
            multimodal: Multimodal = "multimodal",
            /// How it runs.
            execution: Execution = "execution",
            /// How a person can take part.
            human_in_the_loop: HumanInTheLoop = "humanInTheLoop",
            /// Whatever the other groups do not cover.
            custom: Metadata = "custom",
        }
    }

    /// Who an agent is.
    pub struct Identity {
        required {}
        optional {
            /// Its name.
            name: String = "name",
            /// The framework or kind of agent.
            kind: String = "type",
            /// What it does.
            description: String = "description",
            /// Its own version.
            version: String = "version",
            /// Who runs it.
            provider: String = "provider",
            /// Where to read more.
            documentation_url: String = "documentationUrl",
            /// Data that the protocol does not model.
            metadata: Metadata = "metadata",
        }
    }

    /// How an agent can be reached.
    pub struct Transport {
        required {}
        optional {
            /// Over SSE.
            streaming: bool = "streaming",
            /// Over a WebSocket.
            websocket: bool = "websocket",
            /// Over HTTP with protobuf.
            http_binary: bool = "httpBinary",
            /// It can deliver after a run has ended.
            push_notifications: bool = "pushNotifications",
            /// A dropped stream can be picked up.
            resumable: bool = "resumable",
        }
    }

    /// An agent's use of tools.
    pub struct Tools {
        required {}
        optional {
            /// It calls tools.
            supported: bool = "supported",
            /// The tools that it runs itself.
            items: Vec<Tool> = "items",
            /// It makes several calls at once.
            parallel_calls: bool = "parallelCalls",
            /// It accepts the application's tools.
            client_provided: bool = "clientProvided",
        }
    }

    /// What an agent can produce.
    pub struct Output {
        required {}
        optional {
            /// It can shape its answer to a schema.
            structured_output: bool = "structuredOutput",
            /// The media types that it produces.
            supported_mime_types: Vec<String> = "supportedMimeTypes",
        }
    }

    /// An agent's use of shared state.
    pub struct State {
        required {}
        optional {
            /// It sends snapshots.
            snapshots: bool = "snapshots",
            /// It sends patches.
            deltas: bool = "deltas",
            /// It remembers across threads.
            memory: bool = "memory",
            /// State outlives a run.
            persistent_state: bool = "persistentState",
        }
    }

    /// An agent's work with other agents.
    pub struct MultiAgent {
        required {}
        optional {
            /// It works with other agents.
            supported: bool = "supported",
            /// It gives them subtasks.
            delegation: bool = "delegation",
            /// It hands the conversation over.
            handoffs: bool = "handoffs",
            /// The subagents that it may invoke.
            subagents: Vec<SubagentInfo> = "subagents",
        }
    }

    /// Whether an agent shows its thinking.
    pub struct Reasoning {
        required {}
        optional {
            /// It sends reasoning.
            supported: bool = "supported",
            /// It sends reasoning as it is made.
            streaming: bool = "streaming",
            /// It sends encrypted reasoning.
            encrypted: bool = "encrypted",
        }
    }

    /// The media that an agent takes and gives.
    pub struct Multimodal {
        required {}
        optional {
            /// What it takes.
            input: MultimodalInput = "input",
            /// What it gives.
            output: MultimodalOutput = "output",
        }
    }

    /// The media that an agent takes.
    pub struct MultimodalInput {
        required {}
        optional {
            /// Images.
            image: bool = "image",
            /// Sound.
            audio: bool = "audio",
            /// Video.
            video: bool = "video",
            /// PDF documents.
            pdf: bool = "pdf",
            /// Other files.
            file: bool = "file",
        }
    }

    /// The media that an agent gives.
    pub struct MultimodalOutput {
        required {}
        optional {
            /// Images.
            image: bool = "image",
            /// Sound.
            audio: bool = "audio",
        }
    }

    /// How an agent runs.
    pub struct Execution {
        required {}
        optional {
            /// It runs code.
            code_execution: bool = "codeExecution",
            /// That code is isolated.
            sandboxed: bool = "sandboxed",
            /// The most turns of its loop in one run.
            max_iterations: u64 = "maxIterations",
            /// The longest run, in milliseconds.
            max_execution_time: u64 = "maxExecutionTime",
        }
    }

    /// How a person can take part in a run.
    pub struct HumanInTheLoop {
        required {}
        optional {
            /// A person can take part.
            supported: bool = "supported",
            /// It asks before it acts.
            approvals: bool = "approvals",
            /// A person can change its plan.
            interventions: bool = "interventions",
            /// It takes ratings and corrections.
            feedback: bool = "feedback",
            /// It ends runs with interrupts, and resumes them.
            interrupts: bool = "interrupts",
            /// An approval can change a call's arguments.
            approve_with_edits: bool = "approveWithEdits",
        }
    }

    /// A subagent that an agent may invoke.
    pub struct SubagentInfo {
        required {
            /// Its name.
            name: String = "name",
        }
        optional {
            /// What it does.
            description: String = "description",
        }
    }
}
