//! How fast a disconnect stops an agent, what an open stream costs, and whether runs leak.
//!
//! It needs Linux, for `/proc`, and a limit on open files above 11,000. Set `REDIS_URL` to include
//! the viewers of resumable runs.

use std::convert::Infallible;
use std::future::pending;
use std::time::{Duration, Instant};

use agui_benches::http::{discard, post, read_until};
use agui_benches::process::Process;
use agui_server::{AgentError, Endpoint, Resumable, Run};
use axum::body::Body;
use axum::{Router, routing};
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::sync::mpsc;

const TOKEN: &str = "first token";

#[tokio::main]
async fn main() {
    match std::env::args().nth(1).as_deref() {
        Some("server") => serve().await,
        Some("--bench") => {
            stop_latency().await;
            open_streams().await;
            many_runs().await;
            match std::env::var("REDIS_URL") {
                Ok(url) => viewers(&url).await,
                Err(_) => println!("Viewers were left out, since REDIS_URL is not set."),
            }
        }
        _ => println!("run it with `cargo bench -p agui-benches --bench load`"),
    }
}

async fn wait_after_a_token(run: Run) -> Result<(), AgentError> {
    run.text().await?.push(TOKEN).await?;
    pending().await
}

async fn stop_latency() {
    struct Stopwatch(mpsc::UnboundedSender<Instant>);
    impl Drop for Stopwatch {
        fn drop(&mut self) {
            self.0.send(Instant::now()).unwrap();
        }
    }
    let (sender, mut stops) = mpsc::unbounded_channel();
    let endpoint = agui_server::endpoint(move |_, run| {
        let stopwatch = Stopwatch(sender.clone());
        async move {
            let _held = stopwatch;
            wait_after_a_token(run).await
        }
    });
    let listener = agui_server::listen("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, Router::new().route("/", endpoint)).into_future());

    let mut latencies = Vec::new();
    for _ in 0..2000 {
        let mut socket = post(address, "/").await;
        read_until(&mut socket, TOKEN).await;
        tokio::time::sleep(Duration::from_millis(1)).await;
        let left_at = Instant::now();
        drop(socket);
        latencies.push(stops.recv().await.unwrap() - left_at);
    }
    latencies.sort();
    let [median, p99, worst] = [1000, 1980, 1999].map(|rank| latencies[rank]);
    println!(
        "disconnect to agent stopped, 2,000 idle runs: median {median:?}, p99 {p99:?}, worst {worst:?}"
    );
}

async fn open_streams() {
    const STREAMS: usize = 10_000;
    let mut each = Vec::new();
    for path in ["/bare", "/waits", "/waits-with-hook"] {
        let server = Process::again(&["server"]);
        read_until(&mut post(server.address, path).await, TOKEN).await;
        let (before, mut sockets) = (server.resident_kib(), Vec::new());
        for _ in 0..STREAMS {
            let mut socket = post(server.address, path).await;
            read_until(&mut socket, TOKEN).await;
            sockets.push(socket);
        }
        each.push((server.resident_kib() - before) / STREAMS as f64);
    }
    let (bare, ours, hooked) = (each[0], each[1] - each[0], each[2] - each[0]);
    println!(
        "10,000 open streams: {bare:.1} KiB each for the connection, {ours:.1} KiB more for a run, {hooked:.1} with a hook"
    );
}

async fn many_runs() {
    let server = Process::again(&["server"]);
    let mut sizes = Vec::new();
    for _ in 0..10 {
        let worker = |_| async {
            for _ in 0..500 {
                discard(post(server.address, "/ends").await).await;
                read_until(&mut post(server.address, "/waits-with-hook").await, TOKEN).await;
            }
        };
        join_all((0..10).map(worker)).await;
        sizes.push(server.resident_kib());
    }
    println!("resident KiB after each 10,000 of 100,000 runs, half of them aborted: {sizes:?}");
}

/// The runs are on one replica, and their viewers on another.
async fn viewers(redis_url: &str) {
    const RUNS: usize = 1000;
    const VIEWERS: usize = 10_000;
    let (owner, other) = (Process::again(&["server"]), Process::again(&["server"]));
    let mut runs = Vec::new();
    for _ in 0..RUNS {
        let mut socket = post(owner.address, "/resumable").await;
        let response = read_until(&mut socket, TOKEN).await;
        let (_, token) = response.split_once("agui-resume-token: ").unwrap();
        runs.push((socket, token[..32].to_owned()));
    }
    let (before, mut sockets) = (other.resident_kib(), Vec::new());
    for (_, token) in runs.iter().cycle().take(VIEWERS) {
        let mut socket = TcpStream::connect(other.address).await.unwrap();
        let request = format!("GET /resumable?resume={token} HTTP/1.1\r\nhost: bench\r\n\r\n");
        socket.write_all(request.as_bytes()).await.unwrap();
        read_until(&mut socket, TOKEN).await;
        sockets.push(socket);
    }
    tokio::time::sleep(Duration::from_secs(20)).await;
    for socket in &mut sockets {
        read_until(socket, " more").await;
    }
    let each = (other.resident_kib() - before) / VIEWERS as f64;
    let mut redis = redis::Client::open(redis_url).unwrap();
    let clients: String = redis::cmd("CLIENT").arg("LIST").query(&mut redis).unwrap();
    let connections = clients.lines().count() - 1;
    println!(
        "10,000 viewers of 1,000 runs: {each:.1} KiB each, {connections} connections to Redis"
    );
}

async fn serve() {
    let bare = async |_: String| {
        Body::from_stream(stream::iter([Ok::<_, Infallible>(TOKEN)]).chain(stream::pending()))
    };
    let waits = Endpoint::new(|_, run| wait_after_a_token(run));
    let ends = Endpoint::new(|_, run| async move { run.say(TOKEN).await });
    let mut app = Router::new()
        .route("/bare", routing::post(bare))
        .route_service("/waits", waits.clone())
        .route_service("/waits-with-hook", waits.on_finish(async |_| ()))
        .route_service("/ends", ends.on_finish(async |_| ()));
    if let Ok(url) = std::env::var("REDIS_URL") {
        let trickles = Endpoint::new(|_, run: Run| async move {
            let mut text = run.text().await?;
            text.push(TOKEN).await?;
            loop {
                tokio::time::sleep(Duration::from_secs(1)).await;
                text.push(" more").await?;
            }
        });
        let log = Resumable::redis(redis::Client::open(url).unwrap());
        app = app.route_service("/resumable", trickles.resumable(log));
    }
    let listener = agui_server::listen("127.0.0.1:0").await.unwrap();
    println!("{}", listener.local_addr().unwrap());
    axum::serve(listener, app).await.unwrap();
}
