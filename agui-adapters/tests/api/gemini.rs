use agui_adapters::Format::Gemini as Chunks;
use agui_adapters::{ChatCompletions, Gemini};
use serde_json::json;

use crate::{adapt, check_damage, request};

pub fn parts(parts: &str) -> String {
    format!(
        "{{'candidates':[{{'content':{{'parts':[{parts}]}}}}],'usageMetadata':{{'promptTokenCount':1}}}}"
    )
}

const STOP: &str = "{'candidates':[{'finishReason':'STOP'}],'modelVersion':'m','usageMetadata':{'promptTokenCount':9,'cachedContentTokenCount':4,'candidatesTokenCount':1,'thoughtsTokenCount':2,'totalTokenCount':12}}";

#[test]
fn calls_without_ids_stay_apart_and_only_the_first_is_signed() {
    let call = "'functionCall':{'name':'roll','args':{'sides':6}}";
    let chunks = [
        parts("{'text':'Hm','thought':true}"),
        parts(&format!("{{{call},'thoughtSignature':'sig'}},{{{call}}}")),
        STOP.into(),
    ];
    let run = adapt(Chunks, &chunks);
    assert_eq!(run.transcript, ["reasoning: Hm", "roll({'sides':6})", "roll({'sides':6})"]);
    assert_eq!(
        run.last()["usage"],
        json!([{ "provider": "google", "model": "m", "inputTokens": 9, "outputTokens": 3, "totalTokens": 12, "reasoningTokens": 2, "cachedInputTokens": 4 }])
    );
    check_damage(Chunks, &chunks);

    let sent = &request(&Gemini::new(), run.next_history())["contents"];
    let [first, second] = &sent[1]["parts"].as_array().unwrap()[..] else { panic!("{sent}") };
    assert_eq!((&first["thoughtSignature"], second.get("thoughtSignature")), (&json!("sig"), None));
    assert_eq!(
        sent[2]["parts"][1]["functionResponse"],
        json!({ "id": second["functionCall"]["id"], "name": "roll", "response": { "output": "ok" } })
    );
    let compatible = request(&ChatCompletions::GEMINI, run.next_history());
    assert_eq!(
        compatible["messages"][1]["tool_calls"][0]["extra_content"]["google"]["thought_signature"],
        "sig"
    );
}

#[test]
fn a_signature_on_empty_text_goes_back_with_the_answer_and_stop_may_come_twice() {
    let chunks = [
        parts("{'text':'One'}"),
        STOP.into(),
        parts("{'text':' two'},{'text':'','thoughtSignature':'sig'}"),
        STOP.into(),
    ];
    let run = adapt(Chunks, &chunks);
    assert_eq!(run.messages.len(), 1);
    let sent = request(&Gemini::new(), run.next_history());
    assert_eq!(
        sent["contents"][1]["parts"],
        json!([{ "text": "One two", "thoughtSignature": "sig" }])
    );
}

#[test]
fn streamed_arguments_are_run_only_once_they_are_whole() {
    let more = |values: &str| {
        parts(&format!("{{'functionCall':{{'partialArgs':[{values}],'willContinue':true}}}}"))
    };
    let mut chunks = vec![
        parts("{'functionCall':{'name':'go','willContinue':true}}"),
        more("{'jsonPath':'$.stops[0].city','stringValue':'Ro'}"),
        more(
            "{'jsonPath':'$.stops[0].city','stringValue':'me'},{'jsonPath':'$.stops[1]','numberValue':2}",
        ),
        STOP.into(),
    ];
    assert!(adapt(Chunks, &chunks).pending().is_empty());
    chunks.insert(3, parts("{'functionCall':{}}"));
    assert_eq!(adapt(Chunks, &chunks).pending(), ["go({'stops':[{'city':'Rome'},2]})"]);
}

#[test]
fn its_own_tools_sources_and_images_are_activities() {
    let code = "{'executableCode':{'code':'1+1'},'thoughtSignature':'sig'}";
    let grounded = "{'candidates':[{'groundingMetadata':{'groundingChunks':[{'web':{'uri':'https://example.com'}}]}}]}";
    let image = "'inlineData':{'mimeType':'image/png','data':'AA=='}";
    let run = adapt(
        Chunks,
        &[
            parts(&format!("{code},{{'codeExecutionResult':{{'output':'2'}}}},{{'text':'Two'}}")),
            parts(&format!("{{{image},'thought':true}},{{{image}}}")),
            grounded.into(),
            grounded.into(),
            STOP.into(),
        ],
    );
    assert_eq!(
        run.activities(),
        [
            json!({ "name": "code_execution", "status": "done", "input": "1+1", "output": "2" }),
            json!({ "type": "file", "mediaType": "image/png", "url": "data:image/png;base64,AA==" }),
            json!({ "type": "source-url", "url": "https://example.com" }),
        ]
    );
    let sent = request(&Gemini::new(), run.next_history());
    assert_eq!(
        sent["contents"][1]["parts"][0],
        json!({ "executableCode": { "code": "1+1" }, "thoughtSignature": "sig" })
    );
}

#[test]
fn a_blocked_prompt_and_any_other_reason_are_errors() {
    let blocked = adapt(Chunks, &["{'promptFeedback':{'blockReason':'OTHER'}}"]);
    assert_eq!(blocked.last()["code"], "CONTENT_FILTER");
    let other = adapt(Chunks, &["{'candidates':[{'finishReason':'NOVEL'}]}"]);
    assert_eq!(
        [&other.last()["code"], &other.last()["metadata"]["finishReason"]],
        ["MODEL_ERROR", "NOVEL"]
    );
}
