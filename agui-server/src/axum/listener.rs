//! The two socket settings that a stream needs, and that a service cannot reach.

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream, ToSocketAddrs};
use tokio_io_timeout::TimeoutWriter;

use crate::session::schedulable;

/// Binds a [`Listener`] for `axum::serve`.
///
/// ```
/// # async fn serve(app: axum::Router) -> std::io::Result<()> {
/// axum::serve(agui_server::listen("127.0.0.1:3000").await?, app).await
/// # }
/// ```
pub async fn listen(address: impl ToSocketAddrs) -> io::Result<Listener> {
    TcpListener::bind(address).await.map(Listener::from)
}

/// A TCP listener whose connections send small writes at once, and close when the peer stops reading.
///
/// With a plain `TcpListener`, Nagle's algorithm can hold a token back for 40 ms, and a stalled
/// client keeps its socket after its run has been ended. For `ConnectInfo`, add axum's `tap_io(|_| ())`.
#[derive(Debug)]
pub struct Listener {
    inner: TcpListener,
    stall_timeout: Duration,
}

impl From<TcpListener> for Listener {
    fn from(inner: TcpListener) -> Self {
        Self { inner, stall_timeout: Duration::from_secs(90) }
    }
}

impl Listener {
    /// Closes a connection that accepts no byte for this long. The default is 90 s; keep it above
    /// the endpoint's [own](crate::Endpoint::stall_timeout), or a stall looks like a disconnect.
    #[must_use]
    pub fn stall_timeout(mut self, timeout: Duration) -> Self {
        self.stall_timeout = schedulable(timeout);
        self
    }

    /// The address that it is bound to.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.inner.local_addr()
    }
}

impl axum::serve::Listener for Listener {
    type Io = Pin<Box<TimeoutWriter<TcpStream>>>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        let (stream, address) = axum::serve::Listener::accept(&mut self.inner).await;
        if let Err(error) = stream.set_nodelay(true) {
            tracing::debug!(%error, "could not set TCP_NODELAY");
        }
        let mut stream = TimeoutWriter::new(stream);
        stream.set_timeout(Some(self.stall_timeout));
        (Box::pin(stream), address)
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.local_addr()
    }
}
