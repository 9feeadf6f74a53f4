//! The cases against the checker and the frame decoder.

use agui_core::{Checker, Event, Limits, Rule};
use agui_testkit::cases::{FramingCase, ProtocolCase};
use agui_testkit::{Finding, StreamBuilder, StreamChecker, awkward_chunks, strategy};
use proptest::prelude::*;
use serde_json::{Value, json};

fn findings(checker: Checker, chunks: &[&[u8]]) -> Vec<Finding> {
    let mut check = StreamChecker::new(checker);
    for chunk in chunks {
        check.push(chunk);
    }
    check.finish()
}

fn rules(findings: &[Finding]) -> Vec<&'static str> {
    findings.iter().map(|finding| finding.violation.rule().id()).collect()
}

#[test]
fn each_case_gives_its_one_finding_however_it_is_cut() {
    let mut wrong = Vec::new();
    for case in ProtocolCase::all() {
        let checker =
            || Checker::new().with_input(&serde_json::from_value(case.run_input()).unwrap());
        let body = case.body();
        let whole = findings(checker(), &[&body]);
        let mut found = rules(&whole);
        found.dedup_by(|later, _| *later == "event.retired");
        if found != Vec::from_iter(case.breaks.as_deref()) {
            wrong.push(format!("{}: {found:?}", case.name));
        }
        assert_eq!(findings(checker(), &awkward_chunks(&body)), whole, "{}", case.name);
        assert_eq!(findings(checker(), &Vec::from_iter(body.chunks(1))), whole, "{}", case.name);
    }
    assert_eq!(wrong, [""; 0]);
}

/// Limits are tested below, and the rules that need a server in `kit.rs`.
#[test]
fn each_rule_of_a_stream_has_a_breach_and_a_near_miss() {
    let cases = ProtocolCase::all();
    assert!(cases.len() >= 150 && FramingCase::all().len() >= 60);
    let is_elsewhere = |id: &&str| {
        ["limit.", "http.", "delivery.", "agent.", "version.echoed"]
            .iter()
            .any(|start| id.starts_with(start))
    };
    for id in Rule::ALL.iter().map(|rule| rule.id()).filter(|id| !is_elsewhere(id)) {
        assert!(cases.iter().any(|case| case.breaks.as_deref() == Some(id)), "nothing breaks {id}");
        assert!(
            cases.iter().any(|case| case.near_miss.as_deref() == Some(id)),
            "nothing comes near {id}"
        );
    }
}

#[test]
fn each_limit_is_reported_above_and_not_below() {
    let limits = Limits::default();
    let custom = |value: String| {
        StreamBuilder::run().data(&format!(r#"{{"type":"CUSTOM","name":"a.b","value":{value}}}"#))
    };
    let steps = |count: usize| {
        (0..count).fold(StreamBuilder::run(), |body, step| {
            body.event(Event::step_started(step.to_string()))
        })
    };
    let copies = |count: usize| {
        let patch = Value::from_iter(
            (0..count).map(|key| json!({"op": "copy", "from": "/a", "path": format!("/{key}")})),
        );
        StreamBuilder::run()
            .event(Event::state_snapshot(json!({"a": "x".repeat(8 << 20)})))
            .data(&json!({"type": "STATE_DELTA", "delta": patch}).to_string())
    };
    type Build<'a> = &'a dyn Fn(usize) -> StreamBuilder;
    let streams: [(&str, usize, Build<'_>); 5] = [
        ("limit.event-size", limits.event_size - 41, &|size| {
            custom(format!("\"{}\"", "x".repeat(size)))
        }),
        ("limit.depth", limits.depth, &|depth| custom("[".repeat(depth) + &"]".repeat(depth))),
        ("limit.open-items", limits.open_items, &steps),
        ("limit.id-size", limits.id_size, &|size| StreamBuilder::run().text(&"x".repeat(size), [])),
        ("limit.state-size", 14, &copies),
    ];
    for (rule, most, stream) in streams {
        let found = |size| {
            rules(&findings(Checker::new(), &[&stream(size).event(Event::run_error("")).build()]))
        };
        assert_eq!((found(most), found(most + 1)[0]), (vec![], rule));
    }
}

#[test]
fn separate_faults_are_all_found_each_at_its_line() {
    let body = StreamBuilder::run()
        .event(Event::step_finished("never"))
        .data("{\"type\":\n\"WEATHER\"}")
        .event(Event::text_message_start("m"))
        .finish();
    let found = findings(Checker::new(), &[&body]);
    assert_eq!(rules(&found), ["item.not-open", "event.unknown", "item.left-open"]);
    assert_eq!(
        Vec::from_iter(
            found.iter().map(|finding| (finding.violation.event().unwrap(), finding.line.unwrap()))
        ),
        [(1, 3), (2, 5), (4, 10)]
    );
}

#[test]
fn the_compact_dialect_is_checked_too() {
    let text = r#"{"type":"text_delta","delta":"a"}"#;
    let body =
        ["oops", r#"{"type":"tool_start"}"#, r#"{"type":"finish","reason":"stop"}"#, text, text]
            .into_iter()
            .fold(StreamBuilder::new(), StreamBuilder::data);
    assert_eq!(
        rules(&findings(Checker::compact(), &[&body.build()])),
        ["json.invalid", "field.missing", "run.already-ended"]
    );
    assert_eq!(
        rules(&findings(Checker::compact(), &[&StreamBuilder::new().data(text).build()])),
        ["run.truncated"]
    );
}

proptest! {
    #![proptest_config(strategy::seeded(200))]

    #[test]
    fn what_a_consumer_rejects_has_an_error(mut events in strategy::run(), lost: prop::sample::Index) {
        events.remove(lost.index(events.len()));
        let mut consumer = agui_core::Consumer::new();
        for event in &events {
            consumer.push(event.clone());
        }
        if let agui_core::Ending::Rejected(violation) = consumer.finish().ending {
            let body = events.into_iter().fold(StreamBuilder::new(), StreamBuilder::event).build();
            prop_assert!(rules(&findings(Checker::new(), &[&body])).contains(&violation.rule().id()));
        }
    }
}
