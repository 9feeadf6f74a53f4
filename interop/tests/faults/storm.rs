//! A thousand runs on three replicas, while Redis and the replicas fail and viewers are cut.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::time::Duration;

use agui_client::Client;
use agui_core::{Consumer, Ending};
use agui_interop::{Balancer, Redis, free_port};
use agui_server::run_log::RedisLog;
use agui_sse::FrameDecoder;
use futures_util::{StreamExt, stream};
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use tokio::time::sleep;

use crate::replica::{Outcomes, Replica, numbers};
use crate::seed;

const RUNS: usize = 1000;
const AT_ONCE: usize = 20;
const SECOND: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    PauseRedis,
    RestartRedis,
    FailOver,
    KillReplica,
    ShutDownReplica,
}

enum Store {
    /// A primary and its replica, behind one address.
    Pair {
        primary: Box<Redis>,
        standby: Box<Redis>,
        address: Balancer,
    },
    Cluster(Vec<Redis>),
}

impl Store {
    async fn pair() -> Self {
        let primary = Box::new(Redis::start(&[]).await);
        let address = Balancer::start(&[primary.port], u64::MAX - 1..u64::MAX, 0).await;
        let standby = Box::new(Redis::start(&[]).await);
        follow(&standby, &primary).await;
        Self::Pair { primary, standby, address }
    }

    async fn cluster() -> Self {
        let (mut nodes, mut addresses) = (Vec::new(), Vec::<String>::new());
        for slots in ["0 5460", "5461 10922", "10923 16383"] {
            let bus = free_port().to_string();
            let node = Redis::start(&["--cluster-enabled", "yes", "--cluster-port", &bus]).await;
            node.run::<()>(&format!("CLUSTER ADDSLOTSRANGE {slots}")).await;
            for address in &addresses {
                node.run::<()>(&format!("CLUSTER MEET {address}")).await;
            }
            addresses.push(format!("127.0.0.1 {} {bus}", node.port));
            nodes.push(node);
        }
        for node in &nodes {
            node.wait_for("CLUSTER INFO", "cluster_state:ok").await;
        }
        Self::Cluster(nodes)
    }

    fn ports(&self) -> Vec<u16> {
        match self {
            Self::Pair { address, .. } => vec![address.port],
            Self::Cluster(nodes) => nodes.iter().map(|node| node.port).collect(),
        }
    }

    /// Each outage lasts up to 4 s.
    async fn suffer(&mut self, fault: Fault, random: &mut StdRng) {
        match (self, fault) {
            (Self::Pair { primary, .. }, Fault::PauseRedis) => primary.pause(4 * SECOND).await,
            (Self::Pair { primary, .. }, Fault::RestartRedis) => restart(primary, 4 * SECOND).await,
            (Self::Pair { primary, standby, address }, _) => {
                // The standby misses the last second.
                standby.wait_for("INFO replication", "master_link_status:up").await;
                standby.run::<()>("REPLICAOF NO ONE").await;
                sleep(SECOND).await;
                address.route_to(&[standby.port]);
                std::mem::swap(primary, standby);
                follow(standby, primary).await;
            }
            (Self::Cluster(nodes), Fault::PauseRedis) => {
                nodes[random.random_range(0..3)].pause(4 * SECOND).await;
            }
            // A node of a Cluster refuses commands for 2 s after it has started.
            (Self::Cluster(nodes), _) => {
                restart(&mut nodes[random.random_range(0..3)], 2 * SECOND).await;
                sleep(2 * SECOND).await;
            }
        }
    }
}

async fn follow(standby: &Redis, primary: &Redis) {
    standby.run::<()>(&format!("REPLICAOF 127.0.0.1 {}", primary.port)).await;
    standby.wait_for("INFO replication", "master_link_status:up").await;
}

async fn restart(redis: &mut Redis, outage: Duration) {
    redis.kill().await;
    sleep(outage).await;
    redis.revive().await;
}

/// What a viewer ended with, in the finish hook's words, or "error" if it was given no ending.
fn verdict(ending: &Ending, text: &str, count: usize) -> &'static str {
    assert!(numbers(count).starts_with(text), "a gap or a repeat: {text}");
    match ending {
        Ending::Cancelled => "cancelled",
        Ending::Truncated => "error",
        Ending::Failed(_) if ending.to_string().ends_with("[RUN_LOST]") => "failed",
        _ => {
            assert!(ending.is_success() && text == numbers(count), "{ending} with {text}");
            "success"
        }
    }
}

/// A viewer that trusts the server as a browser does. Our own client would hide a gap by attaching again.
async fn watch_plainly(http: &reqwest::Client, url: &str, count: usize) -> &'static str {
    let (mut decoder, mut consumer) = (FrameDecoder::new(), Consumer::new());
    let (mut last_id, mut failures) = (0, 0);
    while decoder.last_event_id() != "end" && failures < 100 {
        let request = http.get(url).header("last-event-id", decoder.last_event_id());
        let Ok(mut response) = request.send().await.and_then(|sent| sent.error_for_status()) else {
            failures += 1;
            sleep(SECOND / 10).await;
            continue;
        };
        while let Ok(Some(chunk)) = response.chunk().await {
            let mut frames = decoder.push(&chunk);
            while let Some(frame) = frames.next_frame().unwrap() {
                last_id += 1;
                assert!(frame.id == "end" || frame.id == last_id.to_string(), "{frame:?}");
                consumer.push_json(frame.data);
            }
        }
        decoder.reconnect();
    }
    let report = consumer.finish();
    let text = report.conversation.messages().first().map(|message| message.text());
    verdict(&report.ending, &text.unwrap_or_default(), count)
}

/// Gives the run's id and the verdicts of its two viewers, if it started.
async fn one_run(
    http: &reqwest::Client,
    url: &str,
    count: usize,
) -> Option<(String, [&'static str; 2])> {
    let mut thread = Client::from_http(http.clone(), url).unwrap().thread();
    let run = thread.send(count.to_string()).await.ok()?;
    let (id, url) = (run.id().to_string(), format!("{url}?resume={}", run.resume_token().unwrap()));
    let (report, plain) = tokio::join!(run.finish(), watch_plainly(http, &url, count));
    let text = thread.conversation().messages().get(1).map(|message| message.text());
    Some((id, [verdict(&report.ending, &text.unwrap_or_default(), count), plain]))
}

async fn weather(mut store: Store, mut faults: Vec<Fault>) {
    let (mut random, outcomes) = (StdRng::seed_from_u64(seed()), Outcomes::default());
    let mut replicas = Vec::new();
    for _ in 0..3 {
        replicas.push(Replica::start(&store.ports(), &outcomes).await);
    }
    let ports = |replicas: &[Replica]| Vec::from_iter(replicas.iter().map(|replica| replica.port));
    let front = Balancer::start(&ports(&replicas), 600..12_000, seed()).await;
    let url = format!("http://127.0.0.1:{}/", front.port);
    let http = reqwest::Client::builder().pool_max_idle_per_host(0).build().unwrap();
    let counts = Vec::from_iter((0..RUNS).map(|_| random.random_range(10..150)));

    let is_over = Cell::new(false);
    let load = async {
        let run = async |count: usize| loop {
            match one_run(&http, &url, count).await {
                Some(run) => return run,
                None => sleep(SECOND / 10).await,
            }
        };
        let runs: Vec<_> = stream::iter(counts).map(run).buffer_unordered(AT_ONCE).collect().await;
        is_over.set(true);
        runs
    };
    let chaos = async {
        let mut suffered = Vec::new();
        while !is_over.get() {
            faults.shuffle(&mut random);
            for &fault in &faults {
                // Long enough to repair what the last fault lost.
                sleep(3 * SECOND).await;
                if is_over.get() {
                    break;
                }
                suffered.push(fault);
                if !matches!(fault, Fault::KillReplica | Fault::ShutDownReplica) {
                    store.suffer(fault, &mut random).await;
                    continue;
                }
                let new = Replica::start(&store.ports(), &outcomes).await;
                let mut old = std::mem::replace(&mut replicas[random.random_range(0..3)], new);
                front.route_to(&ports(&replicas));
                match fault {
                    Fault::KillReplica => old.process.kill().await.unwrap(),
                    _ => old.shut_down().await,
                }
            }
        }
        suffered
    };
    let (runs, suffered) = tokio::join!(load, chaos);
    assert!(faults.iter().all(|fault| suffered.contains(fault)), "only {suffered:?}");

    let mut tally = BTreeMap::new();
    for (id, verdicts) in runs {
        let hook = outcomes.lock().unwrap().remove(&id).unwrap_or("killed".into());
        *tally.entry((hook, verdicts)).or_insert(0) += 1;
    }
    println!("after {suffered:?}, runs by their hook and their viewers: {tally:#?}");
    for (hook, [ours, plain]) in tally.keys() {
        // No outage was long enough to fail a run, or to leave a viewer without an ending.
        assert!(hook != "failed" && *ours != "error");
        assert!(ours == plain && (hook == ours || hook == "killed"));
    }
    let successes = tally[&("success".into(), ["success"; 2])];
    assert!((RUNS * 8 / 10..RUNS).contains(&successes));
}

#[tokio::test(flavor = "multi_thread")]
async fn on_a_primary_with_a_standby() {
    use Fault::*;
    let faults = vec![PauseRedis, RestartRedis, FailOver, KillReplica, ShutDownReplica];
    weather(Store::pair().await, faults).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn on_a_cluster() {
    use Fault::*;
    let store = Store::cluster().await;
    let nodes = store.ports().into_iter().map(|port| ("127.0.0.1", port));
    let cluster = redis::cluster::ClusterClient::new(nodes).unwrap();
    let log = RedisLog::connect_with(move || {
        let cluster = cluster.clone();
        async move { cluster.get_async_connection().await }
    });
    agui_testkit::stores::check_run_log(&log).await;
    weather(store, vec![PauseRedis, RestartRedis, KillReplica, ShutDownReplica]).await;
}
