//! Runs over a WebSocket, one after another. `docs/transports.md` has the framing.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{SinkExt, StreamExt};
use http::header::{HOST, ORIGIN, UPGRADE};
use http::request::Parts;
use http::{Method, Request, StatusCode};
use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper_util::rt::TokioIo;
use tokio::time::{Instant, MissedTickBehavior, interval_at, timeout};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::server::create_response;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{self, Message, Utf8Bytes};

use super::encoding::{LINES, error_line, payloads};
use super::host::Host;
use super::response::{Refusal, Response, ResponseBody};
use crate::session::{Session, Taken};

/// An endpoint's WebSockets.
pub(crate) struct Sockets {
    pub host: Host,
    #[cfg(feature = "resume")]
    pub resumable: Option<super::resume::Resumable>,
}

pub(crate) fn is_requested(head: &Parts) -> bool {
    let upgrade = head.headers.get(UPGRADE);
    is_http2_request(head)
        || upgrade.is_some_and(|name| name.as_bytes().eq_ignore_ascii_case(b"websocket"))
}

fn is_http2_request(head: &Parts) -> bool {
    let protocol = head.extensions.get::<hyper::ext::Protocol>();
    head.method == Method::CONNECT
        && protocol.is_some_and(|protocol| protocol.as_str() == "websocket")
}

/// Browsers let any page open a WebSocket, with the user's cookies, so the server must check.
pub(crate) fn check_origin(head: &Parts, other_origins: &[String]) -> Result<(), Refusal> {
    let Some(origin) = head.headers.get(ORIGIN) else { return Ok(()) };
    let origin = origin.to_str().unwrap_or_default();
    let own_host = match head.headers.get(HOST) {
        Some(host) => host.to_str().ok(),
        None => head.uri.authority().map(|host| host.as_str()),
    };
    let is_own = match (origin.split_once("://"), own_host) {
        (Some((_, theirs)), Some(ours)) => theirs.eq_ignore_ascii_case(ours),
        _ => false,
    };
    if is_own || other_origins.iter().any(|allowed| allowed == origin) {
        return Ok(());
    }
    Err(Refusal::new(StatusCode::FORBIDDEN, "this origin may not open a WebSocket"))
}

impl Sockets {
    /// Answers the handshake, and serves the socket in a task of its own.
    pub fn accept(self, mut head: Parts) -> Result<Response, Refusal> {
        let Some(upgrade) = head.extensions.remove::<OnUpgrade>() else {
            return Err(Refusal::new(
                StatusCode::UPGRADE_REQUIRED,
                "this connection cannot be upgraded",
            ));
        };
        let response = if is_http2_request(&head) {
            http::Response::new(())
        } else {
            create_response(&Request::from_parts(head.clone(), ()))
                .map_err(|error| Refusal::new(StatusCode::BAD_REQUEST, error))?
        };
        #[cfg_attr(not(feature = "resume"), expect(unused_mut))]
        let mut response = response.map(|()| ResponseBody::empty());
        #[cfg(feature = "resume")]
        if self.resumable.is_some() {
            response.headers_mut().insert("agui-resumable", http::HeaderValue::from_static("true"));
        }

        let limit = Some(self.host.max_request_size);
        let config = WebSocketConfig::default()
            .max_message_size(limit)
            .max_frame_size(limit)
            .read_buffer_size(4 << 10);
        tokio::spawn(async move {
            let Ok(upgraded) = upgrade.await else { return };
            let socket = WebSocketStream::from_raw_socket(
                TokioIo::new(upgraded),
                Role::Server,
                Some(config),
            )
            .await;
            let connection = Connection { socket, sockets: self, head, run: None, waiting: None };
            let Err(closed) = connection.serve().await;
            tracing::debug!(?closed, "a WebSocket closed");
        });
        Ok(response)
    }

    async fn start(&self, input: agui_core::RunInput, head: Parts) -> Result<Running, Refusal> {
        #[cfg(feature = "resume")]
        if let Some(resumable) = &self.resumable {
            let recorded = resumable.record(&self.host, input, head).await?;
            let token = format!(
                "{{\"type\":\"RESUME_TOKEN\",\"token\":\"{}\"}}\n",
                recorded.token.simple()
            );
            let lines = stream::iter([token.into()]).chain(recorded.viewer.into_lines());
            return Ok(Running { session: recorded.session, lines: lines.boxed() });
        }
        let output =
            self.host.start(input, head, LINES.encoder(&*self.host.dialect, self.host.limits()))?;
        let session = output.0.clone();
        let lines = stream::poll_fn(move |cx| {
            output.poll_take(cx).map(|taken| match taken {
                Taken::Bytes { bytes, .. } => Some(bytes),
                Taken::Stalled | Taken::End => None,
            })
        });
        Ok(Running { session, lines: lines.boxed() })
    }
}

struct Connection {
    socket: WebSocketStream<TokioIo<Upgraded>>,
    sockets: Sockets,
    head: Parts,
    run: Option<Running>,
    /// An input that came before the last run's finish hook had returned.
    waiting: Option<Waiting>,
}

struct Running {
    session: Arc<Session>,
    /// Dropping it leaves the run, which stops one that is not resumable.
    lines: BoxStream<'static, Bytes>,
}

struct Waiting {
    input: Utf8Bytes,
    is_cancelled: bool,
}

/// Why a connection ended.
#[derive(Debug)]
#[expect(dead_code, reason = "the fields are read by `Debug`, for the log")]
enum Closed {
    ByClient,
    ByServer(String),
    Unresponsive,
    Broken(tungstenite::Error),
}

impl Connection {
    async fn serve(mut self) -> Result<std::convert::Infallible, Closed> {
        let settings = self.sockets.host.launcher.settings;
        let mut pings = interval_at(Instant::now() + settings.heartbeat, settings.heartbeat);
        pings.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut unanswered_since = None;
        loop {
            if self.run.is_none()
                && let Some(waiting) = self.waiting.take()
            {
                self.start(waiting).await?;
            }
            let is_running = self.run.is_some();
            tokio::select! {
                lines = async { self.run.as_mut()?.lines.next().await }, if is_running => match lines {
                    Some(lines) => self.send_lines(&lines).await?,
                    None => self.run = None,
                },
                message = self.socket.next() => {
                    unanswered_since = None;
                    self.receive(message.ok_or(Closed::ByClient)?.map_err(Closed::Broken)?).await?;
                }
                _ = pings.tick() => {
                    if unanswered_since.get_or_insert_with(Instant::now).elapsed() > settings.stall_timeout {
                        return Err(Closed::Unresponsive);
                    }
                    self.send(vec![Message::Ping(Bytes::new())]).await?;
                }
                () = self.sockets.host.launcher.runs.closed(), if !is_running => {
                    return Err(self.close(CloseCode::Away, Refusal::shutting_down().message()).await);
                }
            }
        }
    }

    async fn receive(&mut self, message: Message) -> Result<(), Closed> {
        match message {
            Message::Text(text) if is_cancel(&text) => {
                if let Some(waiting) = &mut self.waiting {
                    waiting.is_cancelled = true;
                } else if let Some(run) = &self.run {
                    run.session.cancel();
                }
            }
            Message::Text(_) if self.waiting.is_some() => {
                return Err(self.close(CloseCode::Policy, "an input is already waiting").await);
            }
            Message::Text(input) => self.waiting = Some(Waiting { input, is_cancelled: false }),
            Message::Binary(_) => {
                return Err(self.close(CloseCode::Unsupported, "messages are text").await);
            }
            Message::Close(_) => self.run = None,
            Message::Ping(_) | Message::Pong(_) | Message::Frame(_) => {}
        }
        Ok(())
    }

    async fn start(&mut self, waiting: Waiting) -> Result<(), Closed> {
        let input = match self.sockets.host.parse_input(&waiting.input) {
            Ok(input) => input,
            Err(violation) => {
                let line = error_line(
                    &*self.sockets.host.dialect,
                    "INVALID_INPUT",
                    &violation.to_string(),
                );
                return self.send_lines(&line).await;
            }
        };
        let run = match self.sockets.start(input, self.head.clone()).await {
            Ok(run) => run,
            Err(refusal) => return Err(self.close(CloseCode::Away, refusal.message()).await),
        };
        if waiting.is_cancelled {
            run.session.cancel();
        }
        self.run = Some(run);
        Ok(())
    }

    async fn send_lines(&mut self, lines: &Bytes) -> Result<(), Closed> {
        let mut messages = Vec::new();
        for payload in payloads(lines) {
            let text = Utf8Bytes::try_from(lines.slice_ref(payload));
            messages.push(Message::Text(text.map_err(|error| Closed::Broken(error.into()))?));
        }
        self.send(messages).await
    }

    async fn send(&mut self, messages: Vec<Message>) -> Result<(), Closed> {
        let stall_timeout = self.sockets.host.launcher.settings.stall_timeout;
        let write = async {
            for message in messages {
                self.socket.feed(message).await?;
            }
            self.socket.flush().await
        };
        match timeout(stall_timeout, write).await {
            Ok(written) => written.map_err(Closed::Broken),
            Err(_) => Err(Closed::Unresponsive),
        }
    }

    async fn close(&mut self, code: CloseCode, reason: &str) -> Closed {
        let frame = CloseFrame { code, reason: reason.into() };
        match self.send(vec![Message::Close(Some(frame))]).await {
            Ok(()) => Closed::ByServer(reason.into()),
            Err(closed) => closed,
        }
    }
}

/// Only a short message is parsed, since a long one is an input.
fn is_cancel(text: &str) -> bool {
    text.len() < 100
        && serde_json::from_str::<serde_json::Value>(text)
            .is_ok_and(|message| message["type"] == "CANCEL")
}
