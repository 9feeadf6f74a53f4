//! From a model's output to something that can always be shown.
//!
//! - An `attempt` reads the output as it streams. The `finder` looks for the component's start, and the
//!   `reader` turns the text from there into values.
//! - The `draft` keeps those that pass the schema, in one `frame` for each open value. It asks `retype`
//!   about a value of the wrong type, and tells the `drawing` what the client may see.
//! - At the end, `second_look` may make further attempts, on text that `syntax` or `wrapper` has rewritten.
//! - If no attempt gives a component, `readable` finds the text to show instead.

mod attempt;
mod draft;
mod drawing;
mod finder;
mod frame;
mod opening;
mod readable;
mod reader;
mod reasons;
mod retype;
mod second_look;
mod syntax;
mod wrapper;

use std::fmt;

use agui_core::compact::STATUS_KEY;
use agui_core::event::TextMessageStart;
use agui_core::message::Role;
use agui_core::{Event, MessageId, strip_controls};
use serde_json::{Value, json};

use self::attempt::{Attempt, Outcome};
use self::opening::Opening;
pub use self::reasons::Reason;
use crate::json::lexer::Fault;
use crate::registry::Registry;

/// How far down the fallback chain an output went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Level {
    /// It is a component, as it was written.
    Valid,
    /// It is a component after repairs that invent nothing and keep most of it.
    Repaired,
    /// It is no component; the readable text in it is shown.
    Text,
    /// Nothing in it is readable; it is shown as it is.
    Raw,
}

impl Level {
    /// `valid`, `repaired`, `text` or `raw`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Valid => "valid",
            Self::Repaired => "repaired",
            Self::Text => "text",
            Self::Raw => "raw",
        }
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// What an output came to: a component or a text, and never neither.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Rendered {
    /// How it got there.
    pub level: Level,
    /// For `Valid` and `Repaired`: an object that passes its schema.
    pub component: Option<Value>,
    /// For `Text` and `Raw`: plain text that is not blank.
    pub text: Option<String>,
    /// Why it is not `Valid`, for a log or for asking the model again. At most 50, and the last step down.
    pub reasons: Vec<Reason>,
}

/// Reads one output of a model, delta by delta, and gives the events that draw it.
///
/// The component goes out as an activity: a snapshot, then patches, with its `status` in the
/// metadata. Parts wait until they pass the schema. Time and bytes are linear in the output.
///
/// ```
/// # let mut registry = agui_schema::Registry::new();
/// # registry.register("list", serde_json::json!({}))?;
/// let mut stream = registry.stream("message-1");
/// let mut events = Vec::new();
/// for delta in [r#"{"type":"list","#, r#""items":["a","#, r#""b"]}"#] {
///     events.extend(stream.push(delta));
/// }
/// let (rendered, last_events) = stream.finish();
/// assert_eq!(rendered.level, agui_schema::Level::Valid);
/// assert_eq!(events[0].kind(), "ACTIVITY_SNAPSHOT");
/// # Ok::<(), agui_schema::SchemaError>(())
/// ```
#[derive(Debug)]
pub struct ComponentStream {
    registry: Registry,
    /// `None` when nobody watches.
    id: Option<MessageId>,
    opening: Option<Opening>,
    /// The part of `output` that the opening wrote, and the model did not.
    added: String,
    output: String,
    is_too_long: bool,
    attempt: Attempt,
}

/// Reading a model's output.
impl Registry {
    /// Starts reading one output of a model. Its events use the message id `id`.
    pub fn stream(&self, id: impl Into<MessageId>) -> ComponentStream {
        ComponentStream::new(self.clone(), Some(id.into()))
    }

    /// Reads a whole output of a model. Any text at all gives something to show.
    pub fn render(&self, output: &str) -> Rendered {
        let mut stream = ComponentStream::new(self.clone(), None);
        stream.push(output);
        stream.finish().0
    }

    /// Reads the whole arguments of a call of one of its [`tools`](Self::tools).
    pub fn render_call(&self, name: &str, arguments: &str) -> Rendered {
        let mut stream = ComponentStream::new(self.clone(), None).of_call(name);
        stream.push(arguments);
        stream.finish().0
    }
}

impl ComponentStream {
    fn new(registry: Registry, id: Option<MessageId>) -> Self {
        let attempt = Attempt::new(id.is_some());
        Self {
            registry,
            id,
            opening: None,
            added: String::new(),
            output: String::new(),
            is_too_long: false,
            attempt,
        }
    }

    /// The output is the arguments of a call of the tool `name`, so it need not say its `type`.
    #[must_use]
    pub fn of_call(mut self, name: &str) -> Self {
        self.opening = Some(Opening::new(name));
        self
    }

    /// Reads a delta, and returns the event that shows what it added, if anything can be shown yet.
    pub fn push(&mut self, delta: &str) -> Option<Event> {
        if let Some(opening) = &mut self.opening {
            let start = opening.push(delta)?;
            self.added = std::mem::take(&mut opening.added);
            self.opening = None;
            return self.push(&start);
        }
        let room = if self.is_too_long { 0 } else { self.registry.limits.size - self.output.len() };
        self.is_too_long |= delta.len() > room;
        let start = self.output.len();
        self.output.push_str(&delta[..delta.floor_char_boundary(room)]);
        self.attempt.push(&self.output, start, &self.registry);
        self.attempt.draw(self.id.as_ref()?, false)
    }

    /// The length of the string that is being written, if some of it has not been drawn.
    ///
    /// A patch cannot append to a string. So that a burst of deltas takes linear time and bytes,
    /// [`push`](Self::push) sends a string again only when it has grown by a quarter.
    pub fn held_back(&self) -> Option<usize> {
        self.attempt.held_back()
    }

    /// Draws what is [held back](Self::held_back). Call it on a timer, so that a long string keeps
    /// growing on screen at a model's pace.
    pub fn catch_up(&mut self) -> Option<Event> {
        self.attempt.draw(self.id.as_ref()?, true)
    }

    /// What is wrong so far. A finished part that is wrong shows here at once.
    pub fn reasons(&self) -> &[Reason] {
        &self.attempt.reasons.0
    }

    /// Ends the output, and returns what it came to with the last events.
    pub fn finish(mut self) -> (Rendered, Vec<Event>) {
        if let Some(opening) = self.opening.take() {
            self.push(&opening.held);
        }
        let Self { registry, id, added, output, is_too_long, attempt, .. } = self;
        let mut first = attempt.finish(&output, &registry, 0);
        let drawing = first.drawing.take();
        let Outcome { component: result, mut reasons, .. } = if is_too_long {
            let too_long = Fault::TooLong(registry.limits.size);
            Outcome { component: Err(format!("the output is {too_long}")), ..first }
        } else {
            second_look::best(first, &output, &registry)
        };
        let (level, component, text) = match result {
            Ok(component) => (
                if reasons.0.is_empty() { Level::Valid } else { Level::Repaired },
                Some(component),
                None,
            ),
            Err(why) => {
                let (level, text) = fall_back(&output.replacen(&added, "", 1), &registry);
                reasons.add_last(String::new(), format_args!("shown as {}: {why}", level.as_str()));
                (level, None, Some(text))
            }
        };
        let rendered = Rendered { level, component, text, reasons: reasons.0 };
        let events = id.map(|id| last_events(&rendered, id, drawing)).unwrap_or_default();
        (rendered, events)
    }
}

fn fall_back(output: &str, registry: &Registry) -> (Level, String) {
    let output = strip_controls(readable::answer(output));
    let text = strip_controls(&readable::text(&output, registry)).into_owned();
    match output
        .trim_matches(|character: char| character.is_whitespace() || character == '\u{feff}')
    {
        _ if text.contains(char::is_alphanumeric) => (Level::Text, text),
        "" => (Level::Raw, "(no content)".into()),
        raw => (Level::Raw, raw.into()),
    }
}

/// `drawing` is what the client has, if it has anything.
fn last_events(
    rendered: &Rendered,
    id: MessageId,
    drawing: Option<drawing::Drawing>,
) -> Vec<Event> {
    let text = rendered.text.as_deref().unwrap_or_default();
    let event = match (&rendered.component, drawing) {
        (Some(component), drawing) => {
            let name = component["type"].as_str().unwrap_or_default();
            match drawing
                .filter(|_| rendered.level == Level::Valid)
                .and_then(drawing::Drawing::into_last_patch)
            {
                Some(patch) => Event::activity_delta(id, name, patch),
                None => Event::activity_snapshot(id, name, component.clone()),
            }
        }
        (None, Some(_)) => {
            Event::activity_snapshot(id, "text", json!({ "type": "text", "text": text }))
        }
        (None, None) => {
            let start = TextMessageStart::new(&id).role(Role::Assistant).into();
            return vec![
                start,
                Event::text_message_content(&id, text),
                Event::text_message_end(id),
            ];
        }
    };
    vec![event.with_metadata(STATUS_KEY, rendered.level.as_str())]
}
