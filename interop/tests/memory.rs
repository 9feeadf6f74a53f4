//! The JSON that takes the most memory, in a process with 512 MiB of address space.

use agui_core::{Consumer, Ending, Event, Limits, Rule};
use agui_server::{AgentError, Endpoint, Run};
use axum::body::{Body, to_bytes};
use axum::http::{Request, StatusCode};
use serde_json::Value;

/// Runs the test again for each shape, in a capped process. In that process it returns the shape.
/// Each has its own, since an allocator keeps small blocks that have been freed.
fn shape_when_capped(test: &str) -> Option<String> {
    if let Ok(shape) = std::env::var("SHAPE") {
        return Some(shape);
    }
    let nested = format!("{}0{}", r#"{"":"#.repeat(100), "}".repeat(100));
    for shape in [&nested, "0", "[0]", r#"{"id":7,"name":"a row","done":true}"#] {
        let output = std::process::Command::new("sh")
            .args(["-c", r#"ulimit -v 524288; exec "$0" --nocapture --exact "$1" 2>&1"#])
            .arg(std::env::current_exe().unwrap())
            .arg(test)
            // glibc otherwise reserves 64 MiB for each thread, which it never uses.
            .envs([("SHAPE", shape), ("MALLOC_ARENA_MAX", "1")])
            .output()
            .unwrap();
        let said = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success() && said.contains("1 passed"), "{said}");
    }
    None
}

/// An object of about `size` bytes, with a list of `element`s.
fn document(element: &str, size: usize) -> String {
    format!(r#"{{"n":0,"list":[{}]}}"#, vec![element; size / (element.len() + 1)].join(","))
}

/// Looks at the state in one way, chosen by the run's id.
async fn agent(input: agui_core::RunInput, run: Run) -> Result<(), AgentError> {
    match input.run_id.as_str() {
        "index" => assert_eq!(input.state.as_ref().unwrap()["n"], 0),
        "parse" => assert_eq!(run.state::<Value>()?["n"], 0),
        "update" => run.update_state(|state| state["n"] = 1.into()).await?,
        "typed" => run.update_state_as(|state: &mut Value| state["n"] = 1.into()).await?,
        _ => run.set_state_at("/n", 1).await?,
    }
    run.say(format!("{} messages", input.messages.len())).await
}

#[tokio::test]
async fn no_request_takes_a_server_past_the_cap() {
    let Some(element) = shape_when_capped("memory::no_request_takes_a_server_past_the_cap") else {
        return;
    };
    let endpoint = Endpoint::new(agent).on_finish(async |_| ());
    let Limits { state_size, conversation_size, .. } = Limits::default();
    let sample: agui_core::Json = document(&element, 1 << 20).parse().unwrap();
    let size_for = |weight: usize| (weight / (sample.tree_size() + (1 << 20)) * 1000) << 10;
    let heaviest = conversation_size + conversation_size / 8;
    for (size, status) in [
        (size_for(state_size), StatusCode::OK),
        (size_for(heaviest), StatusCode::OK),
        (size_for(heaviest) * 3 / 2, StatusCode::PAYLOAD_TOO_LARGE),
    ] {
        let state = document(&element, size);
        for way in ["index", "parse", "update", "typed", "path"] {
            println!("{way}, on {size} bytes of {element:.20}");
            let body =
                format!(r#"{{"threadId":"t","runId":"{way}","messages":[],"state":{state}}}"#);
            let request = Request::post("/").header("content-type", "application/json");
            let response = endpoint.respond(request.body(body).unwrap()).await;
            assert_eq!(response.status(), status, "{size} bytes of {element:.20}");
            to_bytes(Body::new(response.into_body()), usize::MAX).await.unwrap();
        }
    }
}

#[test]
fn no_stream_takes_a_client_past_the_cap() {
    let Some(element) = shape_when_capped("memory::no_stream_takes_a_client_past_the_cap") else {
        return;
    };
    let (content, mut consumer) = (document(&element, 1_000_000), Consumer::new());
    consumer.push(Event::run_started("t", "r"));
    for id in 0..40 {
        consumer.push_json(&format!(
                r#"{{"type":"ACTIVITY_SNAPSHOT","messageId":"{id}","activityType":"a","content":{content}}}"#
            ));
        while let Ok(Some(update)) = consumer.next_update() {
            if let Event::ActivitySnapshot(snapshot) = update.event {
                assert_eq!(snapshot.content["n"], 0);
            }
        }
    }
    let Ending::Rejected(violation) = consumer.finish().ending else { panic!("it was accepted") };
    assert_eq!(violation.rule(), Rule::ConversationTooLarge);
}
