//! Resumable runs on a real Redis, with replicas in processes of their own.

#[path = "../../agui-client/tests/transports/resume_suite.rs"]
mod resume_suite;

use std::sync::Arc;
use std::sync::atomic::AtomicU16;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use agui_client::{Client, Error};
use agui_core::{Consumer, Ending, Message, RunInput, ToJson};
use agui_server::Resumable;
use agui_sse::FrameDecoder;
use futures_util::{StreamExt, stream};
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::process::Child;
use tokio::time::timeout;

use crate::{built, redis_server, spawn_server};

async fn replica(port: u16) -> (Child, String) {
    spawn_server(built("examples/replica").arg(format!("redis://127.0.0.1:{port}/"))).await
}

#[tokio::test(flavor = "multi_thread")]
async fn the_log_in_redis_passes_the_suite() {
    let (_redis, port) = redis_server::start().await;
    resume_suite::run(Resumable::redis(::redis::Client::open(("127.0.0.1", port)).unwrap())).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_thousand_runs_move_to_the_other_replica_and_lose_nothing() {
    let (_redis, port) = redis_server::start().await;
    let (replicas, http) = ([replica(port).await, replica(port).await], reqwest::Client::new());
    let one_run = async |index: usize| {
        let input = RunInput::new("t", format!("r{index}"), [Message::user("u", "10")]);
        let request = http.post(&replicas[index % 2].1).header("content-type", "application/json");
        let mut response = request.body(input.to_json()).send().await.unwrap();
        let other = format!(
            "{}?resume={}",
            replicas[1 - index % 2].1,
            response.headers()["agui-resume-token"].to_str().unwrap()
        );
        let (mut decoder, mut consumer) = (FrameDecoder::new(), Consumer::new());
        for mut left in [index * 7 % 1300, usize::MAX] {
            while left > 0
                && let Some(chunk) = response.chunk().await.unwrap()
            {
                let mut frames = decoder.push(&chunk[..chunk.len().min(left)]);
                while let Some(frame) = frames.next_frame().unwrap() {
                    consumer.push_json(frame.data);
                }
                left = left.saturating_sub(chunk.len());
            }
            decoder.reconnect();
            response = http
                .get(&other)
                .header("last-event-id", decoder.last_event_id())
                .send()
                .await
                .unwrap();
        }
        let report = consumer.finish();
        assert!(report.ending.is_success() && response.status() == 204, "{}", report.ending);
        assert_eq!(report.conversation.messages()[0].text(), "1 2 3 4 5 6 7 8 9 10 ");
    };
    stream::iter(0..1000).for_each_concurrent(25, one_run).await;
}

async fn is_lost(run: agui_client::Run<'_>) -> bool {
    timeout(Duration::from_secs(10), run.finish())
        .await
        .unwrap()
        .ending
        .to_string()
        .ends_with("[RUN_LOST]")
}

#[tokio::test]
async fn another_replica_stops_a_run_and_reports_its_death() {
    let (_redis, port) = redis_server::start().await;
    let ((mut owner, owner_url), (_other, other_url)) = (replica(port).await, replica(port).await);
    let [mut starter, mut viewer] =
        [owner_url, other_url].map(|url| Client::new(url).unwrap().thread());

    let run = starter.send("99999").await.unwrap();
    _ = viewer.attach(run.resume_token().unwrap()).await.unwrap().stop().await;
    assert_eq!(run.finish().await.ending, Ending::Cancelled);

    let run = starter.send("99999").await.unwrap();
    let viewed = viewer.attach(run.resume_token().unwrap()).await.unwrap();
    owner.kill().await.unwrap();
    assert!(is_lost(viewed).await);
}

#[tokio::test]
async fn a_run_survives_the_loss_of_every_connection_to_redis() {
    let (_redis, port) = redis_server::start().await;
    let (_replica, url) = replica(port).await;
    let mut thread = Client::new(url).unwrap().thread();
    let run = thread.send("50").await.unwrap();
    let mut admin = ::redis::Client::open(("127.0.0.1", port)).unwrap();
    assert_eq!(
        ::redis::cmd("CLIENT").arg(&["KILL", "TYPE", "normal"]).query(&mut admin).ok(),
        Some(2)
    );
    assert!(run.finish().await.ending.is_success());
    assert_eq!(
        resume_suite::text_of(&thread),
        String::from_iter((1..=50).map(|number| format!("{number} ")))
    );
}

#[tokio::test]
async fn without_redis_runs_fail_until_it_is_back() {
    let (mut server, port) = redis_server::start().await;
    let (_replica, url) = replica(port).await;
    let mut thread = Client::new(url).unwrap().thread();
    let run = thread.send("99999").await.unwrap();
    server.kill().await.unwrap();
    assert!(is_lost(run).await);
    assert!(matches!(thread.send("1").await, Err(Error::Status { status, .. }) if status == 503));

    let _server = redis_server::start_on(port).await;
    assert!(thread.send("1").await.unwrap().finish().await.ending.is_success());
}

#[tokio::test]
async fn after_a_failover_runs_go_to_the_new_primary() {
    let ((_old, old_port), (_new, new_port)) =
        (redis_server::start().await, redis_server::start().await);
    let primary = Arc::new(AtomicU16::new(old_port));
    let (target, front) = (primary.clone(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let (_replica, url) = replica(front.local_addr().unwrap().port()).await;
    tokio::spawn(async move {
        while let Ok((mut client, _)) = front.accept().await {
            let mut server = TcpStream::connect(("127.0.0.1", target.load(Relaxed))).await.unwrap();
            tokio::spawn(async move { copy_bidirectional(&mut client, &mut server).await });
        }
    });
    let mut thread = Client::new(url).unwrap().thread();
    assert!(thread.send("1").await.unwrap().finish().await.ending.is_success());

    primary.store(new_port, Relaxed);
    let mut old = ::redis::Client::open(("127.0.0.1", old_port)).unwrap();
    ::redis::cmd("REPLICAOF").arg("127.0.0.1").arg(new_port).exec(&mut old).unwrap();
    assert!(matches!(thread.send("1").await, Err(Error::Status { status, .. }) if status == 503));
    assert!(thread.send("1").await.unwrap().finish().await.ending.is_success());
}
