//! Tests of the public API, by topic.

mod adapters;
mod encoding;
mod events;
mod frames;
mod naive;

use agui_core::Event;
use agui_sse::{FrameBuf, FrameDecoder, FrameTooLarge, encode_event};
use futures_util::{FutureExt, Stream, StreamExt};

/// A frame's event, data and id.
type Owned = [String; 3];

fn fields_of(frame: &FrameBuf) -> Owned {
    [frame.event(), frame.data(), frame.id()].map(String::from)
}

fn collect<S: Stream>(stream: S) -> Vec<S::Item> {
    stream.collect().now_or_never().unwrap()
}

fn decode_with<'a>(
    decoder: &mut FrameDecoder,
    chunks: impl IntoIterator<Item = &'a [u8]>,
) -> (Vec<Owned>, Option<FrameTooLarge>) {
    let mut decoded = Vec::new();
    for chunk in chunks {
        let mut frames = decoder.push(chunk);
        loop {
            match frames.next_frame() {
                Ok(Some(frame)) => {
                    decoded.push([frame.event, frame.data, frame.id].map(String::from))
                }
                Ok(None) => break,
                Err(error) => return (decoded, Some(error)),
            }
        }
    }
    (decoded, None)
}

fn decode<'a>(chunks: impl IntoIterator<Item = &'a [u8]>) -> Vec<Owned> {
    let (decoded, error) = decode_with(&mut FrameDecoder::new(), chunks);
    assert_eq!(error, None);
    decoded
}

fn encode(events: &[Event]) -> Vec<u8> {
    let mut body = Vec::new();
    for event in events {
        encode_event(event, &mut body);
    }
    body
}
