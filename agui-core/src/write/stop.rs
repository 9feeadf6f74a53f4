//! Why a model stopped, in the many ways that providers spell it.

use crate::json::open_set;

open_set! {
    /// Why a model stopped, which decides what [ending its turn](crate::Producer::end_turn) does.
    /// Any but `Complete` is reported as the run's `finishReason`.
    pub enum StopReason {
        /// The answer is whole, with or without tool calls.
        Complete = "stop",
        /// It ran out of tokens. Its last call is cut off, and so is any that has no arguments yet.
        Length = "length",
        /// A content filter stopped it. All its open calls are cut off.
        Filtered = "content_filter",
        /// It failed, or its stream broke. All its open calls are cut off.
        Failed = "error",
    }
}

/// Whole reasons. Like the words below, they are in lower case and without punctuation.
const COMPLETE: &[&str] = &[
    "stop",
    "stopsequence",
    "endturn",
    "toolcalls",
    "toolcall",
    "tooluse",
    "functioncall",
    "complete",
    "completed",
    "eos",
    "eostoken",
    "normal",
    "success",
];

const FILTERED: &[&str] = &[
    "filter",
    "safety",
    "refus",
    "block",
    "prohibited",
    "recitation",
    "spii",
    "guardrail",
    "sensitive",
    "moderat",
    "policy",
    "toxic",
    "armor",
    "jailbreak",
    "escalation",
    "language",
];

const LENGTH: &[&str] =
    &["length", "maxtoken", "maxoutput", "maxnewtoken", "tokenlimit", "context", "continuation"];

const FAILED: &[&str] = &[
    "error",
    "fail",
    "abort",
    "cancel",
    "interrupt",
    "timeout",
    "deadline",
    "malformed",
    "invalid",
    "repetition",
    "insufficient",
    "unexpected",
    "toomany",
    "missing",
];

impl StopReason {
    /// Reads a reason as any provider spells it. One that it does not know is kept in `Other`.
    ///
    /// ```
    /// use agui_core::StopReason;
    ///
    /// assert_eq!(StopReason::from_provider("MAX_TOKENS"), StopReason::Length);
    /// assert_eq!(StopReason::from_provider("pause_turn").as_str(), "pause_turn");
    /// ```
    pub fn from_provider(reason: &str) -> Self {
        if matches!(reason, "stop" | "STOP" | "end_turn" | "tool_calls" | "tool_use") {
            return Self::Complete;
        }
        let mut letters = reason.to_ascii_lowercase();
        letters.retain(|character| character.is_ascii_alphabetic());
        let says = |words: &[&str]| words.iter().any(|word| letters.contains(word));
        if COMPLETE.contains(&letters.as_str()) {
            Self::Complete
        } else if says(FILTERED) {
            Self::Filtered
        } else if says(LENGTH) {
            Self::Length
        } else if says(FAILED) {
            Self::Failed
        } else {
            Self::Other(reason.into())
        }
    }

    /// Whether the answer is void: it was filtered, or the model failed.
    pub fn is_failure(&self) -> bool {
        matches!(self, Self::Filtered | Self::Failed)
    }
}
