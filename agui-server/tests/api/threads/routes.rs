//! Listing, following, stopping and deleting.

use agui_core::{Ending, Message, Report, RunInput, Status};
use agui_server::Resumable;
use agui_server::run_log::MemoryLog;
use agui_server::threads::MemoryStore;
use axum::body::Body;

use super::{Replica, again, json_of, say};
use crate::{consume, read_until, rest};

async fn rebuilt(body: Body) -> Report {
    consume(&again(&[]), &rest(body).await).1
}

#[tokio::test(start_paused = true)]
async fn another_owner_finds_nothing() {
    let mine = Replica::new();
    mine.run(say(&[], "secret")).await;
    let theirs = Replica { owner: "second", ..mine.clone() };
    for (method, path) in [("GET", "t"), ("GET", "t/events"), ("POST", "t/stop"), ("DELETE", "t")] {
        assert_eq!(
            theirs.call(method, &format!("/threads/{path}"), String::new()).await.status(),
            404
        );
    }
    assert_eq!(json_of(theirs.get("/threads").await).await, serde_json::json!([]));
    assert_eq!(theirs.run(again(&[])).await[0].text(), "()");
    assert_eq!(mine.thread().await.messages.len(), 2);

    let nobody = Replica { owner: "", ..mine };
    assert_eq!(
        [nobody.get("/threads").await.status(), nobody.post(&again(&[])).await.status()],
        [401; 2]
    );
}

#[tokio::test]
async fn the_list_comes_in_pages_and_any_id_is_reachable() {
    let (server, ids) = (Replica::new(), ["a/b", "100% 北京", "x.y&z=1", "d", "e"]);
    for id in ids {
        server.run(RunInput::new(id, "r", [Message::user("u", format!("  About\n{id}"))])).await;
    }
    let (mut listed, mut query) = (Vec::new(), Some("?limit=2".to_owned()));
    while let Some(next) = query {
        let response = server.get(&format!("/threads{next}")).await;
        let link = response.headers().get("link").map(|link| link.to_str().unwrap());
        query = link.map(|link| link[1..link.find('>').unwrap()].to_owned());
        listed.extend(json_of(response).await.as_array().unwrap().clone());
    }
    assert!(listed.iter().rev().map(|thread| &thread["id"]).eq(ids.iter()), "{listed:?}");
    assert_eq!(listed[0]["title"], "About e");
    assert_eq!(json_of(server.get("/threads/a%2Fb").await).await["threadId"], "a/b");
    assert_eq!(server.get("/threads?cursor=x").await.status(), 400);
    assert_eq!(server.post(&RunInput::new("\0", "r", [])).await.status(), 400);
}

#[tokio::test(start_paused = true)]
async fn a_reload_gets_what_the_first_client_had() {
    for text in ["rich", "ask", "fail", "front end"] {
        let server = Replica::new();
        let input = say(&[], text);
        let (_, live) = consume(&input, &rest(server.post(&input).await.into_body()).await);
        let reloaded = rebuilt(server.get("/threads/t/events").await.into_body()).await;
        assert_eq!(reloaded.ending, live.ending);
        for conversation in [reloaded.conversation, server.thread().await.conversation()] {
            assert_eq!(conversation.messages(), live.conversation.messages());
            assert_eq!(conversation.state(), live.conversation.state());
        }
    }
}

#[tokio::test(start_paused = true)]
async fn another_replica_follows_and_stops_a_run_with_or_without_a_log() {
    for is_resumable in [true, false] {
        let (store, log) = (MemoryStore::default(), MemoryLog::new(1 << 20));
        let [owner, other] = [(); 2].map(|()| {
            Replica::on(store.clone(), |endpoint| {
                if is_resumable {
                    endpoint.resumable(Resumable::new(log.clone()))
                } else {
                    endpoint
                }
            })
        });
        let history = owner.run(say(&[], "a")).await;
        let mut first = owner.post(&say(&history, "hang")).await.into_body();
        read_until(&mut first, "half").await;
        assert_eq!(other.conflict(say(&history, "b")).await, "THREAD_BUSY");

        let mut second = other.get("/threads/t/events").await.into_body();
        let seen = read_until(&mut second, if is_resumable { "half" } else { "hang" }).await;
        assert_eq!(other.call("POST", "/threads/t/stop", String::new()).await.status(), 204);
        let saved = other.thread().await.conversation();
        let (_, followed) = consume(&again(&[]), &(seen + &rest(second).await));
        assert_eq!(followed.ending, Ending::Cancelled);
        assert_eq!(followed.conversation.messages(), saved.messages());
        for conversation in [followed.conversation, saved] {
            assert_eq!(
                conversation.status(conversation.messages().last().unwrap()),
                Status::Aborted
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn deleting_a_thread_stops_its_run_on_any_replica() {
    let store = MemoryStore::default();
    let [owner, other] = [(); 2].map(|()| Replica::on(store.clone(), |endpoint| endpoint));
    for deleter in [&owner, &other] {
        let running = owner.post(&say(&[], "hang")).await.into_body();
        assert_eq!(deleter.call("DELETE", "/threads/t", String::new()).await.status(), 204);
        assert!(rest(running).await.contains("cancelled"));
        assert_eq!(owner.get("/threads/t").await.status(), 404);
    }
}
