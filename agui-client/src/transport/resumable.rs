//! A run that the server keeps: when its connection breaks, it is picked up where it was.

use std::time::Duration;

use agui_core::{Rule, Violation};
use agui_sse::FrameDecoder;
use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, stream};
use reqwest::{Method, Response, StatusCode};
use tokio::time::{sleep, timeout};

use super::{STOP_PATIENCE, Source, write_frame};
use crate::{Client, Error};

/// The pauses before attempts in a row that bring nothing. They span the default grace period.
const BACKOFF_MS: [u64; 10] = [0, 50, 200, 500, 1000, 2000, 4000, 8000, 8000, 8000];

struct Follower {
    client: Client,
    token: String,
    response: Response,
    frames: FrameDecoder,
    attempts: usize,
}

impl Source {
    pub fn resumable(client: Client, token: String, response: Response) -> Self {
        let (stopper, own_token) = (client.clone(), token.clone());
        let tell = async move {
            for pause in BACKOFF_MS {
                sleep(Duration::from_millis(pause)).await;
                if !stopper
                    .send(stopper.request_for_run(Method::DELETE, &own_token))
                    .await
                    .is_err_and(|error| may_pass(&error))
                {
                    break;
                }
            }
        };
        // If this fails, the run still ends after its grace period.
        let stop = async move { _ = timeout(STOP_PATIENCE, tell).await };
        let frames = FrameDecoder::new().with_max_size(client.limits.event_size.saturating_add(64));
        let follower = Follower { client, token: token.clone(), response, frames, attempts: 0 };
        Self {
            chunks: stream::try_unfold(follower, Follower::next).boxed(),
            stop: Some(stop.boxed()),
            resume_token: Some(token),
        }
    }
}

impl Follower {
    /// Passes on only whole events, so that a cut leaves no half behind.
    async fn next(mut self) -> Result<Option<(Bytes, Self)>, Error> {
        while self.frames.last_event_id() != "end" {
            // A connection can also die in silence, and half the time-out leaves room to try another.
            let failure = match timeout(self.client.idle_timeout / 2, self.response.chunk()).await {
                Ok(Ok(Some(chunk))) => {
                    let (mut frames, mut whole) =
                        (self.frames.push(&chunk), Vec::with_capacity(chunk.len()));
                    while let Some(frame) = frames
                        .next_frame()
                        .map_err(|error| Violation::new(Rule::EventTooLarge, "", error))?
                    {
                        write_frame(frame.data, &mut whole);
                    }
                    drop(frames);
                    if !whole.is_empty() || chunk == agui_sse::HEARTBEAT {
                        self.attempts = 0;
                    }
                    return Ok(Some((whole.into(), self)));
                }
                Ok(Ok(None)) => Error::Truncated,
                Ok(Err(error)) => error.into(),
                Err(_) => Error::Idle(self.client.idle_timeout),
            };
            self.reattach(failure).await?;
        }
        // Reading to the end lets the connection be used again.
        _ = self.response.chunk().await;
        Ok(None)
    }

    async fn reattach(&mut self, mut failure: Error) -> Result<(), Error> {
        self.frames.reconnect();
        while let Some(&pause) = BACKOFF_MS.get(self.attempts) {
            self.attempts += 1;
            sleep(Duration::from_millis(pause)).await;
            let request = self
                .client
                .request_for_run(Method::GET, &self.token)
                .header("last-event-id", self.frames.last_event_id());
            match self.client.send(request).await {
                Ok(response) => {
                    self.response = response;
                    return Ok(());
                }
                Err(error) if !may_pass(&error) => return Err(error),
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }
}

fn may_pass(error: &Error) -> bool {
    !matches!(error, Error::Status { status, .. } if status.is_client_error() && *status != StatusCode::TOO_MANY_REQUESTS)
}
