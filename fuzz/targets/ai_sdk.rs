//! Any request of `useChat` is refused, or gives an input that AG-UI's own reader takes.
#![no_main]

use agui_core::dialect::{AiSdk, Dialect};
use agui_core::{Limits, RunInput, ToJson};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut limits = Limits::default();
    if let Ok((input, _)) = AiSdk.read_request(text, &limits, || "id".into()) {
        // What was at the limit on depth may now be inside a member or two.
        limits.depth += 4;
        RunInput::from_json(&input.to_json(), &limits).unwrap();
    }
});
