use agui_core::event::{RunError, RunFinished, TextMessageStart};
use agui_core::outcome::{Interrupt, TokenUsage};
use agui_core::{Consumer, Ending, Event, Producer, Report, Rule, Status};
use agui_testkit::strategy;
use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::json;

use crate::{deliver, kinds, texts};

fn produce(script: impl FnOnce(&mut Producer)) -> (Vec<Event>, Report) {
    let mut producer = Producer::new("t", "r");
    script(&mut producer);
    deliver(Consumer::new(), producer.drain())
}

#[test]
fn text_after_a_tool_call_is_a_new_message() {
    let (events, report) = produce(|run| {
        run.reasoning("hm").unwrap();
        run.text("before").unwrap();
        run.tool_call("a", "f", "").unwrap();
        run.tool_call("b", "f", "[]").unwrap();
        run.tool_result("b", "ok").unwrap();
        run.text("after").unwrap();
        run.finish();
    });
    assert_eq!(texts(&report), ["hm", "before", "ok", "after"]);
    assert_eq!(report.conversation.messages()[1].tool_calls()[0].function.arguments, "{}");
    assert_eq!(json!(events[0])["protocolVersion"], "1.0");
    assert_eq!(
        json!(events.last())["outcome"],
        json!({"type": "success", "pendingToolCallIds": ["a"]})
    );
}

#[test]
fn a_final_text_adds_only_what_is_missing() {
    for (deltas, whole, expected) in
        [(&["a", "", "b"][..], "ab", "ab"), (&["a"], "ab", "ab"), (&[], "ab", "ab")]
    {
        let (events, report) = produce(|run| {
            for &delta in deltas {
                run.text(delta).unwrap();
            }
            run.final_text(whole).unwrap();
        });
        assert_eq!(texts(&report), [expected]);
        assert!(!events.iter().any(Event::is_empty_delta));
    }
}

#[test]
fn a_final_text_that_was_not_streamed_is_never_lost() {
    let (_, report) = produce(|run| {
        run.text("Let me look.").unwrap();
        run.send(Event::tool_call_start("c", "f")).unwrap();
        run.text("x").unwrap();
        run.final_text("The answer.").unwrap();
    });
    assert_eq!(texts(&report), ["Let me look.", "", "x", "The answer."]);
}

#[test]
fn there_is_exactly_one_terminal_event() {
    let (events, report) = produce(|run| {
        run.start_tool_call("c", "f").unwrap();
        run.fail(RunError::new("The tool failed."));
        run.finish();
        run.cancel();
        run.fail(RunError::new("Again."));
    });
    assert_eq!(kinds(&events), ["RUN_STARTED", "TOOL_CALL_START", "RUN_ERROR"]);
    assert_eq!(report.conversation.status(&report.conversation.messages()[0]), Status::Error);
}

#[test]
fn cancelling_closes_newest_first_and_marks_only_what_was_open() {
    let (events, report) = produce(|run| {
        run.send(Event::step_started("s")).unwrap();
        run.send(Event::subagent_started("a", "helper")).unwrap();
        run.send(TextMessageStart::new("half").subagent_run_id("a")).unwrap();
        run.final_text("whole").unwrap();
        run.cancel();
    });
    assert_eq!(
        kinds(&events)[7..],
        ["TEXT_MESSAGE_END", "SUBAGENT_ERROR", "STEP_FINISHED", "RUN_FINISHED"]
    );
    let statuses: Vec<_> = report
        .conversation
        .messages()
        .iter()
        .map(|message| report.conversation.status(message))
        .collect();
    assert_eq!((report.ending, statuses), (Ending::Cancelled, vec![Status::Aborted, Status::Done]));
}

#[test]
fn an_interrupt_suspends_subagents_and_usage_is_summed() {
    let asked = Interrupt::new("i", "approval").subagent_run_id("a");
    let (events, report) = produce(|run| {
        run.send(Event::subagent_started("a", "helper")).unwrap();
        run.add_usage(TokenUsage::new().model("m").input_tokens(1u64));
        run.add_usage(TokenUsage::new().model("m").input_tokens(2u64).output_tokens(3u64));
        run.interrupt([asked.clone()]).unwrap();
    });
    assert_eq!(json!(events[2])["outcome"], json!({"type": "suspended", "interruptIds": ["i"]}));
    assert_eq!(
        json!(events[3])["usage"],
        json!([{"model": "m", "inputTokens": 3, "outputTokens": 3}])
    );
    assert_eq!(report.ending, Ending::Interrupted(vec![asked]));
}

#[test]
fn a_refused_event_changes_nothing() {
    let (events, _) = produce(|run| {
        let twice = vec![Interrupt::new("i", "approval"); 2];
        let refusals = [
            run.send(Event::text_message_end("m")),
            run.send(Event::activity_snapshot("a", "t", json!([]))),
            run.send(Event::step_started("s").with_timestamp(i64::MAX)),
            run.send(crate::started()),
            run.send(RunFinished::new("t", "other")),
            run.interrupt([]),
            run.interrupt(twice),
        ];
        use Rule::{InvalidInterrupts, MalformedField, NotOpen, RunAlreadyStarted, RunIdMismatch};
        let expected = [
            NotOpen,
            MalformedField,
            MalformedField,
            RunAlreadyStarted,
            RunIdMismatch,
            MalformedField,
            InvalidInterrupts,
        ];
        assert_eq!(refusals.map(|refusal| refusal.unwrap_err().rule()), expected);
        run.finish();
        assert_eq!(run.text("late").unwrap_err().rule(), Rule::RunAlreadyEnded);
    });
    assert_eq!(kinds(&events), ["RUN_STARTED", "RUN_FINISHED"]);
}

proptest! {
    #![proptest_config(strategy::seeded(150))]

    #[test]
    fn whatever_is_sent_the_run_is_valid(events in vec(strategy::event(), 0..40), cancels in any::<bool>()) {
        let (_, report) = produce(|run| {
            for event in events.into_iter().filter(|event| !matches!(event, Event::RunError(_))) {
                _ = run.send(event);
            }
            if cancels { run.cancel() } else { run.finish() }
        });
        prop_assert!(report.ending.is_success() || report.ending == Ending::Cancelled, "{}", report.ending);
    }

    #[test]
    fn a_valid_run_is_never_refused(events in strategy::run()) {
        let mut producer = Producer::new("thread", "run");
        events[1..].iter().try_for_each(|event| producer.send(event.clone()))?;
        prop_assert_eq!(Vec::from_iter(producer.drain()), deliver(Consumer::new(), events).0);
    }
}
