use std::task::Poll;
use std::time::Duration;

use agui_core::{Event, compact};
use agui_sse::{
    EncodeError, Frame, FrameDecoder, HEARTBEAT, encode_comment, encode_event, encode_frame,
    encode_retry, encode_stream,
};
use agui_testkit::strategy::{self, text};
use futures_util::{FutureExt, StreamExt, stream};
use proptest::prelude::*;

use crate::{decode, decode_with, encode};

proptest! {
    #![proptest_config(strategy::seeded(2000))]

    #[test]
    fn a_frame_round_trips_or_is_refused(event in text(), data in text(), id in text(), comment in text()) {
        let mut out = HEARTBEAT.to_vec();
        _ = encode_comment(&comment, &mut out);
        let before = out.len();
        match encode_frame(Frame { event: &event, data: &data, id: &id }, &mut out) {
            Ok(()) => prop_assert_eq!(decode([&out[..]]), [[if event.is_empty() { "message".into() } else { event }, data, id]]),
            Err(_) => prop_assert_eq!((out.len(), decode([&out[..]]).len()), (before, 0)),
        }
    }
}

#[test]
fn a_refusal_names_the_field() {
    let refusal = |frame| encode_frame(frame, &mut Vec::new()).err();
    assert_eq!(refusal(Frame::new("ends in a newline\n")), None);
    assert_eq!(refusal(Frame::new("")), Some(EncodeError::EmptyData));
    assert_eq!(refusal(Frame::new("a\rid: 1")), Some(EncodeError::InvalidData));
    assert_eq!(
        refusal(Frame { event: "a\nid: 1", ..Frame::new("x") }),
        Some(EncodeError::InvalidEvent)
    );
    assert_eq!(refusal(Frame { id: "\0", ..Frame::new("x") }), Some(EncodeError::InvalidId));
}

#[test]
fn a_retry_is_read_back() {
    let (mut out, mut decoder) = (Vec::new(), FrameDecoder::new());
    encode_retry(Duration::from_secs(2), &mut out);
    decode_with(&mut decoder, [&out[..]]);
    assert_eq!(decoder.retry(), Some(Duration::from_secs(2)));
}

#[test]
fn unparsed_json_with_line_breaks_is_written_on_one_line() {
    let body = "data: {\"type\":\"RAW\",\"event\":{\ndata: \"b\": 1.50, \"a\": 2}}\n\n";
    let events: Vec<_> =
        agui_sse::EventDecoder::new().read(body.as_bytes()).map(Result::unwrap).collect();
    assert_eq!(encode(&events), b"data: {\"type\":\"RAW\",\"event\":{ \"b\": 1.50, \"a\": 2}}\n\n");
}

#[test]
fn empty_deltas_are_omitted_in_both_dialects() {
    let mut out = encode(&[Event::text_message_content("m", "")]);
    for event in [compact::Event::text_delta(""), compact::Event::text_delta("a")].iter() {
        encode_event(event, &mut out);
    }
    assert_eq!(out, b"data: {\"type\":\"text_delta\",\"delta\":\"a\"}\n\n");
}

#[test]
fn ready_events_share_a_chunk_and_none_waits() {
    let step = Event::step_started("s");
    let mut polls = [
        Poll::Ready(Some(step.clone())),
        Poll::Ready(Some(step.clone())),
        Poll::Pending,
        Poll::Pending,
    ]
    .into_iter();
    let mut body = encode_stream(stream::poll_fn(|_| polls.next().unwrap_or(Poll::Ready(None))));
    assert_eq!(
        body.next().now_or_never(),
        Some(Some(Ok(encode(&[step.clone(), step.clone()]).into())))
    );
    assert_eq!(body.next().now_or_never(), None);
    assert_eq!(body.next().now_or_never(), Some(None));

    let first = encode_stream(stream::repeat(step)).next().now_or_never();
    assert!(matches!(first, Some(Some(Ok(chunk))) if chunk.len() < 20_000));
}
