//! Threads that the server keeps, from two devices.

use std::time::Duration;

use agui_client::{Action, Client, Error};
use agui_core::input::Resume;
use agui_core::{Ending, Event, Status};
use agui_server::threads::MemoryStore;
use agui_server::{Endpoint, Resumable, Threads};
use axum::Router;
use axum::middleware::map_response;
use axum::response::Response;
use tokio::time::{sleep, timeout};

use crate::apps::{agent, say};
use crate::{serve, texts};

/// The head of each response is a little late, as on a real network.
async fn client() -> Client {
    let threads = Threads::new(MemoryStore::default(), |_| Some("owner"));
    let endpoint = Endpoint::new(agent).threads(&threads).resumable(Resumable::in_memory());
    let app =
        Router::new().nest("/threads", threads.routes(&endpoint)).route_service("/", endpoint);
    let app = app.layer(map_response(async |response: Response| {
        sleep(Duration::from_millis(40)).await;
        response
    }));
    Client::new(serve(app).await).unwrap().threads("/threads").unwrap()
}

#[tokio::test]
async fn a_stale_device_is_told_and_catches_up() {
    let client = client().await;
    let mut one = client.restore(agui_core::saved::SavedThread::new("a/b c?"));
    say(&mut one, "a").await;
    let mut two = client.open_thread(one.id()).await.unwrap();
    say(&mut two, "ask").await;

    let refusal = one.send("b").await.unwrap_err();
    assert_eq!((refusal.code().as_deref(), texts(&one).len()), (Some("HEAD_MOVED"), 2));
    assert!(matches!(one.follow().await.unwrap().finish().await.ending, Ending::Interrupted(_)));
    assert_eq!(one.conversation().messages(), two.conversation().messages());
    _ = one.resume([Resume::approval("ask", true)]).await.unwrap().finish().await;
    let mut one = client.restore(one.to_saved());
    assert_eq!(say(&mut one, "b").await, "(a, (a), ask, Resolved, b)");
    assert!(one.regenerate().await.unwrap().finish().await.ending.is_success());
    assert!(
        matches!(client.open_thread("none").await, Err(Error::Status { status, .. }) if status == 404)
    );
}

#[tokio::test]
async fn a_run_under_way_is_followed_and_stopped_from_another_device() {
    let client = client().await;
    let mut one = client.thread();
    say(&mut one, "a").await;
    let id = one.id().clone();
    let running = one.send("hang").await.unwrap();

    let mut two = client.open_thread(&id).await.unwrap();
    let mut following = two.follow().await.unwrap();
    assert_eq!(following.conversation().messages().len(), 3, "it shows what it had meanwhile");
    while !matches!(following.next().await, Some(Ok(Event::TextMessageContent(_)))) {}
    assert_eq!(following.id(), running.id());
    assert!(matches!(following.stop().await.cause, Some(Error::Stopped)));
    assert_eq!(running.finish().await.ending, Ending::Cancelled);

    let half = &two.conversation().messages()[3];
    assert_eq!(two.conversation().status(half), Status::Aborted);
    assert_eq!(say(&mut two, "b").await, "(a, (a), hang, half, b)");
    let first = two.conversation().messages()[0].id().clone();
    _ = two.edit(first, "c").await.unwrap().finish().await;
    assert_eq!(say(&mut two, "d").await, "(c, (c), d)");
}

#[tokio::test]
async fn a_stop_before_the_response_stops_the_run_and_a_stale_device_is_still_told() {
    let client = client().await;
    let mut run = client.thread().start(Action::Send("hang".into()));
    assert!(timeout(Duration::from_millis(20), run.next()).await.is_err());
    let (mut one, report) = run.stop().await;
    assert!(report.was_accepted && matches!(report.cause, Some(Error::Stopped)));

    let mut stale = one.clone();
    assert!(say(&mut one, "a").await.ends_with(", a)"));
    assert_eq!(stale.send("b").await.unwrap_err().code().as_deref(), Some("HEAD_MOVED"));
}

#[tokio::test]
async fn stopping_a_follow_reaches_no_run_that_it_has_not_seen() {
    let client = client().await;
    let mut one = client.thread();
    say(&mut one, "a").await;
    let mut two = one.clone();
    let following = two.follow().await.unwrap();
    let _running = one.send("hang").await.unwrap();
    _ = following.stop().await;
    assert_eq!(two.send("b").await.unwrap_err().code().as_deref(), Some("THREAD_BUSY"));
}

#[tokio::test]
async fn a_result_that_has_not_been_sent_outlasts_a_follow() {
    let mut thread = client().await.thread();
    let calls = thread.send("call clock={}").await.unwrap().finish().await.unoffered_tool_calls;
    thread.answer(&calls[0].id, "noon").unwrap();
    _ = thread.follow().await.unwrap().finish().await;
    _ = thread.run().await.unwrap().finish().await;
    assert_eq!(texts(&thread).pop().unwrap(), "(call clock={}, noon)");
}

#[tokio::test]
async fn a_followed_stream_that_breaks_anywhere_is_no_success_and_loses_nothing() {
    let mut thread = client().await.thread();
    for text in ["a", "ask"] {
        say(&mut thread, text).await;
    }
    let saved = thread.to_saved();
    let mut body = Vec::new();
    for event in saved.to_events() {
        agui_sse::encode_event(&event, &mut body);
        let app = Router::new().fallback(([("content-type", "text/event-stream")], body.clone()));
        let mut cut =
            Client::new(serve(app).await).unwrap().threads("/").unwrap().restore(saved.clone());
        assert_eq!(cut.follow().await.unwrap().finish().await.ending, Ending::Truncated);
        let (kept, whole) = (cut.conversation(), thread.conversation());
        assert_eq!((kept.messages(), kept.state()), (whole.messages(), whole.state()));
        assert_eq!(cut.interrupts(), thread.interrupts());
    }
}
