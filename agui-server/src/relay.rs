//! The response of a model or a framework as part of a run.

use std::pin::pin;

use agui_adapters::{Adapter, Error, Format};
use agui_core::{Event, Limits, Producer, RunId};
use agui_sse::FrameDecoder;
use axum::BoxError;
use axum::http::Response;
use bytes::Bytes;
use http_body::Body;
use http_body_util::{BodyExt, Limited};

use crate::{AgentError, Run, new_id};

const MAX_ERROR_BODY: usize = 64 << 10;

impl Run {
    /// Sends what an upstream SSE response says, such as a `reqwest::Response`, as it arrives.
    ///
    /// Its usage and interrupts become the run's. An error status, an error in the stream and a cut
    /// are returned with their code, and with the upstream's text as the detail. When the run
    /// stops, the response is dropped, which closes its connection.
    pub async fn relay<B>(
        &self,
        format: Format,
        response: impl Into<Response<B>>,
    ) -> Result<(), AgentError>
    where
        B: Body<Data = Bytes, Error: Into<BoxError>>,
    {
        let (head, body) = response.into().into_parts();
        if !head.status.is_success() {
            let body =
                Limited::new(body, MAX_ERROR_BODY).collect().await.unwrap_or_default().to_bytes();
            return Err(failure(Error::from_status(
                head.status.as_u16(),
                &String::from_utf8_lossy(&body),
            )));
        }
        // Message ids derive from the run's, and an agent may relay many responses.
        let mut adapter = Adapter::new(format, Producer::new("", new_id::<RunId>()));
        let mut decoder = FrameDecoder::new().with_max_size(Limits::default().event_size);
        let mut body = pin!(body.map_err(Into::<BoxError>::into));
        while !adapter.has_ended() {
            let result = match body.frame().await.transpose()? {
                Some(frame) => {
                    let chunk = frame.into_data().unwrap_or_default();
                    let (mut frames, mut result) = (decoder.push(&chunk), Ok(()));
                    while let Some(frame) = frames.next_frame()? {
                        result = result.and_then(|()| adapter.push(frame.data));
                    }
                    result
                }
                None => adapter
                    .end(&decoder.unfinished().map(|frame| frame.into_data()).unwrap_or_default()),
            };
            for event in Vec::from_iter(adapter.drain()) {
                match (event, &result) {
                    (event @ Event::RunError(_), Err(error)) => {
                        self.send(event).await.map_err(|sent| sent.with_detail(error.clone()))?
                    }
                    (event, _) => self.send(event).await?,
                }
            }
        }
        Ok(())
    }
}

fn failure(error: Error) -> AgentError {
    AgentError::from_event(error.event()).with_detail(error)
}
