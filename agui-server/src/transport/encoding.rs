//! How events become bytes: a dialect in a framing, or protobuf. Each writes straight into the
//! session's one buffer.

use agui_core::dialect::Translator;
use agui_core::{Event, Violation};
use http::HeaderValue;
use http::header::HeaderName;

use super::response::{Response, ResponseBody};
use crate::session::Encoder;

/// The form of an HTTP response's body.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Binding {
    Sse,
    #[cfg(feature = "protobuf")]
    Protobuf,
}

impl Binding {
    pub(super) fn encoder(self, payloads: Payloads) -> Box<dyn Encoder> {
        match self {
            Self::Sse => SSE.encoder(payloads),
            #[cfg(feature = "protobuf")]
            Self::Protobuf => Box::new(Protobuf { max_size: payloads.max_size }),
        }
    }

    pub fn response(self, body: ResponseBody) -> Response {
        let own_headers: &[_] = match self {
            Self::Sse => &[],
            #[cfg(feature = "protobuf")]
            Self::Protobuf => &[("content-type", agui_proto::MEDIA_TYPE), ("vary", "accept")],
        };
        let mut response = Response::new(body);
        for (name, value) in agui_sse::HEADERS.iter().chain(own_headers) {
            response
                .headers_mut()
                .insert(HeaderName::from_static(name), HeaderValue::from_static(value));
        }
        response
    }
}

/// How one run's events become payloads.
pub(super) struct Payloads {
    pub translator: Box<dyn Translator>,
    pub max_size: usize,
    /// What follows the last one in SSE.
    pub last_frame: Option<&'static str>,
}

/// What goes around each JSON payload, which holds no line break.
#[derive(Clone, Copy)]
pub(super) struct Framing {
    before: &'static [u8],
    after: &'static [u8],
    heartbeat: &'static [u8],
    has_last_frame: bool,
}

const SSE: Framing = Framing {
    before: b"data: ",
    after: b"\n\n",
    heartbeat: agui_sse::HEARTBEAT,
    has_last_frame: true,
};

/// One payload on each line, for a transport that takes the payloads one by one.
#[cfg(any(feature = "resume", feature = "websocket"))]
pub(super) const LINES: Framing =
    Framing { before: b"", after: b"\n", heartbeat: b"", has_last_frame: false };

/// The payloads in bytes that [`LINES`] has framed.
#[cfg(any(feature = "resume", feature = "websocket"))]
pub(super) fn payloads(lines: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    memchr::memchr_iter(b'\n', lines).map(move |end| {
        let payload = &lines[start..end];
        start = end + 1;
        payload
    })
}

/// The line of an error that no run can send, because there is none or it is lost.
#[cfg(any(feature = "resume", feature = "websocket"))]
pub(super) fn error_line(
    dialect: &dyn agui_core::dialect::Dialect,
    error: agui_core::event::RunError,
) -> bytes::Bytes {
    let mut line = Vec::new();
    LINES
        .encoder(Payloads {
            translator: dialect.translator(),
            max_size: usize::MAX,
            last_frame: None,
        })
        .encode(&error.into(), &mut line)
        .expect("the message is short");
    line.into()
}

impl Framing {
    pub fn encoder(self, mut payloads: Payloads) -> Box<dyn Encoder> {
        payloads.last_frame.take_if(|_| !self.has_last_frame);
        Box::new(Json { payloads, framing: self })
    }
}

struct Json {
    payloads: Payloads,
    framing: Framing,
}

impl Encoder for Json {
    fn encode(&mut self, event: &Event, out: &mut Vec<u8>) -> Result<(), Violation> {
        let Self { payloads: Payloads { translator, max_size, last_frame }, framing } = self;
        let mut has_overflowed = false;
        translator.translate(event, &mut |payload| {
            let start = out.len();
            out.extend_from_slice(framing.before);
            payload.write_json(out);
            if out.len() - start - framing.before.len() > *max_size {
                out.truncate(start);
                has_overflowed = true;
            } else {
                out.extend_from_slice(framing.after);
            }
        });
        if let (Some(data), Event::RunFinished(_) | Event::RunError(_)) = (last_frame, event) {
            out.extend([framing.before, data.as_bytes(), framing.after].concat());
        }
        if has_overflowed { Err(Violation::too_large(*max_size)) } else { Ok(()) }
    }

    fn heartbeat(&self) -> &'static [u8] {
        self.framing.heartbeat
    }
}

#[cfg(feature = "protobuf")]
struct Protobuf {
    max_size: usize,
}

#[cfg(feature = "protobuf")]
impl Encoder for Protobuf {
    fn encode(&mut self, event: &Event, out: &mut Vec<u8>) -> Result<(), Violation> {
        let start = out.len();
        agui_proto::encode_event(event, out);
        if out.len() - start - size_of::<u32>() > self.max_size {
            out.truncate(start);
            return Err(Violation::too_large(self.max_size));
        }
        Ok(())
    }

    fn heartbeat(&self) -> &'static [u8] {
        agui_proto::HEARTBEAT
    }
}
