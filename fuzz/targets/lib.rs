//! What the targets share.

use agui_core::{Consumer, Ending, Event, Message, Violation};
use agui_sse::RunDecoder;

/// The whole input, single bytes, and a size that depends on the input.
pub fn chunk_sizes(data: &[u8]) -> [usize; 3] {
    [usize::MAX, 1, 2 + data.len() % 61]
}

/// All that a reader makes of a body.
pub fn read(
    consumer: Consumer,
    body: &[u8],
    size: usize,
) -> (Vec<Event>, Vec<Message>, Ending, Vec<Violation>) {
    let (mut decoder, mut events) = (RunDecoder::from(consumer), Vec::new());
    for chunk in body.chunks(size) {
        decoder.push(chunk);
        events
            .extend(std::iter::from_fn(|| decoder.next_update().ok()?).map(|update| update.event));
    }
    let report = decoder.finish();
    (events, report.conversation.messages().to_vec(), report.ending, report.warnings)
}

/// Panics if a reader would reject these events.
pub fn assert_valid(events: impl IntoIterator<Item = Event>) {
    let mut consumer = Consumer::new();
    for event in events {
        consumer.push(event);
    }
    let ending = consumer.finish().ending;
    assert!(!matches!(ending, Ending::Rejected(_) | Ending::Truncated), "{ending}");
}
