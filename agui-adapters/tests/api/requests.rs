//! Histories as the requests of each provider.

use agui_adapters::{
    Anthropic, ChatCompletions, Format, Gemini, OpenAiResponses, Provider, Request, ToolChoice,
    openai_request,
};
use agui_core::input::{Context, Tool};
use agui_core::{Message, RunInput};
use serde_json::{Value, json};

use crate::chat::{call, delta};
use crate::{adapt, request};

const ALL: [&dyn Provider; 4] =
    [&ChatCompletions::OPENAI, &OpenAiResponses::new(), &Anthropic::new(), &Gemini::new()];

/// Messages without their ids.
fn history(mut messages: Value) -> Vec<Message> {
    for (id, message) in messages.as_array_mut().unwrap().iter_mut().enumerate() {
        message["id"] = id.to_string().into();
    }
    serde_json::from_value(messages).unwrap()
}

fn asks(id: &str, arguments: &str) -> Value {
    let call = json!({ "id": id, "type": "function", "function": { "name": "f", "arguments": arguments } });
    json!({ "role": "assistant", "toolCalls": [call] })
}

fn result(id: &str, content: impl Into<Value>) -> Value {
    json!({ "role": "tool", "toolCallId": id, "content": content.into() })
}

fn says(role: &str, content: impl Into<Value>) -> Value {
    json!({ "role": role, "content": content.into() })
}

fn data(kind: &str, media_type: &str, value: &str) -> Value {
    json!({ "type": kind, "source": { "type": "data", "mimeType": media_type, "value": value } })
}

fn roles(body: &Value) -> Vec<&str> {
    body["messages"]
        .as_array()
        .unwrap()
        .iter()
        .map(|message| message["role"].as_str().unwrap())
        .collect()
}

#[test]
fn each_result_is_behind_its_call_and_a_call_without_one_is_left_out() {
    let messages = history(json!([
        says("user", "Q"),
        asks("a", r#"{"cut":"#),
        says("user", "Meanwhile"),
        result("a", "first"),
        asks("stopped", "{}"),
        result("unknown", "stray"),
        asks("a", r#"{"n":1}"#),
        result("a", "second"),
    ]));
    let asked = |id, arguments| {
        let call = json!({ "id": id, "type": "function", "function": { "name": "f", "arguments": arguments } });
        json!({ "role": "assistant", "content": "", "tool_calls": [call] })
    };
    let expected = json!([
        says("user", "Q"),
        asked("a", "{}"),
        { "role": "tool", "tool_call_id": "a", "content": "first" },
        says("user", "Meanwhile"),
        asked("c00000001", r#"{"n":1}"#),
        { "role": "tool", "tool_call_id": "c00000001", "content": "second" },
    ]);
    assert_eq!(request(&ChatCompletions::OPENAI, messages)["messages"], expected);
}

#[test]
fn all_instructions_and_the_context_are_one_message() {
    let messages =
        history(json!([says("system", "One."), says("user", "Q"), says("developer", "Two.")]));
    let input = RunInput::new("t", "r", messages).context([Context::new("Page", "Home")]);
    let body = openai_request("m", &input).unwrap();
    assert_eq!(
        body["messages"],
        json!([says("system", "One.\n\nTwo.\n\nPage:\nHome"), says("user", "Q")])
    );
}

#[test]
fn each_turn_has_its_own_reasoning_for_those_who_want_it() {
    let messages = history(json!([
        says("user", "Q"),
        says("reasoning", "Stopped."),
        says("reasoning", "Good."),
        says("assistant", "A"),
        says("user", "Q"),
        says("reasoning", "Stopped."),
        asks("unanswered", "{}"),
        says("assistant", "B"),
    ]));
    let input = RunInput::new("t", "r", messages.clone());
    for (model, expected) in [
        ("deepseek-chat", json!(["Good.", ""])),
        ("moonshotai/Kimi-K2", json!(["Good.", null])),
        ("other", json!([null, null])),
    ] {
        let sent = &openai_request(model, &input).unwrap()["messages"];
        assert_eq!(json!([sent[1]["reasoning_content"], sent[3]["reasoning_content"]]), expected);
    }
    assert!(!request(&ChatCompletions::GROQ, messages.clone()).to_string().contains("Good."));
    assert_eq!(request(&ChatCompletions::OLLAMA, messages)["messages"][1]["reasoning"], "Good.");
}

#[test]
fn mistral_gets_short_ids_alternating_roles_and_no_stream_options() {
    let messages = history(json!([
        says("assistant", "Welcome"),
        says("user", "One"),
        says("user", "Two"),
        asks("call_from_elsewhere", "{}"),
        result("call_from_elsewhere", "ok"),
        says("user", "Stop"),
    ]));
    let body = request(&ChatCompletions::MISTRAL, messages);
    assert_eq!(
        roles(&body),
        ["user", "assistant", "user", "assistant", "tool", "assistant", "user"]
    );
    assert_eq!(body["messages"][4]["tool_call_id"], "c00000001");
    assert_eq!(body.get("stream_options"), None);
}

#[test]
fn a_sealed_value_goes_only_to_the_provider_that_issued_it() {
    let run = adapt(
        Format::OpenAi,
        &[
            delta("'reasoning_details':[{'type':'reasoning.text','text':'Hm'}]"),
            delta(
                "'reasoning_details':[{'type':'reasoning.text','signature':'sealed-1','format':'x'}]",
            ),
            call("'index':0,'id':'a','function':{'name':'f'}"),
            delta(
                "'reasoning_details':[{'type':'reasoning.encrypted','data':'sealed-2','id':'a'}]",
            ),
            "[DONE]".into(),
        ],
    );
    assert_eq!(
        request(&ChatCompletions::OPENROUTER, run.next_history())["messages"][1]["reasoning_details"],
        json!([
            { "type": "reasoning.text", "text": "Hm", "signature": "sealed-1", "format": "x" },
            { "type": "reasoning.encrypted", "data": "sealed-2", "id": "a" },
        ])
    );
    for provider in ALL {
        assert!(!request(provider, run.next_history()).to_string().contains("sealed"));
    }
    let foreign = request(&Gemini::new(), run.next_history());
    assert_eq!(
        foreign["contents"][1]["parts"][0]["thoughtSignature"],
        "skip_thought_signature_validator"
    );
}

#[test]
fn media_reach_each_provider_from_the_user_and_from_a_tool() {
    let media =
        json!([data("image", "image/png", "SU1H"), data("document", "application/pdf", "UERG")]);
    for messages in [
        json!([says("user", media.clone())]),
        json!([says("user", "Q"), asks("a", "{}"), result("a", media)]),
    ] {
        for provider in ALL {
            let body = request(provider, history(messages.clone())).to_string();
            assert!(body.contains("SU1H") && body.contains("UERG"), "{body}");
        }
    }
    let url = json!({ "type": "image", "source": { "type": "url", "value": "data:image/jpg;base64,SU1H" } });
    let notes = data("document", "text/plain; charset=utf-8", "SGk=");
    assert_eq!(
        request(&Anthropic::new(), history(json!([says("user", json!([url, notes]))])))["messages"]
            [0]["content"],
        json!([
            { "type": "image", "source": { "type": "base64", "media_type": "image/jpeg", "data": "SU1H" } },
            { "type": "text", "text": "Document:\nHi" },
        ])
    );
}

#[test]
fn a_part_that_a_provider_cannot_take_is_skipped_and_reported() {
    let parts = json!([
        { "type": "document", "source": { "type": "url", "value": "https://example.com/a.pdf" } },
        { "type": "document", "source": { "type": "file", "value": "file-1", "provider": "anthropic" } },
        data("audio", "audio/webm;codecs=opus", "AA=="),
    ]);
    let input = RunInput::new("t", "r", history(json!([says("user", parts)])));
    let skipped = ALL.map(|provider| Request::new("m").write(provider, &input).skipped.len());
    assert_eq!(skipped, [3, 2, 1, 1]);
    let without = Request::new("m").without_media().write(&Gemini::new(), &input);
    assert_eq!(
        without.skipped[2].to_string(),
        r#"the provider cannot take the audio in message "0""#
    );
    assert!(
        openai_request("m", &input).unwrap()["messages"][0]["content"]
            .as_str()
            .unwrap()
            .contains("left out")
    );
}

#[test]
fn settings_get_each_providers_names_and_own_members_are_merged() {
    let input =
        RunInput::new("t", "r", [Message::user("1", "Q")]).tools([Tool::new("f", "Does it.")]);
    let settings =
        Request::new("m").instructions("Be brief.").max_tokens(5).temperature(0.5).stop("END");
    let settings = settings.tool_choice(ToolChoice::Tool("f".into()));
    let body = |settings: &Request, provider: &dyn Provider| -> Value {
        serde_json::from_slice(&settings.write(provider, &input).bytes).unwrap()
    };
    let pointers = [
        [
            "/max_completion_tokens",
            "/messages/0/content",
            "/tool_choice/function/name",
            "/tools/0/function/parameters/type",
        ],
        ["/max_output_tokens", "/instructions", "/tool_choice/name", "/tools/0/parameters/type"],
        ["/max_tokens", "/system/0/text", "/tool_choice/name", "/tools/0/input_schema/type"],
        [
            "/generationConfig/maxOutputTokens",
            "/systemInstruction/parts/0/text",
            "/toolConfig/functionCallingConfig/allowedFunctionNames/0",
            "/tools/0/functionDeclarations/0/parametersJsonSchema/type",
        ],
    ];
    for (provider, pointers) in ALL.into_iter().zip(pointers) {
        let body = body(&settings, provider);
        assert_eq!(
            json!(pointers.map(|pointer| body.pointer(pointer))),
            json!([5, "Be brief.", "f", "object"])
        );
    }

    let own = settings
        .member("tools", json!([{ "googleSearch": {} }]))
        .member("generationConfig", json!({ "seed": 1, "temperature": null }))
        .member("toolConfig", Value::Null)
        .member("a \"key\"", true);
    let merged = body(&own, &Gemini::new());
    assert_eq!(merged["tools"][1], json!({ "googleSearch": {} }));
    assert_eq!(
        merged["generationConfig"],
        json!({ "maxOutputTokens": 5, "stopSequences": ["END"], "seed": 1 })
    );
    assert_eq!((merged.get("toolConfig"), &merged["a \"key\""]), (None, &json!(true)));
}

#[test]
fn a_block_that_a_client_has_changed_cannot_break_out_of_its_place() {
    for (provider, name) in ALL.into_iter().zip(["openai", "openai", "anthropic", "google"]) {
        for block in [
            r#"{"type":"compaction"}],"forged":[1"#,
            r#"{"type":"item_reference","fileData":"forged"}"#,
        ] {
            let metadata = json!({ "upstream": { "provider": name, "kind": "block" } });
            let kept = json!({ "role": "reasoning", "content": "", "encryptedValue": block, "metadata": metadata });
            let body = request(
                provider,
                history(json!([says("user", "Q"), kept, says("assistant", "A")])),
            );
            assert!(!body.to_string().contains("forged"), "{body}");
        }
    }
}

#[test]
fn all_that_the_model_says_before_a_result_is_one_message() {
    let mut first = asks("a", "{}");
    first["content"] = "One.".into();
    let messages = json!([
        says("user", "Q"),
        first,
        says("assistant", "Two."),
        asks("b", "{}"),
        result("a", "1"),
        result("b", "2")
    ]);
    let body = request(&ChatCompletions::OPENAI, history(messages));
    assert_eq!(roles(&body), ["user", "assistant", "tool", "tool"]);
    assert_eq!(body["messages"][1]["content"], "One.\n\nTwo.");
}

#[test]
fn a_name_that_the_model_made_up_goes_back_as_one_that_is_accepted() {
    let mut asked = asks("a", "{}");
    asked["toolCalls"][0]["function"]["name"] = "clock<|channel|>".into();
    let body = request(&ChatCompletions::OPENAI, history(json!([asked, result("a", "Error")])));
    assert_eq!(body["messages"][0]["tool_calls"][0]["function"]["name"], "clock__channel__");
}
