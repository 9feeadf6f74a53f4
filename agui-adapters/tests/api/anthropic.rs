use agui_adapters::Anthropic;
use agui_adapters::Format::Anthropic as Messages;
use agui_core::Message;
use serde_json::json;

use crate::{adapt, check_damage, request};

/// The events of one block: its start, its deltas and its stop.
pub fn block(index: u64, start: &str, deltas: &[&str]) -> Vec<String> {
    let event =
        |kind: &str, rest: &str| format!("{{'type':'content_block_{kind}','index':{index}{rest}}}");
    let mut events = vec![event("start", &format!(",'content_block':{{{start}}}"))];
    events.extend(deltas.iter().map(|delta| event("delta", &format!(",'delta':{{{delta}}}  "))));
    events.push(event("stop", ""));
    events
}

pub fn message(blocks: &[Vec<String>], stop: &str) -> Vec<String> {
    let usage = "'input_tokens':3,'cache_read_input_tokens':10,'cache_creation_input_tokens':20,'output_tokens':1";
    let mut events =
        vec![format!("{{'type':'message_start','message':{{'model':'m','usage':{{{usage}}}}}}}")];
    events.extend(blocks.concat());
    events.push(format!(
        "{{'type':'message_delta','delta':{{'stop_reason':'{stop}'}},'usage':{{'input_tokens':5,'output_tokens':7}}}}"
    ));
    events
}

fn search() -> [Vec<String>; 2] {
    let input = [
        r"'type':'input_json_delta','partial_json':'{\'query\''",
        "'type':'input_json_delta','partial_json':':1}'",
    ];
    let found = "'content':[{'url':'https://example.com','encrypted_content':'sealed'}]";
    [
        block(0, "'type':'server_tool_use','id':'s','name':'web_search','input':{}", &input),
        block(1, &format!("'type':'web_search_tool_result','tool_use_id':'s',{found}"), &[]),
    ]
}

#[test]
fn a_turn_goes_back_in_its_order_with_its_signatures() {
    let thinking = [
        r"'type':'thinking_delta','thinking':'Hm\r\n'",
        "'type':'signature_delta','signature':'si'",
        "'type':'signature_delta','signature':'g'",
    ];
    let arguments = [
        "'type':'input_json_delta','partial_json':''",
        r"'type':'input_json_delta','partial_json':'{\'n\':'",
        "'type':'input_json_delta','partial_json':'1}'",
    ];
    let events = message(
        &[
            block(0, "'type':'text','text':''", &["'type':'text_delta','text':'Well'"]),
            block(1, "'type':'thinking','thinking':''", &thinking),
            block(2, "'type':'redacted_thinking','data':'secret'", &[]),
            block(3, "'type':'tool_use','id':'a','name':'f','input':{}", &arguments),
            block(4, "'type':'tool_use','id':'b','name':'f','input':{}", &[]),
        ],
        "tool_use",
    );
    let run = adapt(Messages, &events);
    assert_eq!(run.transcript, ["assistant: Well", "reasoning: Hm\n", "f({'n':1})", "f({})"]);
    assert_eq!(
        run.last()["usage"],
        json!([{ "provider": "anthropic", "model": "m", "inputTokens": 35, "outputTokens": 7, "totalTokens": 42, "cachedInputTokens": 10, "cacheWriteInputTokens": 20 }])
    );
    check_damage(Messages, &events);

    let result = |id| json!({ "type": "tool_result", "tool_use_id": id, "content": [{ "type": "text", "text": "ok" }] });
    let expected = json!([
        { "role": "user", "content": [{ "type": "text", "text": "Q" }] },
        { "role": "assistant", "content": [
            { "type": "text", "text": "Well" },
            { "type": "thinking", "thinking": "Hm\r\n", "signature": "sig" },
            { "type": "redacted_thinking", "data": "secret" },
            { "type": "tool_use", "id": "a", "name": "f", "input": { "n": 1 } },
            { "type": "tool_use", "id": "b", "name": "f", "input": {} },
        ] },
        { "role": "user", "content": [result("a"), result("b")] },
    ]);
    assert_eq!(request(&Anthropic::new(), run.next_history())["messages"], expected);
    assert!(
        !request(&Anthropic::named("other"), run.next_history()).to_string().contains("thinking")
    );
}

#[test]
fn its_own_tools_and_citations_are_activities_and_go_back_as_blocks() {
    let cited = [
        "'type':'text_delta','text':'It '",
        "'type':'citations_delta','citation':{'document_title':'Notes','cited_text':'so'}",
        "'type':'text_delta','text':'is.'",
    ];
    let [used, found] = search();
    let run =
        adapt(Messages, &message(&[used, found, block(2, "'type':'text'", &cited)], "end_turn"));
    assert_eq!(run.transcript, ["assistant: It is."]);
    assert_eq!(
        run.activities(),
        [
            json!({ "name": "web_search", "status": "done", "input": { "query": 1 }, "output": [{ "url": "https://example.com" }] }),
            json!({ "type": "source-document", "title": "Notes", "citedText": "so" }),
        ]
    );
    let sent = &request(&Anthropic::new(), run.next_history())["messages"][1]["content"];
    assert_eq!(
        sent[0],
        json!({ "type": "server_tool_use", "id": "s", "name": "web_search", "input": { "query": 1 } })
    );
    assert_eq!(sent[1]["content"][0]["encrypted_content"], "sealed");
}

#[test]
fn a_paused_turn_goes_on_unless_the_user_has_spoken() {
    let run = adapt(Messages, &message(&search()[..1], "pause_turn"));
    assert_eq!(run.last()["metadata"]["finishReason"], "pause_turn");
    let mut history = run.next_history();
    let sent = request(&Anthropic::new(), history.clone());
    assert_eq!(sent["messages"].as_array().unwrap().last().unwrap()["content"][0]["id"], "s");

    history.push(Message::user("u2", "Never mind"));
    assert!(!request(&Anthropic::new(), history).to_string().contains("assistant"));
}

#[test]
fn a_summary_goes_back_and_is_not_shown() {
    let summary = block(
        0,
        "'type':'compaction','content':null",
        &["'type':'compaction_delta','content':'So far'"],
    );
    let run = adapt(Messages, &message(&[summary], "compaction"));
    assert!(run.transcript.is_empty());
    let sent = request(&Anthropic::new(), run.next_history());
    assert_eq!(
        sent["messages"][1]["content"],
        json!([{ "type": "compaction", "content": "So far" }])
    );
}

#[test]
fn a_message_that_is_not_streamed_is_read_alike() {
    let whole = "{'type':'message','stop_reason':'tool_use','content':[{'type':'thinking','thinking':'Hm','signature':'s'},{'type':'text','text':'Hi'},{'type':'tool_use','id':'a','name':'f','input':{'n':1}}]}";
    assert_eq!(
        adapt(Messages, &[whole]).transcript,
        ["reasoning: Hm", "assistant: Hi", "f({'n':1})"]
    );
}

fn thinking(index: u64, text: &str) -> Vec<String> {
    block(index, &format!("'type':'thinking','thinking':'{text}','signature':'signed'"), &[])
}

#[test]
fn the_call_of_a_model_that_declined_is_not_run_and_the_fallback_block_goes_back() {
    let call = |index, id| {
        block(index, &format!("'type':'tool_use','id':'{id}','name':'{id}','input':{{}}"), &[])
    };
    let fallback = block(2, "'type':'fallback','from':{'model':'a'},'to':{'model':'b'}", &[]);
    let blocks =
        [thinking(0, "A"), call(1, "first"), fallback, thinking(3, "B"), call(4, "second")];
    let run = adapt(Messages, &message(&blocks, "tool_use"));
    assert_eq!(run.pending(), ["second({})"]);
    let reply = &request(&Anthropic::new(), run.next_history())["messages"][3]["content"];
    assert_eq!([0, 1, 2].map(|place| &reply[place]["type"]), ["fallback", "thinking", "tool_use"]);
}

#[test]
fn the_thinking_of_a_failed_try_does_not_go_back() {
    let mut history = vec![Message::user("u", "Q")];
    let text = block(1, "'type':'text','text':'Answer'", &[]);
    for (id, blocks) in [("one", vec![thinking(0, "A")]), ("two", vec![thinking(0, "B"), text])] {
        let mut events = message(&blocks, "end_turn");
        events[0] = events[0].replace("'model'", &format!("'id':'{id}','model'"));
        history.extend(adapt(Messages, &events).messages);
    }
    let reply = &request(&Anthropic::new(), history)["messages"][1]["content"];
    assert_eq!([&reply[0]["thinking"], &reply[1]["text"]], ["B", "Answer"]);
}
