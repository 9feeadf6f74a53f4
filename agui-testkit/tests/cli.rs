//! The `agui` command, run as a user runs it.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

/// The exit status, standard output and standard error.
fn agui(arguments: &[&str], stdin: impl AsRef<[u8]>) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_agui"));
    let mut child = command
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // The command may stop reading early.
    _ = child.stdin.take().unwrap().write_all(stdin.as_ref());
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

fn replay(options: &[&str], stdin: impl AsRef<[u8]>) -> (i32, Value) {
    let (status, out, _) = agui(&[&["replay", "-", "--json"], options].concat(), stdin);
    (status, serde_json::from_str(&out).unwrap())
}

#[test]
fn a_saved_terminal_loses_no_event_in_silence() {
    let start = r#"data: {"type":"RUN_STARTED","threadId":"t","runId":"r"}"#;
    let rest = r#"data: {"type":"RUN_FINISHED","threadId":"t","runId":"r"}"#;
    let lost = r#"data: {"type":"STEP_STARTED","stepName":"s"}"#;
    let beginnings = [
        (r#"$ curl -d '{"messages":[{"type":"text"}]}' URL"#.to_owned(), 0),
        (r#"[12:00:01] settings are {"level":1}"#.to_owned(), 0),
        (format!(": {lost}"), 0),
        (format!("[12:00:01] {lost}"), 1),
        (format!(": keep-alive{lost}"), 1),
    ];
    for (first_line, expected) in beginnings {
        let (status, _, errors) =
            agui(&["replay", "-"], format!("{first_line}\n{start}\n\n{rest}\n\n"));
        assert_eq!(
            (status, errors.contains("line 1")),
            (expected, expected == 1),
            "{first_line}: {errors}"
        );
    }
}

fn run() -> Vec<Value> {
    vec![
        json!({"type": "RUN_STARTED", "threadId": "t", "runId": "r"}),
        json!({"type": "TEXT_MESSAGE_START", "messageId": "m"}),
        json!({"type": "TEXT_MESSAGE_CONTENT", "messageId": "m", "delta": "é \"}\" \u{1b}[2J\\"}),
        json!({"type": "TEXT_MESSAGE_END", "messageId": "m"}),
        json!({"type": "RUN_FINISHED", "threadId": "t", "runId": "r"}),
    ]
}

fn sse(events: &[Value]) -> String {
    events.iter().map(|event| format!("data: {event}\n\n")).collect()
}

#[test]
fn frames_prints_what_a_browser_dispatches() {
    let (status, out, error) =
        agui(&["frames", "-", "--chunk", "1"], "id: 1\nevent: e\ndata: a\ndata: b\n\ndata: cut");
    assert_eq!((status, &*out), (0, "{\"event\":\"e\",\"data\":\"a\\nb\",\"id\":\"1\"}\n"));
    assert!(error.contains("no blank line"));
}

#[test]
fn replay_reads_a_run_however_it_was_saved() {
    let messages = json!([{"id": "m", "role": "assistant", "content": run()[2]["delta"]}]);
    let expected = json!({
        "outcome": "completed", "error": null, "runError": null, "warnings": [], "events": run(), "messages": messages, "state": {},
    });
    let lines: String = run().iter().map(|event| format!("{event}\n")).collect();
    let pretty: String = run().iter().map(|event| format!("{event:#}\n\n")).collect();
    for clean in [
        sse(&run()),
        lines.trim_end().into(),
        pretty,
        json!(run()).to_string(),
        format!("{:#}", json!(run())),
    ] {
        let head = "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nid: 1\r\n\r\n";
        for saved in [
            format!("\u{feff}{}", clean.replace('\n', "\r\n")),
            format!("{head}{clean}"),
            format!("\n\n{clean}"),
        ] {
            assert_eq!(replay(&[], &saved), (0, expected.clone()), "{saved}");
            assert_eq!(replay(&["--chunk", "1"], &saved), (0, expected.clone()), "{saved}");
        }
    }
}

#[test]
fn the_exit_status_says_whose_fault_it_is() {
    let outcome = |body: &[u8]| {
        let (status, report) = replay(&[], body);
        (status, report["outcome"].as_str().unwrap().to_owned())
    };
    assert_eq!(outcome(sse(&run()[..3]).as_bytes()), (1, "truncated".into()));
    assert_eq!(outcome(sse(&run()[1..]).as_bytes()), (1, "failed".into()));
    assert_eq!(outcome(b"\xff\xfed\0a\0t\0a\0"), (1, "failed".into()));
    let (status, report) = replay(&[], r#"{"type":"RUN_ERROR","message":"No."}"#);
    assert_eq!(
        (status, &report["outcome"], &report["runError"]),
        (0, &json!("completed"), &json!("No."))
    );

    let (status, _, error) = agui(&["replay", "no-such-file"], "");
    assert!(status == 2 && error.contains("no-such-file"));
    assert_eq!(agui(&["frames", "-", "--chunk", "0"], "").0, 2);
    assert!(agui(&["replay", "-"], "<html></html>").2.contains("found no whole event"));
}

#[test]
fn replay_starts_from_the_input() {
    let path = concat!(env!("CARGO_TARGET_TMPDIR"), "/input.json");
    let input = json!({"threadId": "t", "runId": "r", "state": [1], "messages": [{"id": "u", "role": "user", "content": "Hi"}]});
    std::fs::write(path, format!("\u{feff}{input:#}")).unwrap();
    let (_, report) = replay(
        &["--input", path, "--from", "compact"],
        "data: {\"type\":\"text_delta\",\"delta\":\"Hello\"}\n\n",
    );
    assert_eq!(
        report["messages"],
        json!([input["messages"][0], {"id": "r-1", "role": "assistant", "content": "Hello"}])
    );
    assert_eq!(report["state"], json!([1]));
}

#[test]
fn text_for_a_person_cannot_drive_the_terminal() {
    let (_, out, _) = agui(&["replay", "-"], sse(&run()));
    assert_eq!(out, "assistant:\n  é \"}\" \\u{1b}[2J\\\nsuccess\n");
}

/// A running `agui mock`, and its URL.
struct Mock(Child, String);

impl Mock {
    fn start(options: &[&str]) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_agui"));
        let mut child = command
            .args(["mock", "--port", "0"])
            .args(options)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let url = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self(child, url)
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

#[tokio::test]
async fn the_mock_shows_text_a_tool_call_and_a_component_in_both_dialects() {
    for dialect in ["ag-ui", "compact"] {
        let mock = Mock::start(&["--dialect", dialect, "--pace", "0"]);
        assert!(mock.1.starts_with("http://127.0.0.1:"));
        let client = agui_client::Client::new(&mock.1).unwrap();
        let mut thread = if dialect == "compact" { client.compact() } else { client }.thread();
        let outcome = thread.send("Hi").await.unwrap().finish().await;
        assert!(outcome.ending.is_success() && outcome.warnings.is_empty());
        let roles: Vec<_> =
            thread.conversation().messages().iter().map(|message| message.kind()).collect();
        assert_eq!(roles, ["user", "assistant", "tool", "activity", "assistant"]);
    }
}

#[test]
fn convert_translates_as_it_reads_and_ends_a_cut_stream_with_an_error() {
    let mut child = Command::new(env!("CARGO_BIN_EXE_agui"))
        .args(["convert", "-", "--from", "openai", "--to", "compact", "--jsonl"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut stdin = child.stdin.take().unwrap();
    stdin.write_all(sse(&[json!({"choices": [{"delta": {"content": "Hi"}}]})]).as_bytes()).unwrap();
    let mut events = BufReader::new(child.stdout.take().unwrap())
        .lines()
        .map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    assert_eq!(events.next().unwrap()["delta"], "Hi");
    drop(stdin);
    assert_eq!(events.next().unwrap()["code"], "MODEL_ERROR");
    assert_eq!(child.wait().unwrap().code(), Some(1));
}

#[test]
fn protobuf_gets_the_verdict_of_its_json() {
    let mut body = Vec::new();
    for event in run() {
        agui_proto::encode_event(&serde_json::from_value(event).unwrap(), &mut body);
    }
    assert_eq!(replay(&["--from", "protobuf", "--chunk", "3"], &body), replay(&[], sse(&run())));
    let cut = [&body[..], &[0, 0]].concat();
    assert_eq!(replay(&["--from", "protobuf"], &cut).1["outcome"], "truncated");
    assert!(agui(&["check", "-", "--from", "protobuf"], &cut).1.contains("[run.truncated]"));
}

#[test]
fn every_reader_skips_headers_and_names_a_refusal() {
    let body = sse(&run());
    let protobuf = run().into_iter().fold(Vec::new(), |mut frames, event| {
        agui_proto::encode_event(&serde_json::from_value(event).unwrap(), &mut frames);
        frames
    });
    let head = "HTTP/1.1 302 Found\nlocation: /\n\nHTTP/2 200\nid: 7\n\n";
    for (command, body) in [
        ("frames - --chunk 1", format!("\u{feff}{body}").as_bytes()),
        ("replay - --chunk 1", body.as_bytes()),
        ("replay - --chunk 1 --from protobuf", &protobuf),
        ("convert -", body.as_bytes()),
        ("check - --filter http", body.as_bytes()),
    ] {
        let arguments = Vec::from_iter(command.split(' '));
        for line_end in ["\n", "\r\n", "\r"] {
            let saved = [head.replace('\n', line_end).as_bytes(), body].concat();
            assert_eq!(agui(&arguments, saved), agui(&arguments, body), "{command}");
        }
        let (status, out, error) =
            agui(&arguments, "HTTP/1.1 401 Unauthorized\r\n\r\n{\"error\":1}");
        assert!(status == 1 && (out + &error).contains("401 Unauthorized"), "{command}");
    }
}

#[test]
fn a_file_without_events_gets_its_cause() {
    let packed = sse(&run()).replace("\n\n", "\n");
    for (file, cause) in [
        (packed.as_bytes(), "no blank line"),
        (b"HTTP/1.1 502 Bad Gateway\r\n\r\n", "502 Bad Gateway"),
        (b"<html></html>", "expected SSE"),
        (b"\x1f\x8b\x08", "gzip"),
    ] {
        for command in ["replay -", "replay - --from openai", "convert -", "check -"] {
            let (status, out, error) = agui(&Vec::from_iter(command.split(' ')), file);
            assert!(status == 1 && (out + &error).contains(cause), "{command}: {cause}");
        }
    }
}

#[test]
fn a_checker_follows_the_limits_that_it_is_given() {
    let mut limits = agui_core::Limits::default();
    limits.event_size = 60;
    let mut check = agui_testkit::StreamChecker::new(agui_core::Checker::new().with_limits(limits));
    check.push(sse(&run()).as_bytes());
    assert!(check.has_given_up());
}

#[test]
fn request_prints_the_body_and_names_what_it_skips() {
    let sound = json!({ "type": "audio", "source": { "type": "data", "mimeType": "audio/wav", "value": "AA==" } });
    let message =
        json!({ "id": "1", "role": "user", "content": [{ "type": "text", "text": "Hi" }, sound] });
    let input = json!({ "threadId": "t", "runId": "r", "messages": [message] }).to_string();
    let (status, out, errors) = agui(&["request", "-", "--to", "anthropic", "--model", "m"], input);
    let body: Value = serde_json::from_str(&out).unwrap();
    assert_eq!(
        (status, &body["messages"][0]["content"]),
        (0, &json!([{ "type": "text", "text": "Hi" }]))
    );
    assert!(errors.contains("audio"), "{errors}");
}

#[test]
fn a_models_stream_in_the_wrong_format_names_the_right_one() {
    let (status, report) = replay(&["--from", "gemini"], sse(&[json!({ "choices": [] })]));
    assert_eq!(status, 1);
    assert!(report["error"].as_str().unwrap().contains("--from openai"), "{report}");
}
