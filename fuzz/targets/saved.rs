//! Any saved thread, however damaged, gives a branch that can be saved again and that stays the same.
#![no_main]

use agui_core::saved::SavedThread;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(mut thread) = serde_json::from_str::<SavedThread>(text) else { return };
    assert_eq!(thread.to_events().len(), 4);
    let conversation = thread.conversation();
    thread.record(&conversation);
    assert_eq!(thread.conversation().messages(), conversation.messages());
});
