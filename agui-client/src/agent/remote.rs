//! The HTTP requests that every transport makes to an agent's endpoint.

#[cfg(feature = "websocket")]
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use agui_core::Limits;
use futures_util::future::BoxFuture;
use reqwest::header::{ACCEPT, HeaderMap};
use reqwest::{Method, RequestBuilder, Url};

use crate::error::Error;
use crate::exchange::{self, Reply};

#[derive(Clone)]
pub(crate) struct Remote {
    pub http: reqwest::Client,
    /// For WebSockets: the user's client, or one that is built when it is first needed.
    #[cfg(feature = "websocket")]
    pub http1: Arc<OnceLock<reqwest::Client>>,
    pub url: Url,
    /// Where the routes of the server's threads are, if it keeps any.
    pub threads_url: Option<Url>,
    pub headers: HeaderMap,
    #[cfg(target_family = "wasm")]
    pub sends_cookies: bool,
    pub idle_timeout: Duration,
    pub limits: Limits,
}

impl Remote {
    /// HTTP/2 has no `Upgrade`, and TLS would choose it whatever version the request names.
    #[cfg(feature = "websocket")]
    pub fn http1_get(&self) -> Result<RequestBuilder, Error> {
        let http = match self.http1.get() {
            Some(http) => http,
            None => {
                let built = crate::platform::without_redirects().http1_only().build()?;
                self.http1.get_or_init(|| built)
            }
        };
        Ok(http.get(self.url.clone()))
    }

    /// A request about a resumable run.
    pub fn request_for_run(&self, method: Method, token: &str) -> RequestBuilder {
        let mut url = self.url.clone();
        url.query_pairs_mut().append_pair("resume", token);
        self.http.request(method, url).header(ACCEPT, mime::TEXT_EVENT_STREAM.as_ref())
    }

    /// A request to the route of the server's threads that has these segments.
    pub fn request_for_thread(
        &self,
        method: Method,
        segments: &[&str],
    ) -> Result<RequestBuilder, Error> {
        let missing = || Error::Setting("settings: `Client::threads` has not been called".into());
        let mut url = self.threads_url.clone().ok_or_else(missing)?;
        url.path_segments_mut().map_err(|()| missing())?.pop_if_empty().extend(segments);
        Ok(self.http.request(method, url))
    }

    /// Adds the user's headers, and makes a refusal an error.
    pub fn send(&self, request: RequestBuilder) -> BoxFuture<'static, Result<Reply, Error>> {
        exchange::send(self.with_credentials(request), self.idle_timeout)
    }

    pub fn with_credentials(&self, request: RequestBuilder) -> RequestBuilder {
        #[cfg(target_family = "wasm")]
        let request =
            if self.sends_cookies { request.fetch_credentials_include() } else { request };
        request.headers(self.headers.clone())
    }
}
