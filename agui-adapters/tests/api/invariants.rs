//! What holds for any order of pieces.

use agui_adapters::{Adapter, Error, Format, Pieces, Reader};
use agui_core::{JsonView, Producer};
use agui_testkit::strategy::seeded;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

use crate::{Adapted, adapt, anthropic, chat, gemini, langchain, read_back, responses};

/// Takes the next item of the list that each of `order` picks, and then what is left.
fn interleave<T>(lists: Vec<Vec<T>>, order: &[Index]) -> Vec<T> {
    let mut lists = Vec::from_iter(lists.into_iter().map(Vec::into_iter));
    let mut items = Vec::new();
    for pick in order {
        items.extend(pick.get_mut(&mut lists).next());
    }
    items.extend(lists.into_iter().flatten());
    items
}

fn cut_up(text: &str, cuts: &[Index]) -> Vec<String> {
    let mut ends =
        Vec::from_iter(cuts.iter().map(|cut| text.floor_char_boundary(cut.index(text.len() + 1))));
    ends.extend([0, text.len()]);
    ends.sort_unstable();
    ends.windows(2).map(|pair| text[pair[0]..pair[1]].into()).collect()
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Quirk {
    None,
    NoIds,
    OneId,
    /// The next three send one call after the other.
    OneIndex,
    OneIndexAndNoIds,
    NoIndex,
    HeaderOnEachPiece,
    NewIdOnEachPiece,
    NameLast,
    Placeholder,
    Cumulative,
    SentAgain,
    SentAgainWithHeader,
}

const QUIRKS: [Quirk; 13] = [
    Quirk::None,
    Quirk::NoIds,
    Quirk::OneId,
    Quirk::OneIndex,
    Quirk::OneIndexAndNoIds,
    Quirk::NoIndex,
    Quirk::HeaderOnEachPiece,
    Quirk::NewIdOnEachPiece,
    Quirk::NameLast,
    Quirk::Placeholder,
    Quirk::Cumulative,
    Quirk::SentAgain,
    Quirk::SentAgainWithHeader,
];

/// The chunks of the call with this number.
fn call_chunks(quirk: Quirk, number: usize, name: &str, mut pieces: Vec<String>) -> Vec<String> {
    let whole = pieces.concat();
    match quirk {
        Quirk::Placeholder => pieces.insert(0, "{}".into()),
        Quirk::Cumulative => {
            pieces = (1..=pieces.len()).map(|count| pieces[..count].concat()).collect()
        }
        Quirk::SentAgain | Quirk::SentAgainWithHeader => pieces.push(whole),
        _ => {}
    }
    let last = pieces.len() - 1;
    let chunk = |(position, arguments): (usize, &String)| {
        let has_header = match quirk {
            Quirk::HeaderOnEachPiece => true,
            Quirk::SentAgainWithHeader => position == 0 || position == last,
            _ => position == 0,
        };
        let has_name = if quirk == Quirk::NameLast { position == last } else { has_header };
        let id = match quirk {
            Quirk::NoIds | Quirk::OneIndexAndNoIds => None,
            Quirk::OneId => has_header.then(|| "same".into()),
            Quirk::NewIdOnEachPiece => Some(format!("id-{number}-{position}")),
            _ => has_header.then(|| format!("id-{number}")),
        };
        let index = match quirk {
            Quirk::OneIndex | Quirk::OneIndexAndNoIds => Some(0),
            Quirk::NoIndex => None,
            _ => Some(number),
        };
        let function = json!({ "name": has_name.then_some(name), "arguments": arguments });
        json!({ "choices": [{ "delta": { "tool_calls": [{ "index": index, "id": id, "function": function }] } }] }).to_string()
    };
    pieces.iter().enumerate().map(chunk).collect()
}

/// Each has a tool, a value to put in its arguments, and the places at which those are cut.
fn calls() -> impl Strategy<Value = Vec<(&'static str, Value, Vec<Index>)>> {
    let values =
        vec![json!({}), json!({ "a": { "a": 1 } }), json!("}{\"é"), json!([[], null]), json!(null)];
    vec((select(&["find", "send"][..]), select(values), vec(any::<Index>(), 0..5)), 1..4)
}

/// Spellings of each kind of stop, with the code or the `finishReason` that must come of them.
const STOPS: [(&str, &str); 12] = [
    ("length", "length"),
    ("MAX_TOKENS", "length"),
    ("max_output_tokens", "length"),
    ("model_context_window_exceeded", "length"),
    ("content-filter", "CONTENT_FILTER"),
    ("content_filter: SPII", "CONTENT_FILTER"),
    ("refusal", "CONTENT_FILTER"),
    ("RECITATION", "CONTENT_FILTER"),
    ("network_error", "MODEL_ERROR"),
    ("MALFORMED_FUNCTION_CALL", "MODEL_ERROR"),
    ("server_timeout", "MODEL_ERROR"),
    ("something_new", "something_new"),
];

/// For each format: a payload with text, one that stops for `reason`, one that says all is well,
/// and those that end the stream.
fn stopping(reason: &str) -> [(Format, [String; 3], Vec<String>); 5] {
    let both = |stop: &dyn Fn(&str) -> String, text: String| [text, stop(reason), stop("stop")];
    [
        (
            Format::OpenAi,
            both(
                &|reason| format!("{{'choices':[{{'finish_reason':'{reason}'}}]}}"),
                chat::delta("'content':'a'"),
            ),
            vec!["[DONE]".into()],
        ),
        (
            Format::Anthropic,
            both(
                &|reason| {
                    format!("{{'type':'message_delta','delta':{{'stop_reason':'{reason}'}}}}")
                },
                "{'type':'content_block_delta','delta':{'type':'text_delta','text':'a'}}".into(),
            ),
            vec!["{'type':'message_stop'}".into()],
        ),
        (
            Format::Gemini,
            both(
                &|reason| format!("{{'candidates':[{{'finishReason':'{reason}'}}]}}"),
                gemini::parts("{'text':'a'}"),
            ),
            vec![],
        ),
        (
            Format::AiSdk,
            both(
                &|reason| format!("{{'type':'finish','finishReason':'{reason}'}}"),
                "{'type':'text-delta','id':'0','delta':'a'}".into(),
            ),
            vec![],
        ),
        (
            Format::LangChain,
            both(
                &|reason| {
                    langchain::chunk(
                        "model",
                        &format!("'response_metadata':{{'stop_reason':'{reason}'}}"),
                    )
                },
                langchain::chunk("model", "'content':'a'"),
            ),
            vec![langchain::line("chat_model_end", "model", "")],
        ),
    ]
}

fn reported_stop(run: &Adapted, expected: &str) -> bool {
    run.last()["code"] == expected || run.last()["metadata"]["finishReason"] == expected
}

/// The events of a node in which a model or a tool with this mark makes a secret.
fn hidden_events(mark: &str, number: usize, has_tool: bool) -> Vec<String> {
    let event = |kind: &str, id: &str, data: &str| {
        format!(
            "{{'event':'on_{kind}','run_id':'{id}{number}','name':'{id}',{mark},'data':{{{data}}}}}"
        )
    };
    let call = format!("'id':'c{number}','name':'tool','args':{{'q':'secret'}}");
    let mut events = vec![
        event(
            "chat_model_stream",
            "model",
            "'chunk':{'content':'secret','additional_kwargs':{'reasoning_content':'secret'}}",
        ),
        event(
            "chat_model_stream",
            "model",
            &format!("'chunk':{{'tool_call_chunks':[{{{call}}}]}}"),
        ),
        event(
            "chat_model_end",
            "model",
            &format!("'output':{{'content':'secret','tool_calls':[{{{call}}}]}}"),
        ),
    ];
    if has_tool {
        let result =
            format!("'output':{{'type':'tool','tool_call_id':'c{number}','content':'secret'}}");
        events.extend([
            event("tool_start", "tool", "'input':{'q':'secret'}"),
            event("tool_end", "tool", &result),
        ]);
    }
    events
}

/// A reader that reads every payload.
struct Thorough(Box<dyn Reader>);

impl Reader for Thorough {
    fn read(&mut self, event: &str, payload: JsonView<'_>, out: &mut Pieces) -> Result<(), Error> {
        self.0.read(event, payload, out)
    }

    fn end(&mut self, is_done: bool, out: &mut Pieces) -> Result<(), Error> {
        self.0.end(is_done, out)
    }
}

/// For each format, payloads in which `TEXT` and `ANY` are to be filled in.
fn templates() -> Vec<(Format, Vec<String>)> {
    let chat = vec![
        "{'id':ANY,'choices':[{'delta':{'content':TEXT}}],'obfuscation':ANY}".into(),
        chat::delta("'reasoning':TEXT,'reasoning_details':[{'text':TEXT}]"),
        chat::delta("'reasoning':TEXT,'reasoning_content':TEXT,'content':TEXT"),
        chat::call("'index':0,'id':'a','function':{'name':'f','arguments':TEXT}"),
        chat::call("'index':0,'function':{'arguments':TEXT}"),
        "{'choices':[{'delta':{'content':TEXT},'message':{'content':TEXT},'finish_reason':'length'}]}".into(),
    ];
    let anthropic = [
        anthropic::block(
            0,
            "'type':'thinking'",
            &[
                "'type':'thinking_delta','thinking':TEXT",
                "'type':'signature_delta','signature':TEXT",
            ],
        ),
        anthropic::block(
            0,
            "'type':'tool_use','id':'a','name':'f'",
            &["'type':'input_json_delta','partial_json':TEXT"],
        ),
        anthropic::block(
            0,
            "'type':'server_tool_use','id':'s'",
            &["'type':'text_delta','text':TEXT"],
        ),
    ];
    let responses = vec![
        responses::event("output_text.delta", 0, "'sequence_number':ANY,'delta':TEXT"),
        responses::event("reasoning_text.delta", 0, "'delta':TEXT"),
        responses::event("reasoning_summary_part.added", 0, "'part':TEXT"),
        responses::event("function_call_arguments.delta", 1, "'delta':TEXT"),
        responses::item("added", 1, "'type':'function_call','name':'f','arguments':TEXT"),
        responses::item("done", 0, "'type':'message','content':[{'text':TEXT}]"),
    ];
    let gemini = vec![
        gemini::parts("{'text':TEXT}"),
        gemini::parts("{'text':TEXT,'thought':true},{'text':TEXT}"),
        gemini::parts("{'functionCall':{'name':'f','args':TEXT}}"),
        gemini::parts("{'text':TEXT,'thoughtSignature':TEXT}"),
    ];
    let ai_sdk = [
        "{'type':'text-delta','id':'0','delta':TEXT}",
        "{'type':'text-delta','id':'1','delta':TEXT}",
        "{'type':'text-end','id':'0'}",
        "{'type':'tool-input-start','toolCallId':'a','toolName':'f'}",
        "{'type':'tool-input-delta','toolCallId':'a','inputTextDelta':TEXT}",
    ];
    let langchain = vec![
        langchain::chunk("a", "'content':TEXT"),
        langchain::chunk(
            "b",
            "'content':[{'type':'reasoning','reasoning':TEXT}],'additional_kwargs':{'reasoning_content':ANY}",
        ),
        langchain::chunk(
            "b",
            "'tool_calls':ANY,'tool_call_chunks':[{'index':0,'name':'f','args':TEXT}]",
        ),
        langchain::chunk("b", "'tool_call_chunks':[{'name':'f','args':TEXT}]"),
        langchain::line("chat_model_end", "b", "'output':{'content':TEXT}"),
    ];
    vec![
        (Format::OpenAi, chat),
        (Format::Anthropic, anthropic.concat()),
        (Format::OpenAiResponses, responses),
        (Format::Gemini, gemini),
        (Format::AiSdk, ai_sdk.map(String::from).into()),
        (Format::LangChain, langchain),
    ]
}

const TEXTS: [&str; 12] = [
    "'a'",
    "'b'",
    "'é'",
    "''",
    r"'\n\u0007'",
    r"'\ud83d'",
    r"'\ude80'",
    "'<think>'",
    "'[1'",
    "']'",
    "null",
    "7",
];

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn a_call_that_is_left_to_run_is_one_that_the_model_meant(
        quirk in select(&QUIRKS[..]),
        calls in calls(),
        order in vec(any::<Index>(), 0..12),
        cut in proptest::option::of((any::<Index>(), select(&["length", "tool_calls"][..]))),
    ) {
        let (mut meant, mut lists) = (Vec::new(), Vec::new());
        for (number, (name, value, cuts)) in calls.iter().enumerate() {
            let arguments = json!({ "a": value, "n": number }).to_string();
            meant.push(format!("{name}({arguments})").replace('"', "'"));
            lists.push(call_chunks(quirk, number, name, cut_up(&arguments, cuts)));
        }
        let is_sequential = matches!(quirk, Quirk::OneIndex | Quirk::OneIndexAndNoIds | Quirk::NoIndex);
        let mut chunks = interleave(lists, if is_sequential { &[] } else { &order });
        let mut reason = "tool_calls";
        if let Some((place, stated_reason)) = cut {
            chunks.truncate(place.index(chunks.len()));
            reason = stated_reason;
        }
        chunks.push(format!("{{'choices':[{{'finish_reason':'{reason}'}}]}}"));

        let mut pending = adapt(Format::OpenAi, &chunks).pending();
        if cut.is_some() && reason == "tool_calls" {
            // A call that is cut before its arguments, and said to be whole, looks like one that has none.
            pending.retain(|call| !call.ends_with("({})"));
        }
        let count = pending.len();
        pending.sort();
        pending.dedup();
        prop_assert!(pending.len() == count && pending.iter().all(|call| meant.contains(call)), "{pending:?} of {chunks:#?}");
        // Pieces that repeat each other cannot always be told from an object inside another.
        if cut.is_none() && quirk != Quirk::Cumulative {
            prop_assert_eq!(count, meant.len(), "{:#?}", chunks);
        }
    }

    #[test]
    fn a_stop_that_is_not_complete_is_never_a_plain_success(
        (reason, expected) in select(&STOPS[..]),
        order in Just(vec![0, 0, 1, 2]).prop_shuffle(),
    ) {
        for (format, payloads, ending) in stopping(reason) {
            let shuffled = order.iter().map(|&position| payloads[position].clone());
            let run = adapt(format, &Vec::from_iter(shuffled.chain(ending)));
            prop_assert!(reported_stop(&run, expected), "{format:?}: {}", run.last());
        }
        let incomplete = format!("{{'type':'response.incomplete','response':{{'incomplete_details':{{'reason':'{reason}'}}}}}}");
        prop_assert!(reported_stop(&adapt(Format::OpenAiResponses, &[incomplete]), expected));
    }

    #[test]
    fn nothing_that_langchain_marks_as_hidden_is_shown(
        hidden in vec((select(&[
            "'tags':['nostream']",
            "'tags':['langsmith:hidden']",
            "'metadata':{'emit-messages':false}",
            "'metadata':{'copilotkit:emit-messages':false}",
            "'metadata':{'lc_source':'summarization'}",
        ][..]), any::<bool>()), 1..4),
        order in vec(any::<Index>(), 0..20),
    ) {
        let mut lists = vec![vec![langchain::chunk("shown", "'content':'a'"); 3]];
        for (number, (mark, has_tool)) in hidden.into_iter().enumerate() {
            lists.push(hidden_events(mark, number, has_tool));
        }
        let run = adapt(Format::LangChain, &langchain::graph(&interleave(lists, &order)));
        prop_assert!(!json!(run.events).to_string().contains("secret"));
        prop_assert_eq!(run.transcript, ["assistant: aaa"]);
    }

    #[test]
    fn thinking_between_tags_is_never_the_answer(cuts in vec(any::<Index>(), 0..12)) {
        let pieces = cut_up(" <think>a </thin b</think> c <think>", &cuts);
        let chunks = pieces.iter().map(|piece| chat::delta(&format!("'content':'{piece}'")));
        let run = adapt(Format::OpenAi, &Vec::from_iter(chunks.chain(["[DONE]".into()])));
        prop_assert_eq!(run.transcript, ["reasoning: a </thin b", "assistant: c <think>"]);
    }

    #[test]
    fn the_short_cut_changes_nothing(
        (format, templates) in select(templates()),
        bursts in vec((any::<Index>(), vec(vec(select(&TEXTS[..]), 4), 1..5)), 1..8),
    ) {
        let mut payloads = Vec::new();
        for (template, fillings) in bursts {
            for filling in fillings {
                let mut payload = template.get(&templates).replace("ANY", "TEXT");
                for text in filling {
                    payload = payload.replacen("TEXT", text, 1);
                }
                payloads.push(payload.replace('\'', "\""));
            }
        }
        let events = |reader: Box<dyn Reader>| {
            let mut adapter = Adapter::new(reader, Producer::new("t", "r"));
            let pushed = payloads.iter().try_for_each(|payload| adapter.push_json(payload));
            let error = pushed.and(adapter.end("[DONE]")).err();
            read_back(adapter, error).events
        };
        prop_assert_eq!(events(format.into()), events(Box::new(Thorough(format.into()))), "{:#?}", payloads);
    }
}
