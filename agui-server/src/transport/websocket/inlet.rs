//! The bytes that a client sends, handed to tungstenite no further than the end of a frame.
//!
//! That way, it is known when tungstenite holds nothing, and which bytes belong to which message.

use std::io::{self, Cursor};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncBufRead, AsyncRead, AsyncWrite, BufReader, ReadBuf};
use tokio_tungstenite::tungstenite::protocol::frame::FrameHeader;
use tokio_tungstenite::tungstenite::protocol::frame::coding::OpCode;

use crate::meter::Charge;
use crate::refusal::Refusal;
use crate::transport::upload::Upload;

pub(super) struct Inlet {
    stream: BufReader<TokioIo<Upgraded>>,
    /// As much as has come of the next frame's header.
    header: Vec<u8>,
    /// The bytes that are still to come of the current frame's payload.
    left: u64,
    /// The current frame is part of a message, and not a ping or the like.
    is_data: bool,
    /// More frames of the current message are to come.
    is_fragmented: bool,
    /// The bytes of the current message so far.
    pub charge: Charge,
    /// The clock of the message or the frame that is under way.
    pub upload: Option<Upload>,
    stall_timeout: Duration,
}

impl Inlet {
    pub fn new(upgraded: Upgraded, charge: Charge, stall_timeout: Duration) -> Self {
        Self {
            stream: BufReader::with_capacity(2 << 10, TokioIo::new(upgraded)),
            header: Vec::new(),
            left: 0,
            is_data: false,
            is_fragmented: false,
            charge,
            upload: None,
            stall_timeout,
        }
    }

    pub fn is_between_messages(&self) -> bool {
        self.header.is_empty() && self.left == 0 && !self.is_fragmented
    }

    fn poll_header(&mut self, cx: &mut Context<'_>, out: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let arrived = ready!(Pin::new(&mut self.stream).poll_fill_buf(cx))?;
        let mut len = 0;
        for &byte in arrived.iter().take(out.remaining()) {
            len += 1;
            self.header.push(byte);
            let parsed = FrameHeader::parse(&mut Cursor::new(&self.header));
            if let Some((header, left)) = parsed.map_err(io::Error::other)? {
                self.header.clear();
                self.left = left;
                self.is_data = matches!(header.opcode, OpCode::Data(_));
                if self.is_data {
                    self.is_fragmented = !header.is_final;
                }
                break;
            }
        }
        out.put_slice(&arrived[..len]);
        Pin::new(&mut self.stream).consume(len);
        Poll::Ready(Ok(()))
    }

    fn poll_payload(
        &mut self,
        cx: &mut Context<'_>,
        out: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let wanted = self.left.min(out.remaining() as u64) as usize;
        let mut payload = ReadBuf::new(out.initialize_unfilled_to(wanted));
        ready!(Pin::new(&mut self.stream).poll_read(cx, &mut payload))?;
        let len = payload.filled().len();
        if self.is_data && !self.charge.add(len) {
            return Poll::Ready(Err(io::Error::other(Refusal::busy("max_total_request_size"))));
        }
        if let (Some(upload), true) = (&mut self.upload, self.is_data) {
            upload.note(len);
        }
        self.left -= len as u64;
        out.advance(len);
        Poll::Ready(Ok(()))
    }
}

impl AsyncRead for Inlet {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        out: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let read =
            if self.left == 0 { self.poll_header(cx, out) } else { self.poll_payload(cx, out) };
        if self.is_between_messages() {
            self.upload = None;
        } else if self.upload.is_none() {
            self.upload = Some(Upload::start(self.stall_timeout));
        }
        read
    }
}

impl AsyncWrite for Inlet {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
