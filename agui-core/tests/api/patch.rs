use std::ops::Range;

use agui_core::patch::Operation;
use agui_core::{Consumer, Conversation, Event, Json, Limits, Producer, Rule};
use agui_testkit::strategy;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use crate::{consume, deliver, finished, rejection, started};

fn operation() -> impl Strategy<Value = Operation> {
    let pointer = || {
        select(
            &[
                "/a", "/a/0", "/a/1", "/a/2", "/a/-", "/a/01", "/a/1/b", "/o", "/o/k", "/o/~0~1",
                "/o/", "/n", "/n/x",
            ][..],
        )
    };
    let value = || select(vec![json!(1), json!([]), json!({"b": 2}), Value::Null]);
    prop_oneof![
        (pointer(), value()).prop_map(|(path, value)| Operation::add(path, value)),
        (pointer(), value()).prop_map(|(path, value)| Operation::replace(path, value)),
        (pointer(), value()).prop_map(|(path, value)| Operation::test(path, value)),
        pointer().prop_map(Operation::remove),
        (pointer(), pointer()).prop_map(|(path, from)| Operation::move_from(path, from)),
        (pointer(), pointer()).prop_map(|(path, from)| Operation::copy_from(path, from)),
        select(&["/a", "/o"][..]).prop_map(|from| Operation::move_from("", from)),
    ]
}

/// Long series of insertions and removals in one list, each followed by steps of other kinds.
fn series() -> impl Strategy<Value = Vec<Operation>> {
    let element = |indices: Range<u8>| indices.prop_map(|at| format!("/list/{at}"));
    let near = prop_oneof![
        (element(0..20), 100..999).prop_map(|(path, value)| Operation::add(path, value)),
        element(0..20).prop_map(Operation::remove),
    ];
    let other = prop_oneof![
        element(0..120).prop_map(Operation::remove),
        (element(0..99), element(0..99)).prop_map(|(path, from)| Operation::move_from(path, from)),
        Just(Operation::copy_from("/n", "/list")),
        operation(),
    ];
    let part =
        (vec(near, 25..60), vec(other, 0..3)).prop_map(|(near, other)| [near, other].concat());
    vec(part, 1..3).prop_map(|parts| parts.concat())
}

proptest! {
    #![proptest_config(strategy::seeded(2000))]

    #[test]
    fn patches_agree_with_the_json_patch_crate(patches in vec(prop_oneof![6 => vec(operation(), 0..4), 1 => series()], 1..5)) {
        let mut expected = json!({"a": [1, {"b": 2}], "o": {"k": 1, "~/": []}, "n": null, "list": Vec::from_iter(0..100)});
        let mut conversation = Conversation::new();
        conversation.set_state(expected.clone());
        for patch in patches {
            let mut attempt = expected.clone();
            let applies = json_patch::patch(&mut attempt, &serde_json::from_value::<json_patch::Patch>(json!(patch))?).is_ok();
            if applies {
                expected = attempt;
            }
            prop_assert_eq!(conversation.apply(&Event::state_delta(patch)).warning.is_none(), applies);
            prop_assert_eq!(conversation.state(), &expected);
            prop_assert_eq!(conversation.state_json().tree_size(), Json::from(expected.clone()).tree_size());
        }
    }

    /// A document that has just been set is measured anew, so it has no bounds to go by.
    #[test]
    fn moves_pass_the_depth_limit_exactly_when_a_measurement_says_so(patches in vec(vec(operation(), 1..3), 1..30)) {
        let mut limits = Limits::default();
        limits.depth = 3;
        let mut conversation = Conversation::new().with_limits(limits);
        conversation.set_state(json!({"a": [1, {"b": 2}], "o": {"k": [], "~/": 1}, "n": {"x": 1}}));
        for patch in patches {
            let mut measured = Conversation::new().with_limits(limits);
            measured.set_state(conversation.state().clone());
            let event = Event::state_delta(patch);
            prop_assert_eq!(conversation.apply(&event), measured.apply(&event));
            let mut writer = Producer::new("t", "r").with_limits(limits);
            writer.send(Event::state_snapshot(conversation.state().clone()))?;
        }
    }
}

#[test]
fn a_failed_patch_changes_nothing_and_the_run_goes_on() {
    let report = consume([
        Event::state_delta([Operation::add("/a", 1), Operation::remove("/b")]),
        finished(),
    ]);
    assert!(report.ending.is_success());
    assert_eq!(report.conversation.state(), &json!({}));
    assert_eq!(
        (report.warnings[0].rule(), report.warnings[0].pointer()),
        (Rule::PatchFailed, "/delta/1")
    );
}

#[test]
fn a_test_compares_numbers_by_value() {
    let report = consume([
        Event::state_snapshot(json!([1])),
        Event::state_delta([Operation::test("", json!([1.0]))]),
    ]);
    assert_eq!(report.warnings, []);
}

fn limited(events: impl IntoIterator<Item = Event>) -> Option<Rule> {
    let mut limits = Limits::default();
    (limits.state_size, limits.depth) = (100_000, 30);
    let events = [started()].into_iter().chain(events).chain([finished()]);
    let report = deliver(Consumer::new().with_limits(limits), events).1;
    assert!(report.conversation.state().to_string().len() < limits.state_size);
    (!report.ending.is_success()).then(|| rejection(&report).rule())
}

#[test]
fn patches_cannot_grow_state_past_the_limits() {
    let seed = Event::state_snapshot(json!({"a": [], "b": {}}));
    let doubling = Operation::copy_from("/a/-", "/a");
    let repeat = |patch: &[Operation], times| {
        [seed.clone()].into_iter().chain(vec![Event::state_delta(patch); times])
    };
    assert_eq!(limited(repeat(&vec![doubling.clone(); 25], 1)), Some(Rule::StateTooLarge));
    assert_eq!(limited(repeat(&[doubling], 25)), Some(Rule::StateTooLarge));

    let sinking = [
        Operation::add("/c", json!({})),
        Operation::move_from("/c/b", "/b"),
        Operation::move_from("/b", "/c"),
    ];
    assert_eq!(limited(repeat(&sinking, 20)), None);
    assert_eq!(limited(repeat(&sinking, 40)), Some(Rule::TooDeep));
}

#[test]
fn the_size_limit_counts_what_is_there_across_all_activities() {
    let text = "x".repeat(30_000);
    let churn = Event::state_delta([
        Operation::add("/key", &*text),
        Operation::move_from("/k", "/key"),
        Operation::remove("/k"),
    ]);
    assert_eq!(limited(vec![churn; 100]), None);

    let fill = |id: &str| {
        [
            Event::activity_snapshot(id, "t", json!({})),
            Event::activity_delta(id, "t", [Operation::add("/a", &*text)]),
        ]
    };
    assert_eq!(limited(["a"; 4].map(fill).concat()), None);
    assert_eq!(limited(["a", "b", "c", "d"].map(fill).concat()), Some(Rule::StateTooLarge));
}

#[test]
fn patches_cannot_make_a_reader_copy_without_end() {
    let mut limits = Limits::default();
    limits.state_size = 1 << 20;
    for (size, refusal) in [(10_000, None), (300_000, Some(Rule::StateTooLarge))] {
        let mut conversation = Conversation::new().with_limits(limits);
        conversation.set_state(json!({ "text": "x".repeat(size) }));
        let patch = Event::state_delta([Operation::copy_from("/saved", "/text")]);
        let warning = (0..1000).find_map(|_| conversation.apply(&patch).warning);
        assert_eq!(warning.map(|warning| warning.rule()), refusal);
    }
}
