//! The UI message stream of the Vercel AI SDK.

use agui_core::outcome::Interrupt;
use agui_core::{CallPiece, Event, JsonView, Metadata, Piece, strip_controls};
use foldhash::HashSet;
use serde_json::{Value, json};

use crate::error::Error;
use crate::read::{Held, LaneId, Pieces, Reader, Step, TextKind, required, text_of};

const RETRACTED: &str = "Error: the step was tried again, so this call was not run.";

#[derive(Debug, Default)]
pub(crate) struct AiSdk {
    /// There are seldom more than two. Each has a lane of its own, since they may interleave.
    parts: Vec<OpenPart>,
    /// The whole calls of this step.
    calls: Vec<String>,
    /// The calls that have had their result in this step.
    answered: HashSet<String>,
    interrupts: Vec<Interrupt>,
    held: Held,
    has_finished: bool,
    is_in_step: bool,
}

#[derive(Debug)]
struct OpenPart {
    kind: Kind,
    id: String,
    lane: LaneId,
    takes_text: bool,
    has_input: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Message(TextKind),
    Call,
}

impl Reader for AiSdk {
    fn read(&mut self, _: &str, part: JsonView<'_>, out: &mut Pieces) -> Result<(), Error> {
        out.leave_lane();
        let kind = part.get("type").as_str().unwrap_or("a part without a type".into());
        match &*kind {
            "text-delta" => self.say(TextKind::Answer, part, out)?,
            "reasoning-delta" => self.say(TextKind::Reasoning, part, out)?,
            "text-end" => self.close(Kind::Message(TextKind::Answer), &required(part, "id")?, out),
            "reasoning-end" => {
                self.close(Kind::Message(TextKind::Reasoning), &required(part, "id")?, out);
            }
            "text-start" | "reasoning-start" | "message-metadata" => {}
            "start" | "start-step" => {
                self.is_in_step = kind == "start-step";
                self.has_finished = false;
                self.calls.clear();
                self.answered.clear();
                out.add(Step::LeaveLastMessage);
            }
            "finish-step" => self.is_in_step = false,
            "reset-step" => self.reset_step(out),
            "finish" => {
                self.has_finished = true;
                out.stop(part.get("finishReason"));
            }
            "abort" => out.add(Step::Cancel),
            "error" => return Err(Error::reported(part.get("errorText").or(part))),
            "source-url" | "source-document" | "file" => {
                let mut content = part.to_json().to_value();
                content.as_object_mut().map(|members| members.remove("providerMetadata"));
                out.activity(None, &kind, content);
            }
            _ if let Some(name) = kind.strip_prefix("data-") => draw(name, part, out),
            _ if let Some(phase) = kind.strip_prefix("tool-") => {
                self.read_tool(phase, part, out)?
            }
            _ if !part.get("error").is_empty() => return Err(Error::reported(part.get("error"))),
            other => out.skip(other),
        }
        Ok(())
    }

    /// A server may write parts after `finish`, or send no `finish` at all.
    fn end(&mut self, is_done: bool, out: &mut Pieces) -> Result<(), Error> {
        let is_at_rest = !self.is_in_step && self.parts.is_empty();
        let is_whole = self.has_finished || (is_done && is_at_rest);
        if !is_whole {
            return Err(Error::cut());
        }
        out.finish_with(std::mem::take(&mut self.interrupts));
        Ok(())
    }

    fn allows_shortcut(&self) -> bool {
        true
    }
}

impl AiSdk {
    fn read_tool(
        &mut self,
        phase: &str,
        part: JsonView<'_>,
        out: &mut Pieces,
    ) -> Result<(), Error> {
        let id = || required(part, "toolCallId");
        match phase {
            "input-start" => {
                let open = self.open(Kind::Call, &id()?, out)?;
                open.takes_text = part.get("inputEncoding").text() == r#""text""#;
                out.push(open.piece().name(required(part, "toolName")?));
            }
            "input-delta" => {
                let open = self.open(Kind::Call, &id()?, out)?;
                open.has_input = true;
                out.call(open.piece(), part.get("inputTextDelta"));
            }
            "input-available" => self.end_call(&id()?, part, out)?,
            "input-error" => self.reject_call(&id()?, part, out)?,
            "output-available" if part.get("preliminary").is_true() => {}
            "output-available" => self.answer(&id()?, text_of(part.get("output")), out)?,
            "output-error" => self.answer(&id()?, text_of(part.get("errorText")), out)?,
            "output-denied" => self.answer(&id()?, "The call was denied.".into(), out)?,
            "approval-request" => self.ask(&id()?, part)?,
            "approval-response" => {
                let id = required(part, "approvalId")?;
                self.interrupts.retain(|asked| asked.id != *id);
            }
            _ => out.skip(&format!("tool-{phase}")),
        }
        Ok(())
    }

    fn position(&self, kind: Kind, id: &str) -> Option<usize> {
        self.parts.iter().position(|part| part.kind == kind && part.id == id)
    }

    /// Makes the lane of a part the current one.
    fn open(&mut self, kind: Kind, id: &str, out: &mut Pieces) -> Result<&mut OpenPart, Error> {
        if let Some(known) = self.position(kind, id) {
            out.switch_to(self.parts[known].lane);
            return Ok(&mut self.parts[known]);
        }
        let lane = out.open_lane()?;
        if kind == Kind::Call {
            out.add(Step::JoinLastMessage);
        }
        let id = self.held.add(id)?.into();
        Ok(self.parts.push_mut(OpenPart { kind, id, lane, takes_text: false, has_input: false }))
    }

    fn close(&mut self, kind: Kind, id: &str, out: &mut Pieces) {
        if let Some(known) = self.position(kind, id) {
            out.end_lane(self.parts.remove(known).lane, Step::Close);
        }
    }

    fn say(&mut self, kind: TextKind, part: JsonView<'_>, out: &mut Pieces) -> Result<(), Error> {
        let (id, delta) = (required(part, "id")?, part.get("delta"));
        if !delta.is_string() {
            return Err(Error::malformed("`delta` is no string"));
        }
        if !delta.is_empty() {
            self.open(Kind::Message(kind), &id, out)?;
            out.say(kind, delta)?;
        }
        Ok(())
    }

    /// The name and the input here are what the SDK runs. It may have repaired them.
    fn end_call(&mut self, id: &str, part: JsonView<'_>, out: &mut Pieces) -> Result<(), Error> {
        let input = part.get("input");
        let open = self.open(Kind::Call, id, out)?;
        open.takes_text |= part.get("inputEncoding").text() == r#""text""#;
        let mut piece = open.piece();
        piece.name = part.get("toolName").as_str().map(String::from);
        piece.is_whole = !input.is_null();
        piece.arguments = match input.as_str() {
            Some(text) if open.takes_text => text.into(),
            _ if input.is_null() => "".into(),
            _ => input.valid_text().into(),
        };
        out.push(piece);
        self.close(Kind::Call, id, out);
        self.calls.push(id.into());
        Ok(())
    }

    /// The result goes into the call's own lane, so that it is the only error that the call gets.
    fn reject_call(&mut self, id: &str, part: JsonView<'_>, out: &mut Pieces) -> Result<(), Error> {
        let open = self.open(Kind::Call, id, out)?;
        if !open.has_input {
            let mut piece = open.piece().text();
            piece.name = part.get("toolName").as_str().map(String::from);
            out.call(piece, part.get("input"));
        }
        self.answer(id, text_of(part.get("errorText")), out)
    }

    fn answer(&mut self, id: &str, text: String, out: &mut Pieces) -> Result<(), Error> {
        self.interrupts.retain(|asked| asked.tool_call_id.as_deref() != Some(id));
        // An error in the input comes again as an error in the output.
        let is_first = self.answered.insert(self.held.add(id)?.into());
        match self.position(Kind::Call, id) {
            Some(open) => {
                out.switch_to(self.parts[open].lane);
                out.push(Piece::Result(id.into(), text.into()));
                self.close(Kind::Call, id, out);
            }
            None if is_first => out.add(Step::Result(id.into(), text)),
            None => {}
        }
        Ok(())
    }

    fn ask(&mut self, call_id: &str, part: JsonView<'_>) -> Result<(), Error> {
        self.held.add(part.text())?;
        let schema = json!({ "type": "object", "properties": { "approved": { "type": "boolean" } }, "required": ["approved"] });
        let mut interrupt = Interrupt::new(required(part, "approvalId")?, "tool_call")
            .tool_call_id(call_id)
            .response_schema(schema);
        interrupt.message =
            part.get("reason").as_str().map(|reason| strip_controls(&reason).into());
        // The SDK wants it back with the answer.
        if let Some(signature) = part.get("signature").as_str() {
            let member = ("signature".into(), Value::from(signature));
            interrupt.metadata = Some(Metadata::from_iter([member]));
        }
        self.interrupts.push(interrupt);
        Ok(())
    }

    /// The SDK takes back what the step has sent. Text cannot be, but its calls must not be run.
    fn reset_step(&mut self, out: &mut Pieces) {
        for part in self.parts.drain(..) {
            let how = if part.kind == Kind::Call { Step::Abandon } else { Step::Close };
            out.end_lane(part.lane, how);
        }
        for id in self.calls.drain(..).filter(|id| !self.answered.contains(id)) {
            self.interrupts.retain(|asked| asked.tool_call_id.as_deref() != Some(&id));
            out.add(Step::Result(id.into(), RETRACTED.into()));
        }
        self.answered.clear();
        out.add(Step::LeaveLastMessage);
    }
}

impl OpenPart {
    fn piece(&self) -> CallPiece {
        let mut piece = CallPiece::default().id(&self.id);
        piece.takes_text = self.takes_text;
        piece
    }
}

/// A data part with an id replaces the earlier one. A transient one is no part of the conversation.
fn draw(name: &str, part: JsonView<'_>, out: &mut Pieces) {
    let data = part.get("data");
    if part.get("transient").is_true() {
        return out.send(Event::custom(name, data.to_json()));
    }
    let key = part.get("id").as_str().map(|id| format!("{name:?} {id}"));
    if data.is_object() {
        out.activity(key, name, data.to_json());
    } else {
        out.activity(key, name, json!({ "value": data.to_json() }));
    }
}
