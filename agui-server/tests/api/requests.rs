use std::convert::Infallible;

use agui_core::{RunInput, ToJson};
use agui_server::{Endpoint, Run};
use axum::body::Body;
use axum::http::Request;
use futures_util::stream;
use serde_json::{Value, json};

use crate::{call, consume, input, request, rest, texts};

#[tokio::test]
async fn a_bad_request_gets_a_4xx_that_names_the_field_and_starts_nothing() {
    let endpoint = Endpoint::new(|_, _| async { unreachable!() }).max_request_size(1000);
    let endless = Body::from_stream(stream::repeat(Ok::<_, Infallible>(" ".repeat(100))));
    let deep = format!(r#"{{"state":{}{}}}"#, "[".repeat(200), "]".repeat(200));
    for (endpoint, request, status, field) in [
        (
            &endpoint,
            request(r#"{"threadId":"t","runId":"r","messages":[{"id":"u","role":"user"}]}"#),
            400,
            json!("/messages/0/content"),
        ),
        (&endpoint, request(r#"{"runId":"r","messages":[]}"#), 400, json!("/threadId")),
        (&endpoint, request(deep), 400, json!("/state")),
        (&endpoint, request("{"), 400, json!("")),
        (&endpoint, request(vec![0xff]), 400, Value::Null),
        (&endpoint, request(" ".repeat(1001)), 413, Value::Null),
        (&endpoint, request(endless), 413, Value::Null),
        (
            &endpoint,
            Request::post("/")
                .header("content-type", "text/plain")
                .body(input().to_json().into())
                .unwrap(),
            415,
            Value::Null,
        ),
        (&endpoint, Request::get("/").body(Body::empty()).unwrap(), 405, Value::Null),
        (&endpoint.clone().compact(), request(r#"{"message":1}"#), 400, json!("/message")),
    ] {
        let response = call(endpoint, request).await;
        assert_eq!(
            (response.status().as_u16(), &response.headers()["content-type"]),
            (status, &"application/json".parse().unwrap())
        );
        let body: Value = serde_json::from_str(&rest(response.into_body()).await).unwrap();
        assert!(body["error"].is_string());
        assert_eq!(body["field"], field);
    }
}

#[tokio::test]
async fn the_agent_sees_the_request_and_a_newer_client_is_served() {
    let endpoint = Endpoint::new(|_, run: Run| async move {
        run.say(format!(
            "{} {:?} {}",
            run.headers()["x-team"].to_str()?,
            run.extensions().get::<u8>(),
            run.uri()
        ))
        .await
    });
    let body = r#"{"threadId":"t","runId":"r","messages":[],"protocolVersion":"1.7","mood":"new"}"#;
    let request = Request::post("/a?b")
        .header("content-type", "Application/JSON; charset=utf-8")
        .header("x-team", "red")
        .extension(7u8);
    let response = call(&endpoint, request.body(body.into()).unwrap()).await;
    for (name, value) in agui_sse::HEADERS {
        assert_eq!(response.headers()[name], value);
    }
    assert_eq!(
        texts(&consume(&input(), &rest(response.into_body()).await).1),
        ["red Some(7) /a?b"]
    );
}

#[tokio::test]
async fn a_compact_request_becomes_a_run_input() {
    let endpoint = Endpoint::new(|input: RunInput, run| async move {
        run.say(format!(
            "{} {}",
            input.messages[0].text(),
            input.forwarded_props.unwrap_or_default()["chat"]
        ))
        .await
    });
    let response = call(&endpoint.compact(), request(r#"{"message":"Hi","chat":3}"#)).await;
    assert!(
        rest(response.into_body())
            .await
            .starts_with(r#"data: {"type":"text_delta","delta":"Hi 3""#)
    );
}

#[tokio::test]
async fn an_id_that_a_client_would_reject_starts_no_run() {
    let endpoint = Endpoint::new(|_, run| async move { run.say("Hello").await });
    let input = RunInput::new("t".repeat(17 << 10), "r", []);
    let response = call(&endpoint, request(input.to_json())).await;
    assert_eq!(response.status(), 400);
    assert!(rest(response.into_body()).await.contains("/threadId"));
}

#[tokio::test]
async fn a_response_can_be_read_through_a_shared_reference_on_another_thread() {
    let endpoint = Endpoint::new(|_, run| async move { run.say("Hello").await });
    let response = endpoint.respond(request(input().to_json())).await;
    let status = std::thread::scope(|scope| scope.spawn(|| response.status()).join().unwrap());
    assert_eq!(status, 200);
}

#[cfg(feature = "protobuf")]
#[test]
#[should_panic = "protobuf carries only AG-UI"]
fn protobuf_with_another_dialect_is_refused() {
    _ = Endpoint::new(|_, run| async move { run.say("Hello").await }).protobuf().compact();
}
