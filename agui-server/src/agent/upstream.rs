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

const IDLE_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_ERROR_BODY: usize = 64 << 10;

/// An error's body only adds detail, so it is not waited for as long as an answer.
const ERROR_BODY_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub(super) struct Upstream<B> {
    status: StatusCode,
    retry_after: Option<Duration>,
    body: Pin<Box<B>>,
    pub idle_timeout: Duration,
}

pub(super) enum Arrival {
    Bytes(Bytes),
    End,
    Failure(Error),
}

impl<B: Body<Data = Bytes, Error: Into<BoxError>>> Upstream<B> {
    pub fn new(response: Response<B>) -> Self {
        let (head, body) = response.into_parts();
        Self {
            status: head.status,
            retry_after: retry_after(&head.headers),
            body: Box::pin(body),
            idle_timeout: IDLE_TIMEOUT,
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
            Ok(Some(Err(error))) => {
                let error: BoxError = error.into();
                let detail = format!("the upstream's connection failed: {}", WithCauses(&*error));
                Arrival::Failure(if is_timeout(&*error) {
                    Error::timeout(detail)
                } else {
                    Error::broken(detail)
                })
            }
            Ok(None) => Arrival::End,
            Err(_) => {
                let detail = format_args!("the upstream sent nothing for {:?}", self.idle_timeout);
                Arrival::Failure(Error::timeout(detail))
            }
        }
    }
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
