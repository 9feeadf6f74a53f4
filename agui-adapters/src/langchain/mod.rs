//! `astream_events` of LangChain and LangGraph.

mod interrupts;
mod model;
mod tools;

use agui_core::Event;
use foldhash::HashMap;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use self::model::Model;
use self::tools::Tools;
use crate::Error;
use crate::json::{self, Lazy, Str, parse, parse_owned, required, string};
use crate::output::Output;
use crate::verdict::Verdict;

#[derive(Debug, Default)]
pub(crate) struct LangChain {
    /// The runnable whose end is the run's.
    root: Option<String>,
    models: HashMap<String, Model>,
    tools: Tools,
    /// The step of each graph node that is running, and how many nodes share each step.
    nodes: HashMap<String, String>,
    steps: HashMap<String, usize>,
    verdict: Verdict,
}

#[derive(Deserialize)]
struct Line<'a> {
    #[serde(borrow)]
    event: Str<'a>,
    run_id: Lazy<'a>,
    name: Lazy<'a>,
    data: Lazy<'a>,
    tags: Lazy<'a>,
    metadata: Lazy<'a>,
    parent_ids: Lazy<'a>,
}

#[derive(Default, Deserialize)]
struct Data<'a> {
    #[serde(borrow)]
    chunk: Lazy<'a>,
    input: Lazy<'a>,
    output: Lazy<'a>,
    error: Lazy<'a>,
}

impl<'a> Line<'a> {
    fn name(&self) -> Result<String, Error> {
        parse(required(self.name, "name")?)
    }

    fn data(&self) -> Result<Data<'a>, Error> {
        self.data.map_or_else(|| Ok(Data::default()), parse)
    }

    fn has_tag(&self, test: impl Fn(&str) -> bool) -> Result<bool, Error> {
        let tags: Vec<Str<'_>> = self.tags.map(parse).transpose()?.unwrap_or_default();
        Ok(tags.iter().any(|tag| test(tag)))
    }
}

/// The members of an object that `dumps` may have wrapped.
fn unwrapped(value: &Value) -> &Value {
    if value["type"] == "constructor" { &value["kwargs"] } else { value }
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
                return Ok(out.send(Event::custom(line.name()?, value))?);
            }
            event => match event.strip_prefix("on_").and_then(|event| event.rsplit_once('_')) {
                Some(known @ (_, "start" | "stream" | "end" | "error")) => known,
                _ => return Ok(()),
            },
        };
        let is_used = matches!(kind, "chat_model" | "llm" | "tool" | "chain");
        let Some(id) = line.run_id.filter(|id| is_used || json::is_string(id)) else {
            return if is_used { required(None, "run_id") } else { Ok(()) };
        };
        let id = string(id)?;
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
                let model = Model::new(line)?;
                if !model.is_hidden {
                    // The run ends as its last answer does, which may be a fallback's.
                    (self.verdict.reason, self.verdict.refusal) = (None, String::new());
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
        let running = self.steps.entry(name.clone()).or_default();
        *running += 1;
        if *running == 1 {
            out.send(Event::step_started(&name))?;
        }
        self.nodes.insert(id.into(), name);
        Ok(())
    }

    fn end_node(&mut self, out: &mut Output, id: &str, line: &Line<'_>) -> Result<(), Error> {
        let Some(name) = self.nodes.remove(id) else { return Ok(()) };
        self.tools.find_results(out, line.data()?.output)?;
        let running = self.steps.entry(name.clone()).or_insert(1);
        *running -= 1;
        if *running == 0 {
            self.steps.remove(&name);
            out.send(Event::step_finished(name))?;
        }
        Ok(())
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
        self.models.values_mut().try_for_each(|model| model.turn.abandon(out))?;
        self.tools.settle(out)?;
        if let ([interrupt], Some(call)) =
            (&mut self.verdict.interrupts[..], self.tools.only_unfinished())
        {
            (interrupt.reason, interrupt.tool_call_id) = ("tool_call".into(), Some(call));
        }
        self.verdict.finish(out)
    }
}
