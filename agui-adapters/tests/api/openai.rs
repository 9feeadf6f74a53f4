use agui_adapters::Format::OpenAi;
use agui_adapters::{Error, ErrorKind, openai_request};
use agui_core::input::Context;
use agui_core::message::AssistantMessage;
use agui_core::{Message, RunInput};
use serde_json::json;

use crate::{adapt, check_damage};

fn delta(members: &str) -> String {
    format!("{{'choices':[{{'index':0,'delta':{{{members}}}}}]}}")
}

fn call(members: &str) -> String {
    delta(&format!("'tool_calls':[{{{members}}}]"))
}

#[test]
fn reasoning_text_and_parallel_calls_become_one_run() {
    let payloads = [
        delta("'reasoning':'Hm','reasoning_details':[{'text':'Hm'}]"),
        delta("'content':[{'type':'thinking','thinking':[{'type':'text','text':'m.'}]},{'type':'reference'}]"),
        delta(r"'content':'a\u001b\ud83d'"),
        delta(r"'content':'\ude80'"),
        "{'choices':[{'index':1,'delta':{'content':'another choice'}}],'novel':1}".into(),
        call("'index':0,'id':'a','function':{'name':'f','arguments':'[1'}"),
        call("'index':1,'id':'b','function':{'name':'g'}"),
        call(r"'index':0,'id':'','function':{'arguments':'\r]'}"),
        call("'index':0,'id':'c','function':{'name':'h','arguments':{'x':1}}"),
        "{'choices':[],'model':'m','usage':{'prompt_tokens':5,'completion_tokens':1}}".into(),
        "{'choices':[],'model':'m','usage':{'prompt_tokens':5,'completion_tokens':2,'total_tokens':10,'completion_tokens_details':{'reasoning_tokens':3}}}".into(),
        "[DONE]".into(),
    ];
    let run = adapt(OpenAi, &payloads);
    assert_eq!(
        run.transcript,
        ["reasoning: Hmm.", "assistant: a🚀", "f([1\r])", "g({})", "h({'x':1})"]
    );
    let usage = json!([{"model": "m", "inputTokens": 5, "outputTokens": 5, "totalTokens": 10, "reasoningTokens": 3}]);
    assert_eq!(run.last()["usage"], usage);
    check_damage(OpenAi, &payloads);
}

#[test]
fn a_refusal_has_its_text_and_a_stop_for_length_shows() {
    let refused =
        adapt(OpenAi, &[delta("'refusal':'I will '"), delta("'refusal':'not.'"), "[DONE]".into()]);
    assert_eq!(refused.ending.to_string(), "failed: I will not. [CONTENT_FILTER]");
    let long = adapt(OpenAi, &["{'choices':[{'finish_reason':'length'}]}"]);
    assert_eq!(long.last()["metadata"], json!({"finishReason": "length"}));
}

#[test]
fn errors_get_a_code_and_keep_their_text_off_the_wire() {
    for (error, code) in [
        ("{'message':'secret','code':429}", "RATE_LIMIT"),
        ("{'message':'secret','code':'content_policy_violation'}", "CONTENT_FILTER"),
        ("'secret timed out'", "TIMEOUT"),
        ("{'message':'secret','failed_generation':'timeout'}", "MODEL_ERROR"),
    ] {
        let run = adapt(
            OpenAi,
            &["{'choices':[{'finish_reason':'stop'}]}", &format!("{{'error':{error}}}")],
        );
        assert_eq!(run.last()["code"], code);
        assert!(
            !run.last().to_string().contains("secret")
                && run.error.unwrap().to_string().contains("secret")
        );
    }
    let codes = [429, 504, 401]
        .map(|status| Error::from_status(status, "").event().code.unwrap().to_string());
    assert_eq!(codes, ["RATE_LIMIT", "TIMEOUT", "MODEL_ERROR"]);
}

#[test]
fn a_malformed_chunk_is_named() {
    let error = adapt(OpenAi, &["{}", "{'object':'chunk','choices':7}"]).error.unwrap();
    assert_eq!(error.kind(), ErrorKind::Malformed);
    assert!(error.to_string().starts_with("upstream event 1 (chunk) is malformed"), "{error}");
    assert!(adapt(OpenAi, &["{'type':'start'}", "[DONE]"]).error.is_some());
}

#[test]
fn a_request_has_each_result_behind_its_call_and_no_call_without_one() {
    let call =
        |id| json!({"id": id, "type": "function", "function": {"name": "f", "arguments": "{}"}});
    let image = json!({"type": "image", "source": {"type": "data", "mimeType": "image/png", "value": "AA=="}});
    let input = json!({"threadId": "t", "runId": "r", "tools": [{"name": "f", "description": "d"}], "messages": [
        {"id": "1", "role": "user", "content": [image]},
        {"id": "2", "role": "assistant", "toolCalls": [call("a"), call("stopped")]},
        {"id": "3", "role": "reasoning", "content": "private"},
        {"id": "4", "role": "assistant", "content": "Meanwhile"},
        {"id": "5", "role": "tool", "toolCallId": "a", "content": "ok"},
    ]});
    let body = openai_request("m", &serde_json::from_value::<RunInput>(input).unwrap()).unwrap();
    let expected = json!([
        {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}}]},
        {"role": "assistant", "content": "", "tool_calls": [call("a")]},
        {"role": "tool", "tool_call_id": "a", "content": "ok"},
        {"role": "assistant", "content": "Meanwhile"},
    ]);
    assert_eq!(
        (&body["messages"], &body["tools"][0]["function"]["name"]),
        (&expected, &json!("f"))
    );
}

#[test]
fn chunks_that_differ_only_in_their_text_are_read_like_any_other() {
    let texts = [
        "'a'",
        "'b'",
        r"'\u0007c\n'",
        "''",
        "null",
        r"'\ud83d'",
        r"'\ude80d\ud83d'",
        "'e'",
        "'f','refusal':'No'",
    ];
    let mut payloads = Vec::from(texts.map(|text| delta(&format!("'content':{text}"))));
    payloads.push("[DONE]".into());
    let run = adapt(OpenAi, &payloads);
    assert_eq!(run.transcript, ["assistant: abc\n🚀d\u{fffd}ef"]);
    assert_eq!(run.last()["message"], "No");
}

#[test]
fn a_call_that_is_cut_for_length_is_not_left_to_run() {
    let cut = [
        call("'index':0,'id':'a'"),
        call("'index':0,'function':{'name':'erase'}"),
        "{'choices':[{'finish_reason':'length'}]}".into(),
    ];
    let run = adapt(OpenAi, &cut);
    assert_eq!(
        (run.ending.to_string(), run.all("TOOL_CALL_RESULT", "toolCallId")),
        ("success".into(), vec![json!("a")])
    );
}

#[test]
fn done_does_not_undo_an_error_in_any_shape() {
    for error in [
        "{'message':'x','code':503}",
        "{'choices':[{'finish_reason':'abort'}]}",
        "{'choices':[{'finish_reason':'repetition'}]}",
    ] {
        assert!(adapt(OpenAi, &[&delta(""), error, "[DONE]"]).error.is_some());
    }
    for size in 1..20 {
        let mut adapter = agui_adapters::Adapter::new(OpenAi, agui_core::Producer::new("t", "r"));
        adapter.push_json(r#"{"choices":[]}"#).unwrap();
        for chunk in b"data: {}\n\nerror: {}\n\n".chunks(size) {
            adapter.watch(chunk);
        }
        assert!(adapter.push_json("[DONE]").is_err());
    }
}

#[test]
fn a_request_has_one_leading_system_message_and_reasoning_for_those_who_want_it() {
    let input = RunInput::new(
        "t",
        "r",
        [
            Message::system("1", "Be brief."),
            Message::developer("2", "Be kind."),
            Message::reasoning("3", "Hmm."),
            AssistantMessage::new("4").content("Hi").into(),
            AssistantMessage::new("5").content("Bye").into(),
        ],
    )
    .context([Context::new("Page", "Home")]);
    for (model, expected) in [
        ("deepseek-chat", json!(["Hmm.", ""])),
        ("moonshotai/Kimi-K2", json!(["Hmm.", null])),
        ("other", json!([null, null])),
    ] {
        let messages = &openai_request(model, &input).unwrap()["messages"];
        assert_eq!(messages[0]["content"], "Be brief.\n\nBe kind.\n\nPage:\nHome");
        assert_eq!(
            json!([messages[1]["reasoning_content"], messages[2]["reasoning_content"]]),
            expected
        );
    }
}
