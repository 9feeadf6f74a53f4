//! A scripted model, which picks its answer by a word in the user's message.

use std::convert::Infallible;
use std::time::Duration;

use agui_agent::Model;
use axum::body::Body;
use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use uuid::Uuid;

const HELP: &str = "你好 👋 I am a **scripted** model. Ask me for:\n\n- the `weather`, with a table and a chart\n\
    - an `email` or two `emails`, which you approve\n- a `form`\n- a long `story`, to try Stop, or an `essay` that is too long\n\
    - a `broken` component, some `markup`, or an `error`";
const MARKUP: &str = "This stays text: <img src=x onerror=\"document.title='run'\"> <script>document.title='run'</script> \
    [a link](javascript:document.title='run')\n\n```html\n<b>bold</b>\n```\n\n| A | B | C |\n|---|---|---|\n| one || three |";

/// Serves the script on loopback, as a server of Chat Completions would.
pub async fn model() -> std::io::Result<Model> {
    let listener = agui_server::listen("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    let app = Router::new().fallback(answer).layer(DefaultBodyLimit::disable());
    tokio::spawn(axum::serve(listener, app).into_future());
    let direct = reqwest::Client::builder().no_proxy().build().map_err(std::io::Error::other)?;
    Ok(Model::llama_cpp("script").base_url(url).http(direct).retries(0))
}

async fn answer(Json(request): Json<Value>) -> Response {
    let messages = request["messages"].as_array().map_or(&[][..], Vec::as_slice);
    let asked = messages.iter().rposition(|message| message["role"] == "user");
    let [question, since @ ..] = &messages[asked.unwrap_or(0)..] else {
        return chunks(HELP, &[]);
    };
    // Questions that got no answer are joined, and the last one counts.
    let question = question["content"].as_str().unwrap_or_default().rsplit("\n\n").next();
    let question = question.unwrap_or_default().to_lowercase();
    let topics =
        ["weather", "emails", "email", "form", "story", "essay", "broken", "markup", "error"];
    let results = since.iter().filter(|message| message["role"] == "tool");
    let results = Vec::from_iter(results.filter_map(|result| result["content"].as_str()));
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
        ("emails", []) => chunks(
            "Here are two drafts.",
            &[
                ("send_email", r#"{"to":"team@example.com","body":"The report is ready."}"#),
                ("send_email", r#"{"to":"press@example.com","body":"The report is out."}"#),
            ],
        ),
        ("email" | "emails", _) => chunks(&results.join(" "), &[]),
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
        ("essay", _) => stream("This essay is longer than the model may", &[], "length"),
        ("markup", _) => chunks(MARKUP, &[]),
        ("error", _) => {
            (StatusCode::TOO_MANY_REQUESTS, "The scripted model is overloaded.").into_response()
        }
        _ => chunks(HELP, &[]),
    }
}

fn chunks(text: &str, calls: &[(&str, &str)]) -> Response {
    stream(text, calls, "stop")
}

/// Text and tool calls as Chat Completions chunks, a few characters at a time.
fn stream(text: &str, calls: &[(&str, &str)], finish_reason: &str) -> Response {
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
        .map(|delta| json!({ "delta": delta }))
        .chain([json!({ "delta": {}, "finish_reason": finish_reason })])
        .map(|choice| json!({ "choices": [choice] }).to_string());
    let frames = stream::iter(payloads.chain(["[DONE]".into()])).then(async |payload| {
        tokio::time::sleep(Duration::from_millis(15)).await;
        Ok::<_, Infallible>(format!("data: {payload}\n\n"))
    });
    Body::from_stream(frames).into_response()
}
