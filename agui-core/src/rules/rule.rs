//! The catalogue of what a stream can do wrong.

use std::fmt;

/// How firmly a [`Rule`] binds a producer.
///
/// This is not the same as what a consumer does about it: consumers must survive some breaches of
/// a `Must`, such as a patch that does not apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Level {
    /// A producer that breaks the rule does not conform.
    Must,
    /// Breaking the rule needs a reason, such as a peer of another version.
    Should,
}

macro_rules! rules {
    ($( #[doc = $summary:literal] $name:ident = $id:literal, $level:ident, $section:literal, $remedy:literal; )*) => {
        /// A rule of the protocol, a piece of advice, or one of this library's [`Limits`](crate::Limits).
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Rule {
            $( #[doc = $summary] $name, )*
        }

        impl Rule {
            /// Every rule.
            pub const ALL: &[Self] = &[$( Self::$name ),*];

            /// The stable id, such as `item.not-open`.
            pub fn id(self) -> &'static str {
                match self { $( Self::$name => $id, )* }
            }

            /// How firmly the rule binds a producer.
            pub fn level(self) -> Level {
                match self { $( Self::$name => Level::$level, )* }
            }

            /// Where it stands, as a path under `/spec/1.0/` of the specification. Limits and advice have none.
            pub fn section(self) -> Option<&'static str> {
                let path = match self { $( Self::$name => $section, )* };
                if path.is_empty() { None } else { Some(path) }
            }

            /// How to fix a breach.
            pub fn remedy(self) -> &'static str {
                match self { $( Self::$name => $remedy, )* }
            }

            /// The rule in one sentence.
            pub fn summary(self) -> &'static str {
                match self { $( Self::$name => $summary.trim_ascii(), )* }
            }
        }
    };
}

rules! {
    /// The last event is followed by a blank line, like every other.
    UnterminatedFrame = "frame.unterminated", Must, "basic/transports/http-sse#response",
        "End every event with two line feeds.";
    /// Lines end with a line feed alone.
    LineEnding = "frame.line-ending", Must, "basic/transports/http-sse#response",
        "Set the separator; in sse-starlette, pass `sep` a line feed.";
    /// Each event is in a line that begins with `data:`.
    IgnoredLine = "frame.ignored-line", Must, "basic/transports/http-sse#response",
        "Put nothing before `data:`. Save only the response, as `curl -sN URL > FILE` does, without `2>&1`.";
    /// The stream is UTF-8.
    InvalidUtf8 = "frame.invalid-utf8", Must, "basic/transports/http-sse#response",
        "Cut text between characters, not bytes, and encode it as UTF-8.";
    /// Each payload is one JSON object.
    InvalidJson = "json.invalid", Must, "basic/transports/http-sse#response",
        "Serialize each event with a JSON library, and send nothing else as data, not even `[DONE]`.";
    /// Required fields are present.
    MissingField = "field.missing", Must, "schema",
        "Add the field. Names are in camelCase.";
    /// A known field holds a value that the schema allows.
    MalformedField = "field.malformed", Must, "schema",
        "Send the type that the schema names.";
    /// An optional field without a value is omitted, not `null`.
    NullField = "field.null", Must, "basic#absent-means-absent",
        "Leave the field out; in Pydantic, dump with `exclude_none=True`.";
    /// Objects hold only the fields that the schema describes.
    UnknownField = "field.unknown", Must, "basic/versioning#what-a-producer-owes",
        "Move it into `metadata`, or check its spelling.";
    /// Roles, outcomes, content parts and patch operations are of a kind that the schema names.
    UnknownMember = "field.unknown-member", Must, "basic/versioning#what-a-producer-owes",
        "Use a value that the schema lists.";
    /// Events are of a type that the schema names.
    UnknownEvent = "event.unknown", Must, "basic/versioning#what-a-producer-owes",
        "Send your own events as `CUSTOM`.";
    /// Shapes that 1.0 retired are no longer sent.
    RetiredShape = "event.retired", Must, "basic/versioning#retired-shapes",
        "Send `REASONING_*` events and typed media parts.";
    /// A declared protocol version is one that the reader knows.
    UnknownVersion = "version.unknown", Should, "basic/versioning#version-negotiation",
        "Declare `1.0`, or use a reader that knows the version.";
    /// `RUN_STARTED` declares a version; without one the peer is taken to be older than 1.0.
    MissingVersion = "version.missing", Should, "basic/versioning#version-negotiation",
        "Add `protocolVersion` to `RUN_STARTED`.";
    /// A server declares its own version, not the request's.
    EchoedVersion = "version.echoed", Must, "basic/versioning#version-negotiation",
        "Declare a constant.";
    /// A stream begins with `RUN_STARTED` or `RUN_ERROR`.
    RunNotStarted = "run.not-started", Must, "events/lifecycle#the-run",
        "Send `RUN_STARTED` first.";
    /// A run ends before the next one starts.
    RunAlreadyStarted = "run.already-started", Must, "events/lifecycle#several-runs-on-one-stream",
        "End the run first, or do not forward an inner `RUN_STARTED`.";
    /// Only `RUN_STARTED`, or one late `RUN_ERROR`, follows the end of a run.
    RunAlreadyEnded = "run.already-ended", Must, "events/lifecycle#after-a-run-closes",
        "Stop all writers before ending the run, and end it once.";
    /// A run's first and last events name the same thread and run as its request.
    RunIdMismatch = "run.id-mismatch", Must, "basic/run-input",
        "Repeat the ids of the request.";
    /// An interrupted run has at least one interrupt, and their ids differ.
    InvalidInterrupts = "run.interrupts", Must, "basic/patterns/interrupt-resume#interrupting",
        "Give each interrupt an id of its own.";
    /// Every run ends with `RUN_FINISHED` or `RUN_ERROR`.
    Truncated = "run.truncated", Must, "basic/transports#truncation",
        "Catch the agent's errors and send `RUN_ERROR`; check the proxy's time-outs.";
    /// Each run of a thread has an id of its own.
    RunIdReused = "run.id-reused", Must, "basic#identifiers",
        "Use a new `runId`.";
    /// A cancelled run has no result.
    CancelledResult = "run.cancelled-result", Should, "events/lifecycle#cancelled-runs",
        "Leave `result` out.";
    /// Usage has one entry for each model, whose details are parts of its totals.
    Usage = "run.usage", Must, "events/lifecycle#token-usage",
        "Count cached tokens in `inputTokens` and reasoning in `outputTokens`, and add those two for `totalTokens`.";
    /// A message, tool call, reasoning span, step or subagent is not opened while it is open.
    AlreadyOpen = "item.already-open", Must, "basic/patterns/streaming",
        "Close it first, or use a new id.";
    /// Only an open item is continued or closed.
    NotOpen = "item.not-open", Must, "basic/patterns/streaming",
        "Send its start first, with the same id, and its end last.";
    /// Every item is closed before `RUN_FINISHED`.
    LeftOpen = "item.left-open", Must, "events/lifecycle#run_finished",
        "Send its end before `RUN_FINISHED`, also when cancelling.";
    /// An id keeps naming the same kind of message, or a call of the same tool.
    IdConflict = "item.id-conflict", Must, "basic#identifiers",
        "Use a new id for each message and call.";
    /// An event that amends a message or tool call names one that exists.
    UnknownTarget = "item.unknown-target", Must, "events/activity#activity_delta",
        "Send the snapshot or the message first.";
    /// `pendingToolCallIds` lists exactly the unanswered calls, in order.
    WrongPendingCalls = "tool.pending-wrong", Must, "events/tool-calls#frontend-tools",
        "List each call that the run started and did not answer.";
    /// A success names the calls that it leaves unanswered.
    UnlistedPendingCalls = "tool.pending-unlisted", Should, "events/tool-calls#frontend-tools",
        "Add `pendingToolCallIds` to the outcome.";
    /// A call of one of the request's tools is left for the application to answer.
    FrontendCallAnswered = "tool.frontend-answered", Must, "events/tool-calls#frontend-tools",
        "Finish the run without a result for it.";
    /// A run that stops for one of the request's tools ends as a success, and not as interrupted.
    FrontendCallInterrupted = "tool.frontend-interrupted", Must, "events/tool-calls#frontend-tools",
        "Finish with success, and list the call in `pendingToolCallIds`.";
    /// Only calls of the request's tools are left for the application.
    UnadvertisedCall = "tool.unadvertised", Should, "events/tool-calls#frontend-tools",
        "To ask for approval, end with an interrupt that names the call; a success must not. Otherwise send the call's result.";
    /// The result of a tool that the agent runs has an event of its own.
    ResultNotSent = "tool.result-unsent", Should, "events/tool-calls#tool_call_result",
        "Send `TOOL_CALL_RESULT`. A client that goes by the events would run the call again.";
    /// The first chunk of an item has its id, and for a tool call the tool's name.
    IncompleteFirstChunk = "chunk.incomplete-first", Must, "basic/patterns/streaming#the-chunked-form",
        "Add them to the first chunk, and again after any other event.";
    /// A later chunk repeats a field of the first only with the same value.
    ConflictingChunk = "chunk.conflict", Must, "basic/patterns/streaming#the-chunked-form",
        "Leave the field out of later chunks.";
    /// A chunk says which item it continues when several subagents are streaming.
    AmbiguousChunk = "chunk.ambiguous", Must, "basic/patterns/streaming#the-chunked-form",
        "Add the item's id or `subagentRunId`.";
    /// Events that continue an item agree about the subagent that owns it.
    OwnerMismatch = "subagent.owner-mismatch", Must, "events/subagents#ownership",
        "Repeat the opener's `subagentRunId`, or leave it out.";
    /// A subagent's run id is used for one invocation in a run.
    SubagentReused = "subagent.reused", Must, "events/subagents#lifecycle",
        "Use a new id for each invocation.";
    /// A subagent's parent was announced in the same run.
    UnknownParent = "subagent.unknown-parent", Must, "events/subagents#nesting-and-parallelism",
        "Announce the parent first.";
    /// A subagent is announced before its events.
    AnnouncedLate = "subagent.announced-late", Must, "events/subagents#lifecycle",
        "Send `SUBAGENT_STARTED` first.";
    /// A subagent that has events is announced.
    Unannounced = "subagent.unannounced", Should, "events/subagents#lifecycle",
        "Send `SUBAGENT_STARTED` and `SUBAGENT_FINISHED`.";
    /// A custom event's name has a prefix.
    UnprefixedName = "custom.unprefixed", Should, "events/passthrough#custom",
        "Name it like `com.example.saved`.";
    /// `RAW` events come beside standard ones, not instead of them.
    OnlyRaw = "raw.only", Should, "events/passthrough#raw",
        "Translate the provider's events.";
    /// A patch applies to the value that the consumer holds.
    PatchFailed = "patch.failed", Must, "basic/patterns/snapshots#when-a-patch-does-not-apply",
        "Compute patches against what was last sent, or send a snapshot.";
    /// Text for display has no control characters but line breaks and tabs.
    ControlCharacters = "text.control-characters", Should, "",
        "Filter text and reasoning; leave arguments alone.";
    /// Text has no U+FFFD, the mark of a character that was cut in two.
    BrokenCharacters = "text.broken-characters", Should, "",
        "Read the model's stream with a decoder that keeps its state between chunks.";
    /// An error shows no stack trace to the user.
    StackTrace = "text.stack-trace", Should, "",
        "Log the trace, and send a code with a short message.";
    /// A valid request is answered with 200.
    HttpStatus = "http.status", Must, "basic/transports/http-sse#response",
        "Check the URL, the credentials and the body.";
    /// The content type is `text/event-stream`.
    ContentType = "http.content-type", Must, "basic/transports/http-sse#response",
        "Set that header on the response.";
    /// The response ends after its last run.
    BodyLeftOpen = "http.left-open", Must, "basic/transports/http-sse#response",
        "Close the body after `RUN_FINISHED` or `RUN_ERROR`.";
    /// The response ends cleanly.
    BodyAborted = "http.aborted", Must, "basic/transports/http-sse#response",
        "End the body after the last event, and do not raise the agent's error again. Clients report a network failure in its place.";
    /// Malformed input gets an error status and no stream.
    MalformedAccepted = "http.malformed-accepted", Must, "basic/transports/http-sse#errors",
        "Validate the request before sending the headers.";
    /// A request with unknown fields is served.
    UnknownRefused = "http.unknown-refused", Must, "basic/processing",
        "Ignore unknown fields in the request.";
    /// A request of a newer minor version is served.
    NewerRefused = "http.newer-refused", Must, "basic/versioning#version-negotiation",
        "Refuse only another major version.";
    /// A request that covers every interrupt starts a run.
    ResumeRefused = "http.resume-refused", Must, "basic/patterns/interrupt-resume#resuming",
        "Read `resume`, also entries with the status `cancelled`.";
    /// A server that is checked has a run that does not fail.
    RunFailed = "agent.run-failed", Must, "",
        "Look in the server's log. Its model may be down, or its key wrong.";
    /// What the model says reaches the client once, and apart from its reasoning.
    AnswerChanged = "agent.answer", Must, "",
        "Check that the agent's model is `agui mock --model`. Send each piece once, and keep a message's id in snapshots.";
    /// The model gets each earlier message once.
    HistoryChanged = "agent.history", Must, "basic/run-input#messages",
        "Take `messages` as the whole history, and do not add it to a stored copy.";
    /// The model's calls and their results reach both the client and the model.
    CallsChanged = "agent.tools", Must, "events/tool-calls",
        "Send each call once under an id of its own, send its result, and give the result to the model.";
    /// A run whose model fails ends with `RUN_ERROR`.
    FailureHidden = "agent.failure-hidden", Must, "events/lifecycle#run_error",
        "Send `RUN_ERROR`, or clients take half an answer as the whole.";
    /// An agent stops reading its model when its client has left.
    KeepsRunning = "agent.keeps-running", Should, "",
        "Cancel the request to the model when the response is dropped. Its tokens cost money.";
    /// Events arrive as they are made, not in bursts.
    Buffered = "delivery.buffered", Should, "",
        "Send `X-Accel-Buffering: no` or set `proxy_buffering off`, and flush after each event.";
    /// The stream is not compressed, since compressors hold bytes back.
    Compressed = "delivery.compressed", Should, "",
        "Exclude `text/event-stream` from compression, and send `Cache-Control: no-transform`.";
    /// No silence is long enough for a proxy to close the connection.
    Silence = "delivery.silence", Should, "",
        "Send a comment line every 15 seconds.";
    /// The first token comes soon.
    SlowStart = "delivery.slow-start", Should, "",
        "Shorten the work before the model call, or show it as steps or reasoning.";
    /// An event is no larger than the reader's limit.
    EventTooLarge = "limit.event-size", Should, "",
        "Send large data by URL.";
    /// JSON is nested no deeper than the reader's limit.
    TooDeep = "limit.depth", Should, "",
        "Flatten the value.";
    /// No more items are open at once than the reader's limit.
    TooManyOpen = "limit.open-items", Should, "",
        "Close items when they are done.";
    /// An id is no longer than the reader's limit.
    IdTooLong = "limit.id-size", Should, "",
        "Use short ids.";
    /// The checker could read the whole stream.
    Unchecked = "limit.unchecked", Must, "",
        "Fix the finding before it, or give the run more time.";
    /// Patches do not grow state and activities past the reader's limit.
    StateTooLarge = "limit.state-size", Should, "",
        "Keep large data out of the state.";
    /// A conversation, a request or an event fits the reader's memory once its JSON is parsed.
    ConversationTooLarge = "limit.conversation-size", Should, "",
        "Send less, or send large data by reference. Many small objects take the most memory.";
}

impl Rule {
    pub(crate) fn is_limit(self) -> bool {
        self.id().starts_with("limit.")
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.id())
    }
}
