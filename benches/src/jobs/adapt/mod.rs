//! An upstream's payloads to a run, beside typed serde structs that only hand on the deltas.

mod typed;

use std::hint::black_box;

use agui_adapters::{Adapter, ErrorKind, Format};
use agui_core::{Event, MessageId, Producer};

use crate::race::{Answer, Contestant};

/// A long answer in each format, with the members that real producers send.
pub fn workloads() -> [(&'static str, Format, Vec<String>); 6] {
    let mut rng = fastrand::Rng::with_seed(5);
    let words = [
        " the",
        " weather",
        ",",
        "北京",
        " is",
        r".\n\n",
        " clear",
        r#" \"so\""#,
        " today",
        " and",
    ];
    let deltas: Vec<_> = (0..2000).map(|_| words[rng.usize(..words.len())]).collect();
    let lines = |first: &str, line: &dyn Fn(&str) -> String, last: &str| {
        [first.into()]
            .into_iter()
            .chain(deltas.iter().map(|delta| line(delta)))
            .chain([last.into()])
            .collect()
    };
    let id = "01a2d530-d538-7137-80c0-9e49d7f66d17";
    let openai = |delta: &str| {
        format!(
            r#"{{"id":"chatcmpl-{id}","object":"chat.completion.chunk","created":1752169304,"model":"some-model","service_tier":"default","system_fingerprint":"fp_0123456789","choices":[{{"index":0,"delta":{{"content":"{delta}"}},"logprobs":null,"finish_reason":null}}],"usage":null,"obfuscation":"{}"}}"#,
            &id[delta.len()..16]
        )
    };
    let langchain = |delta: &str| {
        format!(
            r#"{{"event": "on_chat_model_stream", "data": {{"chunk": {{"lc": 1, "type": "constructor", "id": ["langchain", "schema", "messages", "AIMessageChunk"], "kwargs": {{"content": "{delta}", "response_metadata": {{"model_provider": "openai"}}, "type": "AIMessageChunk", "id": "lc_run--{id}", "tool_calls": [], "invalid_tool_calls": []}}}}}}, "run_id": "{id}", "name": "ChatOpenAI", "tags": ["seq:step:1"], "metadata": {{"thread_id": "{id}", "langgraph_step": 1, "langgraph_node": "agent", "langgraph_triggers": ["branch:to:agent"], "langgraph_path": ["__pregel_pull", "agent"], "langgraph_checkpoint_ns": "agent:{id}", "checkpoint_ns": "agent:{id}", "ls_provider": "openai", "ls_model_name": "some-model", "ls_model_type": "chat", "ls_temperature": null}}, "parent_ids": ["root", "{id}"]}}"#
        )
    };
    let ai_sdk = |delta: &str| format!(r#"{{"type":"text-delta","id":"0","delta":"{delta}"}}"#);
    let anthropic = |delta: &str| {
        format!(
            r#"{{"type":"content_block_delta","index":0,"delta":{{"type":"text_delta","text":"{delta}"}}{:1$}}}"#,
            "",
            delta.len()
        )
    };
    let count = std::cell::Cell::new(0);
    let next_number = || count.replace(count.get() + 1);
    let responses = |delta: &str| {
        format!(
            r#"{{"type":"response.output_text.delta","content_index":0,"delta":"{delta}","item_id":"msg_{id}{id:.14}","logprobs":[],"obfuscation":"{}","output_index":0,"sequence_number":{}}}"#,
            &id[delta.len()..16],
            next_number()
        )
    };
    let gemini = |delta: &str| {
        let tokens = next_number();
        format!(
            r#"{{"candidates": [{{"content": {{"parts": [{{"text": "{delta}"}}],"role": "model"}},"index": 0}}],"usageMetadata": {{"promptTokenCount": 34,"candidatesTokenCount": {tokens},"totalTokenCount": {},"promptTokensDetails": [{{"modality": "TEXT","tokenCount": 34}}]}},"modelVersion": "some-model","responseId": "{id:.22}"}}"#,
            tokens + 34
        )
    };
    let root = |phase| {
        format!(r#"{{"event": "on_chain_{phase}", "run_id": "root", "name": "LangGraph"}}"#)
    };
    [
        (
            "openai",
            Format::OpenAi,
            lines(r#"{"choices":[]}"#, &openai, r#"{"choices":[{"finish_reason":"stop"}]}"#),
        ),
        (
            "anthropic",
            Format::Anthropic,
            lines(r#"{"type":"ping"}"#, &anthropic, r#"{"type":"message_stop"}"#),
        ),
        (
            "openai-responses",
            Format::OpenAiResponses,
            lines(
                r#"{"type":"response.queued"}"#,
                &responses,
                r#"{"type":"response.completed","response":{}}"#,
            ),
        ),
        (
            "gemini",
            Format::Gemini,
            lines(&gemini(""), &gemini, r#"{"candidates":[{"finishReason":"STOP"}]}"#),
        ),
        ("langchain", Format::LangChain, lines(&root("start"), &langchain, &root("end"))),
        ("ai-sdk", Format::AiSdk, lines(r#"{"type":"start"}"#, &ai_sdk, r#"{"type":"finish"}"#)),
    ]
}

/// The payloads of a recording in SSE or JSON Lines, and their format.
pub fn recorded(body: &[u8]) -> (Format, Vec<String>) {
    let text = String::from_utf8_lossy(body);
    let lines = text
        .lines()
        .map(|line| line.trim_start_matches("data:").trim())
        .filter(|line| line.starts_with('{'));
    let marks = [
        (r#""run_id""#, Format::LangChain),
        (r#""choices""#, Format::OpenAi),
        (r#""message_start""#, Format::Anthropic),
        (r#""response.created""#, Format::OpenAiResponses),
        (r#""candidates""#, Format::Gemini),
    ];
    let format =
        marks.iter().find(|(mark, _)| text.contains(mark)).map_or(Format::AiSdk, |found| found.1);
    (format, lines.map(String::from).collect())
}

/// The adapter, and the structs. With `compares`, their answer is the deltas. A recording may have
/// some that only the adapter finds, or that it joins.
pub fn contestants(format: Format, lines: &[String], compares: bool) -> Vec<Contestant<'_>> {
    let take = move |event: Event, answer: &mut Answer| {
        if let Some(delta) = black_box(&event).delta().filter(|_| compares) {
            answer.add(&**delta);
        }
    };
    let ours = Contestant::new("agui", move |answer| {
        let mut adapter = Adapter::new(format, Producer::new("thread", "run"));
        for line in lines {
            let result = adapter.push_json(line);
            assert!(result.err().is_none_or(|error| error.kind() == ErrorKind::Reported));
            for event in adapter.drain() {
                take(event, answer);
            }
        }
    });
    let structs = Contestant::new("serde structs", move |answer| {
        let id = MessageId::from("message");
        for line in lines {
            let each = |delta| take(Event::text_message_content(&id, delta), answer);
            typed::read(format, line, each).unwrap();
        }
    });
    vec![ours, structs]
}
