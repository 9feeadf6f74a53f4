//! The interfaces that read or write a run.

use std::convert::Infallible;
use std::hint::black_box;

use agui_core::{Checker, Consumer, Event, Limits, Producer, RunInput, ToJson, compact};
use agui_sse::{EventDecoder, FrameDecoder, RunDecoder, encode_event};
use bytes::Bytes;
use futures_util::{Stream, stream};

use super::runs::{Interface, on_every_shape, sse};
use super::{Case, ours};
use crate::jobs::frame::drain;
use crate::jobs::tagged::Tagged;
use crate::race::Contestant;

const PACKET: usize = 1460;

const LIBRARY: [(&str, Interface); 18] = [
    ("FrameDecoder::stream", |events| {
        let (body, theirs) = (sse(&events), sse(&events));
        let all = ours(move || drain(FrameDecoder::new().stream(packets(&body)), keep));
        beside(all, "sse-stream", move || {
            drain(sse_stream::SseByteStream::new(packets(&theirs)), keep)
        })
    }),
    ("FrameDecoder::read", |events| {
        let body = sse(&events);
        ours(move || FrameDecoder::new().read(&body[..]).for_each(keep))
    }),
    ("EventDecoder::stream", |events| {
        let (body, theirs) = (sse(&events), sse(&events));
        let all = ours(move || drain(EventDecoder::new().stream(packets(&body)), keep));
        beside(all, "sse-stream+serde", move || {
            drain(sse_stream::SseByteStream::new(packets(&theirs)), |frame| {
                keep(serde_json::from_str::<Tagged>(&frame.unwrap().data.unwrap()))
            })
        })
    }),
    ("EventDecoder::read", |events| {
        let body = sse(&events);
        ours(move || EventDecoder::new().read(&body[..]).for_each(keep))
    }),
    ("RunDecoder::stream", |events| {
        let body = sse(&events);
        ours(move || drain(RunDecoder::new().stream(packets(&body)), keep))
    }),
    ("RunDecoder::read", |events| {
        let body = sse(&events);
        ours(move || {
            assert!(RunDecoder::new().read(&body[..]).finish().unwrap().ending.is_success())
        })
    }),
    ("serde_json::from_str", |events| {
        let (lines, theirs) = (lines(&events), lines(&events));
        let all = ours(move || {
            for json in &lines {
                keep(serde_json::from_str::<Event>(json));
            }
        });
        beside(all, "derived enum", move || {
            for json in &theirs {
                keep(serde_json::from_str::<Tagged>(json));
            }
        })
    }),
    ("serde_json::to_writer", |events| {
        let parse = |json: &String| serde_json::from_str::<Tagged>(json).unwrap();
        let theirs = Vec::from_iter(lines(&events).iter().map(parse));
        let all =
            ours(move || write_each(&events, |event, out| keep(serde_json::to_writer(out, event))));
        beside(all, "derived enum", move || {
            write_each(&theirs, |event, out| keep(serde_json::to_writer(out, event)))
        })
    }),
    ("encode_stream", |events| {
        ours(move || drain(agui_sse::encode_stream(stream::iter(events.iter().cloned())), keep))
    }),
    ("Producer::send", |events| {
        ours(move || {
            let mut producer = Producer::new("t", "r");
            for event in &events[1..] {
                producer.send(event.clone()).unwrap();
                for event in producer.drain() {
                    drop(black_box(event));
                }
            }
        })
    }),
    ("agui_proto::encode_event", |events| {
        ours(move || write_each(&events, agui_proto::encode_event))
    }),
    ("protobuf to Consumer", |events| {
        let mut body = Vec::new();
        for event in &events {
            agui_proto::encode_event(event, &mut body);
        }
        ours(move || {
            let (mut decoder, mut consumer) = (agui_proto::Decoder::new(), Consumer::new());
            for chunk in body.chunks(PACKET) {
                decoder.push(chunk, |json| consumer.push_json(json)).unwrap();
                while consumer.next_update().unwrap().is_some() {}
            }
        })
    }),
    ("compact::Writer", |events| {
        let events = expanded(&events);
        ours(move || drop(black_box(compact_sse(&events))))
    }),
    ("Consumer::compact", |events| {
        let body = compact_sse(&expanded(&events));
        ours(move || RunDecoder::from(Consumer::compact("t", "r")).read(&body[..]).for_each(keep))
    }),
    ("ToolArguments", |events| {
        ours(move || {
            let mut arguments = agui_schema::ToolArguments::new();
            for event in &events {
                black_box(arguments.apply(event));
            }
        })
    }),
    ("the next request", |events| {
        let conversation = RunDecoder::new().read(&sse(&events)[..]).finish().unwrap().conversation;
        ours(move || {
            let json = conversation.to_input("t", "next").to_json();
            let (input, _) = RunInput::from_json(&json, &Limits::default()).unwrap();
            let request = agui_adapters::Request::new("model");
            black_box(request.write(&agui_adapters::ChatCompletions::OPENAI, &input));
        })
    }),
    ("StreamChecker, SSE", |events| check(sse(&events))),
    ("StreamChecker, JSON Lines", |events| check(lines(&events).join("\n").into())),
];

pub fn cases() -> impl Iterator<Item = Case> {
    on_every_shape(LIBRARY)
}

fn beside(
    mut all: Vec<Contestant<'static>>,
    name: &'static str,
    mut run: impl FnMut() + 'static,
) -> Vec<Contestant<'static>> {
    all.push(Contestant::new(name, move |_| run()));
    all
}

#[inline]
fn keep<T, E: std::fmt::Debug>(result: Result<T, E>) {
    black_box(result.as_ref().unwrap());
}

fn compact_sse(events: &[Event]) -> Vec<u8> {
    let (mut writer, mut body) = (compact::Writer::new(), Vec::new());
    for event in events {
        writer.push(event);
        for event in writer.drain() {
            encode_event(&event, &mut body);
        }
    }
    body
}

fn lines(events: &[Event]) -> Vec<String> {
    events.iter().map(Event::to_json).collect()
}

fn expanded(events: &[Event]) -> Vec<Event> {
    RunDecoder::new().read(&sse(events)[..]).map(|update| update.unwrap().event).collect()
}

fn packets(body: &[u8]) -> impl Stream<Item = Result<&[u8], Infallible>> {
    stream::iter(body.chunks(PACKET).map(Ok))
}

fn write_each<T>(events: &[T], write: impl Fn(&T, &mut Vec<u8>)) {
    let mut out = Vec::new();
    for event in events {
        out.clear();
        write(event, &mut out);
        black_box(&out);
    }
}

fn check(body: Bytes) -> Vec<Contestant<'static>> {
    ours(move || {
        let mut check = agui_testkit::StreamChecker::new(Checker::new());
        for chunk in body.chunks(PACKET) {
            check.push(chunk);
        }
        assert!(!check.finish().iter().any(agui_testkit::Finding::is_error));
    })
}
