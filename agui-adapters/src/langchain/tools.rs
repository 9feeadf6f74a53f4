//! Joins the runs of tools to the calls that the model made.
//!
//! A tool's events do not carry the call's id. Its output does if it is a `ToolMessage`; after a
//! `Command` or a handled error that message only shows in the graph's update.

use agui_core::ToolCallId;
use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::line::unwrapped;
use crate::error::Error;
use crate::json::{Lazy, parse_owned, text_of};
use crate::output::{Call, Output};

#[derive(Debug, Default)]
pub(super) struct Tools {
    unanswered: HashSet<ToolCallId>,
    answered: HashSet<ToolCallId>,
    /// By the tool's name, the calls for which no tool has started, with their arguments.
    waiting: HashMap<String, Vec<(ToolCallId, Value)>>,
    running: HashMap<String, ToolRun>,
    /// Runs that gave something else than a message, with what they gave.
    unsettled: Vec<(ToolRun, String)>,
}

#[derive(Debug)]
struct ToolRun {
    name: String,
    input: String,
    /// There is none after a resume, or without a model.
    call: Option<ToolCallId>,
}

impl Tools {
    pub fn expect(&mut self, calls: Vec<(Call, Value)>) {
        for (call, arguments) in calls {
            self.unanswered.insert(call.id.clone());
            self.waiting.entry(call.name).or_default().push((call.id, arguments));
        }
    }

    pub fn start(&mut self, run_id: &str, name: String, input: Lazy<'_>) {
        let given: Value = input.and_then(|input| parse_owned(input).ok()).unwrap_or_default();
        let waiting = self.waiting.entry(name.clone()).or_default();
        waiting.retain(|(call, _)| self.unanswered.contains(call));
        let at = waiting.iter().position(|(_, arguments)| *arguments == given).unwrap_or(0);
        let call = (!waiting.is_empty()).then(|| waiting.remove(at).0);
        let input = input.map_or("{}", |input| input.get()).into();
        self.running.insert(run_id.into(), ToolRun { name, input, call });
    }

    /// In v1 a tool that is interrupted ends without an output.
    pub fn end(&mut self, out: &mut Output, run_id: &str, output: Lazy<'_>) -> Result<(), Error> {
        let Some(output) = output else { return Ok(()) };
        let run = self.running.remove(run_id);
        match as_result(&parse_owned(output)?) {
            Some((id, content)) => self.answer(out, id, content)?,
            None if let Some(run) = run => self.unsettled.push((run, text_of(output)?)),
            None => {}
        }
        Ok(())
    }

    pub fn find_results(&mut self, out: &mut Output, update: Lazy<'_>) -> Result<(), Error> {
        let is_needed =
            !(self.unanswered.is_empty() && self.unsettled.is_empty() && self.running.is_empty());
        match update.filter(|update| is_needed && update.get().contains("tool_call_id")) {
            Some(update) => self.search(out, &parse_owned(update)?),
            None => Ok(()),
        }
    }

    fn search(&mut self, out: &mut Output, value: &Value) -> Result<(), Error> {
        if let Some((id, content)) = as_result(value) {
            let is_awaited = self.unanswered.contains(id)
                || (!self.answered.contains(id)
                    && self.take_resumed_run(&unwrapped(value)["name"]));
            if is_awaited {
                self.answer(out, id, content)?;
            }
            return Ok(());
        }
        match value {
            Value::Array(items) => {
                // A whole history has older results, whose ids a provider may have used again.
                let last_turn =
                    items.iter().rposition(|item| unwrapped(item).get("tool_calls").is_some());
                for item in &items[last_turn.map_or(0, |at| at + 1)..] {
                    self.search(out, item)?;
                }
            }
            Value::Object(members) => {
                for member in members.values() {
                    self.search(out, member)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Forgets a run of the named tool whose call was made before a resume, if there is one.
    fn take_resumed_run(&mut self, name: &Value) -> bool {
        let is_resumed =
            |run: &ToolRun| run.call.is_none() && (name.is_null() || *name == run.name);
        self.unsettled.extract_if(.., |(run, _)| is_resumed(run)).next().is_some()
            || self.running.extract_if(|_, run| is_resumed(run)).next().is_some()
    }

    /// Sends the outputs for which no message has come, with a call if the model made none.
    pub fn settle(&mut self, out: &mut Output) -> Result<(), Error> {
        for (run, output) in std::mem::take(&mut self.unsettled) {
            let id = match run.call {
                Some(id) if self.unanswered.contains(&id) => id,
                Some(_) => continue,
                None => {
                    let id: ToolCallId = out.run().new_id();
                    out.run().tool_call(&id, run.name, &run.input)?;
                    id
                }
            };
            self.answer(out, &id, output)?;
        }
        Ok(())
    }

    /// The call whose tool started and did not end, if there is exactly one.
    pub fn only_unfinished(&self) -> Option<ToolCallId> {
        let mut calls = self
            .running
            .values()
            .filter_map(|run| run.call.as_ref())
            .filter(|&call| self.unanswered.contains(call));
        match (calls.next(), calls.next()) {
            (Some(only), None) => Some(only.clone()),
            _ => None,
        }
    }

    fn answer(&mut self, out: &mut Output, id: &str, content: String) -> Result<(), Error> {
        self.unanswered.remove(id);
        self.answered.insert(id.into());
        Ok(out.run().tool_result(id, content)?)
    }
}

fn as_result(value: &Value) -> Option<(&str, String)> {
    let message = Some(unwrapped(value)).filter(|message| message["type"] == "tool")?;
    let content = &message["content"];
    Some((
        message["tool_call_id"].as_str()?,
        content.as_str().map_or_else(|| content.to_string(), String::from),
    ))
}
