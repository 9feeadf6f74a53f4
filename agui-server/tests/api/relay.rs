//! An upstream's response as the source of a run.

use std::io;

use agui_adapters::Format;
use agui_core::{Ending, Report, Status};
use agui_server::{Endpoint, RunOutcome, relay};
use axum::body::{Body, Bytes};
use axum::http::Response;
use futures_util::stream;

use crate::{hooked, run, texts};

const SSE: &str = "text/event-stream";
const HALF: &str = "data: {\"choices\":[{\"delta\":{\"content\":\"Half\"}}]}\n\n";

/// What the client and the log get when the upstream answers so. `None` breaks its connection.
async fn relayed(
    status: u16,
    media_type: &'static str,
    chunks: &[Option<&str>],
) -> (Report, String) {
    let chunks =
        Vec::from_iter(chunks.iter().map(|chunk| chunk.map(|text| Bytes::from(text.to_owned()))));
    let (endpoint, mut finished) = hooked(Endpoint::new(move |_, run| {
        let chunks =
            chunks.clone().into_iter().map(|chunk| chunk.ok_or(io::Error::other("reset by peer")));
        let response = Response::builder()
            .status(status)
            .header("content-type", media_type)
            .body(Body::from_stream(stream::iter(chunks)))
            .unwrap();
        async move { run.try_forward(relay(Format::OpenAi, response)).await }
    }));
    let (_, report) = run(&endpoint).await;
    let logged = match finished.recv().await.unwrap().outcome {
        RunOutcome::Failed(error) => error.to_string(),
        _ => String::new(),
    };
    (report, logged)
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
    for (status, code) in [(429, "RATE_LIMIT"), (504, "TIMEOUT"), (500, "MODEL_ERROR")] {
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
