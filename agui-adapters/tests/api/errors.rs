//! The code that each error of a provider gets.

use std::time::Duration;

use agui_adapters::{Error, Format};

use crate::adapt;

#[test]
fn a_status_and_its_body_give_a_code() {
    for (status, error, code) in [
        (400, "{'message':'Unknown parameter: timeout'}", "REQUEST_REFUSED"),
        (401, "{}", "REQUEST_REFUSED"),
        (404, "{'type':'not_found_error'}", "REQUEST_REFUSED"),
        (400, "{'message':'prompt is too long: 9 tokens > 8 maximum'}", "CONTEXT_LENGTH"),
        (400, "{'type':'exceed_context_size_error'}", "CONTEXT_LENGTH"),
        (400, "{'message':'Your credit balance is too low'}", "QUOTA"),
        (429, "{'code':'insufficient_quota'}", "QUOTA"),
        (402, "{}", "QUOTA"),
        (
            429,
            "{'message':'You exceeded your current quota','status':'RESOURCE_EXHAUSTED'}",
            "RATE_LIMIT",
        ),
        (529, "{}", "RATE_LIMIT"),
        (400, "{'code':'content_filter'}", "CONTENT_FILTER"),
        (400, "{'code':'tool_use_failed','failed_generation':'context window'}", "MODEL_ERROR"),
        (504, "{}", "TIMEOUT"),
        (500, "{}", "MODEL_ERROR"),
    ] {
        let body = format!("{{'error':{error}}}").replace('\'', "\"");
        let error = Error::from_status(status, &body);
        assert_eq!((error.code().as_str(), error.status()), (code, Some(status)), "{body}");
    }
}

#[test]
fn an_error_in_any_stream_gets_its_code_and_keeps_its_text_off_the_wire() {
    use Format::{AiSdk, Anthropic, Gemini, LangChain, OpenAi, OpenAiResponses};
    for (format, payload, code) in [
        (OpenAi, "{'error':{'message':'secret','code':429}}", "RATE_LIMIT"),
        (OpenAi, "{'error':'secret timed out'}", "TIMEOUT"),
        (
            OpenAi,
            "{'choices':[{'error':{'message':'secret','code':'data_inspection_failed'}}]}",
            "CONTENT_FILTER",
        ),
        (
            Anthropic,
            "{'type':'error','error':{'type':'overloaded_error','message':'secret'}}",
            "RATE_LIMIT",
        ),
        (
            Anthropic,
            "{'type':'error','error':{'type':'permission_error','message':'secret'}}",
            "REQUEST_REFUSED",
        ),
        (
            OpenAiResponses,
            "{'type':'error','code':'context_length_exceeded','message':'secret'}",
            "CONTEXT_LENGTH",
        ),
        (
            OpenAiResponses,
            "{'type':'response.failed','response':{'error':{'message':'secret'}}}",
            "MODEL_ERROR",
        ),
        (Gemini, "{'error':{'code':400,'message':'secret'}}", "REQUEST_REFUSED"),
        (LangChain, "{'event':'error','data':{'message':'secret','status':402}}", "QUOTA"),
        (AiSdk, "{'type':'error','errorText':'secret rate limit'}", "RATE_LIMIT"),
    ] {
        let run = adapt(format, &[payload]);
        assert_eq!(run.last()["code"], code, "{payload}");
        assert!(!run.last().to_string().contains("secret"));
        assert!(run.error.unwrap().to_string().contains("secret"));
    }
}

#[test]
fn geminis_delay_is_kept() {
    let error = Error::from_status(429, r#"{"error":{"details":[{},{"retryDelay":"1.5s"}]}}"#);
    assert_eq!(error.retry_after(), Some(Duration::from_millis(1500)));
    assert_eq!(error.event().metadata.unwrap()["retryAfter"], 2);
}
