//! The conformance kit on our own implementations, on others, and behind nginx.

use std::time::Duration;

use agui_server::Endpoint;
use axum::Router;
use serde_json::Value;
use tokio::process::Command;

use crate::nginx::Nginx;
use crate::{built, serve, spawn_server};

async fn agui(arguments: &[&str]) -> (bool, Value) {
    let output = built("agui")
        .arg(arguments[0])
        .args(["--format", "json"])
        .args(&arguments[1..])
        .output()
        .await
        .unwrap();
    (output.status.success(), serde_json::from_slice(&output.stdout).unwrap())
}

async fn passes(arguments: &[&str]) -> Vec<Value> {
    let (is_success, report) = agui(arguments).await;
    let cases = report["cases"].as_array().unwrap();
    let is_bad = |case: &&Value| case["status"] != "passed" && case["status"] != "known-failure";
    assert!(is_success, "{:#?}", Vec::from_iter(cases.iter().filter(is_bad)));
    cases.clone()
}

async fn broken_rules(arguments: &[&str]) -> Vec<Value> {
    let (_, report) = agui(&[&["check"], arguments].concat()).await;
    report["findings"].as_array().unwrap().iter().map(|finding| finding["rule"].clone()).collect()
}

#[tokio::test]
async fn our_client_and_parser_pass_everything() {
    for (suite, glue) in
        [("test-client", "examples/client_glue"), ("test-parser", "examples/parser_glue")]
    {
        passes(&[
            suite,
            "--jobs",
            "16",
            "--",
            built(glue).as_std().get_program().to_str().unwrap(),
        ])
        .await;
    }
}

#[tokio::test]
async fn the_official_client_calls_a_truncated_run_a_success() {
    let glue = "../agui-testkit/glue/ag-ui-client.mjs";
    let cases =
        passes(&["test-client", "--known-failures", "known/ag-ui-client.txt", "--", "node", glue])
            .await;
    let truncated = cases.iter().find(|case| case["name"] == "run-truncated-in-message").unwrap();
    assert_eq!(truncated["faults"][0], r#"outcome: expected "truncated", got "completed""#);
}

#[tokio::test]
async fn eventsource_parser_passes() {
    let glue = "../agui-testkit/glue/eventsource-parser.mjs";
    passes(&["test-parser", "--", "node", glue]).await;
}

#[tokio::test]
async fn the_python_glue_joins_both_suites() {
    let glue = "../agui-testkit/glue/httpx_sse_parser.py";
    passes(&["test-parser", "--known-failures", "known/httpx-sse.txt", "--", "python", glue]).await;
    let glue = "../agui-testkit/glue/python_client.py";
    assert!(
        !passes(&["test-client", "--filter", "frame-comments", "--", "python", glue])
            .await
            .is_empty()
    );
}

#[tokio::test]
async fn a_client_without_accept_fails_one_case() {
    // It reads any stream as a success, so it gets only cases that are one.
    let client = r#"
        const { url, input } = JSON.parse(require("fs").readFileSync(0));
        const headers = { "content-type": "application/json" };
        fetch(url, { method: "POST", headers, body: JSON.stringify(input) })
            .then(() => console.log('{"outcome":"completed"}'));
    "#;
    let folder = tempfile::tempdir().unwrap();
    for name in ["one", "two", "three"] {
        let case =
            serde_json::json!({ "name": name, "stream": [], "expect": { "outcome": "completed" } });
        std::fs::write(folder.path().join(format!("{name}.json")), case.to_string()).unwrap();
    }
    let cases = folder.path().to_str().unwrap();
    let (_, report) = agui(&["test-client", "--cases", cases, "--", "node", "-e", client]).await;
    let failed =
        report["cases"].as_array().unwrap().iter().filter(|case| case["status"] != "passed");
    assert!(failed.map(|case| &case["name"]).eq(["request-accept"]), "{report}");
}

#[tokio::test]
async fn the_compatibility_table_is_what_the_command_finds() {
    let agui = built("agui");
    let folder = std::path::Path::new(agui.as_std().get_program()).parent().unwrap();
    let output =
        Command::new("python").arg("python/compatibility.py").arg(folder).output().await.unwrap();
    let page = std::fs::read_to_string("../docs/compatibility.md").unwrap();
    assert_eq!(
        String::from_utf8_lossy(&output.stdout),
        page,
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
}

#[tokio::test]
async fn pydantic_ai_breaks_no_rule() {
    let (_server, url) =
        spawn_server(Command::new("python").arg("python/pydantic_server.py")).await;
    assert_eq!(broken_rules(&[&url]).await, [""; 0]);
}

#[tokio::test]
async fn a_buffering_nginx_is_named_and_a_plain_one_is_not() {
    let endpoint = Endpoint::new(|_, run| async move {
        let mut text = run.text().await?;
        for _ in 0..30 {
            text.push("token").await?;
            tokio::time::sleep(Duration::from_millis(40)).await;
        }
        Ok(())
    });
    let origin = serve(Router::new().fallback_service(endpoint)).await;
    for (directives, rules) in [
        ("gzip off;", &[][..]),
        ("gzip off; proxy_ignore_headers X-Accel-Buffering;", &["delivery.buffered"]),
        ("proxy_ignore_headers X-Accel-Buffering;", &["delivery.compressed", "delivery.buffered"]),
    ] {
        let nginx = Nginx::start(&origin, directives).await;
        assert_eq!(broken_rules(&[&nginx.url]).await, rules, "{directives}");
    }
}
