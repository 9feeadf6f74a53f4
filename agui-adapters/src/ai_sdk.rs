//! The UI message stream of the Vercel AI SDK.

use std::borrow::Cow;

use agui_core::outcome::Interrupt;
use agui_core::{Event, MessageId, Metadata, StopReason, strip_controls};
use foldhash::{HashMap, HashSet};
use serde::Deserialize;
use serde_json::value::to_raw_value;
use serde_json::{Value, json};

use crate::error::Error;
use crate::json::{Lazy, Str, parse_owned, required, string, text_of};
use crate::output::{Output, RawCall, TextKind, TurnId};
use crate::verdict::Verdict;

#[derive(Debug, Default)]
pub(crate) struct AiSdk {
    /// There are seldom more than two. Each has a turn of its own, since they may interleave.
    parts: Vec<OpenPart>,
    /// The message that this step's tool calls belong to.
    parent: Option<MessageId>,
    /// The calls that have had their result in this step.
    answered: HashSet<String>,
    components: HashMap<(String, String), MessageId>,
    verdict: Verdict,
    has_finished: bool,
    is_in_step: bool,
    has_known_part: bool,
}

#[derive(Debug)]
struct OpenPart {
    kind: Kind,
    id: String,
    turn: TurnId,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Message(TextKind),
    Call,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Part<'a> {
    #[serde(rename = "type", borrow)]
    kind: Str<'a>,
    id: Lazy<'a>,
    delta: Lazy<'a>,
    tool_call_id: Lazy<'a>,
    tool_name: Lazy<'a>,
    input_text_delta: Lazy<'a>,
    input: Lazy<'a>,
    output: Lazy<'a>,
    preliminary: Lazy<'a>,
    error_text: Lazy<'a>,
}

fn text<'a>(member: Lazy<'a>, name: &str) -> Result<Cow<'a, str>, Error> {
    string(required(member, name)?)
}

impl AiSdk {
    pub fn read(&mut self, out: &mut Output, payload: &str) -> Result<(), Error> {
        let part: Part<'_> = serde_json::from_str(payload)?;
        let rare_members = || parse_owned::<Value>(serde_json::from_str(payload)?);
        let had_known_part = self.has_known_part;
        self.has_known_part = true;
        match &*part.kind {
            "text-delta" => self.say(out, TextKind::Answer, &part),
            "reasoning-delta" => self.say(out, TextKind::Reasoning, &part),
            "text-end" => self.close(out, Kind::Message(TextKind::Answer), &text(part.id, "id")?),
            "reasoning-end" => {
                self.close(out, Kind::Message(TextKind::Reasoning), &text(part.id, "id")?)
            }
            "tool-input-start" => self.call(out, &part, None),
            "tool-input-delta" => {
                self.call(out, &part, Some(required(part.input_text_delta, "inputTextDelta")?))
            }
            "tool-input-available" => self.end_call(out, &part),
            "tool-input-error" => {
                self.end_call(out, &part)?;
                self.answer(out, &part, part.error_text.map(text_of))
            }
            "tool-output-available"
                if part.preliminary.is_some_and(|flag| flag.get() == "true") =>
            {
                Ok(())
            }
            "tool-output-available" => self.answer(out, &part, part.output.map(text_of)),
            "tool-output-error" => self.answer(out, &part, part.error_text.map(text_of)),
            "tool-output-denied" => {
                self.answer(out, &part, Some(Ok("The call was denied.".into())))
            }
            "tool-approval-request" => self.ask(&part, &rare_members()?),
            "tool-approval-response" => {
                let members = rare_members()?;
                self.verdict.interrupts.retain(|asked| members["approvalId"] != asked.id.as_str());
                Ok(())
            }
            "text-start" | "reasoning-start" => Ok(()),
            "finish-step" => {
                self.is_in_step = false;
                Ok(())
            }
            "start" | "start-step" => {
                self.is_in_step = &*part.kind == "start-step";
                self.parent = None;
                self.has_finished = false;
                self.answered.clear();
                Ok(())
            }
            "finish" => {
                self.verdict.reason = rare_members()?["finishReason"].as_str().map(String::from);
                self.has_finished = true;
                Ok(())
            }
            "abort" => {
                out.run().cancel();
                Ok(())
            }
            "error" => {
                Err(Error::reported(&text_of(required(part.error_text, "errorText")?)?.into()))
            }
            kind @ ("source-url" | "source-document" | "file") => {
                let mut content: Metadata = serde_json::from_value(rare_members()?)?;
                content.remove("providerMetadata");
                let id: MessageId = out.run().new_id();
                Ok(out.run().send(Event::activity_snapshot(id, kind, content))?)
            }
            kind if let Some(name) = kind.strip_prefix("data-") => {
                self.draw(out, name, rare_members()?)
            }
            _ => {
                self.has_known_part = had_known_part;
                Ok(())
            }
        }
    }

    fn position(&self, kind: Kind, id: &str) -> Option<usize> {
        self.parts.iter().position(|part| part.kind == kind && part.id == id)
    }

    /// Gives `write` the turn of a part. A new part is kept only if that put something in it, so
    /// the producer's limit on open items bounds the parts too.
    #[inline]
    fn write(
        &mut self,
        out: &mut Output,
        kind: Kind,
        id: &str,
        write: impl FnOnce(&mut Output, TurnId) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if let Some(known) = self.position(kind, id) {
            return write(out, self.parts[known].turn);
        }
        let turn = out.start_turn(self.parent.clone());
        write(out, turn)?;
        self.parent = out.message_id(turn).cloned();
        if out.has_content(turn) {
            self.parts.push(OpenPart { kind, id: id.into(), turn });
        } else {
            out.end_turn(turn, StopReason::Complete)?;
        }
        Ok(())
    }

    fn close(&mut self, out: &mut Output, kind: Kind, id: &str) -> Result<(), Error> {
        if let Some(known) = self.position(kind, id) {
            out.end_turn(self.parts.remove(known).turn, StopReason::Complete)?;
        }
        Ok(())
    }

    #[inline]
    fn say(&mut self, out: &mut Output, kind: TextKind, part: &Part<'_>) -> Result<(), Error> {
        let (id, delta) = (text(part.id, "id")?, required(part.delta, "delta")?);
        self.write(out, Kind::Message(kind), &id, |out, turn| out.say(turn, kind, delta))
    }

    fn call(
        &mut self,
        out: &mut Output,
        part: &Part<'_>,
        arguments: Lazy<'_>,
    ) -> Result<(), Error> {
        let (id, name) =
            (text(part.tool_call_id, "toolCallId")?, part.tool_name.map(string).transpose()?);
        let call = RawCall { index: None, id: Some(&id), name: name.as_deref(), arguments };
        self.write(out, Kind::Call, &id, |out, turn| out.call(turn, call))
    }

    /// The whole input repeats the deltas, if there were any.
    fn end_call(&mut self, out: &mut Output, part: &Part<'_>) -> Result<(), Error> {
        let id = text(part.tool_call_id, "toolCallId")?;
        let known = self.position(Kind::Call, &id);
        if !known.is_some_and(|known| out.has_arguments(self.parts[known].turn)) {
            // Only the input of a call that failed is text rather than a value.
            let is_value = &*part.kind == "tool-input-available";
            let quoted = part
                .input
                .filter(|_| is_value)
                .map(|input| to_raw_value(input.get()))
                .transpose()?;
            self.call(out, part, quoted.as_deref().or(part.input))?;
        }
        self.close(out, Kind::Call, &id)
    }

    fn answer(
        &mut self,
        out: &mut Output,
        part: &Part<'_>,
        content: Option<Result<String, Error>>,
    ) -> Result<(), Error> {
        let id = text(part.tool_call_id, "toolCallId")?;
        self.close(out, Kind::Call, &id)?;
        self.verdict.interrupts.retain(|asked| asked.tool_call_id.as_deref() != Some(&id));
        // An error in the input comes again as an error in the output.
        if !self.answered.insert(id.to_string()) {
            return Ok(());
        }
        Ok(out.run().tool_result(&*id, content.transpose()?.unwrap_or_default())?)
    }

    fn ask(&mut self, part: &Part<'_>, members: &Value) -> Result<(), Error> {
        let schema = json!({ "type": "object", "properties": { "approved": { "type": "boolean" } }, "required": ["approved"] });
        let mut interrupt =
            Interrupt::new(required(members["approvalId"].as_str(), "approvalId")?, "tool_call")
                .tool_call_id(&*text(part.tool_call_id, "toolCallId")?)
                .response_schema(schema);
        interrupt.message = members["reason"].as_str().map(|reason| strip_controls(reason).into());
        self.verdict.interrupts.push(interrupt);
        Ok(())
    }

    /// A data part with an id replaces the earlier one. A transient one is no part of the conversation.
    fn draw(&mut self, out: &mut Output, name: &str, mut part: Value) -> Result<(), Error> {
        let data = part["data"].take();
        if part["transient"] == true {
            return Ok(out.run().send(Event::custom(name, data))?);
        }
        let id = match part["id"].as_str() {
            Some(id) => self
                .components
                .entry((name.into(), id.into()))
                .or_insert_with(|| out.run().new_id())
                .clone(),
            None => out.run().new_id(),
        };
        let content = if data.is_object() { data } else { json!({ "value": data }) };
        Ok(out.run().send(Event::activity_snapshot(id, name, content))?)
    }

    /// A server may write parts after `finish`, or send no `finish` at all.
    pub fn end(&mut self, out: &mut Output, is_done: bool) -> Result<(), Error> {
        let is_at_rest = self.has_known_part && !self.is_in_step && self.parts.is_empty();
        let is_whole = self.has_finished || (is_done && is_at_rest);
        if !is_whole {
            return Err(Error::cut());
        }
        self.verdict.check()?;
        for part in self.parts.drain(..) {
            out.end_turn(part.turn, StopReason::Failed)?;
        }
        self.verdict.finish(out)
    }
}
