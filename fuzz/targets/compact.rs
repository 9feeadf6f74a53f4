//! Chunking changes nothing in the compact dialect, and its translation reads back as a whole run.
#![no_main]

use agui_core::{Consumer, Ending, compact};

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    let read = |body: &[u8], size| agui_fuzz::read(Consumer::compact("t", "r"), body, size);
    let [whole, bytes, pieces] = agui_fuzz::chunk_sizes(body).map(|size| read(body, size));
    assert!(whole == bytes && whole == pieces);

    let (mut writer, mut written) = (compact::Writer::new(), Vec::new());
    for event in &whole.0 {
        writer.push(event);
    }
    for event in writer.drain() {
        agui_sse::encode_event(&event, &mut written);
    }
    let ending = read(&written, usize::MAX).2;
    assert!(!matches!(ending, Ending::Rejected(_)), "{ending}");
});
