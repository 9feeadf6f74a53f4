//! Known answers that others wrote, from the folder that `AGUI_OUTSIDE_DATA` names.

use std::path::PathBuf;

use agui_core::{Ending, Message};
use agui_schema::{Level, PartialJson, Registry, protocol};
use agui_server::{Endpoint, Resumable};
use agui_testkit::strategy;
use axum::body::Body;
use axum::http::Request;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

fn folder() -> PathBuf {
    std::env::var_os("AGUI_OUTSIDE_DATA").expect("AGUI_OUTSIDE_DATA names the folder").into()
}

fn read(path: &str) -> Vec<Value> {
    let mut text = std::fs::read_to_string(folder().join(path)).unwrap().replace(r"\\", r"\u005c");
    // JavaScript can show half a surrogate pair at the end of a string. Rust cannot, and waits.
    for high in 0xd83c..=0xd83e {
        text = text.replace(&format!(r#"\u{high:x}""#), "\"");
    }
    serde_json::Deserializer::from_str(&text).into_iter().map(Result::unwrap).collect()
}

#[test]
fn our_events_pass_the_official_schema_and_our_schema_agrees_with_it() {
    let official = jsonschema::validator_for(&read("ag-ui-1.0.schema.json")[0]).unwrap();
    let ours = jsonschema::validator_for(&protocol::ag_ui()).unwrap();
    let kinds = std::cell::RefCell::new(std::collections::HashSet::new());
    let junk = select(vec![json!(null), json!(1.5), json!("x"), json!([]), json!({}), json!(true)]);
    proptest!(strategy::seeded(3000), |(event in strategy::event(), key in any::<Index>(), junk in junk)| {
        kinds.borrow_mut().insert(event.kind());
        let mut event = json!(event);
        prop_assert!(official.is_valid(&event));
        let members = event.as_object_mut().unwrap();
        let key = key.index(members.len());
        *members.values_mut().nth(key).unwrap() = junk;
        prop_assert_eq!(ours.is_valid(&event), official.is_valid(&event), "{}", event);
    });
    assert_eq!(kinds.borrow().len(), 31);
}

#[test]
fn partial_values_agree_with_stream_object_but_for_unfinished_numbers_and_literals() {
    for name in ["table", "table_by_char", "table_pretty_ascii"] {
        let (mut json, mut text) = (PartialJson::new(), String::new());
        for step in read(&format!("stream-object/{name}.jsonl")) {
            text += step["delta"].as_str().unwrap();
            json.push(step["delta"].as_str().unwrap()).unwrap();
            let mut theirs = step["partial"].clone();
            if json.value() != Some(&theirs) {
                let last_row = theirs["rows"].as_array_mut().unwrap().last_mut().unwrap();
                let held_back = last_row.as_array_mut().unwrap().pop().unwrap();
                assert!(
                    !held_back.is_string() && json.value() == Some(&theirs),
                    "{name}, after {text}"
                );
            }
        }
        json.finish().unwrap();
    }
}

#[test]
fn most_of_a_small_models_outputs_end_as_components_with_only_what_it_wrote() {
    let mut registry = Registry::new();
    for (name, schema) in read("model-output/schemas.json")[0].as_object().unwrap() {
        registry.register(name, schema.clone()).unwrap();
    }
    let render = |output: &Value| {
        let mut stream = registry.stream("m");
        for delta in output["deltas"].as_array().unwrap().iter() {
            _ = stream.push(delta.as_str().unwrap());
        }
        let rendered = stream.finish().0;
        assert_eq!(rendered.level == Level::Valid, output["valid"] == true);
        if let Some(component) = &rendered.component {
            let deltas = output["deltas"].as_array().unwrap().iter();
            let text = String::from_iter(deltas.filter_map(Value::as_str));
            assert_written_in_order(component, &text);
        }
        rendered.level
    };
    let levels: Vec<_> = read("model-output/outputs.jsonl").iter().map(render).collect();
    let [valid, repaired, text, raw] = [Level::Valid, Level::Repaired, Level::Text, Level::Raw]
        .map(|level| levels.iter().filter(|&&got| got == level).count());
    println!("{valid} valid, {repaired} repaired, {text} text, {raw} raw");
    assert!((valid + repaired) * 100 >= levels.len() * 70 && raw * 100 <= levels.len());
}

/// Checks that `text` has each key and each scalar of `value`, and the items of a list in their order.
/// Returns the offset by which all of them have come.
fn assert_written_in_order(value: &Value, text: &str) -> usize {
    let end_of = |wanted: &str| {
        text.find(wanted).unwrap_or_else(|| panic!("{wanted:?} is not in {text:?}")) + wanted.len()
    };
    match value {
        Value::Array(items) => {
            items.iter().fold(0, |at, item| at + assert_written_in_order(item, &text[at..]))
        }
        Value::Object(members) => {
            let ends = members.iter().map(|(key, member)| {
                let at = end_of(key);
                at + assert_written_in_order(member, &text[at..])
            });
            ends.max().unwrap_or(0)
        }
        // White space and what is not ASCII may have been escaped.
        Value::String(string) => {
            let words = string.split(|character: char| !character.is_ascii_alphanumeric());
            words.fold(0, |at, word| at + text[at..].find(word).expect(word) + word.len())
        }
        other => end_of(&other.to_string()),
    }
}

#[tokio::test]
async fn a_run_that_the_first_release_stored_in_redis_opens_whole() {
    let stored = &read("stored/redis-v1.json")[0];
    let redis = agui_interop::Redis::start(&[]).await;
    let mut client = redis.client();
    for command in stored["commands"].as_array().unwrap() {
        let words: Vec<String> = serde_json::from_value(command.clone()).unwrap();
        redis::cmd(&words[0]).arg(&words[1..]).exec(&mut client).unwrap();
    }
    let endpoint = Endpoint::new(|_, _| async { Ok(()) }).resumable(Resumable::redis(client));
    let url = format!("/?resume={}", stored["token"].as_str().unwrap());
    let response = endpoint.respond(Request::get(url).body(String::new()).unwrap()).await;
    let body = axum::body::to_bytes(Body::new(response.into_body()), usize::MAX).await.unwrap();
    assert_eq!(body, std::fs::read_to_string(folder().join("stored/redis-v1.sse")).unwrap());
}

#[tokio::test]
async fn the_database_of_the_first_chat_example_opens_whole() {
    let copy = tempfile::tempdir().unwrap();
    let file = copy.path().join("chat.sqlite");
    std::fs::write(&file, std::fs::read(folder().join("stored/chat.sqlite")).unwrap()).unwrap();
    let store = agui_server::threads::Sqlite::open(&file).await.unwrap();
    let rows =
        agui_server::sqlx::query_as("SELECT id, title, json FROM threads ORDER BY rowid DESC");
    let rows: Vec<(String, String, String)> = rows.fetch_all(store.pool()).await.unwrap();

    // The second start finds it upgraded.
    drop(agui_interop::spawn_server(&mut agui_interop::chat(&file)).await);
    let (_server, url) = agui_interop::spawn_server(&mut agui_interop::chat(&file)).await;
    let get = async |path: &str| -> Value {
        let response = reqwest::get(format!("{url}threads{path}")).await.unwrap();
        serde_json::from_str(&response.text().await.unwrap()).unwrap()
    };
    let listed = get("").await;
    assert_eq!(listed.as_array().unwrap().len(), rows.len());
    for ((id, title, json), listed) in rows.iter().zip(listed.as_array().unwrap()) {
        assert_eq!([&listed["id"], &listed["title"]], [id, title]);
        let (old, new) =
            (serde_json::from_str::<Value>(json).unwrap(), get(&format!("/{id}")).await);
        let saved = new["messages"].as_array().unwrap();
        assert_eq!(
            Value::from_iter(saved.iter().map(|saved| saved["message"].clone())),
            old["messages"]
        );
        for saved in saved {
            assert_eq!(
                saved["status"] == "aborted",
                saved["message"]["metadata"]["stopped"] == true
            );
        }
        assert_eq!(new["interrupts"], *old.get("interrupts").unwrap_or(&json!([])));
        assert_eq!(new["runs"][0]["error"]["message"], old["error"]["message"]);
    }

    let asked = get("/email").await["interrupts"][0]["id"].as_str().unwrap().to_owned();
    let input = agui_core::RunInput::new("email", "r", []);
    let mut thread = agui_client::Client::new(url + "agent").unwrap().thread_from(input);
    let approved = thread.resume([agui_core::input::Resume::approval(asked, true)]).await.unwrap();
    assert!(approved.finish().await.ending.is_success());
    assert_eq!(thread.conversation().messages().last().unwrap().text(), "Sent.");
}

/// The text of the agent's answer, and each call's id, name, arguments and result.
fn gist_of(conversation: &agui_core::Conversation) -> (String, Vec<Value>) {
    let messages = conversation.messages();
    // With no input, what was streamed stands before the history that a later snapshot adds.
    let mut stretches = messages.split(|message| matches!(message, Message::User(_)));
    let (streamed, added) = (stretches.next().unwrap(), stretches.next_back().unwrap_or_default());
    let answer = [streamed, added].concat();
    let text_of = |messages: &[Message]| -> String {
        let texts = messages.iter().filter(|message| matches!(message, Message::Assistant(_)));
        texts.map(Message::text).collect()
    };
    let text = if text_of(streamed).is_empty() { text_of(added) } else { text_of(streamed) };
    let calls = answer.iter().flat_map(Message::tool_calls).map(|call| {
        let is_result = |message: &&Message| matches!(message, Message::Tool(result) if result.tool_call_id == call.id);
        let result = answer.iter().find(is_result).map(Message::text);
        let result = result.map(|text| match serde_json::from_str(&text) {
            Ok(structure @ (Value::Object(_) | Value::Array(_))) => structure,
            _ => text.into(),
        });
        match call.function.parse_arguments::<Value>() {
            Ok(arguments) => json!([call.id, call.function.name, arguments, result]),
            Err(_) => json!([call.id, call.function.name, "cut off"]),
        }
    });
    (text, calls.collect())
}

#[tokio::test]
async fn the_ai_sdk_builds_the_same_text_and_calls_from_each_recording() {
    let (mut files, mut converted) = (Vec::new(), String::new());
    for framework in std::fs::read_dir(folder().join("recordings/ag-ui")).unwrap().flatten() {
        let entries = std::fs::read_dir(framework.path()).into_iter().flatten().flatten();
        for file in entries
            .map(|entry| entry.path())
            .filter(|file| file.extension() == Some("sse".as_ref()))
        {
            let output =
                agui_interop::built("agui").args(["convert", "--to", "ai-sdk"]).arg(&file).output();
            converted +=
                &format!("{}\n", json!(String::from_utf8(output.await.unwrap().stdout).unwrap()));
            files.push(file);
        }
    }
    let read = agui_interop::node(&["front-ends/read-ui-stream.mjs"], &converted).await;
    assert!(files.len() > 30 && read.len() == files.len());
    for (file, read) in files.iter().zip(read) {
        let mut run = agui_sse::RunDecoder::new();
        run.push(&std::fs::read(file).unwrap());
        let ours = run.finish();
        let parts = read["parts"].as_array().unwrap();
        let texts = parts.iter().filter(|part| part["type"] == "text");
        let calls = parts.iter().filter_map(|part| {
            let name = part["type"].as_str()?.strip_prefix("tool-")?;
            if part["state"] == "input-streaming" || part["input"].is_string() {
                return Some(json!([part["toolCallId"], name, "cut off"]));
            }
            Some(json!([
                part["toolCallId"],
                name,
                part["input"],
                part.get("output").or(part.get("errorText"))
            ]))
        });
        let theirs = (texts.filter_map(|part| part["text"].as_str()).collect(), calls.collect());
        assert_eq!(theirs, gist_of(&ours.conversation), "{file:?}");
        let has_failed =
            matches!(ours.ending, Ending::Failed(_) | Ending::Rejected(_) | Ending::Truncated);
        assert_eq!(
            read["errors"].as_array().unwrap().len(),
            usize::from(has_failed),
            "{file:?}: {read}"
        );
    }
}
