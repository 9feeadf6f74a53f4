//! What operators see.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use agui_core::outcome::{Interrupt, TokenUsage};
use agui_core::{CallPiece, ErrorCode, Piece};
use agui_server::{AgentError, Endpoint, Run};
use tokio::time::sleep;
use tracing::Level;
use tracing_subscriber::fmt::format::FmtSpan;

use crate::run;

#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<u8>>>);

impl io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Log {
    /// Collects all that this thread logs, with a line for each span as it closes.
    pub fn capture() -> (Self, impl Sized) {
        let log = Self::default();
        let writer = log.clone();
        let subscriber = tracing_subscriber::fmt()
            .with_max_level(Level::TRACE)
            .with_span_events(FmtSpan::CLOSE)
            .with_writer(move || writer.clone());
        // With only one subscriber, tracing lets a thread that has none turn a call site off for all.
        let second = tracing::Dispatch::new(tracing::subscriber::NoSubscriber::new());
        (log, (second, tracing::subscriber::set_default(subscriber.finish())))
    }

    pub fn text(&self) -> String {
        String::from_utf8(self.0.lock().unwrap().clone()).unwrap()
    }

    /// Asserts that a span of this name, inside a run, closed with all these fields.
    fn assert_closed(&self, name: &str, fields: &[&str]) {
        let text = self.text();
        let has_them = |line: &str| {
            let innermost = line.rsplit_once(&format!("{name}{{")).map_or("", |(_, rest)| rest);
            line.contains("run{")
                && line.contains(": close")
                && !innermost.contains('{')
                && fields.iter().all(|field| innermost.contains(field))
        };
        assert!(text.lines().any(has_them), "no {name} with {fields:?} in\n{text}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_run_its_model_and_its_tools_have_spans_without_content() {
    let (log, _guard) = Log::capture();
    let endpoint = Endpoint::new(|_, run: Run| async move {
        sleep(Duration::from_secs(1)).await;
        let mut turn = run.turn();
        sleep(Duration::from_millis(250)).await;
        turn.push(Piece::Text("secret".into())).await?;
        for name in ["weather", "clock", "email"] {
            turn.push(CallPiece::new(r#"{"a":"secret"}"#).id(name).name(name)).await?;
        }
        let usage = TokenUsage::new().model("small").input_tokens(7u64).output_tokens(3u64);
        turn.push(Piece::Usage(usage)).await?;
        turn.end().await?;
        run.tool_result("weather", "secret").await?;
        run.tool_failure("clock", AgentError::new("STOPPED")).await?;
        run.interrupt(Interrupt::new("i", "approval").message("secret"));
        Ok(())
    });
    _ = run(&endpoint).await;
    sleep(Duration::from_millis(1)).await;

    let usage = ["gen_ai.usage.input_tokens=7", "gen_ai.usage.output_tokens=3"];
    log.assert_closed("run", &usage);
    log.assert_closed("run", &[r#"gen_ai.conversation.id="t""#, "interrupted", "first_chunk=1.25"]);
    log.assert_closed("model", &usage);
    log.assert_closed("model", &[r#"model="small""#, r#"reasons="stop""#, "first_chunk=0.25"]);
    for (name, outcome) in [("weather", "answered"), ("clock", "failed"), ("email", "unanswered")] {
        let fields = [format!("gen_ai.tool.name={name:?}"), format!("agui.outcome={outcome:?}")];
        log.assert_closed("tool", &[&fields[0], &fields[1]]);
    }
    assert!(!log.text().contains("secret") && !log.text().contains("Hi"), "{}", log.text());
}

#[tokio::test(start_paused = true)]
async fn a_failure_has_its_code() {
    let (log, _guard) = Log::capture();
    let endpoint = Endpoint::new(|_, run: Run| async move {
        let _turn = run.turn();
        Err(AgentError::new(ErrorCode::RateLimit))
    });
    _ = run(&endpoint).await;
    sleep(Duration::from_millis(1)).await;
    log.assert_closed("run", &[r#"error.type="RATE_LIMIT""#, r#"otel.status_code="error""#]);
    log.assert_closed("model", &["abandoned"]);
}

#[cfg(feature = "adapters")]
#[tokio::test(start_paused = true)]
async fn each_relayed_answer_has_its_own_usage_and_outcome() {
    let (log, _guard) = Log::capture();
    let endpoint = Endpoint::new(|_, run: Run| async move {
        let relay = |status: u16, tokens: u64| {
            let body = serde_json::json!({
                "model": "small",
                "choices": [{ "delta": { "content": "secret" }, "finish_reason": "length" }],
                "usage": { "prompt_tokens": tokens, "completion_tokens": 1 },
            });
            let response = axum::http::Response::builder().status(status);
            run.relay(
                agui_adapters::Format::OpenAi,
                response.body(format!("data: {body}\n\n")).unwrap(),
            )
        };
        relay(200, 20).await?;
        relay(200, 31).await?;
        assert!(relay(429, 0).await.is_err());
        Ok(())
    });
    _ = run(&endpoint).await;
    sleep(Duration::from_millis(1)).await;
    log.assert_closed("model", &["input_tokens=20", r#"reasons="length""#, "first_chunk"]);
    log.assert_closed("model", &["input_tokens=31", "output_tokens=1"]);
    log.assert_closed("model", &[r#"error.type="RATE_LIMIT""#]);
    log.assert_closed("run", &["input_tokens=51", "success"]);
}
