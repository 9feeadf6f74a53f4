//! Any lines give a valid run, and the short cut for repeated payloads changes nothing.
#![no_main]

use agui_adapters::{Adapter, Format};
use agui_core::{Event, Producer};

/// With `varies`, a space after the first brace makes each line unlike the one before.
fn adapt(format: Format, text: &str, varies: bool) -> Vec<Event> {
    let mut adapter = Adapter::new(format, Producer::new("t", "r"));
    for (index, line) in text.lines().enumerate() {
        let spaces = " ".repeat(if varies { index } else { 0 });
        _ = adapter.push_json(
            &line.strip_prefix('{').map_or(line.into(), |rest| format!("{{{spaces}{rest}")),
        );
    }
    _ = adapter.end("");
    adapter.drain().collect()
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    use Format::{AiSdk, Anthropic, Gemini, LangChain, OpenAi, OpenAiResponses};
    for format in [OpenAi, OpenAiResponses, Anthropic, Gemini, LangChain, AiSdk] {
        let events = adapt(format, text, false);
        assert_eq!(events, adapt(format, text, true));
        agui_fuzz::assert_valid(events);
    }
});
