use agui_core::compact::{self, Reader, Writer};
use agui_core::{Consumer, Ending, ErrorCode, Event, Message, Report, Rule, Status, ToJson};
use agui_testkit::strategy;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{deliver, drain, rejection, rules, texts};

fn read(payloads: &[&str]) -> Report {
    let mut consumer = Consumer::compact("t", "r");
    for json in payloads {
        consumer.push_json(json);
    }
    drain(consumer).1
}

fn write(events: &[Event]) -> Vec<compact::Event> {
    let mut writer = Writer::new();
    for event in events {
        writer.push(event);
    }
    writer.drain().collect()
}

#[test]
fn a_call_without_an_id_ends_the_oldest_of_its_name() {
    let report = read(&[
        r#"{"type":"text_delta","delta":"a\ud83d"}"#,
        r#"{"type":"text_delta","delta":"\ude00"}"#,
        r#"{"type":"tool_start","name":"f"}"#,
        r#"{"type":"tool_start","name":"g"}"#,
        r#"{"type":"tool_start","name":"f"}"#,
        r#"{"type":"tool_end","name":"f","args":{"n":1},"result":{"ok":true}}"#,
        r#"{"type":"tool_end","name":"g","id":"late"}"#,
        r#"{"type":"tool_end","name":"f","args":{"n":2}}"#,
        r#"{"type":"text_delta","delta":"b"}"#,
        r#"{"type":"finish","reason":"stop"}"#,
    ]);
    assert_eq!(texts(&report), ["a😀", r#"{"ok":true}"#, "", "", "b"]);
    let arguments: Vec<_> = report.conversation.messages()[0]
        .tool_calls()
        .iter()
        .map(|call| &call.function.arguments)
        .collect();
    assert_eq!(arguments, [r#"{"n":1}"#, "{}", r#"{"n":2}"#]);
}

#[test]
fn what_is_not_an_event_is_skipped_and_a_malformed_event_is_not() {
    let report = read(&[
        "Traceback (most recent call last):",
        r#"{"type":"ping"}"#,
        r#"{"type":"finish","reason":"stop"}"#,
        "[DONE]",
    ]);
    assert!(report.ending.is_success());
    assert_eq!(rules(&report.warnings), [Rule::InvalidJson, Rule::UnknownEvent, Rule::InvalidJson]);

    let report = read(&[
        r#"{"type":"text_delta","delta":"a"}"#,
        r#"{"type":"component_render","component":{}}"#,
    ]);
    assert_eq!((rejection(&report).event(), rejection(&report).pointer()), (Some(1), "/component"));
    assert_eq!(texts(&report), ["a"]);
}

#[test]
fn each_ending_is_kept_apart() {
    let text = r#"{"type":"text_delta","delta":"a"}"#;
    let aborted = read(&[text, r#"{"type":"finish","reason":"aborted"}"#]);
    assert_eq!(aborted.conversation.status(&aborted.conversation.messages()[0]), Status::Aborted);
    assert_eq!(aborted.ending, Ending::Cancelled);
    assert_eq!(read(&[text]).ending, Ending::Truncated);
    assert!(matches!(
        read(&[r#"{"type":"finish","reason":"interrupt"}"#]).ending,
        Ending::Interrupted(_)
    ));

    let unended =
        read(&[r#"{"type":"tool_start","name":"pay"}"#, r#"{"type":"finish","reason":"stop"}"#]);
    assert!(
        matches!(unended.ending, Ending::Success { pending_tool_calls, .. } if pending_tool_calls.is_empty())
    );

    let failed = read(&[
        r#"{"type":"error","message":"Slow down.","code":"RATE_LIMIT"}"#,
        r#"{"type":"finish","reason":"stop"}"#,
    ]);
    assert!(
        matches!(failed.ending, Ending::Failed(error) if error.code == Some(ErrorCode::RateLimit))
    );
}

#[test]
fn compact_events_survive_a_trip_through_ag_ui() {
    let body = [
        json!({"type": "text_delta", "delta": "a", "messageId": "m"}),
        json!({"type": "tool_start", "name": "f", "id": "c"}),
        json!({"type": "tool_end", "name": "f", "id": "c", "args": {"n": 1}, "result": "ok"}),
        json!({"type": "component_render", "component": {"type": "table", "rows": []}, "id": "x", "status": "streaming"}),
        json!({"type": "component_render", "component": {"type": "table", "rows": [1]}, "id": "x", "status": "valid"}),
    ];
    for ending in [
        vec![json!({"type": "finish", "reason": "length"})],
        vec![json!({"type": "finish", "reason": "aborted"})],
        vec![
            json!({"type": "interrupt", "id": "i", "reason": "approval", "message": "Go?"}),
            json!({"type": "finish", "reason": "interrupt"}),
        ],
        vec![json!({"type": "error", "message": "No.", "code": "MINE"})],
    ] {
        let sent = [&body[..], &ending].concat();
        let mut reader = Reader::new("t", "r");
        for json in &sent {
            reader.push(serde_json::from_value(json.clone()).unwrap()).unwrap();
        }
        assert_eq!(json!(write(&Vec::from_iter(reader.drain()))), Value::from(sent));
    }
}

proptest! {
    #![proptest_config(strategy::seeded(150))]

    #[test]
    fn any_run_keeps_its_text_and_ending(events in strategy::run()) {
        let (delivered, original) = deliver(Consumer::new(), events);
        let payloads: Vec<_> = write(&delivered).iter().map(ToJson::to_json).collect();
        let copy = read(&payloads.iter().map(String::as_str).collect::<Vec<_>>());
        prop_assert_eq!(std::mem::discriminant(&copy.ending), std::mem::discriminant(&original.ending), "{}", copy.ending);
        for message in original.conversation.messages().iter().filter(|message| matches!(message, Message::Assistant(_))) {
            prop_assert_eq!(copy.conversation.message(message.id()).map(Message::text).unwrap_or_default(), message.text());
        }
    }
}
