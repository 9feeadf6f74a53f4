//! A connection that is closed when its peer stalls.

use std::io::{self, IoSlice};
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Sleep, sleep};

use super::phase::Phase;
use crate::session::Settings;
use crate::transport::stall;

const HEAD_TIMEOUT: Duration = Duration::from_secs(30);

/// A connection of a [`Listener`](crate::Listener).
#[derive(Debug)]
pub struct Socket {
    stream: TcpStream,
    peer: SocketAddr,
    phase: Phase,
    /// That of the endpoint which last answered on it.
    stall_timeout: Duration,
    head_timer: Timer,
    write_timer: Timer,
    /// A read is waiting, and so will notice if the peer leaves.
    is_reading: bool,
}

/// It exists only while something is awaited, so that a healthy connection pays nothing for it.
#[derive(Debug, Default)]
struct Timer(Option<Pin<Box<Sleep>>>);

impl Timer {
    fn poll(&mut self, cx: &mut Context<'_>, timeout: Duration) -> Poll<()> {
        self.0.get_or_insert_with(|| Box::pin(sleep(timeout))).as_mut().poll(cx)
    }

    fn stop(&mut self) {
        self.0 = None;
    }
}

impl Socket {
    pub(super) fn new(stream: TcpStream, peer: SocketAddr) -> Self {
        if let Err(error) = set_options(&stream) {
            tracing::debug!(%error, "could not set the options of a socket");
        }
        Self {
            stream,
            peer,
            phase: Phase::Connected,
            stall_timeout: Settings::default().stall_timeout,
            head_timer: Timer::default(),
            write_timer: Timer::default(),
            is_reading: false,
        }
    }

    fn close_for(&self, reason: &'static str) -> io::Error {
        tracing::info!(peer = %self.peer, reason, "closed a connection");
        io::Error::new(io::ErrorKind::TimedOut, reason)
    }

    /// Notes what became of a write that began with `start`.
    fn watch_write(
        &mut self,
        cx: &mut Context<'_>,
        start: &[u8],
        written: Poll<io::Result<usize>>,
    ) -> Poll<io::Result<usize>> {
        if written.is_ready() {
            self.write_timer.stop();
            self.phase.note_written(start);
            return written;
        }
        // The endpoint's clock starts later than this one, and must ring first to name the cause.
        ready!(self.write_timer.poll(cx, self.stall_timeout.mul_f32(1.5)));
        Poll::Ready(Err(self.close_for("the peer has stopped reading")))
    }

    /// hyper stops reading when bytes come after a request, such as a stray CRLF. It would then learn
    /// of a disconnect only from a failed write, and an idle agent would run on until then.
    fn has_peer_left(&self, cx: &mut Context<'_>) -> bool {
        if self.is_reading || self.phase != Phase::Answered {
            return false;
        }
        let peeked = self.stream.poll_peek(cx, &mut ReadBuf::new(&mut [0]));
        matches!(peeked, Poll::Ready(Ok(0) | Err(_)))
    }
}

fn set_options(stream: &TcpStream) -> io::Result<()> {
    // Linux would queue megabytes for a slow reader, and take no more until a third of them is read.
    // That looks like a stall.
    #[cfg(target_os = "linux")]
    socket2::SockRef::from(stream).set_tcp_notsent_lowat(128 << 10)?;
    stream.set_nodelay(true)
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let start = buffer.filled().len();
        let read = Pin::new(&mut self.stream).poll_read(cx, buffer);
        self.is_reading = read.is_pending();
        self.phase.note_read(&buffer.filled()[start..]);
        if !self.phase.awaits_head() {
            self.head_timer.stop();
        } else if self.head_timer.poll(cx, HEAD_TIMEOUT).is_ready() {
            return Poll::Ready(Err(self.close_for("the request's head did not arrive in time")));
        }
        read
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write(cx, bytes);
        self.watch_write(cx, bytes, written)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write_vectored(cx, slices);
        self.watch_write(cx, slices.first().map_or(&[], |first| first), written)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    /// hyper calls this each time that it polls the connection, whether or not it has written.
    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if let Some(timeout) = stall::announced() {
            self.stall_timeout = timeout;
        }
        if self.has_peer_left(cx) {
            return Poll::Ready(Err(io::ErrorKind::ConnectionAborted.into()));
        }
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
