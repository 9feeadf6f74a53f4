//! Bytes to frames. The answer is each frame's data.

use std::convert::Infallible;
use std::hint::black_box;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use futures_util::{Stream, stream};

use crate::race::Contestant;

pub fn contestants(chunks: &[Bytes]) -> Vec<Contestant<'_>> {
    let borrowed = || stream::iter(chunks.iter().map(|chunk| Ok::<_, Infallible>(&chunk[..])));
    vec![
        Contestant::new("agui", |answer| {
            let mut decoder = agui_sse::FrameDecoder::new();
            for chunk in chunks.iter() {
                let mut frames = decoder.push(chunk);
                while let Some(frame) = frames.next_frame().unwrap() {
                    answer.add(frame.data);
                }
            }
        }),
        Contestant::new("sse-core", |answer| sse_core_frames(chunks, |data| answer.add(data))),
        Contestant::new("sse-stream", move |answer| {
            let frames = sse_stream::SseByteStream::new(borrowed());
            drain(frames, |frame| {
                if let Some(data) = frame.unwrap().data {
                    answer.add(data);
                }
            });
        }),
        Contestant::new("sseer", |answer| {
            let frames = sseer::EventStreamBytes::new(stream::iter(
                chunks.iter().cloned().map(Ok::<_, Infallible>),
            ));
            drain(frames, |frame| answer.add(&*frame.unwrap().data));
        }),
        Contestant::new("eventsource-stream", move |answer| {
            drain(eventsource_stream::EventStream::new(borrowed()), |frame| {
                answer.add(frame.unwrap().data)
            });
        }),
        Contestant::new("ag-ui", |answer| ag_ui_frames(chunks, |frame| answer.add(frame.data))),
    ]
}

#[inline]
pub fn sse_core_frames(chunks: &[Bytes], mut each: impl FnMut(&str)) {
    let mut decoder = sse_core::SseDecoder::with_limit((16 << 20).try_into().unwrap());
    for chunk in chunks {
        let mut rest = &chunk[..];
        while let Some(event) = decoder.next(&mut rest) {
            if let sse_core::SseEvent::Message(message) = event.unwrap() {
                each(&message.data);
            }
        }
    }
}

#[inline]
pub fn ag_ui_frames(chunks: &[Bytes], mut each: impl FnMut(ag_ui::client::transport::SseFrame)) {
    let mut decoder = ag_ui::client::transport::SseDecoder::new();
    for chunk in chunks {
        decoder.push(chunk).unwrap();
        while let Some(frame) = decoder.next_frame().unwrap() {
            each(frame);
        }
    }
}

/// Polls a stream that is always ready, with no executor in the way.
#[inline]
pub fn drain<S: Stream>(stream: S, mut each: impl FnMut(S::Item)) {
    let mut stream = pin!(stream);
    loop {
        match stream.as_mut().poll_next(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(Some(item)) => each(item),
            Poll::Ready(None) => return,
            Poll::Pending => {}
        }
    }
}

/// Framing beside the least that it must do: find each line's end, and validate the UTF-8.
pub fn floor(chunks: &[Bytes]) -> Vec<Contestant<'_>> {
    let (mut ours, body) = (contestants(chunks).swap_remove(0), chunks.concat());
    let floor = Contestant::new("memchr+simdutf8", move |_| {
        black_box(memchr::memchr2_iter(b'\n', b'\r', &body).map(black_box).count());
        black_box(simdutf8::basic::from_utf8(&body).is_ok());
    });
    vec![Contestant::new("agui", move |_| _ = ours.run()), floor]
}
