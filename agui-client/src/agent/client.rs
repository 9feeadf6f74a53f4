//! An endpoint, and the request that starts a run there.

use std::fmt;
use std::time::Duration;

use agui_core::{Limits, RunId};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};

use crate::agent::dialect::Dialect;
use crate::agent::remote::Remote;
#[cfg(feature = "websocket")]
use crate::agent::transport::websocket;
use crate::agent::transport::{Started, http, resumable};
use crate::error::Error;
use crate::exchange::parse_url;
use crate::platform::without_redirects;
use crate::waiting::{DEFAULT_IDLE_TIMEOUT, MAX_WAIT};

/// An agent's endpoint. Clones share their HTTP connections.
///
/// ```
/// let client = agui_client::Client::new("https://example.com/agent")?
///     .bearer_token("token")?
///     .idle_timeout(std::time::Duration::from_secs(60));
/// assert!(client.thread().conversation().messages().is_empty());
/// # Ok::<(), agui_client::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Client {
    pub(crate) remote: Remote,
    pub(crate) dialect: Dialect,
    wants_protobuf: bool,
    #[cfg(feature = "websocket")]
    sockets: Option<websocket::Idle>,
}

impl Client {
    /// A client of the endpoint at `url`. It follows no redirect, except in a browser. There `url`
    /// may be relative to the page.
    pub fn new(url: impl AsRef<str>) -> Result<Self, Error> {
        let client = Self::from_http(without_redirects().build()?, url)?;
        #[cfg(feature = "websocket")]
        let client =
            Self { remote: Remote { http1: Default::default(), ..client.remote }, ..client };
        Ok(client)
    }

    /// A client that sends through your own `reqwest::Client`. Whatever its policies for retries
    /// and redirects, a run's POST is sent once. For WebSockets over TLS, build it with `http1_only`.
    pub fn from_http(http: reqwest::Client, url: impl AsRef<str>) -> Result<Self, Error> {
        let remote = Remote {
            #[cfg(feature = "websocket")]
            http1: std::sync::Arc::new(http.clone().into()),
            http,
            url: parse_url(url.as_ref(), None)?,
            threads_url: None,
            headers: HeaderMap::new(),
            #[cfg(target_family = "wasm")]
            sends_cookies: false,
            idle_timeout: DEFAULT_IDLE_TIMEOUT,
            limits: Limits::default(),
        };
        Ok(Self {
            remote,
            dialect: Dialect::AgUi,
            wants_protobuf: false,
            #[cfg(feature = "websocket")]
            sockets: None,
        })
    }

    /// Sends this header with every request.
    pub fn header(mut self, name: &str, value: &str) -> Result<Self, Error> {
        let invalid = || Error::Setting(format!("header {name:?}"));
        let mut value = HeaderValue::try_from(value).map_err(|_| invalid())?;
        value.set_sensitive(true);
        self.remote.headers.insert(HeaderName::try_from(name).map_err(|_| invalid())?, value);
        // An open socket was let in with the earlier headers.
        Ok(self.for_thread())
    }

    /// Sends `Authorization: Bearer …` with every request.
    pub fn bearer_token(self, token: &str) -> Result<Self, Error> {
        self.header(AUTHORIZATION.as_str(), &format!("Bearer {token}"))
    }

    /// Says where the routes of the server's threads are, such as `/threads`. That allows
    /// [`open_thread`](Self::open_thread) and [`Thread::follow`](crate::Thread::follow). It also
    /// has the server refuse a run, with the code `HEAD_MOVED`, if its thread has moved on elsewhere.
    pub fn threads(mut self, url: impl AsRef<str>) -> Result<Self, Error> {
        self.remote.threads_url = Some(parse_url(url.as_ref(), Some(&self.remote.url))?);
        Ok(self)
    }

    /// Has the browser send its cookies also to a server on another origin.
    #[cfg(target_family = "wasm")]
    pub fn send_cookies(mut self) -> Self {
        self.remote.sends_cookies = true;
        self
    }

    /// Speaks the compact dialect. Events still arrive as AG-UI's.
    pub fn compact(mut self) -> Self {
        self.dialect = Dialect::Compact;
        self
    }

    /// Asks for protobuf. A server that lacks it answers in SSE, which is read as well.
    ///
    /// Together with `compact` or `websocket` it makes every run fail with [`Error::Setting`].
    #[cfg(feature = "protobuf")]
    pub fn protobuf(mut self) -> Self {
        self.wants_protobuf = true;
        self
    }

    /// Runs over a WebSocket to the same URL, which each thread keeps for its next run.
    #[cfg(feature = "websocket")]
    pub fn websocket(mut self) -> Self {
        self.sockets = Some(Default::default());
        self
    }

    /// Gives up when nothing arrives for this long, heartbeats included. The default is five minutes.
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.remote.idle_timeout = timeout.min(MAX_WAIT);
        self
    }

    /// Sets the limits on what an agent may send.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.remote.limits = limits;
        self
    }

    /// A copy for one thread. The server takes a socket's next run only when the last is saved, so a
    /// thread that keeps its own socket finds its last turn saved, and waits for no other thread's.
    pub(crate) fn for_thread(&self) -> Self {
        Self {
            #[cfg(feature = "websocket")]
            sockets: self.sockets.as_ref().map(|_| websocket::Idle::default()),
            ..self.clone()
        }
    }

    /// Fails if two settings cannot work together.
    pub(crate) fn check_settings(&self) -> Result<(), Error> {
        #[cfg(feature = "websocket")]
        if self.wants_protobuf && self.sockets.is_some() {
            return Err(Error::Setting("settings: a WebSocket carries no protobuf".into()));
        }
        if self.wants_protobuf && self.dialect != Dialect::AgUi {
            return Err(Error::Setting("settings: protobuf carries only AG-UI".into()));
        }
        Ok(())
    }

    /// Sends the body of a run's request.
    #[cfg_attr(not(feature = "websocket"), expect(unused_variables))]
    pub(crate) async fn start(&self, json: String, run_id: &RunId) -> Result<Started, Error> {
        #[cfg(feature = "websocket")]
        if let Some(idle) = &self.sockets {
            let started = websocket::start(&self.remote, idle, json, self.dialect, run_id).await?;
            return Ok(resumable::follow(&self.remote, started));
        }
        let started = http::start(&self.remote, json, self.wants_protobuf).await?;
        Ok(resumable::follow(&self.remote, started))
    }
}

/// Leaves out the URL's credentials and query, and the headers.
impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("host", &self.remote.url.host_str())
            .field("path", &self.remote.url.path())
            .finish_non_exhaustive()
    }
}
