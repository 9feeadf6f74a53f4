//! A response's bytes, in each container and at each cut.

use agui_adapters::{Adapter, ErrorKind, Format};
use agui_core::{Limits, Producer};

use crate::{Adapted, read_back};

/// Reads `body` in chunks of many sizes, and checks that all give the same run.
fn adapt_bytes(format: Format, body: &str) -> Adapted {
    let body = body.replace('\'', "\"");
    let mut runs = [1, 2, 7, body.len()].map(|size| {
        let mut adapter = Adapter::new(format, Producer::new("t", "r"));
        let pushed = body.as_bytes().chunks(size).try_for_each(|chunk| adapter.push_bytes(chunk));
        let error = pushed.and(adapter.end("")).err();
        Some(read_back(adapter, error))
    });
    let whole = runs[3].take().unwrap();
    assert!(runs.iter().flatten().all(|run| run.events == whole.events), "{body}");
    whole
}

const HI: &str = "{'candidates':[{'content':{'parts':[{'text':'Hi'}]}}]}";
const STOP: &str = "{'candidates':[{'finishReason':'STOP'}]}";

#[test]
fn sse_json_lines_and_an_array_give_the_same_run() {
    for body in [
        format!("\u{feff}data: {HI}\r\n\r\ndata: {STOP}"),
        format!("\n{HI}\n{STOP}\n"),
        format!("[{HI}\n,\r\n{}]", STOP.replace(':', ":\n")),
        format!(
            ": hello\n\nevent: ping\ndata: 10:00\n\ndata: keep-alive\n\ndata: {HI}\n\ndata: {STOP}\n\n"
        ),
    ] {
        let run = adapt_bytes(Format::Gemini, &body);
        assert!(run.ending.is_success(), "{body}");
        assert_eq!(run.transcript, ["assistant: Hi"]);
    }
}

#[test]
fn an_error_outside_the_data_is_not_lost() {
    let chunk = "data: {'choices':[{'delta':{'content':'Hi'}}]}\n\n";
    for (format, body) in [
        (Format::OpenAi, format!("{chunk}error: {{'code':503}}\n\ndata: [DONE]\n\n")),
        (Format::OpenAi, format!("{chunk}event: error\ndata: overloaded\n\ndata: [DONE]\n\n")),
        (
            Format::Gemini,
            format!("data: {HI}\n\ndata: {STOP}\n\n{{\n 'error': {{\n 'code': 429 }}\n}}"),
        ),
    ] {
        assert_eq!(adapt_bytes(format, &body).last()["code"], "RATE_LIMIT", "{body}");
    }
}

#[test]
fn a_stream_in_another_format_is_named() {
    let body = "data: {'type':'ping'}\n\ndata: {'type':'message_start','message':{}}\n\n";
    for format in
        [Format::OpenAi, Format::OpenAiResponses, Format::Gemini, Format::LangChain, Format::AiSdk]
    {
        let error = adapt_bytes(format, body).error.unwrap();
        assert_eq!(error.likely_format(), Some("anthropic"));
        assert!(error.to_string().contains("Anthropic Messages"), "{error}");
    }
}

#[test]
fn what_is_not_understood_is_counted() {
    let mut adapter = Adapter::new(Format::Anthropic, Producer::new("t", "r"));
    for kind in ["novel", "ping", "novel"] {
        adapter.push_json(&format!(r#"{{"type":"{kind}"}}"#)).unwrap();
    }
    assert_eq!(Vec::from_iter(adapter.skipped()), [("novel", 2)]);
}

#[test]
fn a_payload_past_the_limit_is_refused_before_it_ends() {
    let mut limits = Limits::default();
    limits.event_size = 1000;
    for start in ["data: {\"a\":\"", "{\"a\":\""] {
        let mut adapter = Adapter::new(Format::OpenAi, Producer::new("t", "r").with_limits(limits));
        adapter.push_bytes(start.as_bytes()).unwrap();
        assert_eq!(adapter.push_bytes(&[b'x'; 1000]).unwrap_err().kind(), ErrorKind::Malformed);
    }
}
