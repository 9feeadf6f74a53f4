use agui_adapters::Format::LangChain;
use serde_json::json;

use crate::{adapt, check_damage};

/// The runnable's name is its id up to the first `#`. Those called `node` are graph nodes.
fn line(event: &str, id: &str, data: &str) -> String {
    let name = id.split('#').next().unwrap();
    let tags = if name == "node" { "graph:step:1" } else { name };
    format!(
        "{{'data':{{{data}}},'event':'on_{event}','run_id':'{id}','name':'{name}','tags':['{tags}']}}"
    )
}

fn chunk(id: &str, members: &str) -> String {
    line(
        "chat_model_stream",
        id,
        &format!("'chunk':{{'type':'constructor','kwargs':{{{members}}}}}"),
    )
}

fn graph(inside: &[String]) -> Vec<String> {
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
