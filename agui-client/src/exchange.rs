//! One request, up to the head of its response.

use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use reqwest::header::{AsHeaderName, CONTENT_TYPE, HeaderMap, LOCATION, RETRY_AFTER};
use reqwest::{RequestBuilder, Response, StatusCode, Url};

use crate::error::Error;
use crate::platform::{self, Chunks, Runtime, SystemTime, timeout};

const MAX_ERROR_BODY: usize = 8 << 10;
/// The status is what matters, so a refusal's body is not waited for as long as an answer.
const ERROR_BODY_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Chunks,
}

impl Reply {
    fn of(mut response: Response) -> Self {
        let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
        Self { status, headers, body: platform::chunks(response) }
    }

    pub fn header(&self, name: impl AsHeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn has_media_type(&self, essence: &str) -> bool {
        let named = self.header(CONTENT_TYPE).and_then(|text| text.split(';').next());
        named.is_some_and(|named| named.trim().eq_ignore_ascii_case(essence))
    }

    pub fn wrong_media_type(&self) -> Error {
        Error::ContentType(self.header(CONTENT_TYPE).unwrap_or_default().into())
    }

    async fn into_refusal(mut self, idle_timeout: Duration) -> Error {
        let (status, retry_after) = (self.status, self.retry_after());
        if let Some(target) = self.header(LOCATION).filter(|_| status.is_redirection()) {
            return Error::Status { status, body: target.into(), retry_after };
        }
        let mut body = Vec::new();
        let read = async {
            while body.len() < MAX_ERROR_BODY
                && let Some(Ok(chunk)) = self.body.next().await
            {
                body.extend(chunk.iter().take(MAX_ERROR_BODY - body.len()));
            }
        };
        _ = timeout(idle_timeout.min(ERROR_BODY_TIMEOUT), read).await;
        Error::Status { status, body: String::from_utf8_lossy(&body).into(), retry_after }
    }

    fn retry_after(&self) -> Option<Duration> {
        let text = self.header(RETRY_AFTER)?;
        if let Ok(seconds) = text.parse() {
            return Some(Duration::from_secs(seconds));
        }
        let date = httpdate::parse_http_date(text).ok()?;
        Some(date.duration_since(now()).unwrap_or_default())
    }
}

/// Sends `request`, and makes a refusal an error.
pub(crate) fn send(
    request: RequestBuilder,
    idle_timeout: Duration,
) -> BoxFuture<'static, Result<Reply, Error>> {
    platform::boxed(async move { accepted(request, idle_timeout).await.map(Reply::of) })
}

/// Like [`send`], for a caller that needs reqwest's own response.
pub(crate) async fn accepted(
    request: RequestBuilder,
    idle_timeout: Duration,
) -> Result<Response, Error> {
    Runtime::current()?;
    let sent = timeout(idle_timeout, request.send()).await;
    let response = sent.map_err(|_| Error::Idle(idle_timeout))??;
    if response.status().as_u16() >= 300 {
        return Err(Reply::of(response).into_refusal(idle_timeout).await);
    }
    Ok(response)
}

/// `url` may be relative to `base`, which in a browser is the page's address by default.
pub(crate) fn parse_url(url: &str, base: Option<&Url>) -> Result<Url, Error> {
    let base = base.cloned().or_else(platform::base_url);
    match Url::options().base_url(base.as_ref()).parse(url) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        _ => Err(Error::Setting("URL: it must be whole, from http:// or https:// on".into())),
    }
}

pub(crate) fn now() -> std::time::SystemTime {
    platform::to_std(SystemTime::now())
}
