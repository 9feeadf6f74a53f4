use agui_adapters::Format::LangChain;
use serde_json::json;

use crate::{adapt, check_damage};

/// The runnable's name is its id up to the first `#`. Those called `node` are graph nodes.
pub fn line(event: &str, id: &str, data: &str) -> String {
    let name = id.split('#').next().unwrap();
    let tags = if name == "node" { "graph:step:1" } else { name };
    format!(
        "{{'data':{{{data}}},'event':'on_{event}','run_id':'{id}','name':'{name}','tags':['{tags}']}}"
    )
}

pub fn chunk(id: &str, members: &str) -> String {
    line(
        "chat_model_stream",
        id,
        &format!("'chunk':{{'type':'constructor','kwargs':{{{members}}}}}"),
    )
}

pub fn graph(inside: &[String]) -> Vec<String> {
    [&[line("chain_start", "root", "")], inside, &[line("chain_end", "root", "")]].concat()
}

#[test]
fn parallel_nodes_keep_their_messages_apart() {
    let usage = "'usage_metadata':{'input_tokens':2,'output_tokens':1,'total_tokens':3}";
    let payloads = graph(&[
        line("chain_start", "node#1", ""),
        line("chain_start", "node#2", ""),
        chunk("a", "'content':[{'type':'thinking','thinking':'Hm'},{'type':'text','text':'A1'}]"),
        chunk("b", "'content':'B1'"),
        chunk("nostream", "'content':'private'"),
        chunk("a", &format!("'content':'A2',{usage}")),
        line("chat_model_end", "a", &format!("'output':{{'content':'A1A2',{usage}}}")),
        line(
            "chat_model_end",
            "c",
            &format!("'output':{{'generations':[[{{'message':{{'content':'Whole',{usage}}}}}]]}}"),
        ),
        line("parser_stream", "parser", "'chunk':'A1A2'"),
        line("chain_end", "node#1", ""),
        line("chain_end", "node#2", ""),
    ]);
    let run = adapt(LangChain, &payloads);
    assert_eq!(
        run.transcript,
        ["reasoning: Hm", "assistant: A1A2", "assistant: B1", "assistant: Whole"]
    );
    assert_eq!(
        (run.all("STEP_STARTED", "stepName"), &run.last()["usage"][0]["totalTokens"]),
        (vec![json!("node")], &json!(6))
    );
    check_damage(LangChain, &payloads);
}

#[test]
fn a_result_is_found_wherever_it_shows() {
    let result = |id| format!("{{'type':'tool','tool_call_id':'{id}','content':'of {id}'}}");
    let calls =
        ["a", "b", "c"].map(|id| format!("{{'id':'{id}','name':'{id}','args':{{}}}}")).join(",");
    let mut inside =
        vec![line("chat_model_end", "model", &format!("'output':{{'tool_calls':[{calls}]}}"))];
    for (id, output) in [
        ("a", result("a")),
        ("b", "'Command(…)'".into()),
        ("c", "7".into()),
        ("direct", "'x'".into()),
    ] {
        inside.extend([
            line("tool_start", id, "'input':{'q':1}"),
            line("tool_end", id, &format!("'output':{output}")),
        ]);
    }
    inside.push(line(
        "chain_stream",
        "root",
        &format!("'chunk':{{'tools':{{'messages':[{},{}]}}}}", result("a"), result("b")),
    ));
    let run = adapt(LangChain, &graph(&inside));
    assert_eq!(run.all("TOOL_CALL_RESULT", "content"), ["of a", "of b", "7", "x"]);
    assert_eq!(run.all("TOOL_CALL_START", "toolCallName"), ["a", "b", "c", "direct"]);
}

#[test]
fn an_interrupt_inside_a_tool_is_no_error() {
    for (interrupt, message) in [
        ("'Interrupt(value=1)'", "Interrupt(value=1)"),
        ("{'id':'i','value':{'message':'Sure?'}}", "Sure?"),
    ] {
        let update =
            line("chain_stream", "root", &format!("'chunk':{{'__interrupt__':[{interrupt}]}}"));
        let run = adapt(
            LangChain,
            &graph(&[
                chunk(
                    "model",
                    "'tool_call_chunks':[{'index':0,'id':'a','name':'send','args':'{}'}]",
                ),
                line("chat_model_end", "model", ""),
                line("tool_start", "send", ""),
                line("tool_error", "send", "'error':'GraphInterrupt()'"),
                update.clone(),
                update,
            ]),
        );
        let [asked] = &run.last()["outcome"]["interrupts"].as_array().unwrap()[..] else {
            panic!("not one interrupt")
        };
        assert_eq!([&asked["message"], &asked["toolCallId"]], [message, "a"]);
    }
}

#[test]
fn an_error_of_the_graph_ends_the_run() {
    let run = adapt(
        LangChain,
        &graph(&[line("chain_error", "root", "'error':{'repr':'RateLimitError()'}")]),
    );
    assert_eq!(run.last()["code"], "RATE_LIMIT");
}

#[test]
fn a_fallback_leaves_nothing_of_the_model_that_failed() {
    let run = adapt(
        LangChain,
        &graph(&[
            chunk(
                "a",
                "'additional_kwargs':{'refusal':'No'},'tool_call_chunks':[{'id':'c','name':'pay','args':'[1'}]",
            ),
            line("chat_model_error", "a", "'error':NaN"),
            chunk("b", "'content':'NaN','score':-Infinity"),
        ]),
    );
    assert_eq!(
        (run.ending.to_string(), run.all("TEXT_MESSAGE_CONTENT", "delta")),
        ("success".into(), vec![json!("NaN")])
    );
}

/// The start and the end of a node that is given these messages, and returns those.
fn node(given: &str, returned: &str) -> [String; 2] {
    [
        line("chain_start", "node", &format!("'input':{{'messages':[{given}]}}")),
        line("chain_end", "node", &format!("'output':{{'messages':[{returned}]}}")),
    ]
}

fn model_end(id: &str, message: &str) -> String {
    line("chat_model_end", id, &format!("'output':{message}"))
}

#[test]
fn a_message_of_a_node_shows_once_and_older_ones_do_not() {
    let history = "{'type':'ai','id':'1','content':'Old'},{'type':'human','content':'Q'},{'type':'ai','id':'2','content':'Before the pause'}";
    let streamed = "{'type':'ai','id':'3','content':'Streamed'}";
    let returned = format!(
        "{history},{streamed},{{'type':'ai','content':'Streamed '}},{{'role':'assistant','content':'Fixed'}}"
    );
    let [start, end] = node(history, &returned);
    let update =
        line("chain_stream", "root", &format!("'chunk':{{'node':{{'messages':[{returned}]}}}}"));
    let run = adapt(LangChain, &graph(&[start, model_end("model", streamed), end, update]));
    assert_eq!(run.transcript, ["assistant: Streamed", "assistant: Fixed"]);
}

#[test]
fn an_answer_that_was_not_streamed_shows_as_the_graph_keeps_it() {
    let raw = "{'type':'ai','id':'1','content':'Call 555-0100'}";
    let redacted = "{'type':'ai','id':'1','content':'Call [PHONE]'}";
    let answer = model_end("model", "{'type':'ai','id':'2','content':'Answer'}");
    for (kept, after, expected) in [
        (redacted, &[][..], "assistant: Call [PHONE]"),
        (raw, &[], "assistant: Call 555-0100"),
        (raw, &[answer], "assistant: Answer"),
    ] {
        let [start, end] = node("", kept);
        let inside = [&[start, model_end("nostream", raw), end], after].concat();
        assert_eq!(adapt(LangChain, &graph(&inside)).transcript, [expected]);
    }
}

#[test]
fn a_call_of_the_run_before_gets_its_result() {
    let asked = "{'type':'ai','id':'1','tool_calls':[{'id':'a','name':'pay','args':{}}]}";
    let declined = format!("{asked},{{'type':'tool','tool_call_id':'a','content':'Declined'}}");
    assert_eq!(adapt(LangChain, &graph(&node(asked, &declined))).transcript, ["tool: Declined"]);
    assert!(adapt(LangChain, &graph(&node(&declined, &declined))).transcript.is_empty());
}

#[test]
fn parsed_arguments_count_only_where_none_were_streamed() {
    let output = "{'tool_calls':[{'id':'a','name':'pay','args':{'n':1}}]}";
    for (streamed, expected) in [("", &["pay({'n':1})"][..]), (r"{\'n\':1", &[])] {
        let piece =
            format!("'tool_call_chunks':[{{'index':0,'id':'a','name':'pay','args':'{streamed}'}}]");
        let run = adapt(LangChain, &graph(&[chunk("model", &piece), model_end("model", output)]));
        assert_eq!(run.pending(), expected);
    }
}

#[test]
fn each_of_two_models_has_its_own_stop() {
    let call =
        |id| format!("'tool_call_chunks':[{{'index':0,'id':'same','name':'{id}','args':'[]'}}]");
    let run = adapt(
        LangChain,
        &graph(&[
            chunk("a", &call("a")),
            chunk("b", &call("b")),
            chunk("a", "'response_metadata':{'incomplete_details':{'reason':'max_output_tokens'}}"),
            chunk("b", "'response_metadata':{'finish_reason':'tool_calls'}"),
            model_end("a", "{}"),
            model_end("b", "{}"),
        ]),
    );
    assert_eq!(run.pending(), ["b([])"]);
    assert_eq!(run.last()["metadata"]["finishReason"], "length");
}

#[test]
fn text_that_was_not_streamed_waits_for_its_redaction_and_its_call_does_not() {
    let message = |text| {
        format!(
            "{{'type':'ai','id':'1','content':'{text}','tool_calls':[{{'id':'a','name':'mail','args':{{}}}}]}}"
        )
    };
    let (raw, redacted) = (message("To a@example.com"), message("To [EMAIL]"));
    let [start, end] = node("", &raw);
    let first = [start, model_end("nostream", &raw), end];
    let run = adapt(LangChain, &graph(&[&first[..], &node(&raw, &redacted)].concat()));
    assert_eq!(run.transcript, ["mail({})", "assistant: To [EMAIL]"]);
    assert_eq!(run.pending(), ["mail({})"]);
    assert_eq!(
        adapt(LangChain, &graph(&first)).transcript,
        ["mail({})", "assistant: To a@example.com"]
    );
}

#[test]
fn a_model_that_is_not_streamed_hides_no_bad_stop() {
    let cut = "{'type':'ai','id':'1','content':'Half 555','response_metadata':{'finish_reason':'length'}}";
    let title = model_end("nostream", "{'type':'ai','id':'2','content':'Title'}");
    let [start, end] = node("", "{'type':'ai','id':'1','content':'Half [PHONE]'}");
    for inside in [&[model_end("model", cut), title][..], &[start, model_end("nostream", cut), end]]
    {
        assert_eq!(adapt(LangChain, &graph(inside)).last()["metadata"]["finishReason"], "length");
    }
}

#[test]
fn the_marks_of_tools_nodes_and_custom_events_count_too() {
    let asked = "{'type':'ai','content':'Text','tool_calls':[{'id':'a','name':'f','args':{}}]}";
    let tool = [line("tool_start", "f", "'input':{}"), line("tool_end", "f", "'output':'Secret'")];
    let mark = |line: &String| line.replacen('{', "{'metadata':{'emit-tool-calls':false},", 1);
    let mut inside = Vec::from_iter(tool.iter().chain(&node("", asked)).map(mark));
    inside.push(line("custom_event", "langsmith:hidden", ""));
    let run = adapt(LangChain, &graph(&inside));
    assert_eq!(run.transcript, ["assistant: Text"]);
    assert!(run.all("CUSTOM", "name").is_empty());
}

#[test]
fn usage_in_every_chunk_does_not_break_a_think_tag() {
    let with_usage = |text| {
        chunk("model", &format!("'content':'{text}','usage_metadata':{{'output_tokens':1}}"))
    };
    let mut inside = Vec::from([r"\n", "<think>", "Secret", "</", "think>", "Hi"].map(with_usage));
    inside.push(model_end("model", "{}"));
    assert_eq!(
        adapt(LangChain, &graph(&inside)).transcript,
        ["reasoning: Secret", "assistant: Hi"]
    );
}
