//! Runs over a WebSocket, one after another. `docs/transports.md` has the framing.

use axum::extract::FromRequestParts;
use axum::extract::ws::{CloseFrame, Message, Utf8Bytes, WebSocket, WebSocketUpgrade, close_code};
use axum::http::header::{HOST, ORIGIN, UPGRADE};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::SinkExt;
use http_body_util::BodyExt;
use tokio::time::{Instant, MissedTickBehavior, interval_at, timeout};

use crate::Endpoint;
use crate::body::RunBody;
use crate::outbox::{error_payload, payloads};
use crate::request::{Refusal, parse_input};

pub(crate) fn is_requested(head: &Parts) -> bool {
    head.method == Method::CONNECT
        || head
            .headers
            .get(UPGRADE)
            .is_some_and(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket"))
}

pub(crate) async fn accept(endpoint: Endpoint, mut head: Parts) -> Result<Response, Refusal> {
    // Browsers let any page open a WebSocket, with the user's cookies.
    if let Some(origin) = head.headers.get(ORIGIN).map(|origin| origin.to_str().unwrap_or_default())
    {
        let host = head
            .headers
            .get(HOST)
            .and_then(|host| host.to_str().ok())
            .or(head.uri.authority().map(|host| host.as_str()));
        let is_own = origin
            .split_once("://")
            .zip(host)
            .is_some_and(|((_, theirs), ours)| theirs.eq_ignore_ascii_case(ours));
        if !is_own
            && !endpoint
                .websocket_origins
                .iter()
                .flat_map(|origins| origins.iter())
                .any(|allowed| allowed == origin)
        {
            return Err(Refusal::new(
                StatusCode::FORBIDDEN,
                "this origin may not open a WebSocket",
            ));
        }
    }
    let upgrade = match WebSocketUpgrade::from_request_parts(&mut head, &()).await {
        Ok(upgrade) => upgrade,
        Err(rejection) => return Ok(rejection.into_response()),
    };
    let limit = endpoint.settings.max_request_size;
    let upgrade = upgrade.max_message_size(limit).max_frame_size(limit).read_buffer_size(4 << 10);
    Ok(upgrade.on_upgrade(async |socket| {
        _ = Connection { socket, endpoint, head, run: None, next: None }.serve().await
    }))
}

struct Connection {
    socket: WebSocket,
    endpoint: Endpoint,
    head: Parts,
    /// Dropping it stops the run.
    run: Option<RunBody>,
    /// An input that came while the last run's finish hook was at work, and whether it has been cancelled.
    next: Option<(Utf8Bytes, bool)>,
}

/// `None` ends the connection.
impl Connection {
    async fn serve(mut self) -> Option<()> {
        let settings = self.endpoint.settings;
        let mut pings = interval_at(Instant::now() + settings.heartbeat, settings.heartbeat);
        pings.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut pinged_at = None;
        loop {
            if let Some((input, is_cancelled)) = self.next.take_if(|_| self.run.is_none()) {
                self.start(&input).await?;
                self.run.iter().filter(|_| is_cancelled).for_each(|run| run.0.cancel());
            }
            let is_running = self.run.is_some();
            tokio::select! {
                frame = async { self.run.as_mut()?.frame().await }, if is_running => match frame {
                    Some(frame) => self.send(payloads(frame.ok()?.data_ref()?).map(Message::text)).await?,
                    None => self.run = None,
                },
                message = self.socket.recv() => {
                    pinged_at = None;
                    self.receive(message?.ok()?).await?;
                }
                _ = pings.tick() => {
                    if pinged_at.get_or_insert_with(Instant::now).elapsed() > settings.stall_timeout {
                        return None;
                    }
                    self.send([Message::Ping(Bytes::new())]).await?;
                }
                () = self.endpoint.runs.closed(), if !is_running => self.close(close_code::AWAY, "the server is shutting down").await?,
            }
        }
    }

    async fn receive(&mut self, message: Message) -> Option<()> {
        let is_cancel = |text: &str| {
            text.len() < 100
                && serde_json::from_str::<serde_json::Value>(text)
                    .is_ok_and(|message| message["type"] == "CANCEL")
        };
        match message {
            Message::Text(text) if is_cancel(&text) => match &mut self.next {
                Some((_, is_cancelled)) => *is_cancelled = true,
                None => self.run.iter().for_each(|run| run.0.cancel()),
            },
            Message::Text(_) if self.next.is_some() => {
                self.close(close_code::POLICY, "an input is already waiting").await?
            }
            Message::Text(text) => self.next = Some((text, false)),
            Message::Binary(_) => self.close(close_code::UNSUPPORTED, "messages are text").await?,
            Message::Ping(_) | Message::Pong(_) => {}
            Message::Close(_) => self.run = None,
        }
        Some(())
    }

    async fn start(&mut self, input: &str) -> Option<()> {
        let settings = self.endpoint.settings;
        match parse_input(input, &settings)
            .map(|input| self.endpoint.start(input, self.head.clone()))
        {
            Ok(Ok(session)) => self.run = Some(RunBody(session)),
            Ok(Err(_)) => self.close(close_code::AWAY, "the server is shutting down").await?,
            Err(violation) => {
                self.send([Message::text(error_payload(
                    settings.dialect,
                    "INVALID_INPUT",
                    &violation.to_string(),
                ))])
                .await?
            }
        }
        Some(())
    }

    async fn send(&mut self, messages: impl IntoIterator<Item = Message>) -> Option<()> {
        let (messages, patience) = (Vec::from_iter(messages), self.endpoint.settings.stall_timeout);
        let write = async {
            for message in messages {
                self.socket.feed(message).await?;
            }
            self.socket.flush().await
        };
        timeout(patience, write).await.ok()?.ok()
    }

    async fn close(&mut self, code: u16, reason: &str) -> Option<()> {
        self.send([Message::Close(Some(CloseFrame { code, reason: reason.into() }))])
            .await
            .and(None)
    }
}
