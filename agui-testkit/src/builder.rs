//! Bodies for a client's tests.

use agui_core::event::RunStarted;
use agui_core::{Event, PROTOCOL_VERSION};

/// Writes an SSE body and checks nothing, so that it can be as wrong as a test needs.
///
/// ```
/// let body = agui_testkit::StreamBuilder::run().tool_call("c1", "search", "{}").data("[DONE]").build();
/// assert!(body.ends_with(b"data: [DONE]\n\n"));
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct StreamBuilder(Vec<u8>);

impl StreamBuilder {
    /// An empty body.
    pub fn new() -> Self {
        Self::default()
    }

    /// A body that has started the run `run` of the thread `thread`.
    pub fn run() -> Self {
        Self::new().event(RunStarted::new("thread", "run").protocol_version(PROTOCOL_VERSION))
    }

    /// Adds any event.
    pub fn event(mut self, event: impl Into<Event>) -> Self {
        agui_sse::encode_event(&event.into(), &mut self.0);
        self
    }

    /// Adds a frame with any data.
    pub fn data(mut self, data: &str) -> Self {
        for line in data.split('\n') {
            self.0.extend(format!("data: {line}\n").bytes());
        }
        self.0.push(b'\n');
        self
    }

    /// Adds a whole message of the assistant.
    pub fn text<'a>(self, id: &str, deltas: impl IntoIterator<Item = &'a str>) -> Self {
        let mut body = self.event(Event::text_message_start(id));
        for delta in deltas {
            body = body.event(Event::text_message_content(id, delta));
        }
        body.event(Event::text_message_end(id))
    }

    /// Adds a whole tool call.
    pub fn tool_call(self, id: &str, name: &str, arguments: &str) -> Self {
        self.event(Event::tool_call_start(id, name))
            .event(Event::tool_call_args(id, arguments))
            .event(Event::tool_call_end(id))
    }

    /// The body, with the end of the run that [`run`](Self::run) started.
    pub fn finish(self) -> Vec<u8> {
        self.event(Event::run_finished("thread", "run")).0
    }

    /// The body as it is.
    pub fn build(self) -> Vec<u8> {
        self.0
    }
}

/// Cuts a body where parsers go wrong: inside every character of several bytes, around every line
/// end, inside a field's name, and after each backslash.
///
/// ```
/// let chunks = agui_testkit::awkward_chunks("data: é\r\n\r\n".as_bytes());
/// assert_eq!(chunks.len(), 8);
/// assert_eq!(chunks.concat(), "data: é\r\n\r\n".as_bytes());
/// ```
pub fn awkward_chunks(body: &[u8]) -> Vec<&[u8]> {
    let is_cut = |before: u8, after: u8| {
        matches!(before, b'\n' | b'\r' | b'\\')
            || matches!(after, b'\n' | b'\r' | 0x80..0xc0)
            || matches!([before, after], [b'd', b'a'] | [b':', b' '])
    };
    body.chunk_by(|&before, &after| !is_cut(before, after)).collect()
}
