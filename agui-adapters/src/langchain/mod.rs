//! `astream_events` of LangChain and LangGraph.

mod interrupts;
mod line;
mod model;
mod tools;

use agui_core::{Event, StopReason};
use foldhash::HashMap;
use serde_json::Value;
use serde_json::value::RawValue;

use self::line::Line;
use self::model::Model;
use self::tools::Tools;
use crate::error::Error;
use crate::json::{self, parse, parse_owned, required, string};
use crate::output::Output;
use crate::verdict::Verdict;

#[derive(Debug, Default)]
pub(crate) struct LangChain {
    /// The runnable whose end is the run's.
    root: Option<String>,
    models: HashMap<String, Model>,
    tools: Tools,
    /// The name of each graph node that is running, by its run's id.
    nodes: HashMap<String, String>,
    verdict: Verdict,
}

impl LangChain {
    pub fn read(&mut self, out: &mut Output, payload: &str) -> Result<(), Error> {
        match serde_json::from_str(payload) {
            Ok(line) => self.read_line(out, &line),
            Err(error) => {
                let finite = json::without_non_finite(payload).ok_or(error)?;
                out.forget();
                self.read_line(out, &serde_json::from_str(&finite)?)
            }
        }
    }

    fn read_line(&mut self, out: &mut Output, line: &Line<'_>) -> Result<(), Error> {
        let (kind, phase) = match &*line.event {
            "error" => return Err(Error::reported(&parse_owned(required(line.data, "data")?)?)),
            "on_custom_event" => {
                let value: Value = line.data.map(parse_owned).transpose()?.unwrap_or_default();
                return Ok(out.run().send(Event::custom(line.name()?, value))?);
            }
            event => match event.strip_prefix("on_").and_then(|event| event.rsplit_once('_')) {
                Some(known @ (_, "start" | "stream" | "end" | "error")) => known,
                _ => return Ok(()),
            },
        };
        // Of other runnables only the outermost matters, so their events need not have an id.
        let is_used = matches!(kind, "chat_model" | "llm" | "tool" | "chain");
        if !is_used && !line.run_id.is_some_and(json::is_string) {
            return Ok(());
        }
        let id = string(required(line.run_id, "run_id")?)?;
        if self.root.is_none() {
            let parents: Vec<String> = line.parent_ids.map(parse).transpose()?.unwrap_or_default();
            self.root = parents.into_iter().next().or_else(|| Some(id.to_string()));
        }
        let is_root = self.root.as_deref() == Some(&id);

        match (kind, phase) {
            (_, "error") if is_root => {
                let error = line.data()?.error.map(parse_owned).transpose()?;
                return Err(Error::reported(&error.unwrap_or_default()));
            }
            ("chat_model" | "llm", _) => self.read_model(out, &id, phase, line)?,
            ("tool", "start") => self.tools.start(&id, line.name()?, line.data()?.input),
            ("tool", "end") => self.tools.end(out, &id, line.data()?.output)?,
            ("chain", "stream") if is_root => self.read_update(out, line.data()?.chunk)?,
            ("chain", "end") if is_root && self.verdict.interrupts.is_empty() => {
                self.read_update(out, line.data()?.output)?
            }
            ("chain", "start") => self.start_node(out, &id, line)?,
            ("chain", "end" | "error") => self.end_node(out, &id, line)?,
            _ => {}
        }
        if is_root && phase == "end" { self.finish(out) } else { Ok(()) }
    }

    fn read_model(
        &mut self,
        out: &mut Output,
        id: &str,
        phase: &str,
        line: &Line<'_>,
    ) -> Result<(), Error> {
        let model = match self.models.get_mut(id) {
            Some(model) => model,
            None => {
                self.tools.settle(out)?;
                let model = Model::new(out, line)?;
                if !model.is_hidden {
                    // The run ends as its last answer does, which may be a fallback's.
                    self.verdict.reason = None;
                    self.verdict.refusal.clear();
                }
                self.models.entry(id.into()).or_insert(model)
            }
        };
        match phase {
            "stream" => {
                model.stream(out, &mut self.verdict, required(line.data()?.chunk, "chunk")?)
            }
            "end" => {
                let calls = model.end(out, &mut self.verdict, line.data()?.output)?;

                self.models.remove(id);
                self.tools.expect(calls);
                Ok(())
            }
            // A model that failed stays open: the graph may try again, or fail too.
            _ => Ok(()),
        }
    }

    fn start_node(&mut self, out: &mut Output, id: &str, line: &Line<'_>) -> Result<(), Error> {
        if !line.has_tag(|tag| tag.starts_with("graph:step:"))?
            || line.has_tag(|tag| tag == "langsmith:hidden")?
        {
            return Ok(());
        }
        let name = line.name()?;
        out.run().send(Event::step_started(&name))?;
        self.nodes.insert(id.into(), name);
        Ok(())
    }

    fn end_node(&mut self, out: &mut Output, id: &str, line: &Line<'_>) -> Result<(), Error> {
        let Some(name) = self.nodes.remove(id) else { return Ok(()) };
        self.tools.find_results(out, line.data()?.output)?;
        Ok(out.run().send(Event::step_finished(name))?)
    }

    /// What the graph itself yields, which is the only sure sign of an interrupt.
    fn read_update(&mut self, out: &mut Output, update: Option<&RawValue>) -> Result<(), Error> {
        self.tools.find_results(out, update)?;
        match update.filter(|update| update.get().contains(interrupts::KEY)) {
            Some(update) => {
                interrupts::collect(out, &parse_owned(update)?, &mut self.verdict.interrupts)
            }
            None => self.tools.settle(out)?,
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut Output) -> Result<(), Error> {
        self.verdict.check()?;
        for (_, model) in self.models.drain() {
            out.end_turn(model.turn, StopReason::Failed)?;
        }
        self.tools.settle(out)?;
        if let ([interrupt], Some(call)) =
            (&mut self.verdict.interrupts[..], self.tools.only_unfinished())
        {
            interrupt.reason = "tool_call".into();
            interrupt.tool_call_id = Some(call);
        }
        self.verdict.finish(out)
    }
}
