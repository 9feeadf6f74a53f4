use agui_core::event::{ActivitySnapshot, EntityKind, RunFinished, RunStarted, ToolCallStart};
use agui_core::message::{AssistantMessage, FunctionCall, ToolCall};
use agui_core::outcome::{Outcome, Success};
use agui_core::patch::Operation;
use agui_core::{Change, Conversation, Ending, Event, Message, Rule, RunInput, Status};
use agui_testkit::strategy;
use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{consume, event, finished, rules, started};

fn call(id: &str, parent: &str, arguments: &str) -> [Event; 3] {
    let start = ToolCallStart::new(id, "f").parent_message_id(parent);
    [start.into(), Event::tool_call_args(id, arguments), Event::tool_call_end(id)]
}

fn say(id: &str) -> [Event; 3] {
    [
        Event::text_message_start(id),
        Event::text_message_content(id, "x"),
        Event::text_message_end(id),
    ]
}

fn calling(id: &str, call: &str) -> Message {
    AssistantMessage::new(id).tool_calls([ToolCall::new(call, FunctionCall::new("f", "{}"))]).into()
}

fn ids(messages: &[Message]) -> Vec<&str> {
    messages.iter().map(|message| message.id().as_str()).collect()
}

fn statuses(conversation: &Conversation) -> Vec<Status> {
    conversation.messages().iter().map(|message| conversation.status(message)).collect()
}

#[test]
fn each_event_says_what_it_changed() {
    let mut conversation = Conversation::new();
    let rest = [
        Event::tool_call_result("r", "c", "ok"),
        Event::state_snapshot(json!(1)),
        Event::step_started("s"),
    ];
    let events =
        [&say("a")[..], &call("c", "a", "{}"), &[Event::text_message_start("b")], &rest].concat();
    let changes: Vec<_> = events.iter().map(|event| conversation.apply(event).change).collect();
    assert_eq!(
        changes,
        [
            Change::MessageAdded { message: 0 },
            Change::TextAppended { message: 0 },
            Change::MessageUpdated { message: 0 },
            Change::ToolCallAdded { message: 0 },
            Change::ArgumentsAppended { message: 0 },
            Change::ToolCallUpdated { message: 0 },
            Change::MessageAdded { message: 1 },
            Change::MessageAdded { message: 1 },
            Change::State,
            Change::None,
        ]
    );
    assert_eq!(
        conversation.apply(&Event::text_message_content("b", "x")).change,
        Change::TextAppended { message: 2 }
    );
    assert_eq!(statuses(&conversation), [Status::Done, Status::Done, Status::Streaming]);
}

#[test]
fn interleaved_calls_stay_apart_and_no_arguments_mean_an_empty_object() {
    let ([a1, a2, a3], [b1, b2, b3], [c1, _, c3]) =
        (call("a", "m", "[1"), call("b", "m", "[2]"), call("c", "m", ""));
    let report = consume([
        a1,
        b1,
        a2,
        b2,
        Event::tool_call_args("a", "]"),
        b3,
        a3,
        c1,
        c3,
        Event::tool_call_result("r", "b", ""),
        finished(),
    ]);
    let Ending::Success { pending_tool_calls, .. } = report.ending else {
        panic!("{}", report.ending)
    };
    let arguments: Vec<Value> =
        pending_tool_calls.iter().map(|call| call.function.parse_arguments().unwrap()).collect();
    assert_eq!(arguments, [json!([1]), json!({})]);
}

#[test]
fn a_reopened_call_appends_within_a_run_and_starts_over_in_a_later_one() {
    let arguments = |between: &[Event]| {
        let report = consume([&call("c", "m", "[1")[..], between, &call("c", "m", "[2]")].concat());
        report.conversation.tool_call("c").unwrap().function.arguments.clone()
    };
    assert_eq!(arguments(&[]), "[1[2]");
    assert_eq!(arguments(&[finished(), started()]), "[2]");
}

#[test]
fn only_whole_unanswered_calls_are_offered_with_their_own_arguments() {
    let offered = |events: &[&[Event]]| match consume(events.concat()).ending {
        Ending::Success { pending_tool_calls, .. } => Vec::from_iter(
            pending_tool_calls
                .iter()
                .map(|call| format!("{}({})", call.function.name, call.function.arguments)),
        ),
        other => panic!("{other}"),
    };
    let (first, result, end) =
        (call("c", "m", "1"), Event::tool_call_result("r", "c", ""), Event::tool_call_end("c"));
    let named = RunFinished::new("t", "r").outcome(Success::new().pending_tool_call_ids(["c"]));
    assert_eq!(offered(&[&first, &[result.clone(), named.into()]]), [""; 0]);
    assert_eq!(offered(&[&first, &[result], &call("c", "next", "2"), &[finished()]]), ["f(2)"]);
    assert_eq!(
        offered(&[
            &first,
            &[finished(), started(), Event::tool_call_start("c", "g"), end.clone(), finished()]
        ]),
        ["g()"]
    );

    let begun = [
        Event::subagent_started("s", "helper"),
        first[0].clone().attributed_to(&"s".into()),
        first[1].clone(),
    ];
    let failure = Event::subagent_error("s", "No.");
    assert_eq!(offered(&[&begun, &[failure.clone(), end.clone(), finished()]]), [""; 0]);
    assert_eq!(offered(&[&begun, &[end, failure, finished()]]), [""; 0]);
}

#[test]
fn unanswered_calls_are_listed_and_dropped() {
    let mut conversation = Conversation::from_iter([
        calling("a", "c"),
        Message::tool("r", "c", ""),
        calling("b", "c"),
        calling("d", "e"),
    ]);
    conversation.apply(&Event::text_message_content("d", "kept"));
    assert_eq!(
        Vec::from_iter(conversation.unanswered_tool_calls().map(|call| &call.id)),
        ["c", "e"]
    );
    conversation.drop_unanswered_tool_calls();
    assert_eq!(
        (ids(conversation.messages()), conversation.unanswered_tool_calls().count()),
        (vec!["a", "r", "d"], 0)
    );
}

#[test]
fn metadata_merges_by_key_into_the_item() {
    let tagged = |events: [Event; 3]| {
        let [start, content, end] = events;
        [
            start.with_metadata("a", json!({"x": 1})),
            content.with_metadata("b", Value::Null),
            end.with_metadata("a", json!({"y": 2})),
        ]
    };
    let conversation =
        consume([tagged(say("m")), tagged(call("c", "other", "{}"))].concat()).conversation;
    let merged = json!({"a": {"y": 2}, "b": null});
    assert_eq!(json!(conversation.messages()[0].metadata()), merged);
    assert_eq!(json!(conversation.tool_call("c").unwrap().metadata), merged);
    assert_eq!(conversation.messages()[1].metadata(), None);
}

#[test]
fn what_an_ending_cuts_short_is_marked() {
    let cancelled = Event::from(RunFinished::new("t", "r").outcome(Outcome::cancelled()));
    let half = [&say("whole")[..], &say("half")[..2], &call("c", "caller", "{")[..2]].concat();
    let after = |ending: &[Event]| statuses(&consume([&half, ending].concat()).conversation);
    assert_eq!(after(&[]), [Status::Done, Status::Aborted, Status::Aborted]);
    assert_eq!(after(&[Event::run_error("no")]), [Status::Done, Status::Error, Status::Error]);
    let ends = [Event::tool_call_end("c"), Event::text_message_end("half")];
    assert_eq!(
        after(&[&ends[..], &[cancelled]].concat()),
        [Status::Done, Status::Aborted, Status::Aborted]
    );
    assert_eq!(after(&[&ends[..], &[finished()]].concat()), [Status::Done; 3]);
}

#[test]
fn a_snapshot_reconciles_by_id_and_spares_what_only_the_client_tracks() {
    let held = [
        Message::user("a", ""),
        Message::reasoning("r", ""),
        Message::activity("x", "t", json!({})),
        Message::user("b", ""),
        Message::user("gone", ""),
    ];
    let after = |snapshot: Event| {
        let mut conversation = Conversation::from_iter(held.clone());
        conversation.apply(&snapshot);
        ids(conversation.messages()).join(" ")
    };
    assert_eq!(
        after(Event::messages_snapshot([
            Message::user("new", ""),
            Message::user("b", ""),
            Message::user("a", "")
        ])),
        "a r x b new"
    );
    assert_eq!(
        after(Event::messages_snapshot([
            Message::reasoning("r2", ""),
            Message::activity("y", "t", json!({}))
        ])),
        "r2 y"
    );
    assert_eq!(
        after(
            Event::messages_snapshot([])
                .with_metadata("@ag-ui/client", json!({"authoritativeActivityTypes": ["t"]}))
        ),
        "r"
    );
}

#[test]
fn results_stay_next_to_their_calls() {
    let mut conversation = Conversation::from_iter([calling("a", "c"), Message::assistant("b")]);
    conversation.apply(&Event::messages_snapshot([
        calling("a", "c"),
        Message::tool("r", "c", ""),
        Message::assistant("b"),
    ]));
    assert_eq!(ids(conversation.messages()), ["a", "r", "b"]);

    let mut conversation = Conversation::from_iter([
        calling("a", "c"),
        Message::tool("r1", "c", ""),
        calling("b", "c"),
        Message::user("u", ""),
    ]);
    conversation.push(Message::tool("r2", "c", ""));
    assert_eq!(ids(conversation.messages()), ["a", "r1", "b", "r2", "u"]);
}

#[test]
fn activities_are_replaced_patched_and_never_sent_back() {
    let report = consume([
        Event::activity_snapshot("a", "one", json!({"n": 0})).with_metadata("kept", 1),
        Event::activity_snapshot("a", "two", json!({"n": 1})),
        ActivitySnapshot::new("a", "three", json!({})).replace(false).into(),
        Event::activity_delta("a", "four", [Operation::replace("/n", 2)]),
        Event::activity_delta("a", "five", [Operation::replace("", 3)]),
        Event::activity_delta("missing", "one", []),
        Event::text_message_start("a"),
    ]);
    let expected = json!([{"id": "a", "role": "activity", "activityType": "four", "content": {"n": 2}, "metadata": {"kept": 1}}]);
    assert_eq!(json!(report.conversation.messages()), expected);
    assert_eq!(rules(&report.warnings), [Rule::PatchFailed, Rule::UnknownTarget, Rule::IdConflict]);
    assert_eq!(report.conversation.to_input("t", "next").messages, []);
}

#[test]
fn encrypted_values_are_stored_and_sent_back() {
    let values =
        [(EntityKind::Message, "m"), (EntityKind::ToolCall, "c"), (EntityKind::ToolCall, "m")];
    let values = values.map(|(kind, id)| Event::reasoning_encrypted_value(kind, id, "secret"));
    let report = consume([call("c", "m", "{}"), values].concat());
    let sent = json!(report.conversation.to_input("t", "next").messages[0]);
    assert_eq!([&sent["encryptedValue"], &sent["toolCalls"][0]["encryptedValue"]], ["secret"; 2]);
    assert_eq!(rules(&report.warnings), [Rule::UnknownTarget]);
}

#[test]
fn a_run_starts_from_its_input_and_adopts_an_echoed_one() {
    let input = RunInput::new("t", "r", [Message::user("u", "mine")]).state(json!({"n": 1}));
    let mut conversation = Conversation::from(&input);
    let echo = RunInput::new("t", "r", [Message::user("u", "theirs"), Message::user("v", "")]);
    conversation.apply(&RunStarted::new("t", "r").input(echo).into());
    conversation.apply(&event(
        json!({"type": "STATE_DELTA", "delta": [{"op": "replace", "path": "/n", "value": 2}]}),
    ));
    assert_eq!(conversation.messages(), [Message::user("u", "mine"), Message::user("v", "")]);
    assert_eq!(
        (conversation.state(), input.state.as_deref()),
        (&json!({"n": 2}), Some(&json!({"n": 1})))
    );
}

proptest! {
    #![proptest_config(strategy::seeded(150))]

    #[test]
    fn look_ups_match_the_messages_after_any_events(events in vec(strategy::event(), 0..40)) {
        let mut conversation = Conversation::new();
        for event in &events {
            let before = conversation.clone();
            if conversation.apply(event).change == Change::None {
                prop_assert_eq!((conversation.messages(), conversation.state()), (before.messages(), before.state()));
            }
            for id in ["a", "b"] {
                prop_assert_eq!(conversation.message(id), conversation.messages().iter().find(|message| message.id() == id));
                prop_assert!(conversation.tool_call(id).is_none_or(|call| call.id == id));
            }
        }
    }
}

#[test]
fn text_and_reasoning_that_share_an_id_stay_apart() {
    let thought = [
        Event::reasoning_message_start("m"),
        Event::reasoning_message_content("m", "Hmm."),
        Event::reasoning_message_end("m"),
    ];
    let answer = [
        Event::text_message_start("m"),
        Event::text_message_content("m", "Yes."),
        Event::text_message_end("m"),
    ];
    let call = [
        agui_core::event::ToolCallStart::new("c", "f").parent_message_id("m").into(),
        Event::tool_call_end("c"),
    ];
    for order in [[&thought, &answer], [&answer, &thought]] {
        let events = order.into_iter().flatten().chain(&call).cloned();
        let report = consume(events.chain([finished()]));
        let messages = report.conversation.messages();
        let mut shown = Vec::from_iter(messages.iter().map(|message| {
            assert_eq!(report.conversation.status(message), Status::Done);
            (message.kind(), message.text().into_owned(), message.tool_calls().len())
        }));
        shown.sort();
        assert_eq!(shown, [("assistant", "Yes.".into(), 1), ("reasoning", "Hmm.".into(), 0)]);
        assert_ne!(messages[0].id(), messages[1].id());
        assert_eq!(rules(&report.warnings), [Rule::IdConflict]);
    }
}
