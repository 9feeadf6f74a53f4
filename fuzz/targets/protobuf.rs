//! Chunking changes no payload, and an event that was read survives being written and read.
#![no_main]

use agui_core::{Decoder, Event};

fn events(body: &[u8], size: usize) -> (Vec<Event>, bool) {
    let (mut frames, mut decoder, mut events) =
        (agui_proto::Decoder::new(), Decoder::new(), Vec::new());
    let result = body.chunks(size).try_for_each(|chunk| {
        frames.push(chunk, |json| {
            decoder.push_json(json);
            events.extend(decoder.next_event().ok().flatten());
        })
    });
    (events, result.is_ok())
}

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    let [whole, bytes, pieces] = agui_fuzz::chunk_sizes(body).map(|size| events(body, size));
    assert!(whole == bytes && whole == pieces);
    let mut written = Vec::new();
    for event in &whole.0 {
        agui_proto::encode_event(event, &mut written);
    }
    assert_eq!(events(&written, usize::MAX), (whole.0, true));
});
