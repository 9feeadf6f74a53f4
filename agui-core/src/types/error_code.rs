//! Machine-readable causes of failure.

use crate::json::open_set;

open_set! {
    /// Why a run failed. The protocol leaves the set open; these are the codes that agui gives.
    pub enum ErrorCode {
        /// The model's provider has no capacity for now.
        RateLimit = "RATE_LIMIT",
        /// The model or the agent failed.
        ModelError = "MODEL_ERROR",
        /// Something took too long.
        Timeout = "TIMEOUT",
        /// The request or the answer was refused for its content.
        ContentFilter = "CONTENT_FILTER",
        /// The conversation is too long for the model.
        ContextLength = "CONTEXT_LENGTH",
        /// The account with the provider has no credit left.
        Quota = "QUOTA",
        /// The provider does not accept the request, its key or its model.
        RequestRefused = "REQUEST_REFUSED",
    }
}

impl ErrorCode {
    /// Whether the same request may succeed if it is sent again. Unknown codes say no.
    pub fn is_retryable(&self) -> bool {
        matches!(self, Self::RateLimit | Self::ModelError | Self::Timeout)
    }

    /// A sentence that is fit to show to a person, and gives nothing away.
    pub fn friendly_message(&self) -> &'static str {
        match self {
            Self::RateLimit => "The assistant is busy right now. Please try again in a moment.",
            Self::Timeout => "The assistant took too long to answer. Please try again.",
            Self::ContentFilter => "The assistant cannot help with this request.",
            Self::ContextLength => "This conversation is too long. Please start a new one.",
            Self::Quota => "The assistant has reached its usage limit.",
            Self::RequestRefused => "The assistant is not able to take this request.",
            Self::ModelError | Self::Other(_) => {
                "Something went wrong while the assistant was answering."
            }
        }
    }
}
