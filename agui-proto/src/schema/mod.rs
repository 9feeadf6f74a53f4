//! The wire schema: for each message, its fields' numbers, JSON names and types.
//!
//! Three checks keep it true. The compiler refuses a number that the reader has no slot for. The
//! tests in `tests.rs` compare it with the types of `agui-core`, member by member. And
//! `interop/run` has the official codec read every kind of event that we write.

#[cfg(test)]
mod tests;

use self::Kind::*;

/// The reader keeps a message's fields in an array of this length, by their numbers.
pub(crate) const FIELD_SLOTS: usize = 14;

pub(crate) type Fields = &'static [Field];

#[derive(Clone, Copy)]
pub(crate) struct Field {
    pub number: u32,
    /// The member of the JSON object.
    pub name: &'static str,
    pub kind: Kind,
}

const fn field(number: u32, name: &'static str, kind: Kind) -> Field {
    assert!((number as usize) < FIELD_SLOTS, "raise FIELD_SLOTS to make room for this field");
    Field { number, name, kind }
}

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    /// A string that is left off the wire when it is empty.
    Text,
    OptionalText,
    Texts,
    Integer,
    Flag,
    /// An index into these names.
    Choice(&'static [&'static str]),
    /// `google.protobuf.Value`.
    Any,
    /// `google.protobuf.Struct`.
    Object,
    One(Fields),
    Many(Fields),
    /// A `oneof`, whose arm's name is the `type` in JSON.
    Union(Fields),
    /// Content in parts. Without any, and without text, it is the empty list where that is allowed.
    Parts,
    /// The name of an outcome. The fields that are `InOutcome` sit beside it, and inside it in JSON.
    Outcome,
    InOutcome(&'static Kind),
}

impl Kind {
    /// The type of each value of a repeated field, or `None` if the field does not repeat.
    pub fn item(self) -> Option<Self> {
        match self {
            Texts => Some(OptionalText),
            Many(fields) => Some(One(fields)),
            Parts => Some(Union(PART)),
            _ => None,
        }
    }
}

pub(crate) struct EventSchema {
    pub name: &'static str,
    /// Its field in the `oneof` that holds every event.
    pub arm: u32,
    /// Its value in the enum `EventType`.
    pub type_number: u64,
    pub fields: Fields,
}

/// The field of every event that holds `BASE`, the members that all events share.
pub(crate) const BASE_FIELD: u32 = 1;
pub(crate) const TYPE_FIELD: u32 = 1;
pub(crate) const TIMESTAMP_FIELD: u32 = 2;
pub(crate) const BASE: Fields = &[
    field(TIMESTAMP_FIELD, "timestamp", Integer),
    field(3, "rawEvent", Any),
    field(4, "metadata", Object),
];

const SUBAGENT: &str = "subagentRunId";

/// In the order of their arms, so that an arm's number is an index.
pub(crate) const EVENTS: &[EventSchema] = &[
    EventSchema {
        name: "TEXT_MESSAGE_START",
        arm: 1,
        type_number: 0,
        fields: &[
            field(2, "messageId", Text),
            field(3, "role", OptionalText),
            field(4, "name", OptionalText),
            field(5, SUBAGENT, OptionalText),
        ],
    },
    EventSchema {
        name: "TEXT_MESSAGE_CONTENT",
        arm: 2,
        type_number: 1,
        fields: &[
            field(2, "messageId", Text),
            field(3, "delta", Text),
            field(4, SUBAGENT, OptionalText),
        ],
    },
    EventSchema {
        name: "TEXT_MESSAGE_END",
        arm: 3,
        type_number: 2,
        fields: &[field(2, "messageId", Text), field(3, SUBAGENT, OptionalText)],
    },
    EventSchema {
        name: "TOOL_CALL_START",
        arm: 4,
        type_number: 3,
        fields: &[
            field(2, "toolCallId", Text),
            field(3, "toolCallName", Text),
            field(4, "parentMessageId", OptionalText),
            field(5, SUBAGENT, OptionalText),
        ],
    },
    EventSchema {
        name: "TOOL_CALL_ARGS",
        arm: 5,
        type_number: 4,
        fields: &[
            field(2, "toolCallId", Text),
            field(3, "delta", Text),
            field(4, SUBAGENT, OptionalText),
        ],
    },
    EventSchema {
        name: "TOOL_CALL_END",
        arm: 6,
        type_number: 5,
        fields: &[field(2, "toolCallId", Text), field(3, SUBAGENT, OptionalText)],
    },
    EventSchema {
        name: "STATE_SNAPSHOT",
        arm: 7,
        type_number: 6,
        fields: &[field(2, "snapshot", Any), field(3, SUBAGENT, OptionalText)],
    },
    EventSchema {
        name: "STATE_DELTA",
        arm: 8,
        type_number: 7,
        fields: &[field(2, "delta", Many(OPERATION)), field(3, SUBAGENT, OptionalText)],
    },
    EventSchema {
        name: "MESSAGES_SNAPSHOT",
        arm: 9,
        type_number: 8,
        fields: &[field(2, "messages", Many(MESSAGE))],
    },
    EventSchema {
        name: "RAW",
        arm: 10,
        type_number: 9,
        fields: &[
            field(2, "event", Any),
            field(3, "source", OptionalText),
            field(4, SUBAGENT, OptionalText),
        ],
    },
    EventSchema {
        name: "CUSTOM",
        arm: 11,
        type_number: 10,
        fields: &[field(2, "name", Text), field(3, "value", Any), field(4, SUBAGENT, OptionalText)],
    },
    EventSchema {
        name: "RUN_STARTED",
        arm: 12,
        type_number: 11,
        fields: &[
            field(2, "threadId", Text),
            field(3, "runId", Text),
            field(4, "parentRunId", OptionalText),
            field(5, "input", One(INPUT)),
            field(6, "protocolVersion", OptionalText),
        ],
    },
    EventSchema {
        name: "RUN_FINISHED",
        arm: 13,
        type_number: 12,
        fields: &[
            field(2, "threadId", Text),
            field(3, "runId", Text),
            field(4, "result", Any),
            field(5, "outcome", Outcome),
            field(6, "interrupts", InOutcome(&Many(INTERRUPT))),
            field(7, "usage", Many(USAGE)),
            field(8, "pendingToolCallIds", InOutcome(&Texts)),
        ],
    },
    EventSchema {
        name: "RUN_ERROR",
        arm: 14,
        type_number: 13,
        fields: &[
            field(2, "code", OptionalText),
            field(3, "message", Text),
            field(4, "usage", Many(USAGE)),
        ],
    },
    EventSchema {
        name: "STEP_STARTED",
        arm: 15,
        type_number: 14,
        fields: &[field(2, "stepName", Text), field(3, SUBAGENT, OptionalText)],
    },
    EventSchema {
        name: "STEP_FINISHED",
        arm: 16,
        type_number: 15,
        fields: &[field(2, "stepName", Text), field(3, SUBAGENT, OptionalText)],
    },
    EventSchema {
        name: "TEXT_MESSAGE_CHUNK",
        arm: 17,
        type_number: 19,
        fields: &[
            field(2, "messageId", OptionalText),
            field(3, "role", OptionalText),
            field(4, "delta", OptionalText),
            field(5, "name", OptionalText),
            field(6, SUBAGENT, OptionalText),
        ],
    },
    EventSchema {
        name: "TOOL_CALL_CHUNK",
        arm: 18,
        type_number: 20,
        fields: &[
            field(2, "toolCallId", OptionalText),
            field(3, "toolCallName", OptionalText),
            field(4, "parentMessageId", OptionalText),
            field(5, "delta", OptionalText),
            field(6, SUBAGENT, OptionalText),
        ],
    },
    EventSchema {
        name: "SUBAGENT_STARTED",
        arm: 19,
        type_number: 16,
        fields: &[
            field(2, SUBAGENT, Text),
            field(3, "name", Text),
            field(4, "description", OptionalText),
            field(5, "parentSubagentRunId", OptionalText),
            field(6, "parentToolCallId", OptionalText),
            field(7, "parentMessageId", OptionalText),
        ],
    },
    EventSchema {
        name: "SUBAGENT_FINISHED",
        arm: 20,
        type_number: 17,
        fields: &[
            field(2, SUBAGENT, Text),
            field(3, "result", Any),
            field(4, "outcome", Outcome),
            field(5, "interruptIds", InOutcome(&Texts)),
        ],
    },
    EventSchema {
        name: "SUBAGENT_ERROR",
        arm: 21,
        type_number: 18,
        fields: &[
            field(2, SUBAGENT, Text),
            field(3, "message", Text),
            field(4, "code", OptionalText),
        ],
    },
    EventSchema {
        name: "TOOL_CALL_RESULT",
        arm: 22,
        type_number: 21,
        fields: &[
            field(2, SUBAGENT, OptionalText),
            field(3, "messageId", Text),
            field(4, "toolCallId", Text),
            field(5, "content", OptionalText),
            field(6, "role", OptionalText),
            field(7, "content", Parts),
        ],
    },
    EventSchema {
        name: "ACTIVITY_SNAPSHOT",
        arm: 23,
        type_number: 22,
        fields: &[
            field(2, SUBAGENT, OptionalText),
            field(3, "messageId", Text),
            field(4, "activityType", Text),
            field(5, "content", Object),
            field(6, "replace", Flag),
        ],
    },
    EventSchema {
        name: "ACTIVITY_DELTA",
        arm: 24,
        type_number: 23,
        fields: &[
            field(2, SUBAGENT, OptionalText),
            field(3, "messageId", Text),
            field(4, "activityType", Text),
            field(5, "patch", Many(OPERATION)),
        ],
    },
    EventSchema {
        name: "REASONING_START",
        arm: 25,
        type_number: 24,
        fields: &[field(2, SUBAGENT, OptionalText), field(3, "messageId", Text)],
    },
    EventSchema {
        name: "REASONING_MESSAGE_START",
        arm: 26,
        type_number: 25,
        fields: &[
            field(2, SUBAGENT, OptionalText),
            field(3, "messageId", Text),
            field(4, "role", Text),
        ],
    },
    EventSchema {
        name: "REASONING_MESSAGE_CONTENT",
        arm: 27,
        type_number: 26,
        fields: &[
            field(2, SUBAGENT, OptionalText),
            field(3, "messageId", Text),
            field(4, "delta", Text),
        ],
    },
    EventSchema {
        name: "REASONING_MESSAGE_END",
        arm: 28,
        type_number: 27,
        fields: &[field(2, SUBAGENT, OptionalText), field(3, "messageId", Text)],
    },
    EventSchema {
        name: "REASONING_MESSAGE_CHUNK",
        arm: 29,
        type_number: 28,
        fields: &[
            field(2, SUBAGENT, OptionalText),
            field(3, "messageId", OptionalText),
            field(4, "delta", OptionalText),
        ],
    },
    EventSchema {
        name: "REASONING_END",
        arm: 30,
        type_number: 29,
        fields: &[field(2, SUBAGENT, OptionalText), field(3, "messageId", Text)],
    },
    EventSchema {
        name: "REASONING_ENCRYPTED_VALUE",
        arm: 31,
        type_number: 30,
        fields: &[
            field(2, SUBAGENT, OptionalText),
            field(3, "subtype", Text),
            field(4, "entityId", Text),
            field(5, "encryptedValue", Text),
        ],
    },
];

/// The lists that JSON has even when they are empty.
pub(crate) const REQUIRED_LISTS: [&str; 3] = ["delta", "messages", "patch"];

const OPERATION: Fields = &[
    field(1, "op", Choice(&["add", "remove", "replace", "move", "copy", "test"])),
    field(2, "path", Text),
    field(3, "from", OptionalText),
    field(4, "value", Any),
];

const MESSAGE: Fields = &[
    field(1, "id", Text),
    field(2, "role", Text),
    field(3, "content", OptionalText),
    field(4, "name", OptionalText),
    field(5, "toolCalls", Many(TOOL_CALL)),
    field(6, "toolCallId", OptionalText),
    field(7, "error", OptionalText),
    field(8, "content", Parts),
    field(9, "metadata", Object),
    field(10, SUBAGENT, OptionalText),
    field(11, "encryptedValue", OptionalText),
    field(12, "activityType", OptionalText),
    field(13, "content", Object),
];

const TOOL_CALL: Fields = &[
    field(1, "id", Text),
    field(2, "type", Text),
    field(3, "function", One(&[field(1, "name", Text), field(2, "arguments", Text)])),
    field(4, "metadata", Object),
    field(5, "encryptedValue", OptionalText),
];

const PART: Fields = &[
    field(
        1,
        "text",
        One(&[field(1, "text", Text), field(2, "id", OptionalText), field(3, "metadata", Any)]),
    ),
    field(2, "image", One(MEDIA)),
    field(3, "audio", One(MEDIA)),
    field(4, "video", One(MEDIA)),
    field(5, "document", One(MEDIA)),
];

const MEDIA: Fields =
    &[field(1, "source", Union(SOURCE)), field(2, "metadata", Any), field(3, "id", OptionalText)];

const SOURCE: Fields = &[
    field(1, "data", One(&[field(1, "value", Text), field(2, "mimeType", Text)])),
    field(2, "url", One(&[field(1, "value", Text), field(2, "mimeType", OptionalText)])),
    field(
        3,
        "file",
        One(&[
            field(1, "value", Text),
            field(2, "provider", OptionalText),
            field(3, "mimeType", OptionalText),
        ]),
    ),
];

const INPUT: Fields = &[
    field(1, "threadId", Text),
    field(2, "runId", Text),
    field(3, "parentRunId", OptionalText),
    field(4, "state", Any),
    field(5, "messages", Many(MESSAGE)),
    field(
        6,
        "tools",
        Many(&[
            field(1, "name", Text),
            field(2, "description", Text),
            field(3, "parameters", Any),
            field(4, "metadata", Object),
        ]),
    ),
    field(7, "context", Many(&[field(1, "description", Text), field(2, "value", Text)])),
    field(8, "forwardedProps", Any),
    field(
        9,
        "resume",
        Many(&[
            field(1, "interruptId", Text),
            field(2, "status", Text),
            field(3, "payload", Any),
            field(4, "metadata", Object),
        ]),
    ),
    field(10, "protocolVersion", OptionalText),
];

const INTERRUPT: Fields = &[
    field(1, "id", Text),
    field(2, "reason", Text),
    field(3, "message", OptionalText),
    field(4, "toolCallId", OptionalText),
    field(5, "responseSchema", Any),
    field(6, "expiresAt", OptionalText),
    field(7, "metadata", Any),
    field(8, SUBAGENT, OptionalText),
];

const USAGE: Fields = &[
    field(1, "provider", OptionalText),
    field(2, "model", OptionalText),
    field(3, "inputTokens", Integer),
    field(4, "outputTokens", Integer),
    field(5, "totalTokens", Integer),
    field(6, "reasoningTokens", Integer),
    field(7, "cachedInputTokens", Integer),
    field(8, "cacheWriteInputTokens", Integer),
];

/// The arms of `google.protobuf.Value`.
pub(crate) mod any {
    pub const NULL: u32 = 1;
    pub const NUMBER: u32 = 2;
    pub const STRING: u32 = 3;
    pub const BOOL: u32 = 4;
    pub const OBJECT: u32 = 5;
    pub const LIST: u32 = 6;

    /// The one repeated field of a `Struct` and of a `ListValue`.
    pub const ENTRY: u32 = 1;
    /// The fields of an entry of a `Struct`.
    pub const KEY: u32 = 1;
    pub const VALUE: u32 = 2;
}
