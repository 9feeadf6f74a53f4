use agui_adapters::Format::AiSdk;
use agui_core::Ending;
use serde_json::json;

use crate::{adapt, check_damage};

#[test]
fn parts_become_messages_calls_components_and_interrupts() {
    let payloads = [
        "{'type':'data-card','id':'c','data':{'n':1}}",
        "{'type':'reasoning-delta','id':'0','delta':'Hm'}",
        "{'type':'text-delta','id':'0','delta':'One'}",
        "{'type':'reasoning-delta','id':'0','delta':'m'}",
        "{'type':'reasoning-end','id':'0'}",
        "{'type':'text-end','id':'0'}",
        "{'type':'tool-input-start','toolCallId':'a','toolName':'f'}",
        "{'type':'tool-input-delta','toolCallId':'a','inputTextDelta':'[1]'}",
        "{'type':'tool-input-available','toolCallId':'a','toolName':'f','input':[1]}",
        "{'type':'tool-output-available','toolCallId':'a','output':0,'preliminary':true}",
        "{'type':'tool-output-available','toolCallId':'a','output':{'ok':true}}",
        "{'type':'start-step'}",
        "{'type':'novel','id':5}",
        "{'type':'text-delta','id':'0','delta':'Two'}",
        "{'type':'data-card','id':'c','data':2}",
        "{'type':'tool-input-available','toolCallId':'b','toolName':'g','input':{}}",
        "{'type':'tool-approval-request','toolCallId':'b','approvalId':'ask'}",
        "{'type':'finish'}",
    ];
    let run = adapt(AiSdk, &payloads);
    assert_eq!(
        run.transcript,
        [
            "reasoning: Hmm",
            "assistant: One",
            "f([1])",
            "tool: {'ok':true}",
            "assistant: Two",
            "g({})"
        ]
    );
    assert_eq!(run.all("ACTIVITY_SNAPSHOT", "content"), [json!({"n": 1}), json!({"value": 2})]);
    assert_eq!(run.all("ACTIVITY_SNAPSHOT", "messageId"), ["r-1", "r-1"]);
    assert_eq!(run.last()["outcome"]["interrupts"][0]["toolCallId"], "b");
    check_damage(AiSdk, &payloads.map(String::from));
}

#[test]
fn an_abort_cancels_and_a_finish_does_not_undo_an_error() {
    let text = "{'type':'text-delta','id':'0','delta':'Half'}";
    assert_eq!(adapt(AiSdk, &[text, "{'type':'abort'}", "[DONE]"]).ending, Ending::Cancelled);
    let failed = adapt(AiSdk, &[text, "{'type':'error','errorText':'x'}", "{'type':'finish'}"]);
    assert_eq!(failed.last()["code"], "MODEL_ERROR");
    assert!(adapt(AiSdk, &[text, "[DONE]"]).error.is_some());
}
