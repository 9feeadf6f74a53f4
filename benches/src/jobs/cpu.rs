//! The CPU time that a server takes, its kernel's included. The answer is the text of each stream.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use agui_core::{Event, ToJson};
use axum::Router;
use bytes::Bytes;
use futures_util::future::join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::serve::{self, Script};
use crate::http::{self, Server};
use crate::race::{Answer, Contestant};

/// How many requests one run of [`requests`] makes.
pub const REQUESTS: usize = 50;

fn script(deltas: usize, pause: Option<Duration>) -> Script {
    Script { deltas: (0..deltas).map(|index| format!(" word{index}")).collect(), pause }
}

fn timed(
    name: &'static str,
    server: Server,
    run: impl Fn(&Server, &mut Answer) + 'static,
) -> Contestant<'static> {
    let server = Rc::new(server);
    let clocked = server.clone();
    Contestant::new(name, move |answer| run(&server, answer)).timed_by(move || clocked.cpu_time())
}

/// Each request has `body`, and gets ten deltas, on a connection that is kept open.
pub fn requests(body: &str, has_hook: bool) -> Vec<Contestant<'static>> {
    let mut endpoint = serve::ours(script(10, None));
    if has_hook {
        endpoint = endpoint.on_finish(async |finished| drop(std::hint::black_box(finished)));
    }
    let apps = [
        ("agui", Router::new().route_service("/", endpoint)),
        ("axum", serve::plain_axum(script(10, None))),
    ];
    let contestant = |(name, app)| {
        let (body, client) = (Bytes::from(body.to_owned()), http::client());
        timed(name, Server::start(app), move |server, answer| {
            for _ in 0..REQUESTS {
                serve::add_deltas(&server.block_on(server.fetch(&client, body.clone())), answer);
            }
        })
    };
    apps.map(contestant).into()
}

/// Each of `streams` gets `tokens` deltas, 50 in a second.
pub fn paced(streams: usize, tokens: usize) -> Vec<Contestant<'static>> {
    let script = script(tokens, Some(Duration::from_millis(20)));
    let servers = [
        ("agui", Server::start(Router::new().route_service("/", serve::ours(script.clone())))),
        ("axum", Server::start(serve::plain_axum(script.clone()))),
        ("bare-write", bare_writes(&script)),
    ];
    let run = move |server: &Server, answer: &mut Answer| {
        if answer.is_checked() {
            serve::add_deltas(
                &server.block_on(server.fetch(&http::client(), http::INPUT.into())),
                answer,
            );
            return;
        }
        let read = |_| async { http::discard(http::post(server.address(), "/").await).await };
        server.block_on(join_all((0..streams).map(read)));
    };
    servers.map(|(name, server)| timed(name, server, run)).into()
}

/// The floor: no HTTP library, and one write of bytes that are ready for each token.
fn bare_writes(script: &Script) -> Server {
    let frame = |event: Event| format!("data: {}\n\n", event.to_json());
    let id = serve::MESSAGE_ID;
    let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n";
    let mut writes = vec![
        head.to_owned()
            + &frame(Event::run_started("t", "r"))
            + &frame(Event::text_message_start(id)),
    ];
    writes.extend(script.deltas.iter().map(|delta| frame(Event::text_message_content(id, delta))));
    writes.push(frame(Event::text_message_end(id)) + &frame(Event::run_finished("t", "r")));
    let (writes, pause) = (Arc::<[String]>::from(writes), script.pause.unwrap_or_default());

    let answer = async move |mut socket: TcpStream, writes: Arc<[String]>| {
        let mut request = Vec::with_capacity(1024);
        while !request.ends_with(http::INPUT.as_bytes()) {
            assert_ne!(socket.read_buf(&mut request).await.unwrap(), 0);
        }
        socket.set_nodelay(true).unwrap();
        for (index, write) in writes.iter().enumerate() {
            if (1..writes.len() - 1).contains(&index) {
                tokio::time::sleep(pause).await;
            }
            socket.write_all(write.as_bytes()).await.unwrap();
        }
    };
    Server::start_with(async || {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let writes = writes.clone();
                tokio::spawn(async move { answer(socket, writes).await });
            }
        });
        address
    })
}
