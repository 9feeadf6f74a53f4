//! An endpoint, and the request that starts a run there.

use std::fmt;
use std::time::Duration;

use agui_core::{Limits, RunInput};
use bytes::Bytes;
use http_body_util::Full;
use reqwest::header::{
    ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, LOCATION, RETRY_AFTER,
};
use reqwest::{Response, Url, redirect};
use tokio::time::timeout;

use crate::{Error, Thread, new_id};

const EVENT_STREAM: &str = "text/event-stream";
const MAX_ERROR_BODY: usize = 8 << 10;

/// An agent's endpoint. Clones share their connections.
#[derive(Clone)]
#[must_use]
pub struct Client {
    http: reqwest::Client,
    url: Url,
    headers: HeaderMap,
    pub(crate) is_compact: bool,
    pub(crate) idle_timeout: Duration,
    pub(crate) limits: Limits,
}

impl Client {
    /// A client of the endpoint at `url`. It follows no redirect.
    pub fn new(url: impl AsRef<str>) -> Result<Self, Error> {
        Self::with_http(reqwest::Client::builder().redirect(redirect::Policy::none()).build()?, url)
    }

    /// A client that sends through your own `reqwest::Client`. Whatever its policies for retries
    /// and redirects, a run's POST is sent once.
    pub fn with_http(http: reqwest::Client, url: impl AsRef<str>) -> Result<Self, Error> {
        let url =
            Url::parse(url.as_ref()).map_err(|error| Error::Setting(format!("URL: {error}")))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(Error::Setting("URL: it must start with http:// or https://".into()));
        }
        let (headers, idle_timeout) = (HeaderMap::new(), Duration::from_secs(300));
        Ok(Self { http, url, headers, is_compact: false, idle_timeout, limits: Limits::default() })
    }

    /// Sends this header with every request.
    pub fn header(mut self, name: &str, value: &str) -> Result<Self, Error> {
        let invalid = || Error::Setting(format!("header {name:?}"));
        let mut value = HeaderValue::try_from(value).map_err(|_| invalid())?;
        value.set_sensitive(true);
        self.headers.insert(HeaderName::try_from(name).map_err(|_| invalid())?, value);
        Ok(self)
    }

    /// Sends `Authorization: Bearer …` with every request.
    pub fn bearer_token(self, token: &str) -> Result<Self, Error> {
        self.header(AUTHORIZATION.as_str(), &format!("Bearer {token}"))
    }

    /// Speaks the compact dialect. Events still arrive as AG-UI's.
    pub fn compact(mut self) -> Self {
        self.is_compact = true;
        self
    }

    /// Gives up when nothing arrives for this long, heartbeats included. The default is five minutes.
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.idle_timeout = timeout.min(Duration::from_hours(24 * 365));
        self
    }

    /// Sets the limits on what an agent may send.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Starts a new conversation.
    pub fn thread(&self) -> Thread {
        self.thread_from(RunInput::new(new_id::<String>(), new_id::<String>(), []))
    }

    /// Takes up a conversation from the input of its next run, such as one that
    /// [`Thread::to_input`] gave or that a gateway received.
    pub fn thread_from(&self, input: RunInput) -> Thread {
        Thread::new(self.clone(), input)
    }

    /// Sends the request, and returns the response if it is a stream.
    pub(crate) async fn post(&self, json: String) -> Result<Response, Error> {
        // reqwest cannot copy a wrapped body, and so can neither retry it nor follow a redirect with it.
        let body = reqwest::Body::wrap(Full::new(Bytes::from(json)));
        let request = self
            .http
            .post(self.url.clone())
            .header(CONTENT_TYPE, "application/json")
            .header(ACCEPT, EVENT_STREAM);
        let sent =
            timeout(self.idle_timeout, request.headers(self.headers.clone()).body(body).send());
        let response = sent.await.map_err(|_| Error::Idle(self.idle_timeout))??;
        if !response.status().is_success() {
            return Err(self.refusal(response).await);
        }
        let content_type = header(&response, CONTENT_TYPE).unwrap_or_default();
        if !content_type
            .split(';')
            .next()
            .is_some_and(|essence| essence.trim().eq_ignore_ascii_case(EVENT_STREAM))
        {
            return Err(Error::ContentType(content_type.into()));
        }
        Ok(response)
    }

    async fn refusal(&self, mut response: Response) -> Error {
        let status = response.status();
        let retry_after = header(&response, RETRY_AFTER)
            .and_then(|seconds| seconds.parse().ok())
            .map(Duration::from_secs);
        if let Some(target) = header(&response, LOCATION).filter(|_| status.is_redirection()) {
            return Error::Status { status, body: target.into(), retry_after };
        }
        let mut body = Vec::new();
        // The status is the news, so a body that breaks or dawdles is used as far as it came.
        let read = async {
            while body.len() < MAX_ERROR_BODY
                && let Ok(Some(chunk)) = response.chunk().await
            {
                body.extend(chunk.iter().take(MAX_ERROR_BODY - body.len()));
            }
        };
        _ = timeout(self.idle_timeout.min(Duration::from_secs(5)), read).await;
        Error::Status { status, body: String::from_utf8_lossy(&body).into(), retry_after }
    }
}

fn header(response: &Response, name: HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

/// Leaves out the URL's credentials and query, and the headers.
impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("host", &self.url.host_str())
            .field("path", &self.url.path())
            .finish_non_exhaustive()
    }
}
