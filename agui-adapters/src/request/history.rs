//! The one walk that makes a history acceptable to a provider.
//!
//! A thread may have been stopped, retried, or answered by another provider. Whatever happened, the
//! request must not be refused for it, since the thread would then be refused for ever.

use std::borrow::Cow;

use agui_core::message::{AssistantMessage, ReasoningMessage, ToolCall, ToolMessage};
use agui_core::{JsonIndex, Message, Metadata, RunInput, input};
use foldhash::HashMap;

use super::ids::{Ids, accepted_name};
use super::media::Media;
use super::parts::{PartFilter, is_blank};
use super::settings::Request;
use super::types::{Entry, Exchange, Kept, Needs, Part, Prompt, Reply, Said, Skipped, Tool, join};
use crate::origin;

const NO_PARAMETERS: &str = r#"{"type":"object","properties":{}}"#;
const OPENING: &str = "(The conversation begins.)";
const GO_ON: &str = "(Please go on.)";
const MEDIA_FOLLOW: &str = "(The files that the tool returned follow.)";

pub(crate) fn walk<'a>(
    request: &'a Request,
    input: &'a RunInput,
    needs: &Needs,
    takes: &dyn Fn(&Media<'_>) -> bool,
) -> (Prompt<'a>, Vec<Skipped>) {
    let results = results_by_call(&input.messages);
    let mut walk = Walk {
        needs,
        tools: &input.tools,
        filter: PartFilter { provider: needs.name, takes, skipped: Vec::new() },
        ids: Ids::new(needs.call_ids, results.len()),
        results: results.into_iter(),
        index: JsonIndex::default(),
        entries: Vec::with_capacity(input.messages.len()),
        reasoning: Vec::new(),
        unanswered_reply: None,
    };
    // Some chat templates allow only one system message, and only at the start.
    let mut instructions = vec![Cow::from(&request.instructions)];
    for message in &input.messages {
        match message {
            Message::System(_) | Message::Developer(_) => instructions.push(message.text()),
            Message::User(user) => {
                let parts = walk.filter.parts(&user.id, &user.content);
                walk.add_user(parts);
                walk.unanswered_reply = None;
            }
            Message::Reasoning(reasoning) => walk.add_reasoning(reasoning),
            Message::Assistant(assistant) => walk.add_assistant(assistant),
            Message::Tool(_) => walk.unanswered_reply = None,
            _ => {}
        }
    }
    walk.end();
    for item in &input.context {
        instructions.push(format!("{}:\n{}", item.description, item.value).into());
    }

    let system =
        join(instructions.iter().map(|text| &**text).filter(|text| !is_blank(text))).into();
    let tools = input.tools.iter().map(tool).collect();
    (Prompt { request, system, entries: walk.entries, tools }, walk.filter.skipped)
}

/// The result of each call, in the order of the calls. A result belongs to the latest call with its
/// id, since some providers use the same ids in every turn.
fn results_by_call(messages: &[Message]) -> Vec<Option<&ToolMessage>> {
    let (mut results, mut positions) = (Vec::new(), HashMap::default());
    for message in messages {
        for call in message.tool_calls() {
            positions.insert(&call.id, results.len());
            results.push(None);
        }
        if let Message::Tool(result) = message
            && let Some(&position) = positions.get(&result.tool_call_id)
        {
            results[position] = Some(result);
        }
    }
    results
}

fn tool(tool: &input::Tool) -> Tool<'_> {
    let given = tool.parameters.as_ref().filter(|schema| schema.is_object());
    let parameters = given.map(|schema| schema.text()).filter(|schema| schema != "{}");
    Tool {
        name: &tool.name,
        description: &tool.description,
        parameters: parameters.unwrap_or(NO_PARAMETERS.into()),
    }
}

struct Walk<'a, 'p> {
    needs: &'p Needs,
    tools: &'a [input::Tool],
    filter: PartFilter<'p>,
    ids: Ids<'a>,
    results: std::vec::IntoIter<Option<&'a ToolMessage>>,
    index: JsonIndex,
    entries: Vec<Entry<'a>>,
    /// It waits for the assistant's message that it led to.
    reasoning: Vec<Said<'a>>,
    /// The position of the last reply, if it has calls and none of their results has come yet.
    /// What the assistant says before then is still part of it.
    unanswered_reply: Option<usize>,
}

impl<'a> Walk<'a, '_> {
    fn add_user(&mut self, parts: Vec<Part<'a>>) {
        self.drop_reasoning();
        if !parts.is_empty() {
            self.entries.push(Entry::User(parts));
        }
    }

    fn add_reasoning(&mut self, message: &'a ReasoningMessage) {
        let kept = self.kept(&message.encrypted_value, &message.metadata);
        let text = kept.detail(origin::EXACT_TEXT).unwrap_or(&message.content);
        // Signed thinking of two responses may not go back as one, so a failed try's is left out.
        let earlier =
            self.reasoning.iter().rev().find_map(|said| said.kept.detail(origin::RESPONSE));
        if earlier.zip(kept.detail(origin::RESPONSE)).is_some_and(|(earlier, own)| earlier != own) {
            self.drop_reasoning();
        }
        // Reasoning that more reasoning follows, with nothing between, was stopped and tried again.
        if !text.is_empty() {
            self.reasoning.pop_if(|earlier| earlier.kept.sealed.is_none());
        }
        if !text.is_empty() || kept.sealed.is_some() {
            self.reasoning.push(Said { text: text.into(), kept });
        }
    }

    fn add_assistant(&mut self, message: &'a AssistantMessage) {
        let given_calls = message.tool_calls.as_deref().unwrap_or_default();
        let mut calls = Vec::new();
        for call in given_calls {
            // Providers refuse a call without a result, such as one that Stop came before.
            if let Some(result) = self.results.next().flatten() {
                calls.push(self.exchange(call, result));
            }
        }
        let text = message.content.as_deref().filter(|text| !is_blank(text)).unwrap_or_default();
        if text.is_empty() && calls.is_empty() {
            if !given_calls.is_empty() {
                self.drop_reasoning();
            }
            return;
        }

        let mut media = Vec::new();
        if !self.needs.media_in_results {
            for call in &mut calls {
                let count = media.len();
                media.extend(call.result.extract_if(.., |part| part.text().is_none()));
                if media.len() > count {
                    call.result.push(Part::Text(MEDIA_FOLLOW.into()));
                }
            }
        }
        let kept = self.kept(&message.encrypted_value, &message.metadata);
        self.add_reply(Said { text: text.into(), kept }, calls);
        self.add_user(media);
    }

    fn add_reply(&mut self, answer: Said<'a>, calls: Vec<Exchange<'a>>) {
        // Reasoning must keep its place between the calls, so it starts a reply of its own.
        if let Some(position) = self.unanswered_reply.filter(|_| self.reasoning.is_empty())
            && let Entry::Reply(reply) = &mut self.entries[position]
        {
            if reply.answer.text.is_empty() {
                reply.answer = answer;
            } else if !answer.text.is_empty() {
                reply.answer.text.to_mut().extend(["\n\n", &answer.text]);
            }
            return reply.calls.extend(calls);
        }
        self.unanswered_reply = (!calls.is_empty()).then_some(self.entries.len());
        let reasoning = std::mem::take(&mut self.reasoning);
        self.entries.push(Entry::Reply(Reply { reasoning, answer, calls }));
    }

    fn exchange(&mut self, call: &'a ToolCall, result: &'a ToolMessage) -> Exchange<'a> {
        let kept = self.kept(&call.encrypted_value, &call.metadata);
        let given = call.function.arguments.as_str();
        let arguments = match self.index.read(given) {
            _ if kept.kind() == Some(origin::CUSTOM) => given.into(),
            Ok(json) if json.is_object() => match json.valid_text() {
                Cow::Borrowed(_) => given.into(),
                Cow::Owned(repaired) => repaired.into(),
            },
            _ => "{}".into(),
        };
        let mut parts = self.filter.parts(&result.id, &result.content);
        if let Some(error) = &result.error {
            parts.insert(0, Part::Text(format!("Error: {error}").into()));
        }
        Exchange {
            id: self.ids.accepted(&call.id),
            name: accepted_name(&call.function.name, self.tools),
            arguments,
            kept,
            result: parts,
            is_error: result.error.is_some(),
        }
    }

    /// Providers refuse reasoning that led to nothing. What the provider's own tools did is kept.
    fn drop_reasoning(&mut self) {
        let mut reasoning = std::mem::take(&mut self.reasoning);
        if let Some(last) = reasoning.iter().rposition(|said| said.kept.block().is_some()) {
            reasoning.truncate(last + 1);
            self.entries.push(Entry::Reply(Reply { reasoning, ..Reply::default() }));
        }
    }

    fn end(&mut self) {
        self.drop_reasoning();
        if !self.needs.user_first_and_last {
            return;
        }
        let says = |text: &'static str| Entry::User(vec![Part::Text(text.into())]);
        if self.entries.first().is_none_or(|first| first.reply().is_some()) {
            self.entries.insert(0, says(OPENING));
        }
        // A reply without text or calls is one that the provider paused, and goes on with by itself.
        if let Some(Entry::Reply(last)) = self.entries.last()
            && last.calls.is_empty()
            && !last.answer.text.is_empty()
        {
            self.entries.push(says(GO_ON));
        }
    }

    fn kept(&self, sealed: &'a Option<String>, metadata: &'a Option<Metadata>) -> Kept<'a> {
        match metadata.as_ref().and_then(|metadata| metadata.get(origin::KEY)) {
            Some(details) if details[origin::PROVIDER] == self.needs.name => {
                Kept { sealed: sealed.as_deref(), details: Some(details) }
            }
            _ => Kept::default(),
        }
    }
}
