//! The kit's cases. They are plain JSON, which `--export` writes out; `docs/conformance.md` has the format.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

/// A stream for a client, in the format of the official fixtures.
///
/// ```
/// let case = &agui_testkit::cases::ProtocolCase::all()[0];
/// let report = serde_json::json!({ "outcome": "what your client made of case.body()" });
/// assert!(!case.faults(&report, &case.run_input()).is_empty());
/// ```
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ProtocolCase {
    /// Unique among the cases.
    pub name: String,
    /// The id of the one rule that the stream breaks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub breaks: Option<String>,
    /// The id of a rule that the stream comes close to breaking.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub near_miss: Option<String>,
    /// Members of the request, beside the thread `t` and the run `r`.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub input: Map<String, Value>,
    /// The events. A string is sent as it is, and an array as its bytes.
    pub stream: Vec<Value>,
    /// What a client must make of it.
    pub expect: Map<String, Value>,
}

/// A body for an SSE parser.
///
/// ```
/// for case in agui_testkit::cases::FramingCase::all() {
///     let body = case.body();
///     let frames = agui_sse::FrameDecoder::new().read(&body[..]);
///     assert_eq!(frames.count(), case.events.len(), "{}", case.name);
/// }
/// ```
#[derive(Clone, Debug, Deserialize, Serialize)]
#[non_exhaustive]
pub struct FramingCase {
    /// Unique among the cases.
    pub name: String,
    /// The body's pieces: strings, and arrays of bytes.
    pub stream: Vec<Value>,
    /// The `{"event","data","id"}` that a browser dispatches.
    pub events: Vec<Value>,
}

fn parse<T: for<'de> Deserialize<'de>>(lines: &str) -> Vec<T> {
    lines
        .lines()
        .map(|line| serde_json::from_str(line).expect("the kit's cases are valid"))
        .collect()
}

fn body(stream: &[Value]) -> Vec<u8> {
    let bytes = |piece: &Value| match piece {
        Value::String(text) => text.clone().into_bytes(),
        Value::Array(bytes) => {
            bytes.iter().filter_map(|byte| byte.as_u64()?.try_into().ok()).collect()
        }
        event => format!("data: {event}\n\n").into_bytes(),
    };
    stream.iter().flat_map(bytes).collect()
}

impl ProtocolCase {
    /// The kit's own.
    pub fn all() -> Vec<Self> {
        parse(include_str!("../cases/protocol.jsonl"))
    }

    /// The response's body.
    pub fn body(&self) -> Vec<u8> {
        body(&self.stream)
    }

    /// What the client is asked to run.
    pub fn run_input(&self) -> Value {
        let mut input = json!({ "threadId": "t", "runId": "r", "messages": [] });
        for (key, value) in &self.input {
            input[key] = value.clone();
        }
        input
    }

    /// Compares a client's `report`, which is shaped like `agui replay --json`, and the `request`
    /// that it sent, with what the case expects. Wording is not compared.
    pub fn faults(&self, report: &Value, request: &Value) -> Vec<String> {
        if report["outcome"] == "failed" && self.expect.get("mayReject") == Some(&true.into()) {
            return Vec::new();
        }
        let list = |key: &str| report[key].as_array().map_or(&[][..], Vec::as_slice);
        let types = Value::from_iter(list("events").iter().map(|event| event["type"].clone()));
        let answers = || list("messages").iter().filter(|message| message["role"] == "assistant");
        let has_warnings = !list("warnings").is_empty();
        let wanted = |want: &Value| want.as_array().cloned().unwrap_or_default();
        let fault = |(key, want): (&String, &Value)| {
            let (passes, got) = match key.as_str() {
                // To a client that has only one kind of failure, a cut is a failure.
                "outcome" => (
                    report[key] == *want || *want == "truncated" && report[key] == "failed",
                    report[key].clone(),
                ),
                "errorContains" => (report["error"].is_string(), report["error"].clone()),
                "runError" => {
                    // The case gives part of the message, or only whether there is one.
                    let said = report[key].as_str();
                    let passes = match want.as_str() {
                        Some(part) => said.is_some_and(|said| said.contains(part)),
                        None => *want == said.is_some(),
                    };
                    (passes, report[key].clone())
                }
                "warnings" => (has_warnings || wanted(want).is_empty(), report[key].clone()),
                "noWarnings" => (!has_warnings || *want == false, report["warnings"].clone()),
                "eventTypes" => (types == *want, types.clone()),
                "eventTypesAbsent" => {
                    (!wanted(&types).iter().any(|kind| wanted(want).contains(kind)), types.clone())
                }
                "eventPaths" => {
                    let mut paths = want.as_object().into_iter().flatten();
                    (
                        paths.all(|(path, value)| at(&report["events"], path) == Some(value)),
                        report["events"].clone(),
                    )
                }
                "eventAbsentPaths" | "requestAbsentPaths" => {
                    let value = if key == "eventAbsentPaths" { &report["events"] } else { request };
                    (
                        wanted(want)
                            .iter()
                            .filter_map(Value::as_str)
                            .all(|path| at(value, path).is_none()),
                        value.clone(),
                    )
                }
                "messageCount" => (*want == list("messages").len(), list("messages").len().into()),
                "messages" => (includes(&report[key], want), report[key].clone()),
                "state" => (report[key] == *want, report[key].clone()),
                "request" => (includes(request, want), request.clone()),
                "text" => {
                    let text: String =
                        answers().filter_map(|message| message["content"].as_str()).collect();
                    (*want == text, text.into())
                }
                "mayReject" => return None,
                _ => return Some(format!("the kit does not know the expectation `{key}`")),
            };
            (!passes).then(|| format!("{key}: expected {want}, got {got}"))
        };
        self.expect.iter().filter_map(fault).collect()
    }
}

impl FramingCase {
    /// The kit's own.
    pub fn all() -> Vec<Self> {
        parse(include_str!("../cases/framing.jsonl"))
    }

    /// The response's body.
    pub fn body(&self) -> Vec<u8> {
        body(&self.stream)
    }
}

/// The value at a path like `2.delta`.
fn at<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    value.pointer(&format!("/{}", path.replace('.', "/")))
}

/// Objects may have more members than are wanted, and arrays no more items.
fn includes(got: &Value, want: &Value) -> bool {
    match (got, want) {
        (Value::Object(got), Value::Object(want)) => {
            want.iter().all(|(key, want)| got.get(key).is_some_and(|got| includes(got, want)))
        }
        (Value::Array(got), Value::Array(want)) => {
            got.len() == want.len() && got.iter().zip(want).all(|(got, want)| includes(got, want))
        }
        _ => got == want,
    }
}
