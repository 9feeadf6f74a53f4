//! `agui check`, `test-client`, `test-parser` and the mock's faults, run as a user runs them.

use std::process::Stdio;
use std::time::Duration;

use agui_core::outcome::Interrupt;
use agui_server::Endpoint;
use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::{Next, from_fn};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;
use tokio::time::sleep;

async fn agui(arguments: &[&str]) -> (i32, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_agui")).args(arguments).output().await.unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
}

async fn check(url: &str, options: &[&str]) -> Vec<String> {
    let (_, out) = agui(&[&["check", url, "--format", "json"], options].concat()).await;
    let report: Value = serde_json::from_str(&out).unwrap();
    let mut rules = Vec::from_iter(
        report["findings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|finding| finding["rule"].as_str().unwrap().to_owned()),
    );
    rules.dedup();
    rules
}

/// Our own server, spoiled so that it breaks the rule that the path names.
async fn spoil(request: Request, next: Next) -> Response {
    let rule = request.uri().path()[1..].to_owned();
    let (head, body) = request.into_parts();
    let body = to_bytes(body, usize::MAX).await.unwrap();
    let has = |part| String::from_utf8_lossy(&body).contains(part);
    let (is_newer, is_refused) = (
        has("1.99"),
        match rule.as_str() {
            "http.status" => true,
            "http.unknown-refused" => has("Unknown"),
            "http.newer-refused" => has("1.99"),
            "http.resume-refused" => has("resume"),
            _ => false,
        },
    );
    if is_refused {
        return StatusCode::UNPROCESSABLE_ENTITY.into_response();
    }
    let (mut head, body) = next.run(Request::from_parts(head, body.into())).await.into_parts();
    let mut bytes = to_bytes(body, usize::MAX).await.unwrap().to_vec();
    match rule.as_str() {
        "http.content-type" => {
            _ = head.headers.insert("content-type", HeaderValue::from_static("text/plain"))
        }
        "http.malformed-accepted" => head.status = StatusCode::OK,
        "version.echoed" if is_newer => {
            bytes = String::from_utf8(bytes).unwrap().replace(r#""1.0""#, r#""1.99""#).into()
        }
        "delivery.buffered" => sleep(Duration::from_millis(300)).await,
        "delivery.compressed" => {
            head.headers.insert("content-encoding", HeaderValue::from_static("gzip"));
            let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
            std::io::Write::write_all(&mut gzip, &bytes).unwrap();
            bytes = gzip.finish().unwrap();
        }
        _ => {}
    }
    let rest =
        bytes.split_off(bytes.windows(2).position(|pair| pair == b"\n\n").map_or(0, |at| at + 2));
    let pause =
        Duration::from_millis(if matches!(&*rule, "delivery.silence" | "delivery.slow-start") {
            600
        } else {
            0
        });
    let rest = stream::once(async move {
        if !pause.is_zero() {
            sleep(pause).await;
        }
        rest
    });
    let hangs = stream::iter((rule == "http.left-open").then(stream::pending)).flatten();
    let reset = stream::iter((rule == "http.aborted").then_some(())).then(async |()| {
        sleep(Duration::from_millis(50)).await;
        Err("reset")
    });
    head.headers.remove("content-length");
    Response::from_parts(
        head,
        Body::from_stream(stream::iter([bytes]).chain(rest).chain(hangs).map(Ok).chain(reset)),
    )
}

#[tokio::test]
async fn each_rule_of_the_binding_is_found_in_a_server_that_breaks_only_it() {
    let endpoint = Endpoint::new(async |input: agui_core::RunInput, run: agui_server::Run| {
        for _ in 0..10 {
            run.say("word").await?;
        }
        input.resume.is_none().then(|| run.interrupt(Interrupt::new("i", "confirmation")));
        Ok(())
    });
    let listener = agui_server::listen("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}/", listener.local_addr().unwrap());
    tokio::spawn(
        axum::serve(listener, Router::new().fallback_service(endpoint).layer(from_fn(spoil)))
            .into_future(),
    );

    assert_eq!(check(&origin, &[]).await, [""; 0]);
    let needs_server = |id: &&str| {
        ["http.", "delivery.", "version.echoed"].iter().any(|start| id.starts_with(start))
    };
    for rule in agui_core::Rule::ALL.iter().map(|rule| rule.id()).filter(needs_server) {
        let options: &[&str] = match rule {
            "delivery.silence" => &["--no-probes", "--max-silence", "0.3"],
            "delivery.slow-start" => &["--no-probes", "--max-first-token", "0.3"],
            "http.left-open" => &["--no-probes", "--timeout", "1"],
            _ => &[],
        };
        assert_eq!(check(&format!("{origin}{rule}"), options).await, [rule]);
    }
}

#[tokio::test]
async fn the_mock_conforms_until_it_is_told_not_to() {
    let folder = tempfile::tempdir().unwrap();
    let saved = folder.path().join("saved.sse").to_str().unwrap().to_owned();
    for (faults, options, rules) in [
        (&[][..], &["--save", &saved][..], &[][..]),
        (
            &["--dialect", "compact", "--error-after", "2"],
            &["--dialect", "compact"],
            &["agent.run-failed"],
        ),
        (&["--chunk", "50", "--error-after", "3"], &[], &["agent.run-failed"]),
        (&["--cut-after", "3"], &[], &["run.truncated"]),
        (&["--stall-after", "3"], &["--timeout", "1"], &["limit.unchecked"]),
        (&["--replay", &saved], &["--no-probes"], &["run.id-mismatch"]),
    ] {
        let mut mock = Command::new(env!("CARGO_BIN_EXE_agui"));
        let mut mock = mock
            .args(["mock", "--port", "0", "--pace", "0"])
            .args(faults)
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let url =
            BufReader::new(mock.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
        assert_eq!(check(&url, options).await, rules, "{faults:?}");
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_subject_that_crashes_hangs_or_floods_fails_only_its_case() {
    let folder = tempfile::tempdir().unwrap();
    let known = folder.path().join("known").to_str().unwrap().to_owned();
    let run = async |options: &[&str], script| {
        agui(
            &[
                &["test-parser", "--filter", "bom-first", "--timeout", "1"],
                options,
                &["--", "sh", "-c", script],
            ]
            .concat(),
        )
        .await
    };
    for (script, fault) in [
        ("exec sleep 30", "did not end"),
        ("exec yes", "it printed more"),
        ("echo oops", "not JSON"),
        ("true", "no request"),
    ] {
        let (status, out) = run(&["--record-failures", &known], script).await;
        assert!(status == 1 && out.contains(fault), "{out}");
    }
    let (status, out) = run(&["--format", "junit"], r#"printf '\033[2J<a b=">' >&2; exit 3"#).await;
    assert!(status == 1 && out.contains(r"\u{1b}[2J&lt;a b=&quot;&gt;"), "{out}");
    assert_eq!(
        run(&["--known-failures", &known], "false").await,
        (0, "0 passed, 0 failed, 1 known failures\n".into())
    );
}

#[tokio::test]
async fn a_known_failure_that_passes_fails() {
    let folder = tempfile::tempdir().unwrap();
    let [stream, known] =
        ["stream", "known"].map(|name| folder.path().join(name).to_str().unwrap().to_owned());
    std::fs::write(&known, "\u{feff}run.truncated # for now\r\n").unwrap();
    let run = agui_testkit::StreamBuilder::run();
    for (body, status) in [(run.clone().build(), 0), (run.finish(), 1)] {
        std::fs::write(&stream, body).unwrap();
        assert_eq!(agui(&["check", &stream, "--known-failures", &known]).await.0, status);
    }
}

#[tokio::test]
async fn a_server_whose_model_is_down_fails_and_what_did_not_run_is_skipped() {
    let endpoint = Endpoint::new(async |_, _| Err(agui_server::AgentError::new("MODEL_ERROR")));
    let listener = agui_server::listen("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().fallback_service(endpoint)).into_future());

    let (status, out) = agui(&["check", &url, "--format", "json", "--filter", "tool"]).await;
    let report: Value = serde_json::from_str(&out).unwrap();
    assert_eq!((status, &report["ending"]), (1, &"failed".into()));
    assert_eq!(report["kinds"], serde_json::json!({ "RUN_STARTED": 1, "RUN_ERROR": 1 }));
    let (_, junit) = agui(&["check", &url, "--format", "junit"]).await;
    for part in [
        r#"name="ending" value="failed""#,
        r#"name="agent.run-failed"><failure"#,
        r#"name="item.not-open"><skipped"#,
        r#"name="json.invalid"></testcase>"#,
    ] {
        assert!(junit.contains(part), "{part} is not in {junit}");
    }
}

#[tokio::test]
async fn a_saved_file_that_has_lost_events_or_is_of_another_format_says_so() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("saved");
    let said = async |body: &str, command: &str| {
        std::fs::write(&file, body).unwrap();
        let output = Command::new(env!("CARGO_BIN_EXE_agui"))
            .arg(command)
            .arg(&file)
            .output()
            .await
            .unwrap();
        (
            output.status.code().unwrap(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    };
    let clean =
        String::from_utf8(agui_testkit::StreamBuilder::run().text("m", ["a", "b"]).finish())
            .unwrap();
    let verbose = format!(
        "* Connected\n> POST / HTTP/1.1\r\n> \r\n}} [2 bytes data]\n< HTTP/1.1 200 OK\r\n< \r\n{clean}\r100  45"
    );
    let metered = clean.replacen(
        r#"data: {"type":"TEXT_MESSAGE_C"#,
        "\r100 310data: {\"type\":\"TEXT_MESSAGE_C",
        1,
    );
    for command in ["check", "replay", "convert"] {
        assert_eq!(said(&verbose, command).await.0, 0, "{command}");
        for (body, hint) in [
            (&*metered, "line 5"),
            (&metered, "100 310data: {"),
            ("Connection refused\n", "line 1"),
            ("data: {\"choices\":[]}\n\n", "--from openai"),
            (r#"{"log":{"entries":[]}}"#, "HAR"),
        ] {
            let (status, text) = said(body, command).await;
            assert!(status == 1 && text.contains(hint), "{command} lacks {hint}: {text}");
        }
    }
}

#[tokio::test]
async fn a_reader_that_leaves_does_not_change_the_verdict() {
    for command in ["check", "replay"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut agui = Command::new(env!("CARGO_BIN_EXE_agui"));
        let status = agui.args([command, "-"]).stdin(Stdio::null()).stdout(writer).status().await;
        assert_eq!(status.unwrap().code(), Some(1));
    }
}
