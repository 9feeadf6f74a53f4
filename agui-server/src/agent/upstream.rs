//! The bytes of an upstream's response, or why there are no more.

use std::pin::Pin;
use std::time::{Duration, SystemTime};

use agui_adapters::Error;
use bytes::Bytes;
use http::header::RETRY_AFTER;
use http::{HeaderMap, Response, StatusCode};
use http_body::Body;
use http_body_util::BodyExt;

use crate::error::{BoxError, WithCauses, is_timeout};

pub(super) const IDLE_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_ERROR_BODY: usize = 64 << 10;

/// An error's body only adds detail, so it is not waited for as long as an answer.
const ERROR_BODY_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub(super) struct Upstream<B> {
    status: StatusCode,
    retry_after: Option<Duration>,
    body: Pin<Box<B>>,
    idle_timeout: Duration,
}

pub(super) enum Arrival {
    Bytes(Bytes),
    End,
    Failure(Error),
}

impl<B: Body<Data = Bytes, Error: Into<BoxError>>> Upstream<B> {
    /// Waits for the head of the response.
    pub async fn arrive(
        response: impl Future<Output = Result<Response<B>, BoxError>>,
        idle_timeout: Duration,
    ) -> Result<Self, Error> {
        match tokio::time::timeout(idle_timeout, response).await {
            Ok(Ok(response)) => Ok(Self::new(response, idle_timeout)),
            Ok(Err(error)) => Err(connection_failed(&error)),
            Err(_) => Err(silent_for(idle_timeout)),
        }
    }

    pub fn new(response: Response<B>, idle_timeout: Duration) -> Self {
        let (head, body) = response.into_parts();
        Self {
            status: head.status,
            retry_after: retry_after(&head.headers),
            body: Box::pin(body),
            idle_timeout,
        }
    }

    pub async fn next(&mut self) -> Arrival {
        if self.status.is_success() {
            return self.read().await;
        }
        let mut body = Vec::new();
        let timeout = self.idle_timeout.min(ERROR_BODY_TIMEOUT);
        let read_all = async {
            while body.len() < MAX_ERROR_BODY
                && let Arrival::Bytes(chunk) = self.read().await
            {
                body.extend(chunk.iter().take(MAX_ERROR_BODY - body.len()));
            }
        };
        _ = tokio::time::timeout(timeout, read_all).await;
        let error = Error::from_status(self.status.as_u16(), &String::from_utf8_lossy(&body));
        Arrival::Failure(match self.retry_after {
            Some(wait) => error.with_retry_after(wait),
            None => error,
        })
    }

    async fn read(&mut self) -> Arrival {
        match tokio::time::timeout(self.idle_timeout, self.body.frame()).await {
            Ok(Some(Ok(frame))) => Arrival::Bytes(frame.into_data().unwrap_or_default()),
            Ok(Some(Err(error))) => Arrival::Failure(connection_failed(&error.into())),
            Ok(None) => Arrival::End,
            Err(_) => Arrival::Failure(silent_for(self.idle_timeout)),
        }
    }
}

fn connection_failed(error: &BoxError) -> Error {
    let detail = format!("the upstream's connection failed: {}", WithCauses(&**error));
    if is_timeout(&**error) { Error::timeout(detail) } else { Error::broken(detail) }
}

fn silent_for(time: Duration) -> Error {
    Error::timeout(format_args!("the upstream sent nothing for {time:?}"))
}

/// `Retry-After` is seconds or a date. OpenAI and Azure also send milliseconds, which are more exact.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = |name| headers.get(name)?.to_str().ok();
    let number = |name| Duration::try_from_secs_f64(text(name)?.trim().parse().ok()?).ok();
    if let Some(wait) =
        number("retry-after-ms").map(|wait| wait / 1000).or(number(RETRY_AFTER.as_str()))
    {
        return Some(wait);
    }
    let date = httpdate::parse_http_date(text(RETRY_AFTER.as_str())?).ok()?;
    Some(date.duration_since(SystemTime::now()).unwrap_or_default())
}
