//! A scripted model, which picks its answer by a word in the user's message.

use std::time::Duration;

use agui_agent::Model;
use agui_testkit::model::{self, Prompt, Reply};

const HELP: &str = "你好 👋 I am a **scripted** model. Ask me for:\n\n- the `weather`, with a table and a chart\n\
    - an `email` or two `emails`, which you approve\n- a `form`\n- a long `story`, to try Stop, or an `essay` that is too long\n\
    - a `broken` component, some `markup`, or an `error`";
const MARKUP: &str = "This stays text: <img src=x onerror=\"document.title='run'\"> <script>document.title='run'</script> \
    [a link](javascript:document.title='run')\n\n```html\n<b>bold</b>\n```\n\n| A | B | C |\n|---|---|---|\n| one || three |";

const FORECAST: &str = r#"{"type":"table","columns":["Day","Sky","High"],"rows":[["Monday","☀️ Clear","21 °C"],["Tuesday","🌤️ Fair","24 °C"],["Wednesday","🌧️ Rain","18 °C"]]}"#;
const HIGHS: &str = r#"{"type":"chart","title":"Highs in °C","labels":["Monday","Tuesday","Wednesday"],"values":[21,24,18]}"#;
const FORM: &str = r#"{"type":"form","title":"Book a table","fields":[{"label":"Name","kind":"text"},{"label":"Guests","kind":"number"},{"label":"Day","kind":"date"}]}"#;
const BROKEN: &str =
    r#"{"type":"chart","title":"Costs","labels":["Rent","Food"],"values":[$1,200, $450]}"#;
const TO_TEAM: &str = r#"{"to":"team@example.com","body":"The report is ready."}"#;
const TO_PRESS: &str = r#"{"to":"press@example.com","body":"The report is out."}"#;
const STORY: &str =
    "从前有一座山 ⛰️, and on the mountain stood a temple, where a monk told this story: ";

/// Serves the script on loopback, as a provider would.
pub async fn model() -> std::io::Result<Model> {
    let url = model::serve(answer).await?;
    let direct = reqwest::Client::builder().no_proxy().build().map_err(std::io::Error::other)?;
    Ok(Model::llama_cpp("script").base_url(url).http(direct).retries(0))
}

fn answer(prompt: &Prompt) -> Reply {
    // Questions that got no answer are joined, and the last one counts.
    let question = prompt.question().rsplit("\n\n").next().unwrap_or_default().to_lowercase();
    let topics =
        ["weather", "emails", "email", "form", "story", "essay", "broken", "markup", "error"];
    let topic = topics.into_iter().find(|topic| question.contains(topic)).unwrap_or_default();
    let reply = Reply::new().paced(3, Duration::from_millis(15));
    match (topic, &prompt.results()[..]) {
        ("weather", []) => {
            reply.text("Let me look that up.").call("get_weather", r#"{"city":"北京"}"#)
        }
        ("weather", [_]) => reply.call("table", FORECAST).call("chart", HIGHS),
        ("weather", _) => {
            reply.text("**Tuesday** is the warmest day in 北京. Take an umbrella on Wednesday ☂️")
        }
        ("email", []) => reply.text("Here is a draft.").call("send_email", TO_TEAM),
        ("emails", []) => reply
            .text("Here are two drafts.")
            .call("send_email", TO_TEAM)
            .call("send_email", TO_PRESS),
        ("email" | "emails", results) => reply.text(results.join(" ")),
        ("form", []) => reply.call("form", FORM),
        ("broken", []) => reply.call("chart", BROKEN),
        ("form" | "broken", _) => reply,
        ("story", _) => reply.text(STORY.repeat(60)),
        ("essay", _) => reply.text("This essay is longer than the model may").then_run_out(),
        ("markup", _) => reply.text(MARKUP),
        ("error", _) => Reply::refusal(429, None),
        _ => reply.text(HELP),
    }
}
