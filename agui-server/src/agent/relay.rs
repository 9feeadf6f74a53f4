//! The HTTP response of a model or a framework as the events of a run.

use std::pin::Pin;

use agui_adapters::{Adapter, Error, Format};
use agui_core::{Event, Producer};
use agui_sse::PayloadDecoder;
use bytes::Bytes;
use futures_util::{Stream, stream};
use http::{Response, StatusCode};
use http_body::Body;
use http_body_util::BodyExt;

use crate::error::{AgentError, BoxError};
use crate::media_type;

const MAX_ERROR_BODY: usize = 64 << 10;

/// Reads an upstream SSE response, such as a `reqwest::Response`, as a run to hand to
/// [`Run::try_forward`](crate::Run::try_forward).
///
/// An error status, an error in the stream and a cut end it with an error that has their code, and
/// the upstream's text as its detail. Dropping the stream closes the upstream's connection.
///
/// ```
/// # async fn agent(run: agui_server::Run, request: reqwest::RequestBuilder) -> Result<(), agui_server::AgentError> {
/// let response = request.send().await?;
/// run.try_forward(agui_server::relay(agui_adapters::Format::OpenAi, response)).await
/// # }
/// ```
pub fn relay<B>(
    format: Format,
    response: impl Into<Response<B>>,
) -> impl Stream<Item = Result<Event, AgentError>>
where
    B: Body<Data = Bytes, Error: Into<BoxError>>,
{
    let (head, body) = response.into().into_parts();
    let relay = Relay {
        status: head.status,
        // Some gateways send an error as JSON with the status 200.
        is_stream: head.status.is_success() && !media_type::is_json(&head.headers),
        body: Box::pin(body),
        decoder: PayloadDecoder::new(),
        // Message ids derive from the run's, and an agent may relay many responses.
        adapter: Adapter::new(format, Producer::new("upstream", uuid::Uuid::new_v4().to_string())),
        error: None,
    };
    stream::try_unfold(relay, Relay::next)
}

struct Relay<B> {
    status: StatusCode,
    is_stream: bool,
    body: Pin<Box<B>>,
    decoder: PayloadDecoder,
    adapter: Adapter,
    /// The cause of the `RUN_ERROR` that is waiting in the adapter.
    error: Option<Error>,
}

impl<B: Body<Data = Bytes, Error: Into<BoxError>>> Relay<B> {
    async fn next(mut self) -> Result<Option<(Event, Self)>, AgentError> {
        loop {
            let ready = self.adapter.drain().next();
            match (ready, &self.error) {
                (Some(Event::RunError(event)), Some(error)) => {
                    return Err(AgentError::from_event(event).with_detail(error.clone()));
                }
                (Some(event), _) => return Ok(Some((event, self))),
                (None, _) if self.adapter.has_ended() => return Ok(None),
                (None, _) if self.is_stream => self.read().await?,
                (None, _) => self.error = Some(self.read_refusal().await),
            }
        }
    }

    async fn chunk(&mut self) -> Result<Option<Bytes>, BoxError> {
        let frame = self.body.frame().await.transpose().map_err(Into::into)?;
        Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
    }

    /// Reads one chunk. It fails only if the connection does; the adapter's error is kept for later.
    async fn read(&mut self) -> Result<(), BoxError> {
        let Some(chunk) = self.chunk().await? else {
            self.error = self.adapter.end(&self.decoder.end()).err();
            return Ok(());
        };
        self.adapter.watch(&chunk);
        self.decoder.push(&chunk, |payload| {
            if let Err(error) = self.adapter.push_json(payload) {
                self.error = Some(error);
            }
        })?;
        Ok(())
    }

    async fn read_refusal(&mut self) -> Error {
        let mut body = Vec::new();
        while body.len() < MAX_ERROR_BODY
            && let Ok(Some(chunk)) = self.chunk().await
        {
            body.extend(chunk);
        }
        self.adapter.fail(Error::from_status(self.status.as_u16(), &String::from_utf8_lossy(&body)))
    }
}
