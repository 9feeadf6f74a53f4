//! Joins the runs of tools to the calls that the model made.
//!
//! A tool's events do not carry the call's id. Its output does if it is a `ToolMessage`; after a
//! `Command` or a handled error that message only shows in the graph's update.

use agui_core::{CallPiece, Json, JsonView, Piece};
use foldhash::{HashMap, HashSet};

use super::line::{Marks, Role, latest_messages, role_of, unwrapped};
use crate::error::Error;
use crate::read::{Pieces, Step, required, text_of};

/// Without a result the call would be pending, and a client would run the tool again.
const HIDDEN_RESULT: &str = "The tool has run. Its result is not shown.";

#[derive(Debug, Default)]
pub(super) struct Tools {
    unanswered: HashSet<String>,
    answered: HashSet<String>,
    /// The calls that an earlier run left open, and that this one may answer.
    resumed: HashSet<String>,
    /// The calls that were not shown, whose results are not either.
    hidden: HashSet<String>,
    /// By the tool's name, the calls for which no tool has started, with their arguments.
    waiting: HashMap<String, Vec<(String, Json)>>,
    running: HashMap<String, ToolRun>,
    /// Runs whose message has not come, with what to send if none does.
    unsettled: Vec<(ToolRun, String)>,
    ids_made: u64,
}

#[derive(Debug)]
struct ToolRun {
    name: String,
    input: String,
    /// There is none after a resume, or without a model.
    call: Option<String>,
    /// If not, only the graph's copy of its result shows, which middleware may have redacted.
    is_shown: bool,
}

/// The calls.
impl Tools {
    pub fn new_id(&mut self) -> String {
        self.ids_made += 1;
        format!("call-{}", self.ids_made)
    }

    pub fn expect(&mut self, id: String, name: String, arguments: JsonView<'_>) {
        self.hidden.remove(&id);
        self.unanswered.insert(id.clone());
        self.waiting.entry(name).or_default().push((id, arguments.to_json()));
    }

    pub fn hide(&mut self, calls: JsonView<'_>) {
        // A call that has been sent needs its result, whichever copy of it is hidden later.
        let is_sent = |id: &String| self.unanswered.contains(id) || self.resumed.contains(id);
        self.hidden.extend(ids_of(calls).filter(|id| !is_sent(id)));
    }

    /// Whether one of these calls has been sent, in this run or the one before.
    pub fn knows_any(&self, calls: JsonView<'_>) -> bool {
        ids_of(calls).any(|id| self.unanswered.contains(&id) || self.resumed.contains(&id))
    }

    /// Takes note of the open calls in a state that a node starts from.
    pub fn learn_input(&mut self, state: JsonView<'_>) {
        let mut open = Vec::new();
        for message in latest_messages(state) {
            match role_of(message) {
                Role::Ai => open = ids_of(message.get("tool_calls")).collect(),
                Role::Tool => {
                    open.retain(|id| message.get("tool_call_id").as_str().as_deref() != Some(id))
                }
                _ => {}
            }
        }
        open.retain(|id| !self.unanswered.contains(id) && !self.answered.contains(id));
        self.resumed.extend(open);
    }

    /// The call whose tool started and did not end, if there is exactly one.
    pub fn only_unfinished(&self) -> Option<&str> {
        let started = self.running.values().filter_map(|run| run.call.as_deref());
        let mut calls = started.filter(|&call| self.unanswered.contains(call));
        calls.next().filter(|_| calls.next().is_none())
    }
}

/// The runs and their results.
impl Tools {
    pub fn start(&mut self, run_id: &str, line: JsonView<'_>) -> Result<(), Error> {
        let (name, input) = (required(line, "name")?.into_owned(), line.get("data").get("input"));
        let waiting = self.waiting.entry(name.clone()).or_default();
        waiting.retain(|(call, _)| self.unanswered.contains(call));
        let named = line.get("metadata").get("lc_tool_call_id").as_str();
        let position = match &named {
            Some(named) => waiting.iter().position(|(call, _)| call == named),
            None if waiting.len() <= 1 => waiting.first().map(|_| 0),
            None => {
                let given = input.to_json();
                waiting.iter().position(|(_, arguments)| *arguments == given).or(Some(0))
            }
        };
        let call = position.map(|position| waiting.remove(position).0);
        let is_for_hidden_call =
            call.is_none() && named.is_some_and(|id| self.hidden.contains(&*id));
        let is_shown = Marks::of(line).shows_calls && !is_for_hidden_call;
        let input = if input.is_null() { "{}".into() } else { input.valid_text().into() };
        self.running.insert(run_id.into(), ToolRun { name, input, call, is_shown });
        Ok(())
    }

    /// In v1 a tool that is interrupted ends without an output.
    pub fn end(&mut self, run_id: &str, line: JsonView<'_>, out: &mut Pieces) {
        let output = line.get("data").get("output");
        if output.is_null() {
            return;
        }
        let run = self.running.remove(run_id);
        let is_shown = Marks::of(line).shows_calls && run.as_ref().is_none_or(|run| run.is_shown);
        match (as_result(output), run) {
            (Some((id, content)), _) if is_shown => self.answer(id, text_of(content), out),
            (_, Some(run)) if is_shown => self.unsettled.push((run, text_of(output))),
            (_, Some(run)) => {
                self.unsettled.push((ToolRun { is_shown, ..run }, HIDDEN_RESULT.into()))
            }
            (_, None) => {}
        }
    }

    pub fn find_results(&mut self, update: JsonView<'_>, out: &mut Pieces) {
        let is_waiting = !(self.unanswered.is_empty()
            && self.resumed.is_empty()
            && self.unsettled.is_empty()
            && self.running.is_empty());
        if is_waiting {
            self.search(update, out);
        }
    }

    fn search(&mut self, value: JsonView<'_>, out: &mut Pieces) {
        if let Some((id, content)) = as_result(value) {
            let is_resumed = !self.unanswered.contains(&id)
                && !self.answered.contains(&id)
                && (self.take_resumed_run(unwrapped(value).get("name"))
                    || self.resumed.contains(&id));
            if is_resumed || self.unanswered.contains(&id) {
                self.answer(id, text_of(content), out);
            }
            return;
        }
        // A whole history has older results, whose ids a provider may have used again.
        let turns = value
            .items()
            .enumerate()
            .filter(|(_, item)| !unwrapped(*item).get("tool_calls").is_null());
        let items = value.items().skip(turns.last().map_or(0, |(position, _)| position + 1));
        for inner in items.chain(value.members().map(|(_, member)| member)) {
            self.search(inner, out);
        }
    }

    /// Forgets a run of the named tool whose call was made before a resume, if there is one.
    fn take_resumed_run(&mut self, name: JsonView<'_>) -> bool {
        let name = name.as_str();
        let is_resumed = |run: &ToolRun| {
            run.call.is_none() && name.as_ref().is_none_or(|name| *name == run.name)
        };
        self.unsettled.extract_if(.., |(run, _)| is_resumed(run)).next().is_some()
            || self.running.extract_if(|_, run| is_resumed(run)).next().is_some()
    }

    /// Sends the outputs for which no message has come, with a call if the model made none.
    pub fn settle(&mut self, out: &mut Pieces) -> Result<(), Error> {
        for (run, output) in std::mem::take(&mut self.unsettled) {
            match run.call {
                Some(id) if self.unanswered.contains(&id) => self.answer(id, output, out),
                None if run.is_shown => {
                    let (lane, id) = (out.open_lane()?, self.new_id());
                    out.add(Step::JoinLastMessage);
                    out.push(CallPiece::new(run.input).id(&id).name(run.name).text());
                    out.push(Piece::Result(id.into(), output.into()));
                    out.end_lane(lane, Step::Close);
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn answer(&mut self, id: String, content: String, out: &mut Pieces) {
        self.unanswered.remove(&id);
        self.resumed.remove(&id);
        if !self.hidden.contains(&id) {
            out.add(Step::Result(id.as_str().into(), content));
            out.add(Step::LeaveLastMessage);
        }
        self.answered.insert(id);
    }
}

fn ids_of(calls: JsonView<'_>) -> impl Iterator<Item = String> {
    calls.items().filter_map(|call| Some(call.get("id").as_str()?.into()))
}

/// The call's id and the content, if `value` is a `ToolMessage`.
fn as_result(value: JsonView<'_>) -> Option<(String, JsonView<'_>)> {
    let message = Some(unwrapped(value)).filter(|message| role_of(*message) == Role::Tool)?;
    Some((message.get("tool_call_id").as_str()?.into(), message.get("content")))
}
