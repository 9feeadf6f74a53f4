//! The ways in which a run arrives. Each yields JSON payloads, and says how they ended.

pub(crate) mod http;
pub(crate) mod resumable;
pub(crate) mod stored;
#[cfg(feature = "websocket")]
pub(crate) mod websocket;

use std::task::{Context, Poll};
use std::time::Duration;

use agui_core::RunId;
use futures_util::future::BoxFuture;

use reqwest::{RequestBuilder, StatusCode};

use super::remote::Remote;
use crate::error::Error;
use crate::platform::{self, sleep, timeout};
use crate::waiting::Backoff;

/// How long a server may take to acknowledge a stop.
pub(crate) const STOP_TIMEOUT: Duration = Duration::from_secs(5);

/// The answer to a request for a run.
pub(crate) struct Started {
    pub transport: Box<dyn Transport>,
    /// The server keeps the run under this token.
    pub resume_token: Option<String>,
}

pub(crate) trait Transport: Send {
    /// Waits for bytes, and calls `each` with the payloads that they complete, which may be none.
    fn poll_payloads(
        &mut self,
        cx: &mut Context<'_>,
        each: &mut dyn FnMut(&str),
    ) -> Poll<Result<Flow, Error>>;

    /// What had arrived of a payload that never ended. It is asked once, when reading is over.
    fn rest(&mut self) -> Rest {
        Rest::Text(String::new())
    }

    /// Learns that the run's last event has been read. Only a consumer can tell which that is.
    fn note_run_ended(&mut self) {}

    /// Learns which run is under way on a thread that is followed.
    fn note_followed_run(&mut self, _id: &RunId) {}

    /// Makes it check, if its payloads have ids, that they follow on from `last_id`.
    fn expect_ids_after(&mut self, _last_id: u64) {}

    /// Whether the server has said that a resumable run has nothing more.
    fn has_end_mark(&self) -> bool {
        false
    }

    /// What stops the run, where dropping the transport is not enough.
    fn stop(self: Box<Self>) -> Option<BoxFuture<'static, ()>> {
        None
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Flow {
    Open,
    /// The server has ended the stream cleanly.
    Closed,
}

pub(crate) enum Rest {
    /// It is empty if the stream ended between payloads.
    Text(String),
    /// Something is missing that has no text, such as part of a binary frame.
    Cut,
}

/// Its pauses span the default grace period of a resumable run.
fn backoff() -> Backoff {
    Backoff::new(Duration::from_millis(50), Duration::from_secs(8), 10)
}

/// Whether trying again may help.
fn may_pass(error: &Error) -> bool {
    match error {
        Error::Status { status, .. } => {
            !status.is_client_error() || *status == StatusCode::TOO_MANY_REQUESTS
        }
        Error::Protocol(_) => false,
        _ => true,
    }
}

/// Stops a run that outlives its connection. If this fails, it still ends after its grace period.
fn stop_by(remote: Remote, request: RequestBuilder) -> BoxFuture<'static, ()> {
    let attempts = async move {
        let mut backoff = backoff();
        while let Some(request) = request.try_clone()
            && remote.send(request).await.is_err_and(|error| may_pass(&error))
            && let Some(pause) = backoff.next_pause()
        {
            sleep(pause).await;
        }
    };
    platform::boxed(async move { _ = timeout(STOP_TIMEOUT, attempts).await })
}
