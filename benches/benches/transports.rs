//! Our server to our client on each transport. Set `REDIS_URL` to include Redis.

use std::time::{Duration, Instant};

use agui_client::Client;
use agui_core::RunInput;
use agui_server::{Endpoint, Resumable, Run};

const BURST: usize = 100_000;
const PACED: usize = 500;

/// A burst of deltas, or paced ones that each say when they were written.
fn endpoint(epoch: Instant) -> Endpoint {
    Endpoint::new(move |input: RunInput, run: Run| async move {
        let mut text = run.text().await?;
        if input.messages[0].text() == "burst" {
            for _ in 0..BURST {
                text.push(" token").await?;
            }
        } else {
            for _ in 0..PACED {
                text.push(epoch.elapsed().as_micros().to_string()).await?;
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
        }
        Ok(())
    })
}

async fn measure(name: &str, endpoint: Endpoint, configure: fn(Client) -> Client, epoch: Instant) {
    let listener = agui_server::listen("127.0.0.1:0").await.unwrap();
    let client =
        configure(Client::new(format!("http://{}/", listener.local_addr().unwrap())).unwrap());
    tokio::spawn(
        axum::serve(listener, axum::Router::new().fallback_service(endpoint)).into_future(),
    );

    let mut times = Vec::new();
    for _ in 0..11 {
        let (mut thread, start) = (client.thread(), Instant::now());
        assert!(thread.send("burst").await.unwrap().finish().await.ending.is_success());
        times.push(start.elapsed());
        assert_eq!(thread.conversation().messages()[1].text().len(), BURST * " token".len());
    }
    let (mut thread, mut delays) = (client.thread(), Vec::new());
    let mut run = thread.send("paced").await.unwrap();
    while let Some(event) = run.next().await {
        delays.extend(
            event
                .unwrap()
                .delta()
                .map(|written| epoch.elapsed().as_micros() - written.parse::<u128>().unwrap()),
        );
    }
    times.sort();
    delays.sort();
    let rate = BURST as f64 / times[times.len() / 2].as_secs_f64() / 1e6;
    println!(
        "{name:22}{rate:5.1} million events/s   delay: median {} µs, p99 {} µs",
        delays[PACED / 2],
        delays[PACED * 99 / 100]
    );
}

#[tokio::main]
async fn main() {
    let epoch = Instant::now();
    let plain = |client| client;
    measure("SSE", endpoint(epoch), plain, epoch).await;
    measure("protobuf", endpoint(epoch).protobuf(), Client::protobuf, epoch).await;
    measure("WebSocket", endpoint(epoch).websocket([]), Client::websocket, epoch).await;
    measure(
        "resumable, in memory",
        endpoint(epoch).resumable(Resumable::in_memory()),
        plain,
        epoch,
    )
    .await;
    match std::env::var("REDIS_URL") {
        Ok(url) => {
            let log = Resumable::redis(redis::Client::open(url).unwrap())
                .retention(Duration::from_secs(5));
            measure("resumable, in Redis", endpoint(epoch).resumable(log), plain, epoch).await;
        }
        Err(_) => println!("Redis was left out, since REDIS_URL is not set."),
    }
}
