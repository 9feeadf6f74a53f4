use agui_core::capabilities::Capabilities;
use agui_core::event::RunFinished;
use agui_core::{
    Decoder, ErrorCode, Event, JsonIndex, JsonView, Limits, Rule, RunInput, ToJson, strip_controls,
};
use agui_testkit::strategy;
use proptest::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind")]
enum Tagged {
    Wrapped { event: Event },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Untagged {
    Number(u8),
    Event(Event),
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Flattened {
    sequence: u8,
    #[serde(flatten)]
    event: Event,
}

fn round_trip<T: Serialize + for<'de> Deserialize<'de>>(value: &T) -> T {
    serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap()
}

proptest! {
    #![proptest_config(strategy::seeded(600))]

    #[test]
    fn every_way_in_and_out_agrees(json in strategy::event_json()) {
        let event: Event = serde_json::from_value(json.clone())?;
        prop_assert_eq!(&serde_json::to_value(&event)?, &json);
        prop_assert_eq!(&serde_json::from_str::<Value>(&event.to_json())?, &json);

        let mut decoder = Decoder::new();
        for text in [event.to_json(), json.to_string(), format!("{json:#}")] {
            decoder.push_json(&text);
            let decoded = decoder.next_event()?.unwrap();
            prop_assert!(!decoded.to_json().contains(['\n', '\r']));
            prop_assert_eq!(&decoded, &event);
        }
        prop_assert_eq!(decoder.take_warnings(), []);
    }

    #[test]
    fn events_work_inside_other_types_and_formats(event in strategy::event()) {
        let tagged = Tagged::Wrapped { event: event.clone() };
        prop_assert_eq!(round_trip(&tagged), tagged);
        let untagged = Untagged::Event(event.clone());
        prop_assert_eq!(round_trip(&untagged), untagged);
        let flattened = Flattened { sequence: 1, event: event.clone() };
        prop_assert_eq!(round_trip(&flattened), flattened);
    }

    #[test]
    fn events_survive_a_binary_format(event in strategy::event()) {
        let mut bytes = Vec::new();
        ciborium::into_writer(&event, &mut bytes)?;
        prop_assert_eq!(ciborium::from_reader::<Event, _>(&bytes[..])?, event);
    }

    #[test]
    fn run_input_round_trips(input in strategy::run_input()) {
        prop_assert_eq!(RunInput::from_json(&input.to_json(), &Limits::default())?, (input, vec![]));
    }

    #[test]
    fn strings_are_escaped_as_serde_json_does(before in 0..40usize, text in strategy::text(), after in 0..40usize) {
        let event = Event::text_message_content("m", format!("{}{text}{}", "x".repeat(before), "y".repeat(after)));
        prop_assert_eq!(event.to_json(), serde_json::to_string(&event)?);
    }
}

#[test]
fn an_event_is_small_and_can_change_threads() {
    fn is_portable<T: Send + Sync + 'static>() -> usize {
        size_of::<T>()
    }
    assert!(is_portable::<Event>() <= 128);
}

#[test]
fn null_is_omitted_unless_it_is_data() {
    let finished = Event::from(RunFinished::new("t", "r").result(Value::Null))
        .with_metadata("key", Value::Null);
    let expected = r#"{"type":"RUN_FINISHED","threadId":"t","runId":"r","metadata":{"key":null}}"#;
    assert_eq!(finished.to_json(), expected);
    assert_eq!(serde_json::to_string(&finished).unwrap(), expected);
    assert_eq!(
        Event::state_snapshot(Value::Null).to_json(),
        r#"{"type":"STATE_SNAPSHOT","snapshot":null}"#
    );
}

#[test]
fn serde_refuses_an_unknown_event_by_name() {
    let error = serde_json::from_value::<Event>(json!({"type": "FUTURE"})).unwrap_err();
    assert!(error.to_string().contains("FUTURE"), "{error}");
}

#[test]
fn capabilities_keep_what_they_know() {
    let known = json!({"identity": {"type": "langgraph"}, "execution": {"maxIterations": 3}, "custom": {"a": null}});
    let mut newer = known.clone();
    newer["telepathy"] = true.into();
    assert_eq!(
        serde_json::to_value(serde_json::from_value::<Capabilities>(newer).unwrap()).unwrap(),
        known
    );
    assert!(
        serde_json::from_value::<Capabilities>(json!({"tools": {"supported": "yes"}})).is_err()
    );
}

#[test]
fn run_input_warns_of_newer_material() {
    let body = r#"{"threadId":"t","runId":"r","messages":[],"protocolVersion":"1.10","mood":1}"#;
    let (_, warnings) = RunInput::from_json(body, &Limits::default()).unwrap();
    assert_eq!(crate::rules(&warnings), [Rule::UnknownField, Rule::UnknownVersion]);
}

#[test]
fn error_codes_are_open_and_say_whether_to_retry() {
    let retryable =
        ["RATE_LIMIT", "MODEL_ERROR", "TIMEOUT", "CONTENT_FILTER", "MINE"].map(|code| {
            assert_eq!(ErrorCode::from(code).as_str(), code);
            ErrorCode::from(code).is_retryable()
        });
    assert_eq!(retryable, [true, true, true, false, false]);
}

#[test]
fn the_display_filter_removes_only_ascii_controls() {
    assert_eq!(strip_controls("a\0\u{7}\u{1b}\r\u{7f}\n\té\u{85}\u{200d}"), "a\n\té\u{85}\u{200d}");
    assert!(matches!(strip_controls("clean\n"), std::borrow::Cow::Borrowed(_)));
}

#[test]
fn rule_ids_are_unique() {
    let ids: std::collections::HashSet<_> = Rule::ALL.iter().map(|rule| rule.id()).collect();
    assert_eq!(ids.len(), Rule::ALL.len());
}

fn tree_of(view: JsonView<'_>) -> Value {
    if view.is_array() {
        return view.items().map(tree_of).collect();
    }
    if !view.is_object() {
        return view.as_str().map_or_else(|| view.to_json().to_value(), Value::from);
    }
    let unescaped = |key| serde_json::from_str::<String>(&format!("\"{key}\"")).unwrap();
    view.members().map(|(key, _)| (unescaped(key), tree_of(view.get(key)))).collect()
}

proptest! {
    #![proptest_config(strategy::seeded(300))]

    #[test]
    fn an_index_finds_what_a_tree_has_and_refuses_what_is_cut(value in strategy::json(), cut: prop::sample::Index) {
        let (mut index, text) = (JsonIndex::default(), format!("{:#}", json!([value])));
        prop_assert_eq!(tree_of(index.read(&text).unwrap()), serde_json::from_str::<Value>(&text).unwrap());
        prop_assert!(index.read(&text[..text.floor_char_boundary(cut.index(text.len()))]).is_err());
    }
}

#[test]
fn an_index_takes_half_a_surrogate_pair_and_refuses_what_is_too_deep() {
    let mut index = JsonIndex::default();
    let half = index.read(r#""a\ud83d""#).unwrap();
    assert_eq!(
        (half.as_str().unwrap(), half.valid_text()),
        ("a\u{fffd}".into(), r#""a\ufffd""#.into())
    );
    assert!(index.read(&["[".repeat(200), "]".repeat(200)].concat()).is_err());
}
