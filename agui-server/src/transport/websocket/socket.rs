//! A WebSocket whose buffers stay small, and whose writes time out.

use std::time::Duration;

use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use hyper::upgrade::Upgraded;
use tokio::time::{Instant, timeout};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::frame::Frame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{CloseCode, Data, OpCode};
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{self, Message};

use super::inlet::Inlet;
use crate::meter::Charge;
use crate::refusal::Refusal;
use crate::transport::encoding::payloads;
use crate::transport::host::Host;

/// A longer message is sent in pieces, and one that is received makes the socket start afresh.
const BUFFER_SIZE: usize = 32 << 10;

pub(super) struct Socket {
    stream: WebSocketStream<Inlet>,
    stall_timeout: Duration,
    /// tungstenite's buffer has grown for a large message, and never shrinks.
    has_grown: bool,
}

/// Why a connection ended.
#[derive(Debug)]
pub(super) enum Closed {
    ByClient,
    /// The client is told the code and the reason.
    ByServer(CloseCode, &'static str),
    Unresponsive,
    Broken(tungstenite::Error),
}

impl From<tungstenite::Error> for Closed {
    fn from(error: tungstenite::Error) -> Self {
        match &error {
            tungstenite::Error::Capacity(_) => {
                Self::ByServer(CloseCode::Size, "the message is too large")
            }
            tungstenite::Error::Io(io) if io.get_ref().is_some_and(|io| io.is::<Refusal>()) => {
                Self::ByServer(CloseCode::Again, "the server is busy")
            }
            _ => Self::Broken(error),
        }
    }
}

impl Socket {
    pub async fn new(upgraded: Upgraded, host: &Host) -> Self {
        let config = WebSocketConfig::default()
            .max_message_size(Some(host.max_request_size))
            .max_frame_size(Some(host.max_request_size))
            .read_buffer_size(4 << 10)
            .write_buffer_size(BUFFER_SIZE);
        let stall_timeout = host.launcher.settings.stall_timeout;
        let inlet = Inlet::new(upgraded, host.open_charge(), stall_timeout);
        Self {
            stream: WebSocketStream::from_raw_socket(inlet, Role::Server, Some(config)).await,
            stall_timeout,
            has_grown: false,
        }
    }

    /// Gives up the buffer of a large message. Nothing may be waiting to be flushed.
    pub async fn shrunk(self) -> Self {
        if !self.has_grown || !self.stream.get_ref().is_between_messages() {
            return self;
        }
        let config = *self.stream.get_config();
        let inlet = self.stream.into_inner();
        let stream = WebSocketStream::from_raw_socket(inlet, Role::Server, Some(config)).await;
        Self { stream, has_grown: false, ..self }
    }

    pub async fn receive(&mut self) -> Result<Message, Closed> {
        let message = self.stream.next().await.ok_or(Closed::ByClient)??;
        self.has_grown |= message.len() > BUFFER_SIZE;
        Ok(message)
    }

    /// When more of the message that is arriving must have come, if one is.
    pub fn upload_deadline(&self) -> Option<Instant> {
        self.stream.get_ref().upload.as_ref().map(|upload| upload.deadline)
    }

    /// What the text that was received last counts for.
    pub fn take_charge(&mut self) -> Charge {
        self.stream.get_mut().charge.take()
    }

    /// Sends each line as a message. `note_progress` is called within a long one.
    pub async fn send_lines(
        &mut self,
        lines: &Bytes,
        note_progress: impl Fn(),
    ) -> Result<(), Closed> {
        for payload in payloads(lines) {
            let mut kind = Data::Text;
            let mut pieces = payload.chunks(BUFFER_SIZE).peekable();
            while let Some(piece) = pieces.next() {
                let is_last = pieces.peek().is_none();
                let frame = Frame::message(lines.slice_ref(piece), OpCode::Data(kind), is_last);
                self.feed(Message::Frame(frame)).await?;
                if !is_last {
                    kind = Data::Continue;
                    note_progress();
                }
            }
        }
        self.flush().await
    }

    pub async fn ping(&mut self) -> Result<(), Closed> {
        self.feed(Message::Ping(Bytes::new())).await?;
        self.flush().await
    }

    pub async fn close(&mut self, code: CloseCode, reason: &'static str) -> Result<(), Closed> {
        self.feed(Message::Close(Some(CloseFrame { code, reason: reason.into() }))).await?;
        self.flush().await
    }

    pub async fn flush(&mut self) -> Result<(), Closed> {
        Ok(timeout(self.stall_timeout, self.stream.flush())
            .await
            .or(Err(Closed::Unresponsive))??)
    }

    async fn feed(&mut self, message: Message) -> Result<(), Closed> {
        let mut fed = self.stream.feed(message);
        // Nearly every message only goes into the buffer, and a timer would cost more than that.
        if let Some(result) = futures_util::FutureExt::now_or_never(&mut fed) {
            return Ok(result?);
        }
        Ok(timeout(self.stall_timeout, fed).await.or(Err(Closed::Unresponsive))??)
    }
}
