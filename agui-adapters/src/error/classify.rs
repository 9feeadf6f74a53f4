//! The code for a provider's error, from its status and its words.
//!
//! Words are compared in lower case and without anything but letters, so that `rate_limit_error`,
//! `RateLimitError` and "rate limit" are alike.

use std::time::Duration;

use agui_core::{ErrorCode, JsonView};

const QUOTA: &[&str] = &[
    "insufficientquota",   // OpenAI
    "billinghardlimit",    // OpenAI
    "billingerror",        // Anthropic
    "creditbalance",       // Anthropic
    "insufficientbalance", // DeepSeek
    "insufficientcredits", // OpenRouter
    "arrearage",           // Qwen
];

const CONTEXT_LENGTH: &[&str] = &[
    "contextlength",                // OpenAI, DeepSeek, Mistral, vLLM
    "contextwindow",                // OpenAI's Responses API
    "contextsize",                  // llama.cpp
    "contextlimit",                 // Anthropic
    "promptistoolong",              // Anthropic
    "inputistoolong",               // Bedrock
    "exceedsthemaximumnumberoftok", // Gemini
    "rangeofinputlength",           // Qwen
    "maximummodellength",           // vLLM
    "contextoverflow",              // LangChain
];

const CONTENT_FILTER: &[&str] = &[
    "contentfilter",      // Azure, Anthropic
    "contentpolicy",      // OpenAI
    "usagepolicy",        // OpenAI
    "biopolicy",          // OpenAI
    "policyviolation",    // OpenAI, Azure
    "moderationblocked",  // OpenAI
    "requiresmoderation", // OpenRouter
    "datainspection",     // Qwen
    "contentexistsrisk",  // DeepSeek
];

const RATE_LIMIT: &[&str] =
    &["ratelimit", "toomanyrequests", "overloaded", "resourceexhausted", "throttling"];

/// The types that stand for 400, 401, 403 and 404, where an error has no status.
const REFUSED: &[&str] = &[
    "invalidrequest",
    "invalidargument",
    "badrequest",
    "invalidapikey",
    "authenticationerror",
    "unauthenticated",
    "permissionerror",
    "permissiondenied",
    "notfounderror",
    "modelnotfound",
];

/// What an error says about its cause.
#[derive(Default)]
pub(super) struct Complaint {
    letters: String,
    pub status: Option<u16>,
    pub retry_after: Option<Duration>,
}

impl Complaint {
    pub fn in_words(text: &str) -> Self {
        let mut complaint = Self::default();
        complaint.add_words(text);
        complaint
    }

    pub fn of(error: JsonView<'_>) -> Self {
        let mut complaint = Self::default();
        complaint.add(error);
        complaint
    }

    fn add(&mut self, error: JsonView<'_>) {
        if let Some(text) = error.as_str() {
            return self.add_words(&text);
        }
        // Gemini's compatible endpoint puts its error in a list.
        if let Some(first) = error.items().next() {
            return self.add(first);
        }
        // Other members may quote the model's output, which says nothing about the cause.
        for (key, value) in error.members() {
            let number = value.as_u64().or_else(|| value.as_str()?.parse().ok());
            match (key, number) {
                ("status" | "status_code" | "code", Some(status @ 400..600)) => {
                    self.status = Some(status as u16);
                }
                ("error" | "type" | "code" | "status" | "message" | "detail" | "repr", _) => {
                    self.add(value);
                }
                ("details", _) => self.retry_after = value.items().find_map(retry_delay),
                _ => {}
            }
        }
    }

    fn add_words(&mut self, text: &str) {
        let letters = text.chars().filter(char::is_ascii_alphabetic);
        self.letters.extend(letters.map(|letter| letter.to_ascii_lowercase()));
        self.letters.push(' ');
    }

    pub fn code(&self) -> ErrorCode {
        let says = |words: &[&str]| words.iter().any(|word| self.letters.contains(word));
        // Gemini says this of its limit for each minute too.
        let is_out_of_quota = says(&["exceededyourcurrentquota"]) && !says(&["resourceexhausted"]);
        match self.status {
            _ if says(QUOTA) || is_out_of_quota => ErrorCode::Quota,
            Some(402) => ErrorCode::Quota,
            Some(429 | 503 | 529) => ErrorCode::RateLimit,
            Some(408 | 504 | 524) => ErrorCode::Timeout,
            Some(413) => ErrorCode::ContextLength,
            _ if says(CONTEXT_LENGTH) => ErrorCode::ContextLength,
            _ if says(CONTENT_FILTER) => ErrorCode::ContentFilter,
            // Groq answers 400 when its model writes a bad call, and another try may go better.
            _ if says(&["toolusefailed", "outputparsefailed"]) => ErrorCode::ModelError,
            Some(400..=405 | 422) => ErrorCode::RequestRefused,
            _ if says(RATE_LIMIT) => ErrorCode::RateLimit,
            None if says(REFUSED) => ErrorCode::RequestRefused,
            _ if says(&["moderation"]) => ErrorCode::ContentFilter,
            _ if says(&["timeout", "timedout", "deadlineexceeded"]) => ErrorCode::Timeout,
            _ => ErrorCode::ModelError,
        }
    }
}

/// Gemini's `RetryInfo`, such as `{"retryDelay": "7.5s"}`.
fn retry_delay(detail: JsonView<'_>) -> Option<Duration> {
    let seconds = detail.get("retryDelay").as_str()?.strip_suffix('s')?.parse().ok()?;
    Duration::try_from_secs_f64(seconds).ok()
}
