//! Threads in PostgreSQL, with tabs that race and replicas that are killed.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use agui_core::input::Resume;
use agui_core::saved::SavedThread;
use agui_core::{Consumer, Ending, Message, RunInput, ToJson};
use agui_interop::{Balancer, PostgresServer, spawn_server};
use agui_server::threads::Postgres;
use agui_server::{Threads, sqlx};
use agui_sse::RunDecoder;
use agui_testkit::model::{self, Prompt, Reply};
use futures_util::future::join_all;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;
use tokio::process::Command;
use tokio::time::sleep;

use crate::seed;

const THREADS: usize = 12;
const TABS: usize = 3;
/// Runs that are admitted. Many more requests lose a race.
const RUNS: usize = 1000;

#[tokio::test]
async fn postgres_passes_the_suite() {
    let server = PostgresServer::start();
    let stores = join_all((0..4).map(|_| Postgres::connect(&server.url))).await;
    for store in &stores {
        assert!(store.is_ok(), "replicas that start together must all migrate: {store:?}");
    }
    agui_testkit::stores::check_thread_store(stores[0].as_ref().unwrap()).await;
}

/// Asks for a payment with a new reference after each message of the user's.
fn script(prompt: &Prompt) -> Reply {
    static REFERENCES: AtomicUsize = AtomicUsize::new(0);
    let reply = Reply::new().paced(100, Duration::from_millis(6));
    if !prompt.results().is_empty() {
        return reply.text("Done.");
    }
    let arguments = json!({ "reference": REFERENCES.fetch_add(1, Ordering::Relaxed).to_string() });
    reply.call_with_id("call_0", "pay", arguments.to_string())
}

/// What the tabs have been told between them.
#[derive(Default)]
struct Witness {
    /// By thread: messages that must be in the store from now on.
    promised: BTreeMap<String, Vec<Message>>,
    approved: HashSet<String>,
    statuses: BTreeMap<u16, usize>,
}

/// Loads the thread as a tab would, and approves what it waits for, or else says something.
async fn take_turn(
    http: &reqwest::Client,
    url: &str,
    id: &str,
    witness: &RefCell<Witness>,
) -> reqwest::Result<()> {
    static MESSAGES: AtomicUsize = AtomicUsize::new(0);
    let response = http.get(format!("{url}threads/{id}")).send().await?;
    let saved: SavedThread = match response.status().as_u16() {
        404 => SavedThread::new(id),
        _ => serde_json::from_str(&response.text().await?).unwrap(),
    };
    let mut input: RunInput = saved.conversation().to_input(id, "run");
    let mut promised = Vec::new();
    match saved.interrupts.first() {
        Some(asked) => input.resume = Some(vec![Resume::approval(&asked.id, true)]),
        None => promised
            .push(Message::user(MESSAGES.fetch_add(1, Ordering::Relaxed).to_string(), "Pay.")),
    }
    input.messages.extend(promised.clone());
    let request = http.post(format!("{url}agent")).header("content-type", "application/json");
    let response = request.body(input.to_json()).send().await?;
    *witness.borrow_mut().statuses.entry(response.status().as_u16()).or_default() += 1;
    if response.status() != 200 {
        return Ok(());
    }
    for answer in input.resume.iter().flatten() {
        assert!(
            witness.borrow_mut().approved.insert(answer.interrupt_id.to_string()),
            "answered twice"
        );
    }
    let mut run = RunDecoder::from(Consumer::new());
    run.push(&response.bytes().await.unwrap_or_default());
    let report = run.finish();
    if report.ending != Ending::Truncated {
        assert!(
            !matches!(report.ending, Ending::Failed(_) | Ending::Rejected(_)),
            "{}",
            report.ending
        );
        promised.extend_from_slice(report.conversation.messages());
    }
    witness.borrow_mut().promised.entry(id.into()).or_default().extend(promised);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn racing_turns_lose_no_message_and_pay_nothing_twice() {
    let (server, model) = (PostgresServer::start(), model::serve(script).await.unwrap());
    let store = Postgres::connect(&server.url).await.unwrap();
    sqlx::query("CREATE TABLE payments (reference TEXT)").execute(store.pool()).await.unwrap();
    let replica = async || {
        let (process, url) =
            spawn_server(Command::new(env!("CARGO_BIN_EXE_bank")).args([&server.url, &model]))
                .await;
        (process, reqwest::Url::parse(&url).unwrap().port().unwrap())
    };
    let mut replicas = [replica().await, replica().await];
    let front =
        Balancer::start(&[replicas[0].1, replicas[1].1], u64::MAX - 1..u64::MAX, seed()).await;
    let url = format!("http://127.0.0.1:{}/", front.port);
    let http = reqwest::Client::builder().pool_max_idle_per_host(0).build().unwrap();

    let (witness, kills) = (RefCell::<Witness>::default(), Cell::new(0));
    let is_over = || witness.borrow().statuses.get(&200) >= Some(&RUNS);
    let tab = async |number: usize| {
        while !is_over() {
            // An error means that its replica was killed.
            _ = take_turn(&http, &url, &(number % THREADS).to_string(), &witness).await;
        }
    };
    let killer = async {
        let mut random = StdRng::seed_from_u64(seed());
        while !is_over() {
            sleep(Duration::from_millis(random.random_range(1000..5000))).await;
            let victim = &mut replicas[random.random_range(0..2)];
            victim.0.kill().await.unwrap();
            *victim = replica().await;
            front.route_to(&[replicas[0].1, replicas[1].1]);
            kills.set(kills.get() + 1);
        }
    };
    tokio::join!(join_all((0..THREADS * TABS).map(tab)), killer);

    let Witness { promised, approved, statuses } = witness.into_inner();
    let (threads, mut lost_runs) = (Threads::new(store.clone(), |_| Some("owner")), 0);
    for (id, messages) in &promised {
        let saved = threads.load("owner", id).await.unwrap().unwrap();
        for message in messages {
            assert!(
                saved.messages.iter().any(|saved| saved.message == *message),
                "{message:?} is gone"
            );
        }
        lost_runs += saved.runs.iter().filter(|run| run.error.is_some()).count();
    }
    let count = sqlx::query_as("SELECT count(*), count(DISTINCT reference) FROM payments");
    let (payments, references): (i64, i64) = count.fetch_one(store.pool()).await.unwrap();
    println!("{statuses:?}, {} kills, {lost_runs} runs lost, {payments} payments", kills.get());
    assert_eq!(payments, references);
    assert!(payments > 100 && approved.len() > 100 && lost_runs > 0 && statuses[&409] > 200);
    assert_eq!(statuses.len(), 2);
}
