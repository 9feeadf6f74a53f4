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

const START: &str = "{'type':'tool-input-start','toolCallId':'a','toolName':'Pay'}";
const WHOLE: &str = "{'type':'tool-input-available','toolCallId':'a','toolName':'pay','input':[2]}";
const FINISH: &str = "{'type':'finish'}";

#[test]
fn a_repaired_call_replaces_the_one_that_was_streamed_and_gets_its_result() {
    let delta = "{'type':'tool-input-delta','toolCallId':'a','inputTextDelta':'[1'}";
    assert_eq!(adapt(AiSdk, &[START, delta, WHOLE, FINISH]).pending(), ["pay([2])"]);

    let output = "{'type':'tool-output-available','toolCallId':'a','output':'paid'}";
    let run = adapt(AiSdk, &[START, delta, WHOLE, output, FINISH]);
    assert_eq!(run.all("TOOL_CALL_RESULT", "toolCallId"), run.all("TOOL_CALL_START", "toolCallId"));
    assert_eq!(run.all("TOOL_CALL_RESULT", "content")[1], "paid");
}

#[test]
fn a_rejected_call_has_one_result_and_a_retried_step_leaves_none_of_its_calls() {
    let rejected = "{'type':'tool-input-error','toolCallId':'a','toolName':'pay','input':'{x','errorText':'bad'}";
    let again = "{'type':'tool-output-error','toolCallId':'a','errorText':'bad'}";
    assert_eq!(adapt(AiSdk, &[rejected, again, FINISH]).transcript, ["pay({x)", "tool: bad"]);

    let reset = "{'type':'reset-step'}";
    let ask = "{'type':'tool-approval-request','toolCallId':'a','approvalId':'ask'}";
    for first_try in [&[START][..], &[WHOLE], &[WHOLE, ask]] {
        let run = adapt(AiSdk, &[first_try, &[reset, WHOLE, FINISH]].concat());
        assert_eq!(run.pending(), ["pay([2])"]);
    }
}

#[test]
fn text_input_and_the_signature_of_an_approval_are_kept() {
    let run = adapt(
        AiSdk,
        &[
            "{'type':'tool-input-start','toolCallId':'a','toolName':'sh','inputEncoding':'text'}",
            "{'type':'tool-input-available','toolCallId':'a','toolName':'sh','input':'ls'}",
            "{'type':'tool-approval-request','toolCallId':'a','approvalId':'ask','signature':'s'}",
            FINISH,
        ],
    );
    assert_eq!(run.transcript, ["sh(ls)"]);
    assert_eq!(run.last()["outcome"]["interrupts"][0]["metadata"]["signature"], "s");
}
