//! A model's JSON, drawn as it is written.

use std::sync::Arc;
use std::time::Duration;

use agui_core::compact::STATUS_KEY;
use agui_core::{Event, MessageId, Producer, SubagentRunId, Violation};
use agui_schema::{ComponentStream, Level, Reason, Registry, Rendered};
use parking_lot::Mutex;

use super::run::Run;
use crate::error::AgentError;
use crate::session::{Unfinished, pace};

/// Drawing more often than a screen does would gain nothing.
const MIN_WAIT: Duration = Duration::from_millis(16);

/// One output of a model that is becoming a component, or else text.
///
/// If the run ends first, in any way, what has been pushed goes through the fallback chain, so the
/// user is never left with a spinner.
///
/// ```
/// # async fn agent(run: agui_server::Run, registry: agui_schema::Registry) -> Result<(), agui_server::AgentError> {
/// let mut component = run.component(&registry).await?;
/// component.push(r#"{"type":"table","#).await?;
/// component.push(r#""rows":[]}"#).await?;
/// println!("{:?}", component.end().await?.level);
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
pub struct Component {
    run: Run,
    open: Arc<Open>,
}

/// Shared with the session, which finishes it if the agent does not.
///
/// Validation can take long, so it runs under `reading` alone. The events that it gives wait in
/// `unsent`, which is the only lock that is taken under the session's.
#[derive(Debug)]
struct Open {
    id: MessageId,
    subagent: Option<SubagentRunId>,
    /// `None` once the output has ended.
    reading: Mutex<Option<ComponentStream>>,
    unsent: Mutex<Unsent>,
}

#[derive(Debug, Default)]
struct Unsent {
    events: Vec<Event>,
    /// A write was refused, so the client's copy is not what later patches would apply to.
    is_out_of_step: bool,
}

/// Components.
impl Run {
    /// Opens a component, to be fed a model's raw deltas.
    pub async fn component(&self, registry: &Registry) -> Result<Component, AgentError> {
        self.open_component(|id| registry.stream(id)).await
    }

    pub(super) async fn open_component(
        &self,
        stream: impl FnOnce(&MessageId) -> ComponentStream,
    ) -> Result<Component, AgentError> {
        let register = self.session.write(|state| {
            let id: MessageId = state.producer.new_id();
            let open = Arc::new(Open {
                reading: Mutex::new(Some(stream(&id))),
                id: id.clone(),
                subagent: self.subagent.clone(),
                unsent: Mutex::default(),
            });
            state.unfinished.push((id, open.clone()));
            Ok(open)
        });
        Ok(Component { open: register.await?, run: self.clone() })
    }
}

impl Component {
    /// The id of the activity, or of the text message that takes its place.
    pub fn id(&self) -> &MessageId {
        &self.open.id
    }

    /// Reads a delta, and draws what can be drawn.
    pub async fn push(&mut self, delta: impl AsRef<str>) -> Result<(), AgentError> {
        let held_back = self.open.read(delta.as_ref());
        let send = self.run.session.write(|state| {
            if let Some(len) = held_back {
                state.catch_up_within(pace::wait_for(len).max(MIN_WAIT));
            }
            Ok(self.open.send(&mut state.producer)?)
        });
        send.await
    }

    /// What is wrong so far.
    pub fn reasons(&self) -> Vec<Reason> {
        match &*self.open.reading.lock() {
            Some(stream) => stream.reasons().to_vec(),
            None => Vec::new(),
        }
    }

    /// Ends the output, and returns what the user was shown, with the reasons for any step down.
    pub async fn end(self) -> Result<Rendered, AgentError> {
        let rendered = self.open.finish().ok_or_else(AgentError::run_stopped)?;
        let send = self.run.session.write(|state| {
            state.unfinished.retain(|(id, _)| *id != self.open.id);
            Ok(self.open.send(&mut state.producer)?)
        });
        send.await?;
        Ok(rendered)
    }
}

impl Open {
    /// Returns the length of a string that is not drawn to its end, if there is one.
    fn read(&self, delta: &str) -> Option<usize> {
        let mut reading = self.reading.lock();
        let stream = reading.as_mut()?;
        self.queue(stream.push(delta));
        stream.held_back()
    }

    fn queue(&self, event: Option<Event>) {
        let Some(event) = event else { return };
        let mut unsent = self.unsent.lock();
        if !unsent.is_out_of_step {
            unsent.events.push(event);
        }
    }

    /// Ends the output, unless that has been done.
    fn finish(&self) -> Option<Rendered> {
        let mut reading = self.reading.lock();
        let (rendered, mut events) = reading.take()?.finish();
        if rendered.level != Level::Valid {
            let reasons = Vec::from_iter(rendered.reasons.iter().map(ToString::to_string));
            tracing::warn!(
                level = rendered.level.as_str(),
                ?reasons,
                "a component was not valid as written"
            );
        }
        let is_out_of_step = self.unsent.lock().is_out_of_step;
        if let (true, Some(component)) = (is_out_of_step, &rendered.component) {
            let name = component["type"].as_str().unwrap_or_default();
            let snapshot = Event::activity_snapshot(&self.id, name, component.clone());
            events = vec![snapshot.with_metadata(STATUS_KEY, rendered.level.as_str())];
        }
        self.unsent.lock().events.append(&mut events);
        Some(rendered)
    }

    fn take_unsent(&self) -> Vec<Event> {
        let events = std::mem::take(&mut self.unsent.lock().events);
        match &self.subagent {
            Some(subagent) => {
                events.into_iter().map(|event| event.attributed_to(subagent)).collect()
            }
            None => events,
        }
    }
}

impl Unfinished for Open {
    fn last_events(&self) -> Vec<Event> {
        self.finish();
        self.take_unsent()
    }

    fn catch_up(&self) {
        // If another thread is reading a delta, that push asks for the next catch-up.
        if let Some(mut reading) = self.reading.try_lock()
            && let Some(stream) = reading.as_mut()
        {
            self.queue(stream.catch_up());
        }
    }

    fn send(&self, producer: &mut Producer) -> Result<(), Violation> {
        let sent = producer.send_all(self.take_unsent());
        if sent.is_err() {
            self.unsent.lock().is_out_of_step = true;
        }
        sent
    }
}
