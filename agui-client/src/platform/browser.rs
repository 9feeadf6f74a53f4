//! What the client needs from a browser. `native.rs` has the same names.
//!
//! A browser's objects are not `Send`. They are wrapped here, so that the client's types are the same
//! on every platform. The wrapper panics on another thread, and a page's module has only one.

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use js_sys::Reflect;
pub(crate) use n0_future::time::{Instant, Sleep, SystemTime, sleep, timeout};
use reqwest::{Body, Response, Url};
use send_wrapper::SendWrapper;

use crate::error::Error;

/// The bytes of a response. Dropping it aborts the request.
pub(crate) type Chunks = BoxStream<'static, reqwest::Result<Bytes>>;

/// `Send`, except in a browser, which has one thread.
pub trait MaybeSend {}
impl<T> MaybeSend for T {}

/// The page's event loop, which is always there.
#[derive(Clone)]
pub(crate) struct Runtime;

impl Runtime {
    pub fn current() -> Result<Self, Error> {
        Ok(Self)
    }

    pub fn enter<T>(&self, work: impl FnOnce() -> T) -> T {
        work()
    }

    #[cfg(feature = "agent")]
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        n0_future::task::spawn(work);
    }
}

pub(crate) fn boxed<'a, T>(future: impl Future<Output = T> + MaybeSend + 'a) -> BoxFuture<'a, T> {
    Box::pin(SendWrapper::new(future))
}

pub(crate) fn chunks(response: Response) -> Chunks {
    Box::pin(SendWrapper::new(response.bytes_stream()))
}

/// Only the browser decides whether a request follows a redirect.
pub(crate) fn body_sent_once(bytes: Bytes) -> Body {
    bytes.into()
}

#[cfg(feature = "agent")]
pub(crate) fn without_redirects() -> reqwest::ClientBuilder {
    reqwest::Client::builder()
}

/// What a relative URL is relative to: the address of the page, or of the worker.
pub(crate) fn base_url() -> Option<Url> {
    let location = Reflect::get(&js_sys::global(), &"location".into()).ok()?;
    Reflect::get(&location, &"href".into()).ok()?.as_string()?.parse().ok()
}

pub(crate) fn to_std(time: SystemTime) -> std::time::SystemTime {
    std::time::UNIX_EPOCH + time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
}
