use agui_core::compact;
use agui_schema::protocol;
use agui_testkit::strategy;
use proptest::prelude::*;
use serde_json::json;

#[test]
fn generated_events_pass_the_schema_of_each_dialect() {
    let [ag_ui, small] = [protocol::ag_ui(), protocol::compact()]
        .map(|schema| jsonschema::validator_for(&schema).unwrap());
    proptest!(strategy::seeded(500), |(event in strategy::event())| {
        prop_assert!(ag_ui.is_valid(&json!(event)));
        let mut writer = compact::Writer::new();
        writer.push(&event);
        prop_assert!(writer.drain().all(|event| small.is_valid(&json!(event))));
    });
}

#[test]
fn the_schema_refuses_what_a_writer_must_not_send() {
    let schema = protocol::ag_ui();
    assert_eq!(schema["oneOf"].as_array().unwrap().len(), 31);
    assert!(schema["$defs"]["RunInput"].is_object() && schema["$defs"]["Capabilities"].is_object());
    let validator = jsonschema::validator_for(&schema).unwrap();
    for event in [
        json!({"type": "STEP_STARTED"}),
        json!({"type": "STEP_STARTED", "stepName": "s", "extra": 1}),
        json!({"type": "STEP_STARTED", "stepName": "s", "rawEvent": null}),
        json!({"type": "STEP_STARTED", "stepName": "s", "timestamp": 1u64 << 53}),
        json!({"type": "REASONING_MESSAGE_START", "messageId": "m"}),
        json!({"type": "STATE_DELTA", "delta": [{"op": "remove", "path": "a"}]}),
        json!({"type": "ACTIVITY_SNAPSHOT", "messageId": "m", "activityType": "t", "content": []}),
    ] {
        assert!(!validator.is_valid(&event), "{event}");
    }
}
