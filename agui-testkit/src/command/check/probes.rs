//! The requests that test a server: the user's own, and then variations of it.

use std::fs::File;
use std::io::{self, Write};

use agui_core::input::Resume;
use agui_core::{Checker, Consumer, Ending, Limits, Rule, RunInput};
use anyhow::{Context, Result, ensure};
use reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE};
use serde_json::{Value, json};

use super::checked::Checked;
use super::exchange::{Server, Watch, clear_progress, new_id, next_input};
use super::options::Options;
use super::{scenarios, timing};
use crate::check::Finding;
use crate::command::arguments::Wire;
use crate::command::source::read_text;

const PROMPT: &str = "Count from one to twenty in words, then greet me in Chinese, with an emoji.";

#[tokio::main(flavor = "current_thread")]
pub async fn check_server(options: &Options) -> Result<Checked> {
    let body: Value = match (&options.body, options.dialect) {
        (Some(path), _) => serde_json::from_str(&read_text(path)?)
            .with_context(|| format!("{} is not JSON", path.display()))?,
        (None, Wire::Compact) => json!({ "message": PROMPT }),
        (None, _) => json!({
            "threadId": new_id(), "runId": new_id(), "protocolVersion": "1.0", "state": {}, "tools": [], "context": [], "forwardedProps": {},
            "messages": [{ "id": new_id(), "role": "user", "content": PROMPT }],
        }),
    };
    let input = match options.dialect {
        Wire::AgUi | Wire::Protobuf => Some(
            RunInput::from_json(&body.to_string(), &Limits::default())
                .context("the body is not a run's input")?
                .0,
        ),
        Wire::Compact => None,
    };
    ensure!(
        input.is_some() || !options.scenarios,
        "the scenarios need AG-UI, which has a history and tools"
    );
    let checked = Probes { server: Server::new(options)?, options, body, input }.run().await;
    clear_progress();
    checked
}

struct Probes<'a> {
    server: Server<'a>,
    options: &'a Options,
    body: Value,
    input: Option<RunInput>,
}

impl Probes<'_> {
    async fn run(self) -> Result<Checked> {
        let exchange = self.server.post(self.body.to_string()).await?;
        if exchange.response.status() != 200 {
            let message = format!("the server answered {}", exchange.refusal().await);
            return Ok(Checked {
                findings: vec![Finding::new(Rule::HttpStatus, message)],
                ..Checked::default()
            });
        }
        let mut check = self.server.checker(
            self.input
                .as_ref()
                .map_or_else(Checker::compact, |input| Checker::new().with_input(input)),
        );
        let (content_type, encoding) =
            (exchange.header(CONTENT_TYPE), exchange.header(CONTENT_ENCODING));
        let wanted = self.options.dialect.media_type();
        if !content_type.parse::<mime::Mime>().is_ok_and(|named| named.essence_str() == wanted) {
            check.report(Rule::ContentType, format_args!("it is {content_type:?}"));
        }
        if !matches!(encoding.as_str(), "" | "identity") {
            check.report(
                Rule::Compressed,
                format_args!("the response is compressed with {encoding}"),
            );
        }

        let mut save: Box<dyn Write> = match &self.options.save {
            Some(path) => Box::new(
                File::create(path).with_context(|| format!("cannot write {}", path.display()))?,
            ),
            None => Box::new(io::sink()),
        };
        // Resuming needs the conversation.
        let mut consumer = self
            .input
            .as_ref()
            .filter(|_| !self.options.no_probes)
            .map(|input| Consumer::new().with_conversation(input));
        let payload = &mut |json: &str| {
            if let Some(consumer) = &mut consumer {
                consumer.push_json(json);
                while let Ok(Some(_)) = consumer.next_update() {}
            }
            true
        };
        let arrivals = exchange.read(&mut check, Watch { save: &mut save, payload }).await?;
        let timing = Some(timing::diagnose(&arrivals, self.options, &mut check));
        let mut checked = Checked { timing, ..Checked::of(check, self.input.as_ref()) };
        checked.applied.extend([
            Rule::HttpStatus,
            Rule::ContentType,
            Rule::Compressed,
            Rule::Silence,
        ]);
        if checked.last_event.is_some() {
            checked.applied.extend([Rule::RunFailed, Rule::BodyLeftOpen, Rule::BodyAborted]);
        }
        if arrivals.iter().any(|arrival| arrival.deltas > 0) {
            checked.applied.extend([Rule::Buffered, Rule::SlowStart]);
        }
        if let Some(message) = checked.run_error() {
            let message = format!("the run ended in RUN_ERROR: {message:?}");
            checked.findings.push(Finding::new(Rule::RunFailed, message));
        }
        if !self.options.no_probes && checked.events > 0 {
            self.probe(consumer, &mut checked).await?;
        }
        if let Some(input) = self.input.as_ref().filter(|_| self.options.scenarios) {
            scenarios::play_all(&self.server, input, &mut checked).await?;
        }
        Ok(checked)
    }

    async fn probe(&self, first_run: Option<Consumer>, checked: &mut Checked) -> Result<()> {
        let mut malformed = vec![("JSON that is cut off", r#"{"threadId":"#.to_owned())];
        if let Some(consumer) = first_run {
            self.resume(consumer, checked).await?;
            malformed.push(("a number for `messages`", self.vary("messages", 7.into())));
            self.additions(checked).await?;
        }
        checked.applied.insert(Rule::MalformedAccepted);
        for (what, body) in malformed {
            let answer =
                match self.server.post(body).await.map(|exchange| exchange.response.status()) {
                    Ok(status) if status.as_u16() >= 400 => continue,
                    Ok(status) => status.to_string(),
                    Err(error) => format!("no answer: {}", error.root_cause()),
                };
            checked
                .findings
                .push(Finding::new(Rule::MalformedAccepted, format_args!("{what} got {answer}")));
        }
        Ok(())
    }

    async fn additions(&self, checked: &mut Checked) -> Result<()> {
        let unknown = self.first_event(self.vary("aguiCheckUnknown", true.into())).await?;
        let newer = self.first_event(self.vary("protocolVersion", "1.99".into())).await?;
        // A server that refuses the request without the addition too has another reason.
        if (unknown.is_err() || newer.is_err())
            && let Err(refusal) = self.first_event(self.vary("runId", new_id().into())).await?
        {
            eprintln!(
                "agui: unknown fields and versions were not probed, since in a new thread {}",
                crate::command::terminal::line(&refusal)
            );
            return Ok(());
        }
        checked.applied.extend([Rule::UnknownRefused, Rule::NewerRefused]);
        checked.applied.extend(newer.is_ok().then_some(Rule::EchoedVersion));
        let findings = &mut checked.findings;
        if let Err(refusal) = unknown {
            findings.push(Finding::new(Rule::UnknownRefused, refusal));
        }
        match newer {
            Ok(started) if started["protocolVersion"] == "1.99" => {
                findings
                    .push(Finding::new(Rule::EchoedVersion, "asked for 1.99, it declares 1.99"));
            }
            Ok(_) => {}
            Err(refusal) => findings.push(Finding::new(Rule::NewerRefused, refusal)),
        }
        Ok(())
    }

    /// The body with one member changed, in a thread of its own, so that the user's is left alone.
    fn vary(&self, key: &str, value: Value) -> String {
        let mut body = self.body.clone();
        body["threadId"] = new_id().into();
        body["runId"] = new_id().into();
        body[key] = value;
        if let Some(members) = body.as_object_mut() {
            members.remove("resume");
        }
        body.to_string()
    }

    /// The run's start, or why there is none. Leaving then stops the run.
    async fn first_event(&self, body: String) -> Result<Result<Value, String>> {
        let exchange = match self.server.start(body).await {
            Ok(exchange) => exchange,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let mut first = None;
        let payload = &mut |json: &str| {
            first.get_or_insert_with(|| serde_json::from_str::<Value>(json).unwrap_or_default());
            false
        };
        exchange
            .read(
                &mut self.server.checker(Checker::new()),
                Watch { save: &mut io::sink(), payload },
            )
            .await?;
        Ok(first.filter(|event| event["type"] != "RUN_ERROR").ok_or("no run started".into()))
    }

    /// Abandons each interrupt, since an answer might approve something real.
    async fn resume(&self, first_run: Consumer, checked: &mut Checked) -> Result<()> {
        let report = first_run.finish();
        let (Ending::Interrupted(interrupts), Some(first)) = (report.ending, &self.input) else {
            return Ok(());
        };
        checked.applied.insert(Rule::ResumeRefused);
        let mut input = next_input(first, &report.conversation);
        input.resume =
            Some(interrupts.iter().map(|interrupt| Resume::cancelled(&interrupt.id)).collect());

        let exchange = match self.server.start(serde_json::to_string(&input)?).await {
            Ok(exchange) => exchange,
            Err(refusal) => {
                checked.findings.push(Finding::new(Rule::ResumeRefused, refusal));
                return Ok(());
            }
        };
        let mut check = self.server.checker(Checker::new().with_input(&input));
        let mut has_content = false;
        let mut failure = None;
        let payload = &mut |json: &str| {
            if !has_content && json.contains(r#""RUN_ERROR""#) {
                failure = Some(json.to_owned());
            } else if !json.contains(r#""RUN_STARTED""#) {
                has_content = true;
            }
            true
        };
        exchange.read(&mut check, Watch { save: &mut io::sink(), payload }).await?;
        if let Some(event) = failure {
            check.report(
                Rule::ResumeRefused,
                format_args!("nothing came but {}", &event[..event.floor_char_boundary(200)]),
            );
        }
        let mut errors = check.finish();
        errors.retain(Finding::is_error);
        for Finding { violation, .. } in &mut errors {
            let message = format_args!("in the resumed run, {}", violation.message());
            let resumed = agui_core::Violation::new(violation.rule(), violation.pointer(), message);
            *violation = match violation.event() {
                Some(index) => resumed.at_event(index),
                None => resumed,
            };
        }
        checked.findings.append(&mut errors);
        Ok(())
    }
}
