//! A table in 4-byte deltas, with the value read after each. The answer is its strings.

use std::hint::black_box;

use agui_schema::PartialJson;
use bufjson::lexical::Token;
use bufjson::lexical::state::{Machine, Next};
use jiter::{JsonValue, PartialMode};
use json_stream_parser::JsonStreamParser;
use jsonmodem::{ParseEvent, ParserOptions, StreamingParser};
use serde_json::Value;

use crate::race::{Answer, Contestant};

/// A seeded table of about `size` bytes, spaced as models write it.
pub fn table(size: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(4);
    let mut text = String::from(
        r#"{"type": "table", "columns": ["City", "Population", "Note"], "rows": [["", "", ""]"#,
    );
    while text.len() < size {
        let [city, first, second] = [12, 8, 10]
            .map(|longest| String::from_iter((0..rng.usize(3..longest)).map(|_| rng.lowercase())));
        text += &format!(r#", ["{city}", "{}", "{first} {second}"]"#, rng.u32(1000..30_000_000));
    }
    text + "]}"
}

/// The text of a [`table`], four bytes at a time.
pub fn deltas(text: &str) -> Vec<&str> {
    (0..text.len()).step_by(4).map(|start| &text[start..text.len().min(start + 4)]).collect()
}

/// Our parser, and the peers.
pub fn contestants<'a>(text: &'a str, deltas: &'a [&str]) -> Vec<Contestant<'a>> {
    let ours = Contestant::new("agui", move |answer| {
        let mut json = PartialJson::new();
        for delta in deltas {
            json.push(delta).unwrap();
            black_box(json.value());
        }
        add_table(answer, json.finish().unwrap().value());
    });
    // It builds no value, which is its fastest path.
    let jsonmodem = Contestant::new("jsonmodem", move |answer| {
        let (mut parser, mut string) =
            (StreamingParser::new(ParserOptions::default()), String::new());
        for delta in deltas {
            parser.feed(delta);
            for event in parser.by_ref() {
                if let (true, ParseEvent::String { fragment, is_final, .. }) =
                    (answer.is_checked(), black_box(event.unwrap()))
                {
                    string += &fragment;
                    if is_final {
                        answer.add(std::mem::take(&mut string));
                    }
                }
            }
        }
    });
    let jiter = Contestant::new("jiter", move |answer| {
        let parse = |end: usize| {
            JsonValue::parse_with_config(
                &text.as_bytes()[..end],
                false,
                PartialMode::TrailingStrings,
            )
        };
        for end in (4..text.len()).step_by(4) {
            _ = black_box(parse(end));
        }
        add_jiter(answer, &parse(text.len()).unwrap());
    });
    let json_stream_parser = Contestant::new("json-stream-parser", move |answer| {
        let mut parser = JsonStreamParser::new();
        for delta in deltas {
            for character in delta.chars() {
                parser.add_char(character).unwrap();
            }
            black_box(parser.get_result());
        }
        add_table(answer, parser.get_result());
    });
    let bufjson = Contestant::new("bufjson", move |answer| bufjson_tokens(text, deltas, answer));
    // Parsing everything again is quadratic, and would take hours on megabytes.
    [ours, jsonmodem, json_stream_parser, bufjson]
        .into_iter()
        .chain((text.len() < 50_000).then_some(jiter))
        .collect()
}

/// It only finds the tokens: it builds no value, copies no text and checks no grammar.
fn bufjson_tokens(text: &str, deltas: &[&str], answer: &mut Answer) {
    let mut machine = Machine::new(&b""[..]);
    let (mut start, mut end) = (0, 0);
    _ = machine.next();
    for delta in deltas {
        let mut step = machine.resume(delta.as_bytes());
        while let Next::Done(token, _, length) = black_box(step) {
            end += length;
            let is_value = || token == Token::Str && !text[end..].starts_with(':');
            if answer.is_checked() && is_value() {
                answer.add(&text[start + 1..end - 1]);
            }
            start = end;
            step = machine.next();
        }
        if let Next::Part(_, length) = step {
            end += length;
        }
    }
}

fn add_table(answer: &mut Answer, table: &Value) {
    if answer.is_checked() {
        let lists = [&table["columns"]].into_iter().chain(table["rows"].as_array().unwrap());
        let strings =
            [&table["type"]].into_iter().chain(lists.flat_map(|list| list.as_array().unwrap()));
        for string in strings {
            answer.add(string.as_str().unwrap());
        }
    }
}

fn add_jiter(answer: &mut Answer, value: &JsonValue<'_>) {
    match value {
        JsonValue::Str(string) => answer.add(&**string),
        JsonValue::Array(items) => {
            for item in items.iter() {
                add_jiter(answer, item);
            }
        }
        JsonValue::Object(members) => {
            for (_, member) in members.iter() {
                add_jiter(answer, member);
            }
        }
        _ => {}
    }
}
