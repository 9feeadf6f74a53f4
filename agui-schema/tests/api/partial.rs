use agui_core::Event;
use agui_schema::{JsonChange, Limits, PartialJson, ToolArguments};
use agui_testkit::strategy;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::deltas;

fn read(text: &str, size: usize) -> PartialJson {
    let mut json = PartialJson::new();
    for delta in deltas(text, size) {
        _ = json.push(delta);
    }
    json
}

fn extends(later: &Value, earlier: &Value) -> bool {
    match (later, earlier) {
        (Value::String(later), Value::String(earlier)) => later.starts_with(earlier),
        (Value::Array(later), Value::Array(earlier)) => {
            later.len() >= earlier.len() && later.iter().zip(earlier).all(|(a, b)| extends(a, b))
        }
        (Value::Object(later), Value::Object(earlier)) => {
            earlier.iter().all(|(key, b)| later.get(key).is_some_and(|a| extends(a, b)))
        }
        _ => later == earlier,
    }
}

proptest! {
    #![proptest_config(strategy::seeded(1000))]

    #[test]
    fn every_prefix_has_a_value_that_only_grows(value in strategy::json(), size in 1..9usize) {
        let text = format!("{value:#}").replace('😀', r"\ud83d\uDE00").replace('é', r"\u00e9");
        let (mut json, mut shown) = (PartialJson::new(), None);
        for delta in deltas(&text, size) {
            json.push(delta)?;
            prop_assert!(shown.is_none_or(|shown| extends(json.value().unwrap(), &shown)));
            shown = json.value().cloned();
        }
        prop_assert_eq!(Value::from(json.finish()?), value);
    }

    #[test]
    fn finishing_is_as_strict_as_serde_json(
        pieces in vec(select(&["[", "]", "{", "}", ",", ":", "\"", "\"a\"", "\"a\":", "1", "-", "0", ".", "e", "true", "nul", " ", "\n", "\\", "\\u00e9", "é"][..]), 0..9),
        size in 1..9usize,
    ) {
        let text = pieces.concat();
        let whole = read(&text, usize::MAX).finish();
        prop_assert_eq!(&read(&text, size).finish(), &whole);
        prop_assert_eq!(whole.ok().map(Value::from), serde_json::from_str(&text).ok(), "{}", text);
    }
}

#[test]
fn what_is_unfinished_is_held_back() {
    for (text, shown) in [
        (r#"{"s":"x\u00"#, json!({"s": "x"})),
        (r#"{"s":"x\ud83d"#, json!({"s": "x"})),
        (r#"{"s":"x","v":[-"#, json!({"s": "x", "v": []})),
        (r#"{"n":3e+2"#, json!({})),
        (r#"{"n":100,"b":tru"#, json!({"n": 100})),
        (r#"{"a":1,"a":[],"ke"#, json!({"a": []})),
        (r#"["\ud83d\n\ud83d\ud83d\ude00\ude00\ud83dx\ud83d""#, json!(["�\n�😀��x�"])),
    ] {
        let json = read(text, 1);
        assert_eq!((json.value(), json.error()), (Some(&shown), None), "{text}");
        assert!(json.finish().is_err());
    }
}

#[test]
fn an_error_has_an_offset_and_keeps_the_last_good_value() {
    let mut json = read(r#"{"p":"a\q"}"#, 3);
    assert_eq!(json.push("").unwrap_err().to_string(), "invalid JSON at byte 8: an invalid escape");
    assert_eq!(json.value(), Some(&json!({"p": "a"})));
}

#[test]
fn changes_and_whole_parts_are_reported_with_their_paths() {
    let (mut json, mut seen) = (PartialJson::new(), Vec::new());
    json.push_with(r#"{"a/b":[1,"x"],"c":"y"#, |path, change| match change {
        JsonChange::Added(value) => seen.push(format!("{path} + {value}")),
        JsonChange::Appended(text) => seen.push(format!("{path} … {text}")),
        _ => seen.push(format!("{path} done")),
    })
    .unwrap();
    let expected = r#" + {}|/a~1b + []|/a~1b/0 + 1|/a~1b/0 done|/a~1b/1 + ""|/a~1b/1 … x|/a~1b/1 done|/a~1b done|/c + ""|/c … y"#;
    assert_eq!(seen.join("|"), expected);
    assert_eq!(
        ["", "/a~1b", "/a~1b/1", "/c", "/d"].map(|pointer| json.is_complete(pointer)),
        [false, true, true, false, false]
    );
}

#[test]
fn it_reads_as_a_type_with_optional_fields() {
    #[derive(Debug, PartialEq, Deserialize)]
    enum Mood {
        Calm,
    }
    #[derive(Debug, PartialEq, Deserialize)]
    struct Mail {
        body: Option<String>,
        mood: Option<Mood>,
    }
    let mail = |text| read(text, 4).parse::<Mail>().unwrap();
    assert_eq!(mail(r#"{"body":"first ha"#), Mail { body: Some("first ha".into()), mood: None });
    assert_eq!(mail(r#"{"mood":"Ca"#), Mail { body: None, mood: None });
    assert_eq!(mail(r#"{"mood":"Calm""#).mood, Some(Mood::Calm));
}

#[test]
fn each_limit_is_exact_and_named() {
    let mut limits = Limits::default();
    (limits.size, limits.depth, limits.key_size) = (20, 2, 3);
    let error = |text: &str| {
        PartialJson::new().with_limits(limits).push(text).err().map(|error| error.to_string())
    };
    assert_eq!(error(r#"[{"abc":"123456789"}"#), None);
    assert!(error(r#"[{"abc":"1234567890"}"#).unwrap().contains("longer than 20 bytes"));
    assert!(error("[[[").unwrap().contains("more than 2 levels"));
    assert!(error(r#"{"abcd"#).unwrap().contains("key longer than 3"));
}

#[test]
fn broken_tool_arguments_affect_only_their_own_call() {
    let mut arguments = ToolArguments::new();
    for event in [
        Event::tool_call_args("a", "[1,x"),
        Event::tool_call_args("b", "[2,"),
        Event::tool_call_args("a", "]"),
        Event::tool_call_end("c"),
        Event::run_finished("t", "r"),
    ] {
        arguments.apply(&event);
    }
    let state = |id| {
        arguments
            .get(id)
            .map(|json| (json.value().unwrap().to_string(), json.error().is_some()))
            .unwrap()
    };
    assert_eq!(
        [state("a"), state("b"), state("c")],
        [("[1]".into(), true), ("[2]".into(), false), ("{}".into(), false)]
    );
}

#[test]
fn a_call_that_was_stopped_before_its_arguments_has_none() {
    let (mut run, mut arguments) = (agui_core::Producer::new("t", "r"), ToolArguments::new());
    run.start_tool_call("c", "delete_all").unwrap();
    run.cancel();
    for event in run.drain() {
        _ = arguments.apply(&event);
    }
    assert!(arguments.take("c").is_none());
}

#[test]
fn a_long_key_fails_at_the_same_byte_in_any_deltas() {
    let text = format!(r#"{{"{}":1}}"#, "é".repeat(600));
    let mut json = PartialJson::new();
    let piecewise = text.split_inclusive(|_| true).try_for_each(|delta| json.push(delta));
    assert_eq!(piecewise, PartialJson::new().push(&text));
    assert_eq!(piecewise.unwrap_err().offset(), 2 + 1024);
}
