//! The HTTP requests that every transport makes to an agent's endpoint.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use agui_core::Limits;
use reqwest::header::{ACCEPT, HeaderMap, HeaderName, LOCATION, RETRY_AFTER};
use reqwest::{Method, RequestBuilder, Response, Url, redirect};
use tokio::time::timeout;

use crate::error::Error;

const MAX_ERROR_BODY: usize = 8 << 10;

#[derive(Clone)]
pub(crate) struct Remote {
    pub http: reqwest::Client,
    /// For WebSockets: the user's client, or one that is built when it is first needed.
    pub http1: Arc<OnceLock<reqwest::Client>>,
    pub url: Url,
    pub headers: HeaderMap,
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
                let built = http_builder().http1_only().build()?;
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

    /// Adds the user's headers, and makes a refusal an error.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response, Error> {
        let sent = timeout(self.idle_timeout, request.headers(self.headers.clone()).send());
        let response = sent.await.map_err(|_| Error::Idle(self.idle_timeout))??;
        if response.status().as_u16() >= 300 {
            Err(self.refusal(response).await)
        } else {
            Ok(response)
        }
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
        // The status is what matters, so a body that breaks or is slow is used as far as it came.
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

pub(crate) fn http_builder() -> reqwest::ClientBuilder {
    reqwest::Client::builder().redirect(redirect::Policy::none())
}

pub(crate) fn header(response: &Response, name: HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}
