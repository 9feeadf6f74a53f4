//! One client's inputs and runs, for as long as its socket is open.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use agui_core::event::RunError;
use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use http::StatusCode;
use http::request::Parts;
use hyper::upgrade::Upgraded;
use serde_json::{Map, Value};
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at, sleep_until};
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::{Message, Utf8Bytes};

use super::socket::{Closed, Socket};
use crate::meter::Charge;
use crate::refusal::Refusal;
use crate::session::{Session, Taken};
use crate::transport::encoding::{LINES, error_line};
use crate::transport::host::Host;

/// How long a socket stays open without a run.
const IDLE_TIMEOUT: Duration = Duration::from_mins(15);

/// An endpoint's WebSockets.
pub(crate) struct Sockets {
    pub host: Arc<Host>,
    #[cfg(feature = "resume")]
    pub resumable: Option<crate::transport::resume::Resumable>,
}

pub(super) struct Connection {
    sockets: Sockets,
    head: Parts,
    run: Option<Running>,
    /// An input that came before the last run's finish hook had returned.
    waiting: Option<Waiting>,
    pings: Interval,
    unanswered_since: Option<Instant>,
    idle_since: Instant,
}

struct Running {
    session: Arc<Session>,
    /// Dropping it leaves the run, which stops one that is not resumable.
    lines: BoxStream<'static, io::Result<Bytes>>,
}

struct Waiting {
    input: Utf8Bytes,
    charge: Charge,
    is_cancelled: bool,
}

impl Connection {
    pub async fn serve(sockets: Sockets, upgraded: Upgraded, head: Parts) {
        let mut socket = Socket::new(upgraded, &sockets.host).await;
        let settings = sockets.host.launcher.settings;
        let heartbeat = settings.heartbeat.min(settings.stall_timeout);
        let mut pings = interval_at(Instant::now() + heartbeat, heartbeat);
        pings.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut connection = Self {
            sockets,
            head,
            run: None,
            waiting: None,
            pings,
            unanswered_since: None,
            idle_since: Instant::now(),
        };
        let closed = loop {
            match connection.step(&mut socket).await {
                Ok(()) => socket = socket.shrunk().await,
                Err(closed) => break closed,
            }
        };
        drop(connection);
        match closed {
            Closed::ByClient => {}
            Closed::Broken(error) => tracing::debug!(%error, "a WebSocket broke"),
            Closed::Unresponsive => {
                tracing::info!(reason = "the peer has stopped reading", "closed a WebSocket");
            }
            Closed::ByServer(code, reason) => {
                tracing::info!(reason, "closed a WebSocket");
                _ = socket.close(code, reason).await;
            }
        }
    }

    /// Waits for the next thing to do, and does it.
    async fn step(&mut self, socket: &mut Socket) -> Result<(), Closed> {
        if self.run.is_none()
            && let Some(waiting) = self.waiting.take()
        {
            return self.start(waiting, socket).await;
        }
        let is_running = self.run.is_some();
        let launcher = &self.sockets.host.launcher;
        tokio::select! {
            // A pong that has arrived must be read before its absence is judged.
            biased;
            message = socket.receive() => {
                self.unanswered_since = None;
                self.receive(message?, socket).await?;
            }
            _ = self.pings.tick() => self.check_life(socket).await?,
            lines = async { self.run.as_mut()?.lines.next().await }, if is_running => match lines {
                Some(Ok(lines)) => self.send_lines(&lines, socket).await?,
                Some(Err(_)) => return Err(Closed::ByServer(CloseCode::Error, "the run broke off")),
                None => {
                    self.run = None;
                    self.idle_since = Instant::now();
                }
            },
            () = sleep_until(self.idle_since + IDLE_TIMEOUT), if !is_running => {
                return Err(Closed::ByServer(CloseCode::Normal, "the socket has been idle"));
            }
            () = launcher.runs.closed(), if !is_running => {
                return Err(Closed::ByServer(CloseCode::Away, "the server is shutting down"));
            }
        }
        Ok(())
    }

    async fn send_lines(&mut self, lines: &Bytes, socket: &mut Socket) -> Result<(), Closed> {
        let session = self.run.as_ref().map(|run| &run.session);
        socket.send_lines(lines, || _ = session.inspect(|session| session.note_progress())).await
    }

    async fn check_life(&mut self, socket: &mut Socket) -> Result<(), Closed> {
        // A client cannot answer a ping in the middle of a frame, so an upload has its own clock.
        if let Some(deadline) = socket.upload_deadline() {
            if Instant::now() > deadline {
                return Err(Closed::ByServer(CloseCode::Policy, "the message arrives too slowly"));
            }
            self.unanswered_since = None;
        }
        let since = self.unanswered_since.get_or_insert_with(Instant::now);
        if since.elapsed() > self.sockets.host.launcher.settings.stall_timeout {
            return Err(Closed::Unresponsive);
        }
        socket.ping().await
    }

    async fn receive(&mut self, message: Message, socket: &mut Socket) -> Result<(), Closed> {
        match message {
            Message::Text(text) => self.receive_text(text, socket.take_charge()),
            Message::Binary(_) => {
                Err(Closed::ByServer(CloseCode::Unsupported, "messages are text"))
            }
            // Nothing more is read until the pong has left, or pongs would pile up without end.
            Message::Ping(_) => socket.flush().await,
            Message::Close(_) => {
                self.run = None;
                _ = socket.flush().await;
                Err(Closed::ByClient)
            }
            Message::Pong(_) | Message::Frame(_) => Ok(()),
        }
    }

    fn receive_text(&mut self, text: Utf8Bytes, charge: Charge) -> Result<(), Closed> {
        if is_cancel(&text) {
            if let Some(waiting) = &mut self.waiting {
                waiting.is_cancelled = true;
            } else if let Some(run) = &self.run {
                run.session.cancel();
            }
        } else if self.waiting.is_some() {
            return Err(Closed::ByServer(CloseCode::Policy, "an input is already waiting"));
        } else {
            self.waiting = Some(Waiting { input: text, charge, is_cancelled: false });
        }
        Ok(())
    }

    async fn start(&mut self, waiting: Waiting, socket: &mut Socket) -> Result<(), Closed> {
        let Waiting { input, charge, is_cancelled } = waiting;
        match self.sockets.start(input, charge, self.head.clone()).await {
            Ok(run) => {
                if is_cancelled {
                    run.session.cancel();
                }
                self.run = Some(run);
                Ok(())
            }
            Err(refusal) => {
                let line = error_line(&*self.sockets.host.dialect, as_event(&refusal));
                self.send_lines(&line, socket).await
            }
        }
    }
}

impl Sockets {
    async fn start(
        &self,
        json: Utf8Bytes,
        charge: Charge,
        head: Parts,
    ) -> Result<Running, Refusal> {
        let admission = self.host.admit(json, charge, head).await?;
        #[cfg(feature = "resume")]
        if let Some(resumable) = &self.resumable {
            let recorded = resumable.record(&self.host, admission).await?;
            let token = format!("{{\"type\":\"RESUME_TOKEN\",\"token\":\"{}\"}}\n", recorded.token);
            let lines = stream::iter([Ok(token.into())]).chain(recorded.viewer.into_lines());
            return Ok(Running { session: recorded.session, lines: lines.boxed() });
        }
        let encoder = LINES.encoder(self.host.payloads(&admission.input));
        let output = self.host.launcher.start(admission, encoder, None);
        let session = output.0.clone();
        let lines = stream::poll_fn(move |cx| {
            output.poll_take(cx).map(|taken| match taken {
                Taken::Bytes { bytes, .. } => Some(Ok(bytes)),
                Taken::Stalled => Some(Err(io::ErrorKind::TimedOut.into())),
                Taken::End => None,
            })
        });
        Ok(Running { session, lines: lines.boxed() })
    }
}

/// An open socket has no status to send, so that goes into the metadata of an error.
fn as_event(refusal: &Refusal) -> RunError {
    let code = match refusal.status {
        StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE => "INVALID_INPUT",
        _ => "RUN_REFUSED",
    };
    let mut metadata = Map::from_iter([("status".into(), refusal.status.as_u16().into())]);
    if let Some(seconds) = refusal.retry_after {
        metadata.insert("retryAfter".into(), seconds.into());
    }
    RunError::new(refusal.message())
        .code(refusal.body["code"].as_str().unwrap_or(code))
        .metadata(metadata)
}

/// Only a short message is parsed, since a long one is an input.
fn is_cancel(text: &str) -> bool {
    text.len() < 100
        && serde_json::from_str::<Value>(text).is_ok_and(|message| message["type"] == "CANCEL")
}
