//! Accepts connections for `axum::serve`.

use std::io;
use std::net::SocketAddr;

use tokio::net::{TcpListener, ToSocketAddrs};

use super::socket::Socket;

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

/// A TCP listener whose connections send small writes at once. It closes one whose peer stops
/// reading, or does not finish a request's head.
///
/// With a plain `TcpListener`, Nagle's algorithm can hold a token back for 40 ms, and such a peer
/// keeps its socket for as long as it likes. For `ConnectInfo`, add axum's `tap_io(|_| ())`.
#[derive(Debug)]
pub struct Listener(TcpListener);

impl From<TcpListener> for Listener {
    fn from(listener: TcpListener) -> Self {
        Self(listener)
    }
}

impl Listener {
    /// The address that it is bound to.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }
}

impl axum::serve::Listener for Listener {
    type Io = Socket;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Socket, SocketAddr) {
        let (stream, peer) = axum::serve::Listener::accept(&mut self.0).await;
        (Socket::new(stream, peer), peer)
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.local_addr()
    }
}
