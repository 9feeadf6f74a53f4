//! What the client needs from tokio and hyper. `browser.rs` has the same names.

pub(crate) use std::time::SystemTime;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http_body_util::{BodyDataStream, Full};
use reqwest::{Body, Response, Url};
use tokio::runtime::Handle;
pub(crate) use tokio::time::{Instant, Sleep, sleep, timeout};

use crate::error::Error;

/// The bytes of a response. Dropping it closes the connection.
pub(crate) type Chunks = BodyDataStream<Body>;

/// `Send`, except in a browser, which has one thread.
pub trait MaybeSend: Send {}
impl<T: Send> MaybeSend for T {}

/// Where timers and background work run.
#[derive(Clone)]
pub(crate) struct Runtime(Handle);

impl Runtime {
    pub fn current() -> Result<Self, Error> {
        Handle::try_current().map(Self).map_err(|_| Error::NoRuntime)
    }

    /// Lets `work` make timers and connections, whichever executor calls it.
    pub fn enter<T>(&self, work: impl FnOnce() -> T) -> T {
        let _entered = self.0.enter();
        work()
    }

    #[cfg(feature = "agent")]
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.0.spawn(work);
    }
}

pub(crate) fn boxed<'a, T>(future: impl Future<Output = T> + MaybeSend + 'a) -> BoxFuture<'a, T> {
    Box::pin(future)
}

pub(crate) fn chunks(response: Response) -> Chunks {
    BodyDataStream::new(response.into())
}

/// reqwest cannot copy a wrapped body, so no retry or redirect sends it again.
pub(crate) fn body_sent_once(bytes: Bytes) -> Body {
    Body::wrap(Full::new(bytes))
}

#[cfg(feature = "agent")]
pub(crate) fn without_redirects() -> reqwest::ClientBuilder {
    reqwest::Client::builder().redirect(reqwest::redirect::Policy::none())
}

/// What a relative URL is relative to.
pub(crate) fn base_url() -> Option<Url> {
    None
}

pub(crate) fn to_std(time: SystemTime) -> std::time::SystemTime {
    time
}
