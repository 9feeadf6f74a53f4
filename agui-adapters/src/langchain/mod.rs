//! `astream_events` of LangChain and LangGraph.

mod interrupts;
mod line;
mod model;
mod replies;
mod tools;

use agui_core::outcome::Interrupt;
use agui_core::{Event, JsonView};
use foldhash::HashMap;

use self::line::{Marks, Visibility, has_hidden_tag, has_tag, innermost};
use self::model::Model;
use self::replies::Replies;
use self::tools::Tools;
use crate::error::Error;
use crate::read::{Held, Pieces, Reader, Step, required};

#[derive(Debug, Default)]
pub(crate) struct LangChain {
    /// The runnable whose end is the run's.
    root: Option<String>,
    /// By their runs' ids.
    models: HashMap<String, Model>,
    tools: Tools,
    replies: Replies,
    /// The name of each graph node that is running, by its run's id.
    nodes: HashMap<String, String>,
    /// By its name, each node that has started.
    marks: HashMap<String, Marks>,
    interrupts: Vec<Interrupt>,
    held: Held,
}

impl Reader for LangChain {
    fn read(&mut self, _: &str, line: JsonView<'_>, out: &mut Pieces) -> Result<(), Error> {
        out.leave_lane();
        let data = line.get("data");
        let event = line.get("event").as_str().unwrap_or("a line without an event".into());
        let (kind, phase) = match event.strip_prefix("on_").and_then(|event| event.rsplit_once('_'))
        {
            Some(("custom", "event")) => {
                if !has_hidden_tag(line) {
                    out.send(Event::custom(required(line, "name")?, data.to_json()));
                }
                return Ok(());
            }
            Some(known @ (_, "start" | "stream" | "end" | "error")) => known,
            _ if event == "error" => return Err(Error::reported(data)),
            _ if !line.get("error").is_empty() => return Err(Error::reported(line.get("error"))),
            _ => {
                out.skip(&event);
                return Ok(());
            }
        };
        // Of other runnables only the outermost matters, so their events need not have an id.
        let is_used = matches!(kind, "chat_model" | "llm" | "tool" | "chain");
        if !is_used && !line.get("run_id").is_string() {
            return Ok(());
        }
        let id = required(line, "run_id")?;
        let root = self.root.get_or_insert_with(|| {
            line.get("parent_ids").items().find_map(JsonView::as_str).unwrap_or(id.clone()).into()
        });
        let is_root = *root == id;

        match (kind, phase) {
            (_, "error") if is_root => return Err(Error::reported(data.get("error"))),
            ("chat_model" | "llm", _) => self.read_model(&id, phase, line, out)?,
            ("tool", "start") => {
                self.held.add(data.text())?;
                self.tools.start(&id, line)?;
            }
            ("tool", "end") => self.tools.end(&id, line, out),
            ("chain", "stream") if is_root => self.read_update(data.get("chunk"), out)?,
            ("chain", "end") if is_root && self.interrupts.is_empty() => {
                self.read_results(data.get("output"), out)?;
            }
            ("chain", "start") => self.start_node(&id, line, out)?,
            ("chain", "end" | "error") => self.end_node(&id, line, out)?,
            _ => {}
        }
        if is_root && phase == "end" { self.finish(out) } else { Ok(()) }
    }

    /// Only the end of the outermost runnable ends the run.
    fn end(&mut self, _: bool, _: &mut Pieces) -> Result<(), Error> {
        Err(Error::cut())
    }

    fn allows_shortcut(&self) -> bool {
        true
    }
}

impl LangChain {
    fn read_model(
        &mut self,
        id: &str,
        phase: &str,
        line: JsonView<'_>,
        out: &mut Pieces,
    ) -> Result<(), Error> {
        if !self.models.contains_key(id) {
            self.tools.settle(out)?;
            let model = Model::start(line, out)?;
            if model.visibility == Visibility::Shown {
                // The run ends as its last answers do, which may be a fallback's.
                out.add(Step::ForgetStops);
            }
            self.models.insert(self.held.add(id)?.into(), model);
        }
        let data = line.get("data");
        match phase {
            "stream" if let Some(model) = self.models.get_mut(id) => {
                model.stream(data.get("chunk"), &mut self.tools, out)?;
            }
            "end" | "error" if let Some(model) = self.models.remove(id) => {
                match innermost(data.get("output")).filter(|_| phase == "end") {
                    Some(message) => {
                        self.replies.learn_output(message, model.visibility);
                        model.end(message, &mut self.tools, out)?;
                    }
                    None => model.fail(out),
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn start_node(&mut self, id: &str, line: JsonView<'_>, out: &mut Pieces) -> Result<(), Error> {
        self.learn_input(line);
        if !has_tag(line, |tag| tag.starts_with("graph:step:")) {
            return Ok(());
        }
        let name = self.held.add(&required(line, "name")?)?.to_owned();
        self.marks.insert(name.clone(), Marks::of(line));
        if !has_hidden_tag(line) {
            out.send(Event::step_started(&name));
            self.nodes.insert(self.held.add(id)?.into(), name);
        }
        Ok(())
    }

    fn end_node(&mut self, id: &str, line: JsonView<'_>, out: &mut Pieces) -> Result<(), Error> {
        let Some(name) = self.nodes.remove(id) else { return Ok(()) };
        // A node that streams its input has it only here.
        self.learn_input(line);
        let output = line.get("data").get("output");
        self.replies.show_new(output, Marks::of(line), &mut self.tools, out)?;
        self.tools.find_results(output, out);
        out.send(Event::step_finished(name));
        Ok(())
    }

    fn learn_input(&mut self, line: JsonView<'_>) {
        let state = line.get("data").get("input");
        self.replies.learn_input(state);
        self.tools.learn_input(state);
    }

    /// What the graph itself yields. It has the update of a node that returned a `Command`.
    fn read_update(&mut self, update: JsonView<'_>, out: &mut Pieces) -> Result<(), Error> {
        for (node, returned) in update.items().last().unwrap_or(update).members() {
            if let Some(&marks) = self.marks.get(node) {
                self.replies.show_new(returned, marks, &mut self.tools, out)?;
            }
        }
        self.read_results(update, out)
    }

    /// The graph's own output is the only sure sign of an interrupt.
    fn read_results(&mut self, update: JsonView<'_>, out: &mut Pieces) -> Result<(), Error> {
        self.tools.find_results(update, out);
        if interrupts::collect(update, &mut self.interrupts) {
            self.held.add(update.text())?;
            return Ok(());
        }
        self.tools.settle(out)
    }

    fn finish(&mut self, out: &mut Pieces) -> Result<(), Error> {
        self.tools.settle(out)?;
        self.replies.finish(&mut self.tools, out)?;
        if let ([interrupt], Some(call)) = (&mut self.interrupts[..], self.tools.only_unfinished())
        {
            interrupt.reason = "tool_call".into();
            interrupt.tool_call_id = Some(call.into());
        }
        out.finish_with(std::mem::take(&mut self.interrupts));
        Ok(())
    }
}
