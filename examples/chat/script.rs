//! A scripted model, which picks its answer by a word in the user's message.

use std::convert::Infallible;
use std::time::Duration;

use agui_core::{Message, RunInput};
use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use uuid::Uuid;

const HELP: &str = "你好 👋 I am a **scripted** model. Ask me for:\n\n- the `weather`, with a table and a chart\n\
    - an `email`, which you approve\n- a `form`\n- a long `story`, to try Stop\n\
    - a `broken` component, some `markup`, or an `error`";
const MARKUP: &str = "This stays text: <img src=x onerror=\"document.title='run'\"> <script>document.title='run'</script> \
    [a link](javascript:document.title='run')\n\n```html\n<b>bold</b>\n```";

pub fn answer(input: &RunInput) -> Response {
    let asked = input.messages.iter().rposition(|message| matches!(message, Message::User(_)));
    let [question, since @ ..] = &input.messages[asked.unwrap_or(0)..] else {
        return chunks(HELP, &[]);
    };
    let question = question.text().to_lowercase();
    let topics = ["weather", "email", "form", "story", "broken", "markup", "error"];
    let results =
        Vec::from_iter(since.iter().filter(|message| matches!(message, Message::Tool(_))));
    match (
        topics.into_iter().find(|topic| question.contains(topic)).unwrap_or_default(),
        &results[..],
    ) {
        ("weather", []) => chunks("Let me look that up.", &[("get_weather", r#"{"city":"北京"}"#)]),
        ("weather", [_]) => chunks(
            "",
            &[
                (
                    "table",
                    r#"{"type":"table","columns":["Day","Sky","High"],"rows":[["Monday","☀️ Clear","21 °C"],["Tuesday","🌤️ Fair","24 °C"],["Wednesday","🌧️ Rain","18 °C"]]}"#,
                ),
                (
                    "chart",
                    r#"{"type":"chart","title":"Highs in °C","labels":["Monday","Tuesday","Wednesday"],"values":[21,24,18]}"#,
                ),
            ],
        ),
        ("weather", _) => {
            chunks("**Tuesday** is the warmest day in 北京. Take an umbrella on Wednesday ☂️", &[])
        }
        ("email", []) => chunks(
            "Here is a draft.",
            &[("send_email", r#"{"to":"team@example.com","body":"The report is ready."}"#)],
        ),
        ("email", [.., result]) => chunks(&result.text(), &[]),
        ("form", []) => chunks(
            "",
            &[(
                "form",
                r#"{"type":"form","title":"Book a table","fields":[{"label":"Name","kind":"text"},{"label":"Guests","kind":"number"},{"label":"Day","kind":"date"}]}"#,
            )],
        ),
        ("broken", []) => chunks(
            "",
            &[(
                "chart",
                r#"{"type":"chart","title":"Costs","labels":["Rent","Food"],"values":[$1,200, $450]}"#,
            )],
        ),
        ("form" | "broken", _) => chunks("", &[]),
        ("story", _) => chunks(
            &"从前有一座山 ⛰️, and on the mountain stood a temple, where a monk told this story: "
                .repeat(60),
            &[],
        ),
        ("markup", _) => chunks(MARKUP, &[]),
        ("error", _) => {
            (StatusCode::TOO_MANY_REQUESTS, "The scripted quota is spent.").into_response()
        }
        _ => chunks(HELP, &[]),
    }
}

/// Text and tool calls as Chat Completions chunks, a few characters at a time.
fn chunks(text: &str, calls: &[(&str, &str)]) -> Response {
    let pieces =
        |text: &str| Vec::from_iter(Vec::from_iter(text.chars()).chunks(3).map(String::from_iter));
    let mut deltas: Vec<Value> =
        pieces(text).iter().map(|piece| json!({ "content": piece })).collect();
    for (index, (name, arguments)) in calls.iter().enumerate() {
        deltas.push(json!({ "tool_calls": [{ "index": index, "id": Uuid::new_v4().to_string(), "function": { "name": name } }] }));
        deltas.extend(pieces(arguments).iter().map(|piece| json!({ "tool_calls": [{ "index": index, "function": { "arguments": piece } }] })));
    }
    let payloads = deltas
        .into_iter()
        .chain([json!({})])
        .map(|delta| json!({ "choices": [{ "delta": delta }] }).to_string());
    let frames = stream::iter(payloads.chain(["[DONE]".into()])).then(async |payload| {
        tokio::time::sleep(Duration::from_millis(15)).await;
        Ok::<_, Infallible>(format!("data: {payload}\n\n"))
    });
    Body::from_stream(frames).into_response()
}
