//! An upstream's response as the source of a run.

use std::io;
use std::sync::Mutex;
use std::time::Duration;

use agui_adapters::Format;
use agui_core::{Ending, Report, Status, StopReason};
use agui_server::{AgentError, Endpoint, Run, RunOutcome, relay};
use axum::body::Body;
use axum::http::Response;
use futures_util::{StreamExt, stream};

use crate::{hooked, run, texts};

const SSE: &str = "text/event-stream";
const HALF: &str = "data: {\"choices\":[{\"delta\":{\"content\":\"Half\"}}]}\n\n";

/// `None` breaks its connection.
fn response(status: u16, media_type: &str, chunks: &[Option<&str>]) -> Response<Body> {
    let chunk =
        |chunk: &Option<&str>| chunk.map(String::from).ok_or(io::Error::other("reset by peer"));
    let body = Body::from_stream(stream::iter(Vec::from_iter(chunks.iter().map(chunk))));
    let head = Response::builder().status(status).header("content-type", media_type);
    head.header("retry-after", "7").body(body).unwrap()
}

async fn relay_to(run: &Run, response: Response<Body>, as_events: bool) -> Result<(), AgentError> {
    if as_events {
        return run.try_forward(relay(Format::OpenAi, response)).await;
    }
    run.relay(Format::OpenAi, response).await.map(drop)
}

/// What the client and the log get when the upstream answers so, which is the same for both ways to relay.
async fn relayed(
    status: u16,
    media_type: &'static str,
    chunks: &[Option<&str>],
) -> (Report, String) {
    let mut both = Vec::new();
    for as_events in [false, true] {
        let upstream = Mutex::new(Some(response(status, media_type, chunks)));
        let (endpoint, mut finished) = hooked(Endpoint::new(move |_, run: Run| {
            let response = upstream.lock().unwrap().take().unwrap();
            async move { relay_to(&run, response, as_events).await }
        }));
        let (_, report) = run(&endpoint).await;
        let logged = match finished.recv().await.unwrap().outcome {
            RunOutcome::Failed(error) => error.to_string(),
            _ => String::new(),
        };
        both.push((report, logged));
    }
    let [first, second] =
        [0, 1].map(|way| (texts(&both[way].0), both[way].0.ending.to_string(), &both[way].1));
    assert_eq!(first, second);
    both.remove(0)
}

fn code_of(report: &Report) -> &str {
    let Ending::Failed(error) = &report.ending else {
        panic!("the run ended in {}", report.ending)
    };
    assert!(!error.message.contains("secret"), "the upstream's words reached the client");
    error.code.as_ref().unwrap().as_str()
}

#[tokio::test]
async fn a_whole_answer_is_a_success_at_every_split() {
    let body = format!("{HALF}data: [DONE]\n\n");
    for at in 0..body.len() {
        let (report, _) = relayed(200, SSE, &[Some(&body[..at]), Some(&body[at..])]).await;
        assert!(report.ending.is_success());
        assert_eq!(texts(&report), ["Half"]);
    }
}

#[tokio::test]
async fn an_error_status_gives_its_code_and_only_the_log_gets_its_text() {
    for (status, code) in
        [(429, "RATE_LIMIT"), (504, "TIMEOUT"), (500, "MODEL_ERROR"), (401, "REQUEST_REFUSED")]
    {
        let (report, logged) = relayed(status, "text/html", &[Some("a sec"), Some("ret")]).await;
        assert_eq!(code_of(&report), code);
        assert!(logged.contains("a secret"), "{logged}");
    }
}

#[tokio::test]
async fn json_under_200_is_an_error() {
    let body = r#"{"error":{"message":"secret rate limit"}}"#;
    for media_type in ["application/json", "Application/JSON; charset=utf-8"] {
        let (report, logged) = relayed(200, media_type, &[Some(body)]).await;
        assert_eq!(code_of(&report), "RATE_LIMIT");
        assert!(logged.contains("secret"), "{logged}");
    }
}

#[tokio::test]
async fn a_cut_fails_the_run_and_keeps_its_text_as_unfinished() {
    let cuts: [&[Option<&str>]; 3] =
        [&[Some(HALF)], &[Some(HALF), Some("data: {\"choi")], &[Some(HALF), None]];
    for chunks in cuts {
        let (report, _) = relayed(200, SSE, chunks).await;
        assert_eq!(code_of(&report), "MODEL_ERROR");
        assert_eq!(texts(&report), ["Half"]);
        let answer = &report.conversation.messages()[1];
        assert_eq!(report.conversation.status(answer), Status::Error);
    }
}

const CALL: &str = r#"{"choices":[{"delta":{"content":"Wait.","tool_calls":[{"index":0,"id":"call_0","function":{"name":"pay","arguments":"{\"eur\":1}"}}]}}],"usage":{"prompt_tokens":3}}"#;

#[tokio::test]
async fn the_answer_has_its_messages_its_calls_under_the_clients_ids_and_its_stop() {
    let endpoint = Endpoint::new(|_, run: Run| async move {
        for reason in ["tool_calls", "tool_calls", "length"] {
            let lines = format!("{CALL}\n{{\"choices\":[{{\"finish_reason\":\"{reason}\"}}]}}");
            let upstream = response(200, "application/x-ndjson", &[Some(&lines)]);
            let answer = run.relay(Format::OpenAi, upstream).await?;
            assert_eq!(answer.messages[0].text(), "Wait.");
            assert_eq!(answer.stop == StopReason::Length, answer.calls.is_empty());
            for call in answer.calls {
                run.tool_result(call.id, "Paid.").await?;
            }
        }
        Ok(())
    });
    let (events, report) = run(&endpoint).await;
    let Ending::Success { pending_tool_calls, .. } = &report.ending else {
        panic!("{}", report.ending)
    };
    assert!(pending_tool_calls.is_empty());
    let last = serde_json::to_value(events.last()).unwrap();
    assert_eq!(
        (&last["metadata"]["finishReason"], &last["usage"][0]["inputTokens"]),
        (&"length".into(), &9.into())
    );
}

#[tokio::test(start_paused = true)]
async fn after_a_failure_or_a_time_out_a_retry_leaves_only_its_own_call() {
    for (as_events, stalls) in [(false, false), (false, true), (true, false), (true, true)] {
        let endpoint = Endpoint::new(move |_, run: Run| async move {
            let chunk = format!("data: {CALL}\n\n");
            let failing = if stalls {
                let chunks = stream::iter([Ok::<_, io::Error>(chunk.clone())]);
                Response::new(Body::from_stream(chunks.chain(stream::pending())))
            } else {
                response(200, SSE, &[Some(&chunk), None])
            };
            let first =
                tokio::time::timeout(Duration::from_secs(9), relay_to(&run, failing, as_events));
            assert!(!matches!(first.await, Ok(Ok(()))));
            relay_to(&run, response(200, SSE, &[Some(&chunk), Some("data: [DONE]\n\n")]), as_events)
                .await
        });
        let (events, report) = run(&endpoint).await;
        let Ending::Success { pending_tool_calls, .. } = &report.ending else {
            panic!("{}", report.ending)
        };
        assert_eq!(pending_tool_calls.len(), 1);
        assert!(!format!("{events:?}").contains("finishReason"));
    }
}

#[tokio::test]
async fn a_refusal_keeps_its_status_and_its_delay() {
    let endpoint = Endpoint::new(|_, run: Run| async move {
        let error = run.relay(Format::Gemini, response(429, "text/plain", &[])).await.unwrap_err();
        let upstream = error.upstream().unwrap();
        assert_eq!(
            (upstream.status(), upstream.retry_after()),
            (Some(429), Some(Duration::from_secs(7)))
        );
        Err(AgentError::from(upstream.clone()))
    });
    let (_, report) = run(&endpoint).await;
    let Ending::Failed(error) = &report.ending else { panic!("{}", report.ending) };
    assert_eq!(
        (code_of(&report), &error.metadata.as_ref().unwrap()["retryAfter"]),
        ("RATE_LIMIT", &7.into())
    );
}

#[tokio::test(start_paused = true)]
async fn a_model_that_falls_silent_times_out() {
    let endpoint = Endpoint::new(|_, run: Run| async move {
        let silent = stream::iter([io::Result::Ok(HALF)]).chain(stream::pending());
        run.relay(Format::OpenAi, Response::new(Body::from_stream(silent))).await.map(drop)
    });
    let started = tokio::time::Instant::now();
    let (_, report) = run(&endpoint).await;
    assert_eq!((code_of(&report), started.elapsed().as_secs()), ("TIMEOUT", 300));
}

#[tokio::test]
async fn a_time_out_of_reqwest_has_its_code() {
    let deaf = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client =
        reqwest::Client::builder().no_proxy().timeout(Duration::from_millis(20)).build().unwrap();
    let error =
        client.get(format!("http://{}", deaf.local_addr().unwrap())).send().await.unwrap_err();
    assert_eq!(AgentError::from(error).event().code.as_ref().unwrap().as_str(), "TIMEOUT");
}
