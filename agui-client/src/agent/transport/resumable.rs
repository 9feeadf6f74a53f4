//! A run that the server keeps: when its connection breaks, it is picked up where it was.
//!
//! The first connection may be of any transport, and later ones are SSE. A run's events have the
//! ids 1, 2, 3 and so on, so the number of payloads so far is the id to continue after.

use std::task::{Context, Poll, ready};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use reqwest::Method;

use super::{Flow, Started, Transport, backoff, http, may_pass, stop_by};
use crate::agent::remote::Remote;
use crate::error::Error;
use crate::platform::{self, Instant, sleep};
use crate::waiting::{Backoff, IdleTimer};

struct Follower {
    remote: Remote,
    token: String,
    stage: Stage,
    last_id: u64,
    backoff: Backoff,
    has_run_ended: bool,
    /// A connection can die in silence. Half the idle time-out leaves room to try another.
    silence: IdleTimer,
}

enum Stage {
    Reading { transport: Box<dyn Transport>, since: Instant },
    Attaching(BoxFuture<'static, Result<Box<dyn Transport>, Error>>),
}

/// Makes the run outlast its connection, if the server keeps it.
pub(crate) fn follow(remote: &Remote, mut started: Started) -> Started {
    let Some(token) = started.resume_token.clone() else { return started };
    started.transport.expect_ids_after(0);
    let follower = Follower {
        remote: remote.clone(),
        token,
        stage: Stage::Reading { transport: started.transport, since: Instant::now() },
        last_id: 0,
        backoff: backoff(),
        has_run_ended: false,
        silence: IdleTimer::new(remote.idle_timeout / 2),
    };
    Started { transport: Box::new(follower), ..started }
}

/// Follows a run from its start.
pub(crate) async fn attach(remote: &Remote, token: &str) -> Result<Started, Error> {
    let transport = connect(remote, token, 0).await?;
    Ok(follow(remote, Started { transport, resume_token: Some(token.into()) }))
}

async fn connect(remote: &Remote, token: &str, last_id: u64) -> Result<Box<dyn Transport>, Error> {
    let request = remote.request_for_run(Method::GET, token).header("last-event-id", last_id);
    http::read(remote, remote.send(request).await?)
}

impl Follower {
    /// Reads from the current connection. An error means that it is of no more use.
    fn poll_connection(
        &mut self,
        cx: &mut Context<'_>,
        each: &mut dyn FnMut(&str),
    ) -> Poll<Result<Flow, Error>> {
        let (transport, since) = match &mut self.stage {
            Stage::Reading { transport, since } => (transport, *since),
            Stage::Attaching(attempt) => {
                let mut transport = ready!(attempt.poll_unpin(cx))?;
                transport.expect_ids_after(self.last_id);
                self.stage = Stage::Reading { transport, since: Instant::now() };
                self.silence.note_arrival();
                return self.poll_connection(cx, each);
            }
        };
        let last_id = self.last_id;
        let read = transport.poll_payloads(cx, &mut |payload| {
            self.last_id += 1;
            each(payload);
        });
        Poll::Ready(match read {
            Poll::Ready(Ok(Flow::Open)) => {
                self.backoff.note_reading(self.last_id > last_id, since);
                self.silence.note_arrival();
                Ok(Flow::Open)
            }
            Poll::Ready(_) if transport.has_end_mark() => Ok(Flow::Closed),
            Poll::Ready(Ok(Flow::Closed)) if self.has_run_ended => Ok(Flow::Closed),
            Poll::Ready(Ok(Flow::Closed)) => Err(Error::Truncated),
            Poll::Ready(Err(error)) => Err(error),
            Poll::Pending => {
                ready!(self.silence.poll_expired(cx));
                Err(Error::Idle(self.remote.idle_timeout))
            }
        })
    }
}

impl Transport for Follower {
    fn poll_payloads(
        &mut self,
        cx: &mut Context<'_>,
        each: &mut dyn FnMut(&str),
    ) -> Poll<Result<Flow, Error>> {
        loop {
            let failure = match ready!(self.poll_connection(cx, each)) {
                Err(error) if may_pass(&error) => error,
                result => return Poll::Ready(result),
            };
            let Some(pause) = self.backoff.next_pause() else {
                return Poll::Ready(Err(failure));
            };
            let (remote, token, last_id) = (self.remote.clone(), self.token.clone(), self.last_id);
            self.stage = Stage::Attaching(platform::boxed(async move {
                sleep(pause).await;
                connect(&remote, &token, last_id).await
            }));
        }
    }

    fn note_run_ended(&mut self) {
        self.has_run_ended = true;
        if let Stage::Reading { transport, .. } = &mut self.stage {
            transport.note_run_ended();
        }
    }

    fn stop(self: Box<Self>) -> Option<BoxFuture<'static, ()>> {
        let request = self.remote.request_for_run(Method::DELETE, &self.token);
        Some(stop_by(self.remote, request))
    }
}
