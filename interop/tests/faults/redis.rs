//! Resumable runs on Redis, with one fault at a time.

#[path = "../../../agui-client/tests/transports/resume_suite.rs"]
mod resume_suite;

use std::sync::Arc;
use std::time::Duration;

use agui_client::{Client, Error, Run};
use agui_core::Ending;
use agui_interop::Redis;
use agui_server::Resumable;
use agui_server::run_log::RedisLog;
use agui_testkit::stores::check_run_log;
use axum::Router;
use futures_util::future::join_all;
use redis::sentinel::{SentinelClient, SentinelServerType};
use tokio::time::{sleep, timeout};

use self::resume_suite::text_of;
use crate::replica::{Outcomes, Replica, numbers};

async fn replica(redis: &Redis) -> (Replica, Client) {
    let replica = Replica::start(&[redis.port], &Outcomes::default()).await;
    let client = Client::new(&replica.url).unwrap();
    (replica, client)
}

async fn is_lost(run: Run<'_>) -> bool {
    let report = timeout(Duration::from_secs(10), run.finish()).await.unwrap();
    report.ending.to_string().ends_with("[RUN_LOST]")
}

#[tokio::test(flavor = "multi_thread")]
async fn the_log_passes_both_suites() {
    let redis = Redis::start(&[]).await;
    check_run_log(&RedisLog::new(redis.client())).await;
    resume_suite::run(Resumable::redis(redis.client())).await;
}

#[tokio::test]
async fn another_replica_stops_a_run_and_reports_its_death() {
    let redis = Redis::start(&[]).await;
    let ((mut owner, near), (_other, far)) = (replica(&redis).await, replica(&redis).await);
    let (mut starter, mut viewer) = (near.thread(), far.thread());

    let run = starter.send("99999").await.unwrap();
    _ = viewer.attach(run.resume_token().unwrap()).await.unwrap().stop().await;
    assert_eq!(run.finish().await.ending, Ending::Cancelled);

    let run = starter.send("99999").await.unwrap();
    let viewed = viewer.attach(run.resume_token().unwrap()).await.unwrap();
    owner.process.kill().await.unwrap();
    assert!(is_lost(viewed).await);
}

#[tokio::test(flavor = "multi_thread")]
async fn viewers_on_another_replica_share_connections_and_see_a_shutdown_as_cancelled() {
    let redis = Redis::start(&[]).await;
    let ((mut owner, near), (_other, far)) = (replica(&redis).await, replica(&redis).await);
    let mut threads = Vec::from_iter((0..300).map(|_| far.thread()));
    let mut viewers = Vec::new();
    for threads in threads.chunks_mut(3) {
        let token = near.thread().send("99999").await.unwrap().resume_token().unwrap().to_owned();
        for thread in threads {
            viewers.push(thread.attach(&token).await.unwrap().finish());
        }
    }
    assert!(redis.run::<String>("CLIENT LIST").await.lines().count() <= 20);
    let (reports, ()) = tokio::join!(join_all(viewers), owner.shut_down());
    assert!(reports.iter().all(|report| report.ending == Ending::Cancelled));
}

#[tokio::test]
async fn without_redis_runs_fail_until_it_is_back() {
    let mut redis = Redis::start(&[]).await;
    let (_replica, client) = replica(&redis).await;
    let mut thread = client.thread();
    let run = thread.send("99999").await.unwrap();
    redis.kill().await;
    assert!(is_lost(run).await);
    assert!(matches!(thread.send("1").await, Err(Error::Status { status, .. }) if status == 503));

    redis.revive().await;
    assert!(thread.send("1").await.unwrap().finish().await.ending.is_success());
}

#[tokio::test]
async fn a_run_rides_out_a_restart_that_loses_all_data() {
    let mut redis = Redis::start(&["--appendonly", "no"]).await;
    let ((_owner, near), (_other, far)) = (replica(&redis).await, replica(&redis).await);
    let (mut starter, mut viewer) = (near.thread(), far.thread());
    let run = starter.send("100").await.unwrap();
    let viewed = viewer.attach(run.resume_token().unwrap()).await.unwrap();
    sleep(Duration::from_millis(300)).await;
    redis.kill().await;
    sleep(Duration::from_secs(4)).await;
    redis.revive().await;
    assert!(run.finish().await.ending.is_success() && viewed.finish().await.ending.is_success());
    assert_eq!([text_of(&starter), text_of(&viewer)], [numbers(100), numbers(100)]);
}

#[tokio::test]
async fn a_full_redis_that_evicts_does_not_cut_the_grace_period_short() {
    let redis = Redis::start(&["--maxmemory", "8mb", "--maxmemory-policy", "volatile-lru"]).await;
    let (_replica, client) = replica(&redis).await;
    let token = client.thread().send("700").await.unwrap().resume_token().unwrap().to_owned();
    let filler = "x".repeat(20_000);
    for key in 0..800 {
        redis.run::<()>(&format!("SET {key} {filler} EX 300")).await;
        sleep(Duration::from_millis(10)).await;
    }
    assert!(!redis.run::<String>("INFO stats").await.contains("evicted_keys:0"));
    let mut viewer = client.thread();
    assert!(viewer.attach(&token).await.unwrap().finish().await.ending.is_success());
    assert_eq!(text_of(&viewer), numbers(700));
}

#[tokio::test]
async fn a_full_redis_that_does_not_evict_still_serves_ended_runs() {
    let redis = Redis::start(&[]).await;
    let ((_owner, near), (_other, far)) = (replica(&redis).await, replica(&redis).await);
    let (mut starter, mut viewer) = (near.thread(), far.thread());
    let run = starter.send("20").await.unwrap();
    let token = run.resume_token().unwrap().to_owned();
    assert!(run.finish().await.ending.is_success());

    let growing = starter.send("99999").await.unwrap();
    redis.run::<()>("CONFIG SET maxmemory 1").await;
    assert!(viewer.attach(&token).await.unwrap().finish().await.ending.is_success());
    assert_eq!(text_of(&viewer), numbers(20));
    assert!(is_lost(growing).await);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_follows_sentinel_to_the_new_primary() {
    let mut old = Redis::start(&[]).await;
    let new = Redis::start(&["--replicaof", "127.0.0.1", &old.port.to_string()]).await;
    new.wait_for("INFO replication", "master_link_status:up").await;
    let sentinel = Redis::start(&["--sentinel"]).await;
    sentinel.run::<()>(&format!("SENTINEL MONITOR runs 127.0.0.1 {} 1", old.port)).await;
    sentinel.run::<()>("SENTINEL SET runs down-after-milliseconds 1000").await;
    sentinel.wait_for("INFO sentinel", "slaves=1").await;

    let sentinels = vec![("127.0.0.1", sentinel.port)];
    let finder =
        SentinelClient::build(sentinels, "runs".to_owned(), None, SentinelServerType::Master)
            .unwrap();
    let finder = Arc::new(tokio::sync::Mutex::new(finder));
    let log = RedisLog::connect_with(move || {
        let finder = finder.clone();
        async move { finder.lock().await.get_async_connection().await }
    });
    let (endpoint, mut outcomes) = resume_suite::endpoint();
    let app = Router::new().fallback_service(endpoint.resumable(Resumable::new(log)));
    let mut thread = Client::new(resume_suite::serve(app).await).unwrap().thread();
    let mut run = thread.send("endless").await.unwrap();
    sleep(Duration::from_secs(1)).await;
    old.kill().await;
    for _ in 0..3000 {
        run.next().await.unwrap().unwrap();
    }
    new.wait_for("INFO replication", "role:master").await;
    _ = run.stop().await;
    assert_eq!(outcomes.recv().await.unwrap(), "Cancelled");
}
