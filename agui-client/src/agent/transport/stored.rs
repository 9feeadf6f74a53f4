//! A thread that the server keeps: reading it whole, and following it as a stream.

use std::task::{Context, Poll, ready};

use agui_core::saved::SavedThread;
use agui_core::{RunId, ThreadId};
use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use reqwest::{Method, RequestBuilder};

use super::{Flow, Rest, Started, Transport, http, stop_by};
use crate::agent::remote::Remote;
use crate::error::Error;
use crate::platform::timeout;

pub(crate) async fn load(remote: &Remote, id: &str) -> Result<SavedThread, Error> {
    let mut reply = remote.send(remote.request_for_thread(Method::GET, &[id])?).await?;
    let (mut json, limit) = (Vec::new(), remote.limits.conversation_size);
    let idle = |_| Error::Idle(remote.idle_timeout);
    while let Some(chunk) = timeout(remote.idle_timeout, reply.body.next()).await.map_err(idle)? {
        json.extend_from_slice(&chunk?);
        if json.len() > limit {
            return Err(Error::TooLarge(limit));
        }
    }
    serde_json::from_slice(&json).map_err(|error| Error::NotAThread(error.to_string()))
}

pub(crate) async fn follow(remote: Remote, id: ThreadId) -> Result<Started, Error> {
    let reply = remote.send(remote.request_for_thread(Method::GET, &[&id, "events"])?).await?;
    let events = http::read(&remote, reply)?;
    Ok(Started {
        transport: Box::new(Following { remote, id, events, run: None }),
        resume_token: None,
    })
}

/// The history is a run of its own, so a stream that breaks right after it would pass for a whole
/// one. Only the end mark says that no run is under way.
struct Following {
    remote: Remote,
    id: ThreadId,
    events: Box<dyn Transport>,
    /// The run that the application has seen under way. A stop must reach no other.
    run: Option<RunId>,
}

impl Transport for Following {
    fn poll_payloads(
        &mut self,
        cx: &mut Context<'_>,
        each: &mut dyn FnMut(&str),
    ) -> Poll<Result<Flow, Error>> {
        Poll::Ready(match ready!(self.events.poll_payloads(cx, each)) {
            Ok(Flow::Closed) if !self.events.has_end_mark() => Err(Error::Truncated),
            flow => flow,
        })
    }

    fn rest(&mut self) -> Rest {
        if self.events.has_end_mark() { self.events.rest() } else { Rest::Cut }
    }

    fn note_followed_run(&mut self, id: &RunId) {
        self.run = Some(id.clone());
    }

    fn stop(self: Box<Self>) -> Option<BoxFuture<'static, ()>> {
        let Self { remote, id, run, .. } = *self;
        let request = remote.request_for_thread(Method::POST, &[&id, "stop"]).ok()?;
        let (http, request) = request.build_split();
        let mut request = request.ok()?;
        request.url_mut().query_pairs_mut().append_pair("run", &run?);
        Some(stop_by(remote, RequestBuilder::from_parts(http, request)))
    }
}
