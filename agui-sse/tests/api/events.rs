use agui_core::{Consumer, Ending, Event, Limits, Report, Rule, ToJson};
use agui_sse::{EventDecoder, RunDecoder};
use agui_testkit::strategy;
use proptest::prelude::*;
use proptest::sample::Index;

use crate::encode;

fn report<'a>(consumer: Consumer, chunks: impl IntoIterator<Item = &'a [u8]>) -> Report {
    let mut run = RunDecoder::from(consumer);
    for chunk in chunks {
        run.push(chunk);
    }
    run.finish()
}

proptest! {
    #![proptest_config(strategy::seeded(300))]

    #[test]
    fn events_round_trip_at_any_cuts(events in strategy::run(), chunking in strategy::chunking()) {
        let (mut decoder, mut decoded) = (EventDecoder::new(), Vec::new());
        for chunk in chunking.split(&encode(&events)) {
            decoder.push(chunk);
            while let Some(event) = decoder.next_event()? {
                decoded.push(event);
            }
        }
        prop_assert_eq!(decoded, events);
    }

    #[test]
    fn a_cut_stream_is_truncated(events in strategy::run(), cut in any::<Index>(), chunking in strategy::chunking()) {
        let body = encode(&events);
        let body = &body[..cut.index(body.len() - "\n\n".len())];
        prop_assert_eq!(report(Consumer::new(), chunking.split(body)).ending, Ending::Truncated);
    }
}

#[test]
fn a_last_event_without_its_blank_line_counts_only_if_it_is_whole() {
    let body = encode(&[Event::run_started("t", "r"), Event::run_finished("t", "r")]);
    let unterminated = report(Consumer::new(), [&b"id: 7\ndata: \n\n"[..], body.trim_ascii_end()]);
    assert!(unterminated.ending.is_success());
    assert_eq!(
        Vec::from_iter(unterminated.warnings.iter().map(|warning| warning.rule())),
        [Rule::UnterminatedFrame]
    );
    assert_eq!(
        report(Consumer::new(), [&body[..], br#"data: {"type":"RUN_ERR"#]).ending,
        Ending::Truncated
    );
    assert!(report(Consumer::new(), [&body[..], b": bye\ndata: [DONE]"]).ending.is_success());
}

#[test]
fn the_size_limit_is_exact_and_keeps_earlier_events() {
    let large = Event::text_message_content("m", "x".repeat(2 << 20));
    let body =
        encode(&[Event::run_started("t", "r"), Event::text_message_start("m"), large.clone()]);
    let with_limit = |event_size| {
        let mut limits = Limits::default();
        limits.event_size = event_size;
        report(Consumer::new().with_limits(limits), body.chunks(1460))
    };
    let size = large.to_json().len();
    assert_eq!(with_limit(size).conversation.messages()[0].text().len(), 2 << 20);
    for limit in [size - 1, 1000] {
        let report = with_limit(limit);
        assert!(
            matches!(report.ending, Ending::Rejected(error) if (error.rule(), error.event()) == (Rule::EventTooLarge, Some(2)))
        );
        assert_eq!(report.conversation.messages().len(), 1);
    }
}

#[test]
fn a_delta_or_a_patch_allocates_the_same_whatever_came_before() {
    use agui_core::patch::Operation;
    use agui_core::{Conversation, Message};
    let turn = [
        Event::text_message_content("m", "token"),
        Event::state_delta([Operation::add("/0", 1), Operation::remove("/0")]),
    ];
    let opening = encode(&[Event::run_started("t", "r"), Event::text_message_start("m")]);
    let bytes_allocated = |messages: usize, state: Vec<u32>| {
        let mut conversation: Conversation =
            (0..messages).map(|index| Message::user(index.to_string(), "earlier")).collect();
        conversation.set_state(serde_json::json!({ "large": state }));
        let mut run = RunDecoder::from(Consumer::new().with_conversation(conversation));
        let mut feed = |body: &[u8]| {
            run.push(body);
            while run.next_update().unwrap().is_some() {}
        };
        feed(&opening);
        allocation_counter::measure(|| (0..100).for_each(|_| feed(&encode(&turn)))).bytes_total
    };
    assert_eq!(bytes_allocated(1000, vec![0; 100_000]), bytes_allocated(0, Vec::new()));
}
