use agui_core::event::{
    RunStarted, StepStarted, SubagentStarted, TextMessageContent, TextMessageStart, ToolCallArgs,
    ToolCallStart,
};
use agui_core::{Consumer, Ending, Event, Limits, Rule, Status};
use agui_testkit::strategy;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::{consume, deliver, finished, rejection, rules, started, texts};

fn owned_start(owner: &str) -> Event {
    TextMessageStart::new("m").subagent_run_id(owner).into()
}

#[test]
fn each_breach_is_rejected_at_its_event() {
    let (start, delta) = (Event::text_message_start("m"), Event::text_message_content("m", "x"));
    let subagent = Event::subagent_started("s", "helper");
    let call = ToolCallStart::new("c", "f").parent_message_id("m");
    for (rule, events) in [
        (Rule::RunAlreadyStarted, vec![started()]),
        (Rule::RunAlreadyEnded, vec![finished(), start.clone()]),
        (Rule::RunAlreadyEnded, vec![Event::run_error("a"), Event::run_error("b")]),
        (
            Rule::RunAlreadyEnded,
            vec![start.clone(), delta.clone(), Event::run_error("a"), delta.clone()],
        ),
        (Rule::AlreadyOpen, vec![start.clone(), start.clone()]),
        (Rule::AlreadyOpen, vec![subagent.clone(), subagent.clone()]),
        (Rule::AlreadyOpen, vec![Event::step_started("s"), Event::step_started("s")]),
        (
            Rule::NotOpen,
            vec![start.clone(), delta.clone(), Event::text_message_end("m"), delta.clone()],
        ),
        (Rule::NotOpen, vec![start.clone(), delta, Event::reasoning_message_content("m", "x")]),
        (Rule::NotOpen, vec![Event::reasoning_start("m"), Event::reasoning_message_end("m")]),
        (
            Rule::NotOpen,
            vec![StepStarted::new("s").subagent_run_id("a").into(), Event::step_finished("s")],
        ),
        (Rule::NotOpen, vec![Event::subagent_error("s", "no")]),
        (Rule::IdTooLong, vec![Event::text_message_start("m".repeat(20_000))]),
        (Rule::LeftOpen, vec![Event::tool_call_start("c", "f"), finished()]),
        (Rule::LeftOpen, vec![subagent.clone(), finished()]),
        (Rule::SubagentReused, vec![subagent.clone(), Event::subagent_finished("s"), subagent]),
        (
            Rule::UnknownParent,
            vec![SubagentStarted::new("s", "helper").parent_subagent_run_id("p").into()],
        ),
        (
            Rule::OwnerMismatch,
            vec![
                owned_start("a"),
                Event::text_message_content("m", "x"),
                TextMessageContent::new("m", "x").subagent_run_id("b").into(),
            ],
        ),
        (Rule::OwnerMismatch, vec![start, Event::text_message_end("m"), owned_start("a")]),
        (Rule::OwnerMismatch, vec![owned_start("a"), call.clone().subagent_run_id("b").into()]),
        (
            Rule::OwnerMismatch,
            vec![
                owned_start("a"),
                call.into(),
                ToolCallArgs::new("c", "x").subagent_run_id("b").into(),
            ],
        ),
    ] {
        let report = consume(events.clone());
        let error = rejection(&report);
        assert_eq!((error.rule(), error.event()), (rule, Some(events.len() as u64)), "{events:?}");
    }
    assert_eq!(rejection(&deliver(Consumer::new(), [finished()]).1).rule(), Rule::RunNotStarted);
}

#[test]
fn the_last_run_decides_the_ending() {
    assert!(
        consume([Event::text_message_start("m"), Event::run_error("a"), started(), finished()])
            .ending
            .is_success()
    );
    assert!(
        matches!(consume([finished(), Event::run_error("late")]).ending, Ending::Failed(error) if error.message == "late")
    );
    assert_eq!(consume([finished(), started()]).ending, Ending::Truncated);
    assert_eq!(Consumer::new().finish().ending, Ending::Truncated);
}

#[test]
fn a_rejection_keeps_what_was_delivered_and_reads_no_more() {
    let delta = Event::text_message_content("m", "kept");
    let report =
        consume([Event::text_message_start("m"), delta.clone(), Event::step_finished("s"), delta]);
    assert_eq!(texts(&report), ["kept"]);
    assert_eq!(report.conversation.status(&report.conversation.messages()[0]), Status::Error);
}

#[test]
fn only_a_newer_or_unreadable_version_warns() {
    for (version, warns) in
        [("1.0", false), ("0.9", false), ("1.1", true), ("2.0", true), ("1", true), ("1.0.0", true)]
    {
        let (_, report) =
            deliver(Consumer::new(), [RunStarted::new("t", "r").protocol_version(version).into()]);
        assert_eq!(
            rules(&report.warnings),
            Vec::from_iter(warns.then_some(Rule::UnknownVersion)),
            "{version}"
        );
    }
}

#[test]
fn open_items_are_limited() {
    let mut limits = Limits::default();
    limits.open_items = 2;
    let events = [
        started(),
        Event::step_started("a"),
        Event::step_started("b"),
        Event::text_message_start("m"),
    ];
    let (delivered, report) = deliver(Consumer::new().with_limits(limits), events);
    assert_eq!((delivered.len(), rejection(&report).rule()), (3, Rule::TooManyOpen));
}

proptest! {
    #![proptest_config(strategy::seeded(200))]

    #[test]
    fn valid_runs_are_accepted_in_silence(events in strategy::run()) {
        let (_, report) = deliver(Consumer::new(), events);
        prop_assert!(!matches!(report.ending, Ending::Rejected(_) | Ending::Truncated), "{}", report.ending);
        prop_assert_eq!(report.warnings, []);
    }

    #[test]
    fn what_is_delivered_is_itself_a_valid_stream(events in vec(strategy::event(), 0..12)) {
        let (delivered, _) = deliver(Consumer::new(), [started()].into_iter().chain(events));
        prop_assert_eq!(deliver(Consumer::new(), delivered.clone()).0, delivered);
    }
}
