//! A WebSocket that sends what our server never would.

use agui_client::Client;
use agui_core::{Limits, RunInput};
use axum::Router;
use axum::extract::WebSocketUpgrade;
use axum::extract::ws::Message;

use crate::resume_suite::{serve, text_of};

/// Answers each input with `before`, and then with a run that says "Hi".
async fn serve_script(before: &'static [&str]) -> String {
    let handler = async move |upgrade: WebSocketUpgrade| {
        upgrade.on_upgrade(async move |mut socket| {
            while let Some(Ok(message)) = socket.recv().await {
                let Message::Text(json) = message else { continue };
                let id = RunInput::from_json(&json, &Limits::default()).unwrap().0.run_id;
                let own = [
                    format!(r#"{{"type":"RUN_STARTED","threadId":"t","runId":"{id}"}}"#),
                    format!(r#"{{"type":"TEXT_MESSAGE_CHUNK","messageId":"{id}","delta":"Hi"}}"#),
                    format!(r#"{{"type":"RUN_FINISHED","threadId":"t","runId":"{id}"}}"#),
                ];
                for event in before.iter().copied().chain(own.iter().map(String::as_str)) {
                    socket.send(Message::text(event)).await.unwrap();
                    tokio::time::sleep(std::time::Duration::from_millis(2)).await;
                }
            }
        })
    };
    serve(Router::new().fallback(handler)).await
}

#[tokio::test]
async fn only_its_own_last_event_ends_a_run_on_a_websocket() {
    const STARTED: &str = r#"{"type":"RUN_STARTED","threadId":"t","runId":"earlier"}"#;
    for before in [
        &[r#"{"type":"error"}"#][..],
        &[STARTED, r#"{"type":"RUN_FINISHED","threadId":"t","runId":"earlier"}"#],
        &[STARTED, r#"{"type":"RUN_ERROR","message":"It failed then."}"#],
    ] {
        let mut thread = Client::new(serve_script(before).await).unwrap().websocket().thread();
        for _ in 0..2 {
            let report = thread.send("Hello").await.unwrap().finish().await;
            assert!(report.ending.is_success(), "{before:?}: {}", report.ending);
            assert_eq!(text_of(&thread), "Hi");
        }
    }
}
