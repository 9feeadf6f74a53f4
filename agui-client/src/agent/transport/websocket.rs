//! Runs over a WebSocket, which is kept for the next.

use std::io;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use agui_core::{Rule, RunId, Violation};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{SinkExt, StreamExt};
use parking_lot::Mutex;
use reqwest::Upgraded;
use reqwest::header::{
    CONNECTION, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_VERSION, UPGRADE,
};
use serde_json::Value;
use tokio::time::timeout;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{self, Message, Utf8Bytes};

use super::{Flow, STOP_TIMEOUT, Started, Transport};
use crate::agent::dialect::{Dialect, Ended};
use crate::agent::remote::Remote;
use crate::error::Error;
use crate::exchange;

/// The socket between runs.
pub(crate) type Idle = Arc<Mutex<Option<Socket>>>;

pub(crate) struct Socket {
    stream: WebSocketStream<Upgraded>,
    /// The server keeps its runs, and sends a token before the first event of each.
    is_resumable: bool,
}

struct Running {
    /// `None` once the run has ended and the socket is idle again.
    socket: Option<Socket>,
    /// An event that came where a token was expected.
    early: Option<Utf8Bytes>,
    idle: Idle,
    dialect: Dialect,
    run_id: RunId,
}

pub(crate) async fn start(
    remote: &Remote,
    idle: &Idle,
    json: String,
    dialect: Dialect,
    run_id: &RunId,
) -> Result<Started, Error> {
    let mut socket = match take_if_alive(idle).await {
        Some(socket) => socket,
        None => connect(remote).await?,
    };
    socket.stream.send(Message::text(json)).await.map_err(broken)?;

    let (mut resume_token, mut early) = (None, None);
    if socket.is_resumable {
        let first = timeout(remote.idle_timeout, socket.next_text()).await;
        let first = first.map_err(|_| Error::Idle(remote.idle_timeout))??;
        let message: Value = serde_json::from_str(&first).unwrap_or_default();
        match message["token"].as_str() {
            Some(token) if message["type"] == "RESUME_TOKEN" => resume_token = Some(token.into()),
            _ => early = Some(first),
        }
    }
    let running = Running {
        socket: Some(socket),
        early,
        idle: idle.clone(),
        dialect,
        run_id: run_id.clone(),
    };
    Ok(Started { transport: Box::new(running), resume_token })
}

/// The server may have dropped an idle socket, and an input must not be sent twice to find out.
async fn take_if_alive(idle: &Idle) -> Option<Socket> {
    let mut socket = idle.lock().take()?;
    let ping = async {
        socket.stream.send(Message::Ping(Bytes::new())).await.ok()?;
        while !socket.stream.next().await?.ok()?.is_pong() {}
        Some(())
    };
    timeout(STOP_TIMEOUT, ping).await.ok()??;
    Some(socket)
}

/// Through reqwest, so that its TLS, proxy and headers apply.
async fn connect(remote: &Remote) -> Result<Socket, Error> {
    let key = generate_key();
    let request = remote
        .http1_get()?
        .header(CONNECTION, "upgrade")
        .header(UPGRADE, "websocket")
        .header(SEC_WEBSOCKET_VERSION, "13")
        .header(SEC_WEBSOCKET_KEY, &key);
    let response =
        exchange::accepted(remote.with_credentials(request), remote.idle_timeout).await?;
    let accept = response.headers().get(SEC_WEBSOCKET_ACCEPT);
    if accept.is_none_or(|accept| *accept != derive_accept_key(key.as_bytes())) {
        let body = "it is not a WebSocket".into();
        return Err(Error::Status { status: response.status(), body, retry_after: None });
    }
    let is_resumable = response.headers().contains_key("agui-resumable");
    let limit = Some(remote.limits.event_size);
    let config = WebSocketConfig::default()
        .max_message_size(limit)
        .max_frame_size(limit)
        .read_buffer_size(8 << 10);
    let stream =
        WebSocketStream::from_raw_socket(response.upgrade().await?, Role::Client, Some(config))
            .await;
    Ok(Socket { stream, is_resumable })
}

impl Socket {
    async fn next_text(&mut self) -> Result<Utf8Bytes, Error> {
        while let Some(message) = self.stream.next().await {
            if let Some(text) = text_of(message)? {
                return Ok(text);
            }
        }
        Err(Error::Truncated)
    }
}

/// Gives `None` for a ping and the like.
fn text_of(message: Result<Message, tungstenite::Error>) -> Result<Option<Utf8Bytes>, Error> {
    match message.map_err(broken)? {
        Message::Text(json) => Ok(Some(json)),
        Message::Close(Some(close)) => {
            Err(broken(io::Error::other(format!("the server closed the socket: {close:?}")).into()))
        }
        _ => Ok(None),
    }
}

impl Transport for Running {
    fn poll_payloads(
        &mut self,
        cx: &mut Context<'_>,
        each: &mut dyn FnMut(&str),
    ) -> Poll<Result<Flow, Error>> {
        if let Some(json) = self.early.take() {
            each(&json);
            return Poll::Ready(Ok(Flow::Open));
        }
        // One message at a time, so that nothing is taken from the socket past the run's end.
        let Some(socket) = &mut self.socket else { return Poll::Ready(Ok(Flow::Closed)) };
        let Some(message) = ready!(socket.stream.poll_next_unpin(cx)) else {
            return Poll::Ready(Ok(Flow::Closed));
        };
        if let Some(json) = text_of(message)? {
            each(&json);
        }
        Poll::Ready(Ok(Flow::Open))
    }

    fn note_run_ended(&mut self) {
        if let Some(socket) = self.socket.take() {
            *self.idle.lock() = Some(socket);
        }
    }

    /// The socket can carry another run only if it is read to the end of this one.
    fn stop(self: Box<Self>) -> Option<BoxFuture<'static, ()>> {
        let Self { socket, idle, dialect, run_id, .. } = *self;
        let mut socket = socket?;
        let cancel = async move {
            socket.stream.send(Message::text(r#"{"type":"CANCEL"}"#)).await.map_err(broken)?;
            loop {
                match dialect.ending(&socket.next_text().await?, &run_id) {
                    Some(Ended::Finished) => break,
                    // It may be the end of a replayed run, with more to come.
                    Some(Ended::Failed) => return Ok(()),
                    None => {}
                }
            }
            *idle.lock() = Some(socket);
            Ok::<_, Error>(())
        };
        Some(Box::pin(async move { _ = timeout(STOP_TIMEOUT, cancel).await }))
    }
}

fn broken(error: tungstenite::Error) -> Error {
    match error {
        tungstenite::Error::Capacity(error) => {
            Violation::new(Rule::EventTooLarge, "", error).into()
        }
        error => Error::Transport(Arc::new(error)),
    }
}
