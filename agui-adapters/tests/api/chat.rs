use agui_adapters::ErrorKind;
use agui_adapters::Format::OpenAi;
use serde_json::json;

use crate::{adapt, check_damage};

pub fn delta(members: &str) -> String {
    format!("{{'choices':[{{'index':0,'delta':{{{members}}}}}]}}")
}

pub fn call(members: &str) -> String {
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
fn a_malformed_chunk_is_named() {
    let error = adapt(OpenAi, &["{}", "{'object':'chunk','choices':7}"]).error.unwrap();
    assert_eq!(error.kind(), ErrorKind::Malformed);
    assert!(error.to_string().starts_with("upstream event 1 (chunk) is malformed"), "{error}");
    assert!(adapt(OpenAi, &["{'type':'start'}", "[DONE]"]).error.is_some());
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
}

/// Each case has the members of its pieces, and the calls that must be left to run.
#[test]
fn calls_are_assembled_however_a_server_addresses_their_pieces() {
    let piece = |address: &str, name: &str, arguments: &str| {
        let arguments = arguments.replace('\'', "\\'");
        call(&format!("{address}'function':{{'name':'{name}','arguments':'{arguments}'}}"))
    };
    type Case<'a> = (&'a str, &'a [(&'a str, &'a str, &'a str)], &'a [&'a str]);
    let (first, first_a, first_b) = ("'index':0,", "'index':0,'id':'a',", "'index':0,'id':'b',");
    let cases: [Case<'_>; 18] = [
        (
            "one index, no ids",
            &[(first, "f", "{'n':1}"), (first, "f", "{'n':2}")],
            &["f({'n':1})", "f({'n':2})"],
        ),
        (
            "one id, two tools",
            &[(first_a, "f", "{'n':1}"), (first_a, "g", "{'n':2}")],
            &["f({'n':1})", "g({'n':2})"],
        ),
        (
            "a tool without parameters first",
            &[(first, "f", ""), (first, "g", "{'n':2}")],
            &["f({})", "g({'n':2})"],
        ),
        (
            "a new id and the name on each piece",
            &[(first_a, "f", "{'n"), (first_b, "f", "':1}")],
            &["f({'n':1})"],
        ),
        (
            "a header, then the call at the next index",
            &[(first_a, "f", ""), ("'index':1,'id':'a',", "f", "{'n':1}")],
            &["f({'n':1})"],
        ),
        (
            "the name in pieces",
            &[(first_a, "loo", ""), (first, "kup", ""), (first, "", "[1]")],
            &["lookup([1])"],
        ),
        ("the name last", &[(first_a, "", "{'n'"), (first, "f", ":1}")], &["f({'n':1})"]),
        (
            "each piece repeats the others",
            &[(first_a, "f", "{'"), (first, "", "{'n'"), (first, "", "{'n':1}")],
            &["f({'n':1})"],
        ),
        (
            "all again, with other spaces",
            &[(first_a, "f", "{'n':1}"), (first, "", "{ 'n': 1 }")],
            &["f({'n':1})"],
        ),
        (
            "the whole call again",
            &[(first_a, "f", "{'n':1}"), (first_a, "f", "{ 'n': 1 }")],
            &["f({'n':1})"],
        ),
        (
            "a placeholder",
            &[(first_a, "f", "{}"), (first, "", "{'n':1}"), (first, "", "{}")],
            &["f({'n':1})"],
        ),
        (
            "a placeholder in two pieces",
            &[(first_a, "f", "{"), (first, "", "}"), (first, "", "{'n':1}")],
            &["f({'n':1})"],
        ),
        ("null", &[("'index':-1,", "f", "null")], &["f({})"]),
        (
            "an index for each piece",
            &[(first_a, "f", "{'n'"), ("'index':1,", "", ":1"), ("'index':2,", "", "}")],
            &["f({'n':1})"],
        ),
        ("two values for one call", &[(first_a, "f", "{'n':1}"), (first, "", "{'n':2}")], &[]),
        (
            "an inner object under a new id",
            &[(first_a, "f", "{'n':"), (first_b, "f", "{'m':1}")],
            &[],
        ),
        ("no JSON", &[(first_a, "f", "{n: 1}"), (first_b, "g", "rm -r")], &[]),
        (
            "arguments whose name never comes",
            &[(first_a, "f", ""), ("'index':1,", "", "{'n':1}")],
            &[],
        ),
    ];
    for (name, pieces, expected) in cases {
        let mut payloads =
            Vec::from_iter(pieces.iter().map(|(at, tool, text)| piece(at, tool, text)));
        payloads.push("[DONE]".into());
        assert_eq!(adapt(OpenAi, &payloads).pending(), expected, "{name}");
    }
}

#[test]
fn a_custom_tool_keeps_its_text() {
    let payloads = [
        call("'index':0,'id':'a','type':'custom','custom':{'name':'sql','input':'SELECT '}"),
        call("'index':0,'custom':{'input':'{1'}"),
        "[DONE]".into(),
    ];
    assert_eq!(adapt(OpenAi, &payloads).pending(), ["sql(SELECT {1)"]);
}

#[test]
fn a_whole_message_counts_unless_the_deltas_have_had_it() {
    let whole = "{'choices':[{'message':{'content':'Hi','tool_calls':[{'function':{'name':'f'}},{'function':{'name':'f'}}]},'finish_reason':'stop'}]}";
    assert_eq!(adapt(OpenAi, &[whole]).transcript, ["assistant: Hi", "f({})", "f({})"]);
    assert_eq!(adapt(OpenAi, &[&delta("'content':'Hi'"), whole]).transcript[0], "assistant: Hi");
}

#[test]
fn reasoning_shows_once_under_any_name_and_numbers_are_text() {
    let run = adapt(
        OpenAi,
        &[
            delta("'reasoning_text':'2+'"),
            delta("'reasoning':2,'reasoning_content':2"),
            delta("'content':'<think>2+2</think>'"),
            delta("'content':4"),
            "[DONE]".into(),
        ],
    );
    assert_eq!(run.transcript, ["reasoning: 2+2", "assistant: 4"]);
}

#[test]
fn only_a_tag_at_the_start_is_reasoning() {
    for (text, expected) in [
        (r"\n<think>a < b</think>\n\nYes", &["reasoning: a < b", "assistant: Yes"][..]),
        ("Use <think> tags", &["assistant: Use <think> tags"]),
        ("<thin", &["assistant: <thin"]),
        ("<table>", &["assistant: <table>"]),
    ] {
        assert_eq!(
            adapt(OpenAi, &[&delta(&format!("'content':'{text}'")), "[DONE]"]).transcript,
            expected
        );
    }
}

#[test]
fn citations_and_groqs_own_tools_are_activities() {
    let run = adapt(
        OpenAi,
        &[
            delta("'executed_tools':[{'index':0,'type':'search','arguments':'q'}]"),
            delta(
                "'executed_tools':[{'index':0,'type':'search','arguments':'q','output':'found'}]",
            ),
            delta("'annotations':[{'url_citation':{'url':'https://example.com','title':'T'}}]"),
            "[DONE]".into(),
        ],
    );
    assert_eq!(
        run.activities(),
        [
            json!({ "name": "search", "status": "done", "input": "q", "output": "found" }),
            json!({ "type": "source-url", "url": "https://example.com", "title": "T" }),
        ]
    );
}
