//! Addresses, keys, time-outs and retries.

use std::time::{Duration, Instant};

use agui_agent::{Agent, Model};
use agui_core::Ending;
use agui_testkit::model::Reply;

use crate::{Script, client_of, serve};

/// The run's error code, or "success".
async fn verdict(model: Model) -> String {
    let mut thread = client_of(Agent::new(model).endpoint()).await.thread();
    match thread.send("Hi").await.unwrap().finish().await.ending {
        Ending::Failed(error) => error.code.unwrap().to_string(),
        ending => ending.to_string(),
    }
}

fn busy(seconds: u64) -> Reply {
    Reply::refusal(429, Some(seconds))
}

#[tokio::test]
async fn each_provider_gets_its_path_and_its_key() {
    for (provider, path, header, value) in [
        ("anthropic", "/v/messages", "x-api-key", "key"),
        ("openai", "/v/responses", "authorization", "Bearer key"),
        ("gemini", "/v/models/m:streamGenerateContent?alt=sse", "x-goog-api-key", "key"),
        ("azure", "/v/chat/completions", "api-key", "key"),
        ("ollama", "/v/chat/completions", "authorization", "Bearer key"),
    ] {
        let script = Script::start([Reply::refusal(401, None)]).await;
        let model = Model::of(provider, "m", "key\n", Some(&format!("{}/v/", script.url))).unwrap();
        assert!(!format!("{model:?}").contains("key"));
        assert_eq!(verdict(model).await, "REQUEST_REFUSED");
        let head = script.last_prompt().head;
        assert_eq!((script.count(), head.uri.to_string()), (1, path.into()));
        assert_eq!(head.headers[header], value);
    }
    assert!(Model::of("antropic", "m", "", None).unwrap_err().to_string().contains("anthropic"));
    assert!(Model::of("vllm", "m", "", Some("localhost:8000")).is_err());
}

#[tokio::test]
async fn a_retry_waits_as_long_as_it_is_told_and_comes_to_an_end() {
    let (script, start) = (Script::start([busy(1), busy(0)]).await, Instant::now());
    assert_eq!((verdict(script.model()).await, script.count()), ("success".into(), 3));
    assert!(start.elapsed() >= Duration::from_secs(1));

    for (responses, count) in [(vec![busy(0), busy(0), busy(0)], 3), (vec![busy(3600)], 1)] {
        let script = Script::start(responses).await;
        assert_eq!((verdict(script.model()).await, script.count()), ("RATE_LIMIT".into(), count));
    }
}

#[tokio::test]
async fn a_stream_that_breaks_is_tried_again_only_before_its_first_token() {
    for (content, expected, count) in [("", "success", 2), ("Half", "MODEL_ERROR", 1)] {
        let script = Script::start([Reply::new().text(content).then_cut()]).await;
        assert_eq!((verdict(script.model()).await, script.count()), (expected.into(), count));
    }
}

#[tokio::test]
async fn silence_before_or_after_the_head_is_a_timeout() {
    let no_body = Script::start([Reply::new().then_hang()]).await;
    let no_head = serve(axum::Router::new().fallback(std::future::pending::<()>)).await;
    for url in [no_body.url, no_head] {
        let model = Model::llama_cpp("m").base_url(url).timeout(Duration::from_millis(100));
        assert_eq!(verdict(model.retries(0)).await, "TIMEOUT");
    }
}
