//! The dialect of `useChat`. The SDK's own reader is tried in `interop/`.

use agui_core::dialect::{AiSdk, Dialect};
use agui_core::{Limits, RunInput};
use agui_server::{Endpoint, Run};
use serde_json::{Value, json};

use crate::{call, request, rest};

fn read(messages: Value) -> RunInput {
    let body =
        json!({ "id": "t", "messages": messages, "trigger": "submit-message", "tone": "dry" });
    let (input, warnings) =
        AiSdk.read_request(&body.to_string(), &Limits::default(), || "r".into()).unwrap();
    assert_eq!(warnings, []);
    input
}

fn user(parts: Value) -> Value {
    json!({ "id": "u", "role": "user", "parts": parts })
}

fn answer(parts: Value) -> Value {
    json!({ "id": "a", "role": "assistant", "parts": parts })
}

/// The chunks of a response, without the `[DONE]` that must end it.
async fn chunks(endpoint: Endpoint, body: Value) -> Vec<Value> {
    let response = call(&endpoint.dialect(AiSdk), request(body.to_string())).await;
    assert_eq!(response.headers()["x-vercel-ai-ui-message-stream"], "v1");
    let stream = rest(response.into_body()).await;
    let mut payloads =
        Vec::from_iter(stream.lines().filter_map(|line| line.strip_prefix("data: ")));
    assert_eq!(payloads.pop(), Some("[DONE]"));
    payloads.into_iter().map(|json| serde_json::from_str(json).unwrap()).collect()
}

fn kinds(chunks: &[Value]) -> String {
    Vec::from_iter(chunks.iter().map(|chunk| chunk["type"].as_str().unwrap())).join(" ")
}

#[test]
fn a_request_becomes_the_history_that_a_model_needs() {
    let image =
        json!({ "type": "file", "mediaType": "image/png", "url": "data:image/png;base64,AAAA" });
    let input = read(json!([
        user(json!([{ "type": "text", "text": "Look" }, image])),
        answer(json!([
            { "type": "step-start" },
            { "type": "reasoning", "text": "Hm", "providerMetadata": { "agui": { "id": "m1", "metadata": { "k": 1 } } } },
            { "type": "data-sealed", "data": ["m1", "signature"] },
            { "type": "tool-look", "toolCallId": "c1", "state": "output-available", "input": { "a": 1 }, "output": { "b": 2 } },
            { "type": "dynamic-tool", "toolName": "other", "toolCallId": "c2", "state": "output-error", "errorText": "No" },
            { "type": "tool-look", "toolCallId": "c3", "state": "input-streaming" },
            { "type": "source-url", "sourceId": "s", "url": "https://example.com" },
            { "type": "text", "text": "Done", "state": "done" },
        ])),
    ]));
    let call = |id, name, arguments| json!({ "id": id, "type": "function", "function": { "name": name, "arguments": arguments } });
    let image = json!({ "type": "image", "source": { "type": "data", "value": "AAAA", "mimeType": "image/png" } });
    let expected = json!([
        { "id": "u", "role": "user", "content": [{ "type": "text", "text": "Look" }, image] },
        { "id": "m1", "role": "reasoning", "content": "Hm", "encryptedValue": "signature", "metadata": { "k": 1 } },
        { "id": "a-3", "role": "assistant", "toolCalls": [call("c1", "look", r#"{"a":1}"#), call("c2", "other", "{}")] },
        { "id": "c1-result", "role": "tool", "toolCallId": "c1", "content": r#"{"b":2}"# },
        { "id": "c2-result", "role": "tool", "toolCallId": "c2", "content": "No", "error": "No" },
        { "id": "a-7", "role": "assistant", "content": "Done" },
    ]);
    assert_eq!(json!(input.messages), expected);
    assert_eq!(
        (input.thread_id.as_str(), json!(input.forwarded_props)),
        ("t", json!({ "tone": "dry" }))
    );
}

#[tokio::test]
async fn a_decision_is_an_answer_and_writing_on_cancels() {
    let asked = |state, approval| {
        answer(
            json!([{ "type": "tool-book", "toolCallId": "c", "state": state, "approval": approval }]),
        )
    };
    let decided = |is_approved: bool| {
        asked("approval-responded", json!({ "id": "i", "approved": is_approved }))
    };
    assert!(read(json!([decided(true)])).answer_to("i").unwrap().is_approved());
    let moved_on =
        read(json!([asked("approval-requested", json!({ "id": "i" })), user(json!([]))]));
    assert_eq!(moved_on.answer_to("i").unwrap().status.as_str(), "cancelled");

    let endpoint = Endpoint::new(|_, run: Run| async move {
        run.tool_result("c", "Declined.").await?;
        run.tool_result("of another message", "The client has no part for it.").await
    });
    let chunks = chunks(endpoint, json!({ "messages": [decided(false)] })).await;
    assert_eq!(kinds(&chunks), "start start-step tool-output-denied finish-step finish");
}

#[tokio::test]
async fn a_front_end_gets_to_run_only_a_call_that_is_left_to_it() {
    let endpoint = Endpoint::new(|_, run: Run| async move {
        let (mut retracted, mut left) =
            (run.tool_call("locate").await?, run.tool_call("locate").await?);
        retracted.end().await?;
        left.end().await?;
        retracted.fail("it was corrected").await
    });
    let chunks = chunks(
        endpoint,
        json!({ "messages": [], "tools": [{ "name": "locate", "description": "" }] }),
    )
    .await;
    assert!(
        kinds(&chunks).ends_with(
            "tool-input-error tool-output-error tool-input-available finish-step finish"
        )
    );
    assert_eq!(chunks.last().unwrap()["finishReason"], "tool-calls");
}

#[tokio::test]
async fn a_failure_a_cancel_and_a_refusal_have_the_sdks_shapes() {
    let fails = Endpoint::new(|_, _| async { Err("a secret".into()) });
    let failed = chunks(fails.clone(), json!({ "messages": [] })).await;
    assert!(
        kinds(&failed).ends_with("error finish") && !json!(failed).to_string().contains("secret")
    );
    let cancels = Endpoint::new(|_, run: Run| async move {
        run.cancel();
        Ok(())
    });
    #[cfg(feature = "resume")]
    let cancels = cancels.resumable(agui_server::Resumable::in_memory());
    assert!(kinds(&chunks(cancels, json!({ "messages": [] })).await).ends_with("abort"));

    let refused =
        call(&fails.dialect(AiSdk), request(r#"{"messages":[{"id":"u","role":"user"}]}"#)).await;
    assert_eq!(refused.status(), 400);
    assert_eq!(refused.headers()["content-type"], "text/plain; charset=utf-8");
    assert!(rest(refused.into_body()).await.contains("parts"));
}
