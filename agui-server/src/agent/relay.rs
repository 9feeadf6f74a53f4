//! The HTTP response of a model or a framework as part of a run.

use std::pin::Pin;
use std::time::Duration;

use agui_adapters::{Adapter, Feed, Reader};
use agui_core::{Answer, Event, Producer, Turn};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{Stream, stream};
use http::Response;
use http_body::Body;

#[cfg(feature = "schema")]
use super::drawings::Drawings;
use super::run::Run;
use super::upstream::{Arrival, IDLE_TIMEOUT, Upstream};
use crate::error::{AgentError, BoxError};
use crate::session::ModelTrace;

/// The answers of models.
impl Run {
    /// Streams an upstream's response, such as a `reqwest::Response`, into the run. Awaiting it gives
    /// the answer: its messages, its whole calls and why it stopped.
    ///
    /// `source` is a [`Format`](agui_adapters::Format), or a reference to a
    /// [`Provider`](agui_adapters::Provider). The body may be SSE, JSON Lines or not streamed.
    ///
    /// An error status, an error in the stream, a filter, a cut and silence give an error that has
    /// their code. No call of that answer is then left to run, so you may try again. Stop closes the
    /// upstream's connection.
    ///
    /// ```
    /// # async fn agent(run: agui_server::Run, request: reqwest::RequestBuilder) -> Result<(), agui_server::AgentError> {
    /// let answer = run.relay(agui_adapters::Format::Anthropic, request.send().await?).await?;
    /// for call in answer.calls {
    ///     run.tool_result(call.id, "Sunny.").await?;
    /// }
    /// # Ok(())
    /// # }
    /// ```
    pub fn relay<B>(
        &self,
        source: impl Into<Box<dyn Reader>>,
        response: impl Into<Response<B>>,
    ) -> Relay
    where
        B: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        self.relay_request(source, std::future::ready(Ok::<_, BoxError>(response.into())))
    }

    /// Like [`relay`](Self::relay), for a request that is still to be answered, such as reqwest's
    /// `send()`. The wait for the response then has the idle time-out too, and is part of its span.
    pub fn relay_request<R, B, E>(
        &self,
        source: impl Into<Box<dyn Reader>>,
        request: impl Future<Output = Result<R, E>> + Send + 'static,
    ) -> Relay
    where
        R: Into<Response<B>>,
        B: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
        E: Into<BoxError>,
    {
        let response = async { Ok(request.await.map_err(Into::into)?.into().map(boxed)) };
        Relay {
            run: self.clone(),
            response: Box::pin(response),
            idle_timeout: IDLE_TIMEOUT,
            #[cfg(feature = "schema")]
            drawings: None,
            has_sent: false,
            feed: Feed::new(source)
                .with_limits(self.session.limits)
                .with_subagent(self.subagent.clone()),
            turn: Turn::new().with_subagent(self.subagent.clone()),
            is_answered: false,
            trace: ModelTrace::start(),
        }
    }
}

type BoxBody = http_body_util::combinators::UnsyncBoxBody<Bytes, BoxError>;

fn boxed(body: impl Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static) -> BoxBody {
    use http_body_util::BodyExt;
    body.map_err(Into::into).boxed_unsync()
}

/// A response on its way into a run, from [`Run::relay`]. Await it.
#[must_use = "nothing is relayed until it is awaited"]
pub struct Relay {
    run: Run,
    response: BoxFuture<'static, Result<Response<BoxBody>, BoxError>>,
    idle_timeout: Duration,
    #[cfg(feature = "schema")]
    drawings: Option<Drawings>,
    has_sent: bool,
    feed: Feed,
    /// It gets no pieces, and only keeps what the feed sends.
    turn: Turn,
    is_answered: bool,
    trace: ModelTrace,
}

impl Relay {
    /// Sets how long the upstream may send nothing before that is a `TIMEOUT`. The default is five
    /// minutes, since a model that reasons may be silent for long.
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.idle_timeout = timeout;
        self
    }

    /// Draws each call of one of the registry's [tools](agui_schema::Registry::tools) as that
    /// component, while its arguments stream. The call is still yours to answer.
    #[cfg(feature = "schema")]
    pub fn components(mut self, registry: &agui_schema::Registry) -> Self {
        self.drawings = Some(Drawings::new(registry.clone()));
        self
    }

    /// Names the provider and the model that were asked, in the call's span.
    pub fn model(self, provider: &str, model: &str) -> Self {
        self.trace.name_request(provider, model);
        self
    }

    async fn run(mut self) -> Result<Answer, AgentError> {
        let answer = self.stream().await;
        self.is_answered = answer.is_ok();
        self.trace.end(answer.as_ref().map(|answer| &answer.stop));
        answer.map_err(|error| error.after_output(self.has_sent))
    }

    async fn stream(&mut self) -> Result<Answer, AgentError> {
        let mut upstream = Upstream::arrive(&mut self.response, self.idle_timeout).await?;
        loop {
            match upstream.next().await {
                Arrival::Bytes(chunk) => {
                    self.trace.note_chunk();
                    self.feed.push_bytes(&chunk);
                }
                Arrival::End => self.feed.end(""),
                Arrival::Failure(error) => self.feed.fail(error),
            }
            let answer = self.write().await;
            #[cfg(feature = "schema")]
            if let Some(drawings) = &mut self.drawings {
                drawings.draw(&self.run).await?;
            }
            if let Some(answer) = answer? {
                return Ok(answer);
            }
        }
    }

    /// Returns the answer, once the response has ended.
    async fn write(&mut self) -> Result<Option<Answer>, AgentError> {
        let Self { run, feed, turn, trace, .. } = self;
        let write = run.session.write(|state| {
            let earlier = state.producer.ready().len();
            let written = trace.measure(&mut state.producer, |producer| {
                producer.within(turn, |producer| feed.write_to(producer))
            });
            self.has_sent |= state.producer.ready().len() > earlier;
            #[cfg(feature = "schema")]
            if let Some(drawings) = &mut self.drawings {
                drawings.note(state.producer.ready().skip(earlier));
            }
            let Some(mut finished) = written? else { return Ok(None) };
            turn.learn_ending(&mut finished);
            let answer = state.producer.end_turn(turn)?;
            // The producer reports the stop of the run's last answer, which this may not be.
            finished.metadata = None;
            state.take_ending(*finished, run.subagent.is_some())?;
            Ok(Some(answer))
        });
        write.await
    }
}

impl std::fmt::Debug for Relay {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Relay").field("feed", &self.feed).finish_non_exhaustive()
    }
}

impl IntoFuture for Relay {
    type Output = Result<Answer, AgentError>;
    type IntoFuture = Pin<Box<dyn Future<Output = Self::Output> + Send>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.run())
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        log_skipped(self.feed.skipped());
        // The tokens of an answer that was stopped have been paid for too.
        if let Some(usage) = self.feed.take_usage() {
            self.trace.add_usage(&usage);
            self.run.add_usage(usage);
        }
        // The agent may go on after an error or a time-out of its own, and must find no call to run.
        if !self.is_answered {
            self.run.session.write_now(|state| Ok(self.feed.abandon(&mut state.producer)?));
        }
    }
}

/// Reads an upstream's response as a run of its own, for you to look at or change its events before
/// you [forward](Run::try_forward) them. If you need not, use [`Run::relay`], which it is otherwise like.
///
/// ```
/// # async fn agent(run: agui_server::Run, request: reqwest::RequestBuilder) -> Result<(), agui_server::AgentError> {
/// use futures_util::TryStreamExt;
///
/// let events = agui_server::relay(agui_adapters::Format::OpenAi, request.send().await?);
/// run.try_forward(events.inspect_ok(|event| println!("{}", event.kind()))).await
/// # }
/// ```
pub fn relay<B>(
    source: impl Into<Box<dyn Reader>>,
    response: impl Into<Response<B>>,
) -> impl Stream<Item = Result<Event, AgentError>>
where
    B: Body<Data = Bytes, Error: Into<BoxError>>,
{
    let events = Events {
        upstream: Upstream::new(response.into(), IDLE_TIMEOUT),
        // Message ids derive from the run's, and an agent may relay many responses.
        adapter: Adapter::new(source, Producer::new("upstream", uuid::Uuid::new_v4().to_string())),
        error: None,
        trace: ModelTrace::start(),
    };
    stream::try_unfold(events, Events::next)
}

struct Events<B> {
    upstream: Upstream<B>,
    adapter: Adapter,
    /// The cause of the `RUN_ERROR` that is waiting in the adapter.
    error: Option<agui_adapters::Error>,
    trace: ModelTrace,
}

impl<B: Body<Data = Bytes, Error: Into<BoxError>>> Events<B> {
    async fn next(mut self) -> Result<Option<(Event, Self)>, AgentError> {
        loop {
            let ready = self.adapter.drain().next();
            if let Some(event) = &ready {
                self.trace.note_event(event);
            }
            match (ready, &self.error) {
                (Some(Event::RunError(event)), Some(error)) => {
                    return Err(AgentError::from_event(event).with_detail(error.clone()));
                }
                (Some(event), _) => return Ok(Some((event, self))),
                (None, _) if self.adapter.has_ended() => {
                    log_skipped(self.adapter.skipped());
                    return Ok(None);
                }
                (None, _) => {}
            }
            self.error = match self.upstream.next().await {
                Arrival::Bytes(chunk) => self.adapter.push_bytes(&chunk).err(),
                Arrival::End => self.adapter.end("").err(),
                Arrival::Failure(error) => Some(self.adapter.fail(error)),
            };
        }
    }
}

fn log_skipped<'a>(skipped: impl Iterator<Item = (&'a str, u64)>) {
    for (kind, count) in skipped {
        tracing::info!(kind, count, "part of an upstream's response was not understood");
    }
}
