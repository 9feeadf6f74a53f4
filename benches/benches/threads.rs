//! What saving threads costs, and the whole server beside Pydantic AI's, which `interop/run` installs.

use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use agui_agent::{Agent, Model};
use agui_benches::http::serve;
use agui_benches::process::Process;
use agui_client::{Client, Thread};
use agui_core::Event;
use agui_server::threads::{Sqlite, ThreadKey, ThreadStore};
use agui_server::{Endpoint, Resumable, Threads};
use agui_testkit::model::{self, Reply};
use axum::Router;
use futures_util::future::join_all;

const STREAMS: usize = 20;
const TOKENS: usize = 500;

#[tokio::main]
async fn main() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    match &Vec::from_iter(std::env::args().skip(1))[..] {
        [role, model, file, log] if role == "server" => {
            drop(folder);
            let threads = Threads::new(Sqlite::open(file).await.unwrap(), |_| Some("owner"));
            let mut endpoint =
                Agent::new(Model::llama_cpp("m").base_url(model)).endpoint().threads(&threads);
            if log == "resumable" {
                endpoint = endpoint.resumable(Resumable::in_memory());
            }
            println!("{}", serve(Router::new().fallback_service(endpoint)).await);
            std::future::pending().await
        }
        [flag] if flag == "--bench" => {
            first_token(&folder.path().join("latency.sqlite")).await;
            cpu_for_each_token(folder.path()).await;
        }
        _ => println!("run it with `cargo bench -p agui-benches --bench threads`"),
    }
}

fn client_of(address: SocketAddr) -> Client {
    Client::new(format!("http://{address}/")).unwrap()
}

/// Takes a turn, and returns the time to its first token.
async fn turn(thread: &mut Thread) -> Duration {
    let start = Instant::now();
    let mut run =
        thread.send("And what else is there to see in Rome, on a day of rain?").await.unwrap();
    while !matches!(run.next().await.unwrap().unwrap(), Event::TextMessageContent(_)) {}
    let time = start.elapsed();
    assert!(run.finish().await.ending.is_success());
    time
}

async fn first_token(file: &Path) {
    const TURNS: usize = 5;
    let store = Sqlite::open(file).await.unwrap();
    let plain = Endpoint::new(|_, run| async move { run.say("A museum. ".repeat(40)).await });
    let saved = plain.clone().threads(&Threads::new(store.clone(), |_| Some("owner")));
    let plain = client_of(serve(Router::new().fallback_service(plain)).await);
    let saved = client_of(serve(Router::new().fallback_service(saved)).await);
    for (messages, threads) in [(10, 100), (100, 20), (1000, 10)] {
        let (mut times, mut written) = ([Vec::new(), Vec::new()], 0);
        for _ in 0..threads {
            let mut both = [plain.thread(), saved.thread()];
            for done in 0..messages / 2 + TURNS {
                for (thread, times) in both.iter_mut().zip(&mut times) {
                    let time = turn(thread).await;
                    times.extend((done >= messages / 2).then_some(time));
                }
            }
            let key = ThreadKey { owner: "owner".into(), id: both[1].id().to_string() };
            let records = store.load(&key, 0).await.unwrap().unwrap().records;
            written = records.iter().rev().take(2).map(String::len).sum();
        }
        let [without, with] = times.map(|mut times| {
            times.sort();
            times[times.len() / 2]
        });
        println!(
            "{messages} messages: first token after {without:.2?} without a store and {with:.2?} with \
             SQLite, at the median; a turn writes {written} bytes"
        );
    }
}

/// Words of five characters, each of which the model sends as one token.
fn long_answer() -> String {
    String::from_iter((0..TOKENS).map(|index| format!(" w{index:03}")))
}

async fn cpu_for_each_token(folder: &Path) {
    let model =
        model::serve(|_| Reply::new().text(long_answer()).paced(5, Duration::from_millis(20)))
            .await
            .unwrap();
    let ours = |log| Process::again(&["server", &model, folder.join(log).to_str().unwrap(), log]);
    let interop = Path::new(env!("CARGO_MANIFEST_DIR")).join("../interop");
    let mut python = Command::new(interop.join(".venv/bin/python"));
    let servers = [
        ("agui with SQLite", ours("plain")),
        ("agui with SQLite, resumable", ours("resumable")),
        (
            "Pydantic AI",
            Process::start(python.arg(interop.join("python/pydantic_agent.py")).arg(&model)),
        ),
    ];
    let answer = long_answer();
    for (name, server) in &servers {
        let client = client_of(server.address);
        let one = async |_| {
            let mut thread = client.thread();
            turn(&mut thread).await;
            assert_eq!(thread.conversation().messages()[1].text(), answer);
        };
        one(0).await;
        let before = server.cpu_time();
        for _ in 0..2 {
            join_all((0..STREAMS).map(one)).await;
        }
        let each = (server.cpu_time() - before) / (2 * STREAMS * TOKENS) as u32;
        println!("{name}: {each:.1?} of CPU for each token, on {STREAMS} streams");
    }
}
