//! A run in the body of a response, as SSE or protobuf.

use std::task::{Context, Poll, ready};

use agui_sse::PayloadDecoder;
use futures_util::StreamExt;
use reqwest::header::{ACCEPT, CONTENT_TYPE};

use super::{Flow, Rest, Started, Transport};
use crate::agent::remote::Remote;
use crate::error::Error;
use crate::exchange::Reply;
use crate::platform;

pub(crate) async fn start(
    remote: &Remote,
    json: String,
    wants_protobuf: bool,
) -> Result<Started, Error> {
    let request = remote
        .http
        .post(remote.url.clone())
        .header(CONTENT_TYPE, mime::APPLICATION_JSON.as_ref())
        .header(ACCEPT, accept(wants_protobuf))
        .body(platform::body_sent_once(json.into()));
    let reply = remote.send(request).await?;
    let resume_token = reply.header("agui-resume-token").map(String::from);
    Ok(Started { transport: read(remote, reply)?, resume_token })
}

#[cfg_attr(not(feature = "protobuf"), expect(unused_variables))]
fn accept(wants_protobuf: bool) -> String {
    #[cfg(feature = "protobuf")]
    if wants_protobuf {
        return format!("{}, {}", agui_proto::MEDIA_TYPE, mime::TEXT_EVENT_STREAM);
    }
    mime::TEXT_EVENT_STREAM.to_string()
}

/// Chooses the framing by the response's content type.
pub(super) fn read(remote: &Remote, reply: Reply) -> Result<Box<dyn Transport>, Error> {
    #[cfg(feature = "protobuf")]
    if reply.has_media_type(agui_proto::MEDIA_TYPE) {
        let decoder = agui_proto::Decoder::new().with_max_size(remote.limits.event_size);
        return Ok(Box::new(Protobuf { chunks: Chunks(reply.body), decoder }));
    }
    if !reply.has_media_type("text/event-stream") {
        return Err(reply.wrong_media_type());
    }
    let decoder = PayloadDecoder::new().with_limits(remote.limits);
    Ok(Box::new(Sse { chunks: Chunks(reply.body), decoder, last_id: None, has_gap: false }))
}

struct Chunks(platform::Chunks);

impl Chunks {
    fn poll_into(
        &mut self,
        cx: &mut Context<'_>,
        decode: impl FnOnce(&[u8]) -> Result<(), agui_core::Violation>,
    ) -> Poll<Result<Flow, Error>> {
        let Some(chunk) = ready!(self.0.poll_next_unpin(cx)) else {
            return Poll::Ready(Ok(Flow::Closed));
        };
        decode(&chunk?)?;
        Poll::Ready(Ok(Flow::Open))
    }
}

struct Sse {
    chunks: Chunks,
    decoder: PayloadDecoder,
    /// The id of the last payload, if ids are checked.
    last_id: Option<u64>,
    has_gap: bool,
}

/// The id that a resumable stream ends with.
const END_ID: &str = "end";

impl Transport for Sse {
    fn poll_payloads(
        &mut self,
        cx: &mut Context<'_>,
        each: &mut dyn FnMut(&str),
    ) -> Poll<Result<Flow, Error>> {
        let Self { chunks, decoder, last_id, has_gap } = self;
        let Some(last_id) = last_id else {
            return chunks.poll_into(cx, |chunk| decoder.push(chunk, each));
        };
        if *has_gap {
            return Poll::Ready(Err(Error::Gap { after: *last_id }));
        }
        chunks.poll_into(cx, |chunk| {
            decoder.push_frames(chunk, |frame| {
                *has_gap |= frame.id.parse() != Ok(*last_id + 1) && frame.id != END_ID;
                if !*has_gap {
                    *last_id += 1;
                    each(frame.data);
                }
            })
        })
    }

    fn rest(&mut self) -> Rest {
        Rest::Text(self.decoder.end())
    }

    fn expect_ids_after(&mut self, last_id: u64) {
        self.last_id = Some(last_id);
    }

    fn has_end_mark(&self) -> bool {
        !self.has_gap && self.decoder.last_event_id() == END_ID
    }
}

#[cfg(feature = "protobuf")]
struct Protobuf {
    chunks: Chunks,
    decoder: agui_proto::Decoder,
}

#[cfg(feature = "protobuf")]
impl Transport for Protobuf {
    fn poll_payloads(
        &mut self,
        cx: &mut Context<'_>,
        each: &mut dyn FnMut(&str),
    ) -> Poll<Result<Flow, Error>> {
        self.chunks.poll_into(cx, |chunk| self.decoder.push(chunk, each))
    }

    fn rest(&mut self) -> Rest {
        if self.decoder.is_in_frame() { Rest::Cut } else { Rest::Text(String::new()) }
    }
}
