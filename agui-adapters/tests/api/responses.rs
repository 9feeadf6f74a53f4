use agui_adapters::Format::OpenAiResponses as Responses;
use agui_adapters::OpenAiResponses;
use serde_json::json;

use crate::{adapt, check_damage, request};

pub fn event(kind: &str, place: u64, members: &str) -> String {
    format!("{{'type':'response.{kind}','output_index':{place},{members}}}")
}

pub fn item(phase: &str, place: u64, members: &str) -> String {
    event(&format!("output_item.{phase}"), place, &format!("'item':{{{members}}}"))
}

const COMPLETED: &str = "{'type':'response.completed','response':{'status':'completed','model':'m','output':[{'type':'reasoning','encrypted_content':'late'}],'usage':{'input_tokens':9,'input_tokens_details':{'cached_tokens':4},'output_tokens':3,'output_tokens_details':{'reasoning_tokens':2},'total_tokens':12}}}";

#[test]
fn a_turn_goes_back_with_the_sealed_value_of_its_done_item_and_its_phase() {
    let call = "'type':'function_call','id':'fc','call_id':'a','name':'f','namespace':'n'";
    let events = [
        item("added", 0, "'type':'reasoning','encrypted_content':'early'"),
        event("reasoning_summary_part.added", 0, "'summary_index':0"),
        event("reasoning_summary_text.delta", 0, "'delta':'One'"),
        event("reasoning_summary_part.added", 0, "'summary_index':1"),
        event("reasoning_summary_text.delta", 0, "'delta':'Two'"),
        item(
            "done",
            0,
            "'type':'reasoning','encrypted_content':'sealed','summary':[{'text':'One'}]",
        ),
        item("added", 1, "'type':'message'"),
        event("output_text.delta", 1, "'delta':'Wait'"),
        item("done", 1, "'type':'message','phase':'commentary','content':[{'text':'Wait'}]"),
        item("added", 2, call),
        item("added", 3, "'type':'custom_tool_call','call_id':'b','name':'sh'"),
        event("function_call_arguments.delta", 2, r"'delta':'{\'n\''"),
        event("custom_tool_call_input.delta", 3, "'delta':'ls'"),
        item("done", 2, &format!(r"{call},'arguments':'{{\'n\':1}}'")),
        item("done", 3, "'type':'custom_tool_call','call_id':'b','name':'sh','input':'ls'"),
        COMPLETED.into(),
    ];
    let run = adapt(Responses, &events);
    assert_eq!(
        run.transcript,
        ["reasoning: One\n\nTwo", "assistant: Wait", "f({'n':1})", "sh(ls)"]
    );
    assert_eq!(
        run.last()["usage"],
        json!([{ "provider": "openai", "model": "m", "inputTokens": 9, "outputTokens": 3, "totalTokens": 12, "reasoningTokens": 2, "cachedInputTokens": 4 }])
    );
    check_damage(Responses, &events);

    let expected = json!([
        { "type": "message", "role": "user", "content": "Q" },
        { "type": "reasoning", "summary": [{ "type": "summary_text", "text": "One\n\nTwo" }], "encrypted_content": "sealed" },
        { "type": "message", "role": "assistant", "content": "Wait", "phase": "commentary" },
        { "type": "function_call", "call_id": "a", "name": "f", "arguments": r#"{"n":1}"#, "namespace": "n" },
        { "type": "custom_tool_call", "call_id": "b", "name": "sh", "input": "ls" },
        { "type": "function_call_output", "call_id": "a", "output": "ok" },
        { "type": "custom_tool_call_output", "call_id": "b", "output": "ok" },
    ]);
    let sent = request(&OpenAiResponses::new(), run.next_history());
    assert_eq!((&sent["input"], &sent["store"]), (&expected, &json!(false)));
}

#[test]
fn its_own_tools_and_citations_are_activities() {
    let events = [
        item("added", 0, "'type':'web_search_call'"),
        event("web_search_call.searching", 0, "'item_id':'w'"),
        item("done", 0, "'type':'web_search_call','action':{'query':'q'}"),
        item("done", 1, "'type':'tool_search_output','id':'t','tools':[]"),
        item(
            "done",
            2,
            "'type':'message','content':[{'text':'So.','annotations':[{'url':'https://example.com'}]}]",
        ),
        COMPLETED.into(),
    ];
    let run = adapt(Responses, &events);
    let activities = run.activities();
    assert_eq!(
        activities[0],
        json!({ "name": "web_search", "status": "done", "input": { "query": "q" } })
    );
    assert_eq!(activities[2], json!({ "type": "source-url", "url": "https://example.com" }));
    let sent = request(&OpenAiResponses::new(), run.next_history());
    assert_eq!(sent["input"][1], json!({ "type": "tool_search_output", "tools": [] }));
}

#[test]
fn a_response_that_is_not_streamed_is_read_alike_and_a_refusal_has_its_text() {
    let whole = |part| {
        format!(
            "{{'object':'response','status':'completed','error':null,'output':[{{'type':'message','content':[{part}]}}]}}"
        )
    };
    assert_eq!(adapt(Responses, &[whole("{'text':'Hi'}")]).transcript, ["assistant: Hi"]);
    let refused = adapt(Responses, &[whole("{'refusal':'No.'}")]);
    assert_eq!(refused.ending.to_string(), "failed: No. [CONTENT_FILTER]");
}

#[test]
fn items_without_a_place_are_told_apart_by_their_ids() {
    let run = adapt(
        Responses,
        &[
            "{'type':'response.output_item.added','item':{'type':'function_call','id':'1','call_id':'a','name':'f'}}",
            "{'type':'response.output_item.added','item':{'type':'function_call','id':'2','call_id':'b','name':'g'}}",
            "{'type':'response.function_call_arguments.delta','item_id':'1','delta':'[1]'}",
            "{'type':'response.function_call_arguments.delta','item_id':'2','delta':'[2]'}",
            "{'type':'response.completed','response':{}}",
        ],
    );
    assert_eq!(run.pending(), ["f([1])", "g([2])"]);
}

#[test]
fn an_incomplete_call_is_not_run_although_the_response_is_completed() {
    let call =
        "'type':'function_call','call_id':'a','name':'f','arguments':'','status':'incomplete'";
    let run = adapt(Responses, &[item("done", 0, call), COMPLETED.into()]);
    assert!(run.pending().is_empty());
    assert_eq!(run.last()["metadata"]["finishReason"], "length");
}
