//! The chat example: its page in Chromium, its store, and its agent against a model's server.

use std::time::Duration;

use agui_client::Client;
use agui_core::saved::SavedThread;
use agui_core::{Event, Status};
use agui_interop::{chat, signal};
use agui_testkit::model::{self, Prompt, Reply};
use tokio::sync::mpsc;
use tokio::time::sleep;

use crate::{node, spawn_server};

async fn passes(script: &str) {
    let (_server, url) = spawn_server(&mut chat(":memory:")).await;
    assert_eq!(node(&[script, &url], "").await, ["passed"]);
}

#[tokio::test]
async fn the_page_works_in_chromium() {
    passes("js/chat.mjs").await;
}

#[tokio::test]
async fn two_tabs_share_a_conversation() {
    passes("js/chat-tabs.mjs").await;
}

#[tokio::test]
async fn the_page_carries_on_after_the_network_is_cut() {
    passes("js/chat-network.mjs").await;
}

#[tokio::test]
async fn a_server_that_is_stopped_or_killed_keeps_the_question_and_marks_the_answer() {
    for name in ["TERM", "KILL"] {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("chat.sqlite");
        let (mut server, url) = spawn_server(&mut chat(&file)).await;
        let mut thread = Client::new(url + "agent").unwrap().thread();
        let id = thread.id().clone();
        let mut run = thread.send("A story").await.unwrap();
        while !matches!(run.next().await.unwrap().unwrap(), Event::TextMessageContent(_)) {}
        signal(&server, name).await;
        assert_eq!(server.wait().await.unwrap().success(), name == "TERM");

        let (_server, url) = spawn_server(&mut chat(&file)).await;
        let saved = loop {
            let json =
                reqwest::get(format!("{url}threads/{id}")).await.unwrap().text().await.unwrap();
            let saved: SavedThread = serde_json::from_str(&json).unwrap();
            if saved.runs[0].has_ended() {
                break saved;
            }
            sleep(Duration::from_millis(200)).await;
        };
        assert_eq!(saved.messages[0].message.text(), "A story");
        match &saved.runs[0].error {
            Some(error) => {
                assert_eq!((name, error.code.as_ref().unwrap().as_str()), ("KILL", "RUN_LOST"))
            }
            None => assert_eq!((name, saved.messages[1].status), ("TERM", Status::Aborted)),
        }
    }
}

#[tokio::test]
async fn stop_closes_the_connection_to_the_model() {
    let (sender, mut requests) = mpsc::channel(1);
    let script = move |prompt: &Prompt| {
        let (held, released) = mpsc::channel::<()>(1);
        sender.try_send((prompt.clone(), released)).unwrap();
        Reply::new().text("Hi").then_hang().holding(held)
    };
    let base = model::serve(script).await.unwrap() + "/v1";
    let settings = [("CHAT_BASE_URL", &*base), ("CHAT_MODEL", "m"), ("CHAT_API_KEY", "k")];
    let (_server, url) = spawn_server(chat(":memory:").envs(settings)).await;

    let mut thread = Client::new(url + "agent").unwrap().thread();
    let mut run = thread.send("Hello").await.unwrap();
    while run.next().await.unwrap().unwrap().delta().is_none() {}
    let (prompt, mut released) = requests.recv().await.unwrap();
    assert!(prompt.head.headers["authorization"] == "Bearer k" && prompt.question() == "Hello");
    assert!(!released.is_closed());
    _ = run.stop().await;
    assert_eq!(tokio::time::timeout(Duration::from_secs(5), released.recv()).await, Ok(None));
}
