//! Threads that the server keeps, from two devices.

use agui_client::{Client, Error};
use agui_core::input::Resume;
use agui_core::{Ending, Event, Status};
use agui_server::threads::MemoryStore;
use agui_server::{Endpoint, Resumable, Threads};
use axum::Router;

use crate::apps::{agent, say};
use crate::{serve, texts};

async fn client() -> Client {
    let threads = Threads::new(MemoryStore::default(), |_| Some("owner"));
    let endpoint = Endpoint::new(agent).threads(&threads).resumable(Resumable::in_memory());
    let app =
        Router::new().nest("/threads", threads.routes(&endpoint)).route_service("/", endpoint);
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
async fn a_followed_stream_that_breaks_is_no_success_and_loses_nothing() {
    let history = agui_core::saved::SavedThread::new("t").to_events();
    for (count, kept) in [(1, 1), (history.len(), 0)] {
        let mut body = Vec::new();
        for event in &history[..count] {
            agui_sse::encode_event(event, &mut body);
        }
        let app = Router::new().fallback(([("content-type", "text/event-stream")], body));
        let mut thread = Client::new(serve(app).await).unwrap().threads("/").unwrap().thread();
        thread.conversation_mut().push(agui_core::Message::user("u", "mine"));
        assert_eq!(thread.follow().await.unwrap().finish().await.ending, Ending::Truncated);
        assert_eq!((texts(&thread).len(), thread.to_saved().messages.len()), (kept, 1));
    }
}
