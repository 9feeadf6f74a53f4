//! Frames that outlive their chunk, for the `Stream` and `Read` adapters.

use alloc::collections::VecDeque;
use alloc::string::String;
use alloc::sync::Arc;
use core::mem;

use futures_core::Stream;

use super::decode::FrameDecoder;
use super::types::{Frame, FrameBuf, FrameTooLarge, share};
use crate::adapter::{Decode, DecodeStream};

/// Only a frame that spans a whole chunk of this size gains by not being copied again.
const LONG_CHUNK: usize = 256;

/// The decoder inside [`FrameDecoder::stream`] and `FrameDecoder::read`.
#[derive(Debug)]
pub struct OwnedFrames {
    decoder: FrameDecoder,
    ready: VecDeque<FrameBuf>,
    error: Option<FrameTooLarge>,
    /// Frames share one copy of the id, which may be long and last for many of them.
    id: Option<Arc<str>>,
    id_version: u64,
}

impl OwnedFrames {
    fn new(decoder: FrameDecoder) -> Self {
        Self {
            id: share(decoder.last_event_id()),
            id_version: 0,
            decoder,
            ready: VecDeque::new(),
            error: None,
        }
    }

    /// The frame decoder, for its last id, its retry time and an unfinished frame. It may be up to
    /// a chunk ahead of the frames that have been read.
    pub fn frame_decoder(&self) -> &FrameDecoder {
        &self.decoder
    }
}

impl Decode for OwnedFrames {
    type Item = FrameBuf;
    type Error = FrameTooLarge;

    fn push(&mut self, chunk: &[u8]) {
        let state = &mut self.decoder.state;
        let chunk = if chunk.len() < LONG_CHUNK { chunk } else { state.extend_data(chunk) };
        let mut takes_buffer = state.holds_next_data();
        let mut frames = self.decoder.push(chunk);
        self.error = loop {
            let mut owned = match frames.next_frame() {
                Ok(Some(frame)) => {
                    let data = if takes_buffer { "" } else { frame.data };
                    FrameBuf::from(Frame { data, id: "", ..frame })
                }
                done => break done.err(),
            };
            let fields = &mut frames.state.fields;
            if mem::take(&mut takes_buffer) {
                // Long frames come in series, and growing a buffer from nothing costs as much as a copy.
                let next = String::with_capacity((fields.data.len() * 5 / 4).min(64 << 10));
                owned.data = mem::replace(&mut fields.data, next);
                owned.data.shrink_to(2 * owned.data.len());
            }
            if self.id_version != fields.id_version {
                (self.id_version, self.id) = (fields.id_version, share(&fields.id));
            }
            owned.id = self.id.clone();
            self.ready.push_back(owned);
        };
    }

    /// The decoder may have come with unread frames or an error, and the body with no chunk.
    fn end(&mut self) {
        self.push(&[]);
    }

    #[inline]
    fn next_item(&mut self) -> Result<Option<FrameBuf>, FrameTooLarge> {
        self.ready.pop_front().map(Ok).or(self.error.map(Err)).transpose()
    }
}

impl FrameDecoder {
    /// The frames of a body that arrives as a stream of chunks.
    pub fn stream<S: Stream>(self, body: S) -> DecodeStream<S, OwnedFrames> {
        DecodeStream::new(body, OwnedFrames::new(self))
    }

    /// The frames of a file, a pipe or a blocking response.
    ///
    /// ```
    /// for frame in agui_sse::FrameDecoder::new().read("id: 1\ndata: one\n\n".as_bytes()) {
    ///     assert_eq!(frame?.data(), "one");
    /// }
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[cfg(feature = "std")]
    pub fn read<R: std::io::Read>(self, reader: R) -> crate::adapter::DecodeReader<R, OwnedFrames> {
        crate::adapter::DecodeReader::new(reader, OwnedFrames::new(self))
    }
}
