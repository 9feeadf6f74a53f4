//! The ways in which a run arrives. Each is turned into SSE, so that one reader serves all.

mod resumable;
#[cfg(feature = "websocket")]
pub(crate) mod websocket;

use std::fmt;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use http_body_util::BodyExt;
use reqwest::{Body, Response};

use crate::Error;

/// How long a server may take to acknowledge a stop.
const STOP_PATIENCE: Duration = Duration::from_secs(5);

pub(crate) struct Source {
    pub chunks: BoxStream<'static, Result<Bytes, Error>>,
    /// What stops the run, where dropping the chunks is not all.
    pub stop: Option<BoxFuture<'static, ()>>,
    pub resume_token: Option<String>,
}

impl Source {
    pub fn sse(response: Response) -> Self {
        Self {
            chunks: Body::from(response).into_data_stream().err_into().boxed(),
            stop: None,
            resume_token: None,
        }
    }

    #[cfg(feature = "protobuf")]
    pub fn protobuf(response: Response, limits: agui_core::Limits) -> Self {
        let mut decoder = agui_proto::Decoder::new().with_max_size(limits.event_size);
        let body = Self::sse(response).chunks.map(Some).chain(futures_util::stream::iter([None]));
        let chunks = body.flat_map(move |chunk| {
            let mut frames = Vec::new();
            let result = match chunk {
                Some(chunk) => chunk.and_then(|chunk| {
                    Ok(decoder.push(&chunk, |json| write_frame(json, &mut frames))?)
                }),
                None => {
                    // Half a frame there is half an event here.
                    frames.extend(b"data: {".iter().filter(|_| decoder.is_in_frame()));
                    Ok(())
                }
            };
            futures_util::stream::iter([Ok(frames.into())].into_iter().chain(result.err().map(Err)))
        });
        Self { chunks: chunks.boxed(), stop: None, resume_token: None }
    }
}

/// Line breaks in JSON are only white space, and would end the frame.
fn write_frame(json: &str, out: &mut Vec<u8>) {
    out.extend(b"data: ");
    out.extend(json.bytes().map(|byte| if matches!(byte, b'\n' | b'\r') { b' ' } else { byte }));
    out.extend(b"\n\n");
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source").finish_non_exhaustive()
    }
}
