//! The wire schema: for each message, its fields' numbers, JSON names and types.

use self::Kind::*;

pub(crate) type Fields = &'static [(u32, &'static str, Kind)];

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

pub(crate) struct EventSchema {
    pub arm: u32,
    /// Its number in `EventType`, and its name.
    pub number: u64,
    pub name: &'static str,
    pub fields: Fields,
}

pub(crate) const BASE_FIELD: u32 = 1;
pub(crate) const TYPE_FIELD: u32 = 1;
pub(crate) const BASE: Fields =
    &[(2, "timestamp", Integer), (3, "rawEvent", Any), (4, "metadata", Object)];

const BY: &str = "subagentRunId";

macro_rules! events {
    ($( $arm:literal $number:literal $name:ident $fields:expr; )*) => {
        /// In the order of their arms.
        pub(crate) static EVENTS: &[EventSchema] = &[$( EventSchema { arm: $arm, number: $number, name: stringify!($name), fields: &$fields } ),*];
    };
}

events! {
    1 0 TEXT_MESSAGE_START [(2, "messageId", Text), (3, "role", OptionalText), (4, "name", OptionalText), (5, BY, OptionalText)];
    2 1 TEXT_MESSAGE_CONTENT [(2, "messageId", Text), (3, "delta", Text), (4, BY, OptionalText)];
    3 2 TEXT_MESSAGE_END [(2, "messageId", Text), (3, BY, OptionalText)];
    4 3 TOOL_CALL_START [
        (2, "toolCallId", Text), (3, "toolCallName", Text), (4, "parentMessageId", OptionalText), (5, BY, OptionalText),
    ];
    5 4 TOOL_CALL_ARGS [(2, "toolCallId", Text), (3, "delta", Text), (4, BY, OptionalText)];
    6 5 TOOL_CALL_END [(2, "toolCallId", Text), (3, BY, OptionalText)];
    7 6 STATE_SNAPSHOT [(2, "snapshot", Any), (3, BY, OptionalText)];
    8 7 STATE_DELTA [(2, "delta", Many(OPERATION)), (3, BY, OptionalText)];
    9 8 MESSAGES_SNAPSHOT [(2, "messages", Many(MESSAGE))];
    10 9 RAW [(2, "event", Any), (3, "source", OptionalText), (4, BY, OptionalText)];
    11 10 CUSTOM [(2, "name", Text), (3, "value", Any), (4, BY, OptionalText)];
    12 11 RUN_STARTED [
        (2, "threadId", Text), (3, "runId", Text), (4, "parentRunId", OptionalText), (5, "input", One(INPUT)),
        (6, "protocolVersion", OptionalText),
    ];
    13 12 RUN_FINISHED [
        (2, "threadId", Text), (3, "runId", Text), (4, "result", Any), (5, "outcome", Outcome),
        (6, "interrupts", InOutcome(&Many(INTERRUPT))), (7, "usage", Many(USAGE)),
        (8, "pendingToolCallIds", InOutcome(&Texts)),
    ];
    14 13 RUN_ERROR [(2, "code", OptionalText), (3, "message", Text), (4, "usage", Many(USAGE))];
    15 14 STEP_STARTED [(2, "stepName", Text), (3, BY, OptionalText)];
    16 15 STEP_FINISHED [(2, "stepName", Text), (3, BY, OptionalText)];
    17 19 TEXT_MESSAGE_CHUNK [
        (2, "messageId", OptionalText), (3, "role", OptionalText), (4, "delta", OptionalText),
        (5, "name", OptionalText), (6, BY, OptionalText),
    ];
    18 20 TOOL_CALL_CHUNK [
        (2, "toolCallId", OptionalText), (3, "toolCallName", OptionalText), (4, "parentMessageId", OptionalText),
        (5, "delta", OptionalText), (6, BY, OptionalText),
    ];
    19 16 SUBAGENT_STARTED [
        (2, BY, Text), (3, "name", Text), (4, "description", OptionalText), (5, "parentSubagentRunId", OptionalText),
        (6, "parentToolCallId", OptionalText), (7, "parentMessageId", OptionalText),
    ];
    20 17 SUBAGENT_FINISHED [
        (2, BY, Text), (3, "result", Any), (4, "outcome", Outcome), (5, "interruptIds", InOutcome(&Texts)),
    ];
    21 18 SUBAGENT_ERROR [(2, BY, Text), (3, "message", Text), (4, "code", OptionalText)];
    22 21 TOOL_CALL_RESULT [
        (2, BY, OptionalText), (3, "messageId", Text), (4, "toolCallId", Text), (5, "content", OptionalText),
        (6, "role", OptionalText), (7, "content", Parts),
    ];
    23 22 ACTIVITY_SNAPSHOT [
        (2, BY, OptionalText), (3, "messageId", Text), (4, "activityType", Text), (5, "content", Object),
        (6, "replace", Flag),
    ];
    24 23 ACTIVITY_DELTA [
        (2, BY, OptionalText), (3, "messageId", Text), (4, "activityType", Text), (5, "patch", Many(OPERATION)),
    ];
    25 24 REASONING_START [(2, BY, OptionalText), (3, "messageId", Text)];
    26 25 REASONING_MESSAGE_START [(2, BY, OptionalText), (3, "messageId", Text), (4, "role", Text)];
    27 26 REASONING_MESSAGE_CONTENT [(2, BY, OptionalText), (3, "messageId", Text), (4, "delta", Text)];
    28 27 REASONING_MESSAGE_END [(2, BY, OptionalText), (3, "messageId", Text)];
    29 28 REASONING_MESSAGE_CHUNK [(2, BY, OptionalText), (3, "messageId", OptionalText), (4, "delta", OptionalText)];
    30 29 REASONING_END [(2, BY, OptionalText), (3, "messageId", Text)];
    31 30 REASONING_ENCRYPTED_VALUE [
        (2, BY, OptionalText), (3, "subtype", Text), (4, "entityId", Text), (5, "encryptedValue", Text),
    ];
}

/// The lists that JSON has even when they are empty.
pub(crate) const REQUIRED_LISTS: [&str; 3] = ["delta", "messages", "patch"];

const OPERATION: Fields = &[
    (1, "op", Choice(&["add", "remove", "replace", "move", "copy", "test"])),
    (2, "path", Text),
    (3, "from", OptionalText),
    (4, "value", Any),
];

const MESSAGE: Fields = &[
    (1, "id", Text),
    (2, "role", Text),
    (3, "content", OptionalText),
    (4, "name", OptionalText),
    (5, "toolCalls", Many(TOOL_CALL)),
    (6, "toolCallId", OptionalText),
    (7, "error", OptionalText),
    (8, "content", Parts),
    (9, "metadata", Object),
    (10, BY, OptionalText),
    (11, "encryptedValue", OptionalText),
    (12, "activityType", OptionalText),
    (13, "content", Object),
];

const TOOL_CALL: Fields = &[
    (1, "id", Text),
    (2, "type", Text),
    (3, "function", One(&[(1, "name", Text), (2, "arguments", Text)])),
    (4, "metadata", Object),
    (5, "encryptedValue", OptionalText),
];

pub(crate) const PART: Fields = &[
    (1, "text", One(&[(1, "text", Text), (2, "id", OptionalText), (3, "metadata", Any)])),
    (2, "image", One(MEDIA)),
    (3, "audio", One(MEDIA)),
    (4, "video", One(MEDIA)),
    (5, "document", One(MEDIA)),
];

const MEDIA: Fields =
    &[(1, "source", Union(SOURCE)), (2, "metadata", Any), (3, "id", OptionalText)];

const SOURCE: Fields = &[
    (1, "data", One(&[(1, "value", Text), (2, "mimeType", Text)])),
    (2, "url", One(&[(1, "value", Text), (2, "mimeType", OptionalText)])),
    (
        3,
        "file",
        One(&[(1, "value", Text), (2, "provider", OptionalText), (3, "mimeType", OptionalText)]),
    ),
];

const INPUT: Fields = &[
    (1, "threadId", Text),
    (2, "runId", Text),
    (3, "parentRunId", OptionalText),
    (4, "state", Any),
    (5, "messages", Many(MESSAGE)),
    (
        6,
        "tools",
        Many(&[
            (1, "name", Text),
            (2, "description", Text),
            (3, "parameters", Any),
            (4, "metadata", Object),
        ]),
    ),
    (7, "context", Many(&[(1, "description", Text), (2, "value", Text)])),
    (8, "forwardedProps", Any),
    (
        9,
        "resume",
        Many(&[
            (1, "interruptId", Text),
            (2, "status", Text),
            (3, "payload", Any),
            (4, "metadata", Object),
        ]),
    ),
    (10, "protocolVersion", OptionalText),
];

const INTERRUPT: Fields = &[
    (1, "id", Text),
    (2, "reason", Text),
    (3, "message", OptionalText),
    (4, "toolCallId", OptionalText),
    (5, "responseSchema", Any),
    (6, "expiresAt", OptionalText),
    (7, "metadata", Any),
    (8, BY, OptionalText),
];

const USAGE: Fields = &[
    (1, "provider", OptionalText),
    (2, "model", OptionalText),
    (3, "inputTokens", Integer),
    (4, "outputTokens", Integer),
    (5, "totalTokens", Integer),
    (6, "reasoningTokens", Integer),
    (7, "cachedInputTokens", Integer),
    (8, "cacheWriteInputTokens", Integer),
];

/// The arms of `google.protobuf.Value`.
pub(crate) mod any {
    pub const NULL: u32 = 1;
    pub const NUMBER: u32 = 2;
    pub const STRING: u32 = 3;
    pub const BOOL: u32 = 4;
    pub const OBJECT: u32 = 5;
    pub const LIST: u32 = 6;
}
