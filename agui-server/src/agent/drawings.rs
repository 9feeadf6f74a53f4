//! Draws the tool calls of a relayed answer that are components.

use agui_core::{Delta, Event, ToolCallId};
use agui_schema::Registry;
use foldhash::HashMap;

use super::component::Component;
use super::run::Run;
use crate::error::AgentError;

pub(super) struct Drawings {
    registry: Registry,
    /// By call, with its tool's name. One that has only been noted so far has no component yet.
    open: HashMap<ToolCallId, (String, Option<Component>)>,
    /// A piece of a call's arguments, or `None` for their end.
    noted: Vec<(ToolCallId, Option<Delta>)>,
}

impl Drawings {
    pub fn new(registry: Registry) -> Self {
        Self { registry, open: HashMap::default(), noted: Vec::new() }
    }

    /// It runs under the session's lock, so validating and drawing are left for [`draw`](Self::draw).
    pub fn note<'a>(&mut self, events: impl Iterator<Item = &'a Event>) {
        for event in events {
            match event {
                Event::ToolCallStart(start)
                    if self.registry.names().any(|name| name == start.tool_call_name) =>
                {
                    let name = start.tool_call_name.clone();
                    self.open.insert(start.tool_call_id.clone(), (name, None));
                }
                Event::ToolCallArgs(args) if self.open.contains_key(&args.tool_call_id) => {
                    self.noted.push((args.tool_call_id.clone(), Some(args.delta.clone())));
                }
                Event::ToolCallEnd(end) if self.open.contains_key(&end.tool_call_id) => {
                    self.noted.push((end.tool_call_id.clone(), None));
                }
                _ => {}
            }
        }
    }

    pub async fn draw(&mut self, run: &Run) -> Result<(), AgentError> {
        for (id, delta) in self.noted.drain(..) {
            let Some((name, slot)) = self.open.get_mut(&id) else { continue };
            let mut component = match slot.take() {
                Some(component) => component,
                None => run.open_component(|id| self.registry.stream(id).of_call(name)).await?,
            };
            match delta {
                Some(delta) => {
                    component.push(delta).await?;
                    *slot = Some(component);
                }
                None => {
                    self.open.remove(&id);
                    component.end().await?;
                }
            }
        }
        Ok(())
    }
}
