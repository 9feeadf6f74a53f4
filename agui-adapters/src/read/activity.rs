//! The activities that look the same whichever provider they come from.

use agui_core::{Json, JsonView, ToJson};

use super::pieces::Pieces;

/// A tool that the provider runs itself. It is no tool call, since no client may run it.
#[derive(Default)]
pub(crate) struct ProviderTool<'a> {
    /// A later activity with this id replaces this one.
    pub id: &'a str,
    pub name: &'a str,
    pub input: JsonView<'a>,
    pub output: JsonView<'a>,
    pub is_running: bool,
}

/// A page or a document that the answer cites.
#[derive(Default)]
pub(crate) struct Source<'a> {
    pub url: JsonView<'a>,
    pub title: JsonView<'a>,
    pub cited_text: JsonView<'a>,
}

impl Pieces {
    pub(crate) fn provider_tool(&mut self, tool: &ProviderTool<'_>) {
        let status = if tool.is_running { "running" } else { "done" };
        let start = format!(r#"{{"name":{},"status":"{status}""#, tool.name.to_json());
        let content = object(start, [("input", tool.input), ("output", tool.output)]);
        self.activity(Some(format!("tool {}", tool.id)), "provider-tool", content);
    }

    /// A source that is cited again with the same text is sent once.
    pub(crate) fn source(&mut self, source: &Source<'_>) {
        let kind = if source.url.is_empty() { "source-document" } else { "source-url" };
        let members =
            [("url", source.url), ("title", source.title), ("citedText", source.cited_text)];
        let key =
            format!("source {}{}", source.url.or(source.title).text(), source.cited_text.text());
        self.activity(Some(key), kind, object(format!(r#"{{"type":"{kind}""#), members));
    }
}

/// Ends the JSON object that `start` begins, with those of `members` that are not `null`.
fn object<const N: usize>(mut start: String, members: [(&str, JsonView<'_>); N]) -> Json {
    for (key, value) in members {
        if !value.is_null() {
            start.extend([",\"", key, "\":"]);
            write_readable(value, &mut start);
        }
    }
    start.push('}');
    start.parse().unwrap_or_else(|_| serde_json::json!({}).into())
}

/// Copies a value without its encrypted members, which are large and of no use to a page.
fn write_readable(value: JsonView<'_>, out: &mut String) {
    const PREFIX: &str = "encrypted_";
    if value.is_string() || !value.text().contains(PREFIX) {
        return out.push_str(&value.valid_text());
    }
    let (opening, closing) = if value.is_object() { ('{', '}') } else { ('[', ']') };
    out.push(opening);
    for (key, member) in value.members().filter(|(key, _)| !key.starts_with(PREFIX)) {
        out.extend(["\"", key, "\":"]);
        write_readable(member, out);
        out.push(',');
    }
    for item in value.items() {
        write_readable(item, out);
        out.push(',');
    }
    if out.ends_with(',') {
        out.pop();
    }
    out.push(closing);
}
