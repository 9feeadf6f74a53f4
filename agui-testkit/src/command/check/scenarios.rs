//! Whole conversations with an agent whose model is `agui mock --model`.

use std::io;
use std::time::Duration;

use agui_core::input::Tool;
use agui_core::{Checker, Consumer, Conversation, Ending, Message, Report, Rule, RunInput};
use anyhow::Result;
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::checked::{Checked, Scenario};
use super::exchange::{Exchange, Server, Watch, new_id, next_input};
use crate::check::{Finding, StreamChecker};
use crate::command::script::{
    Cue, GREETING, HALF, IS_GONE, NEVER_CAME, NO_SUCH_TOOL, RAMBLE, THOUGHT, receipt, recollection,
};

type Steps = for<'a> fn(&'a mut Play<'_>) -> LocalBoxFuture<'a, Result<(), Halt>>;

/// It shows whether the agent's model is the scripted one, so it is played before any other.
const FIRST: &str = "text";
const SCENARIOS: [(&str, Steps); 8] = [
    (FIRST, |play| play.greet().boxed_local()),
    ("second-turn", |play| play.second_turn().boxed_local()),
    ("server-tool", |play| play.server_tools(1).boxed_local()),
    ("parallel-calls", |play| play.server_tools(2).boxed_local()),
    ("frontend-tool", |play| play.frontend_tool().boxed_local()),
    ("reasoning", |play| play.reasoning().boxed_local()),
    ("model-failure", |play| play.model_failure().boxed_local()),
    ("disconnect", |play| play.disconnect().boxed_local()),
];
/// How soon after a disconnect the model's connection must have closed.
const STOP_WITHIN: Duration = Duration::from_secs(5);

/// Why a scenario cannot go on.
enum Halt {
    /// Its findings say why.
    Fault,
    /// The agent lacks what it tests, which is no fault.
    Skipped(String),
    Error(anyhow::Error),
}

impl From<anyhow::Error> for Halt {
    fn from(error: anyhow::Error) -> Self {
        Self::Error(error)
    }
}

/// What the filter, the known failures and JUnit call a scenario.
pub fn full_name(name: &str) -> String {
    format!("scenario.{name}")
}

pub fn full_names() -> [String; 8] {
    SCENARIOS.map(|(name, _)| full_name(name))
}

/// Plays those that the filter wants, each in a new thread. `template` gives the tools, state and context.
pub async fn play_all(
    server: &Server<'_>,
    template: &RunInput,
    checked: &mut Checked,
) -> Result<()> {
    let is_wanted = |name| full_name(name).contains(&server.options.report.filter);
    if !SCENARIOS.iter().any(|(name, _)| is_wanted(name)) {
        return Ok(());
    }
    let mut has_mock = true;
    for (name, steps) in SCENARIOS {
        if name != FIRST && !is_wanted(name) {
            continue;
        }
        let mut play = Play::new(server, template);
        let result = if has_mock {
            steps(&mut play).await
        } else {
            // Against a real model the others would prove nothing, and cost money.
            Err(Halt::Skipped("the scripted model's text did not arrive".into()))
        };
        has_mock &= name != FIRST || play.text().contains(GREETING);
        let skipped = match result {
            Ok(()) | Err(Halt::Fault) => None,
            Err(Halt::Skipped(why)) => Some(why),
            Err(Halt::Error(error)) => return Err(error),
        };
        checked.applied.extend(play.checked.applied);
        checked.scenarios.push(Scenario { name, skipped, findings: play.checked.findings });
    }
    Ok(())
}

struct Play<'a> {
    server: &'a Server<'a>,
    template: RunInput,
    conversation: Conversation,
    /// How many messages there were before the last run.
    known: usize,
    checked: Checked,
}

/// The scenarios.
impl Play<'_> {
    async fn greet(&mut self) -> Result<(), Halt> {
        self.ask(Cue::Greet).await?;
        self.expect_text(Rule::AnswerChanged, GREETING)
    }

    async fn second_turn(&mut self) -> Result<(), Halt> {
        self.greet().await?;
        self.ask(Cue::Recall).await?;
        self.expect_text(Rule::HistoryChanged, &recollection(1, 1))
    }

    async fn server_tools(&mut self, count: usize) -> Result<(), Halt> {
        let options = self.server.options;
        let tool = options.tool.as_deref().unwrap_or("get_weather");
        let ending = match self.call(tool, &options.tool_arguments, count).await {
            // Who names a tool expects it to be there.
            Err(Halt::Skipped(why)) if options.tool.is_some() => {
                return self.expect(Rule::CallsChanged, false, why);
            }
            result => result?,
        };
        if let Ending::Interrupted(_) = ending {
            return Err(Halt::Skipped(format!(
                "{tool} needs approval, which the check never gives"
            )));
        }
        let unanswered = self.conversation.unanswered_tool_calls().count();
        self.expect(
            Rule::CallsChanged,
            unanswered == 0,
            format!("{unanswered} of {count} results did not reach the client"),
        )?;
        self.expect_text(Rule::CallsChanged, &receipt(count))
    }

    async fn frontend_tool(&mut self) -> Result<(), Halt> {
        const NAME: &str = "pick_colour";
        const RESULT: &str = "turquoise";
        let parameters = json!({ "type": "object", "properties": { "mood": { "type": "string" } }, "required": ["mood"] });
        self.template
            .tools
            .push(Tool::new(NAME, "Asks the user for a colour.").parameters(parameters));
        let ending = self.call(NAME, &json!({ "mood": "calm" }), 1).await?;
        // The checker has named the cause, if the call was answered or the run interrupted.
        let pending = match ending {
            Ending::Success { pending_tool_calls, .. } => pending_tool_calls,
            _ => Vec::new(),
        };
        self.expect(
            Rule::CallsChanged,
            pending.len() == 1,
            "the call was not left to the client".into(),
        )?;
        self.conversation.push(Message::tool(new_id(), &pending[0].id, RESULT));
        _ = self.succeed().await?;
        self.expect_text(Rule::CallsChanged, &receipt(1))?;
        self.expect_text(Rule::CallsChanged, RESULT)
    }

    async fn reasoning(&mut self) -> Result<(), Halt> {
        self.ask(Cue::Think).await?;
        self.expect_text(Rule::AnswerChanged, GREETING)?;
        self.expect(
            Rule::AnswerChanged,
            !self.text().contains(THOUGHT),
            "the reasoning is in the answer".into(),
        )?;
        let reasoning = self.text_of("reasoning");
        if reasoning.is_empty() {
            return Err(Halt::Skipped("the agent does not pass reasoning on".into()));
        }
        let count = reasoning.matches(THOUGHT).count();
        let fault = match count {
            0 => format!(
                "the reasoning should be {THOUGHT:?}, and is {:?}",
                format!("{reasoning:.200}")
            ),
            _ => format!("the reasoning came {count} times"),
        };
        self.expect(Rule::AnswerChanged, count == 1, fault)
    }

    async fn model_failure(&mut self) -> Result<(), Halt> {
        let tag = new_id();
        self.say(Cue::Fail(tag.clone()));
        let ending = self.run().await?;
        let is_hidden = !matches!(ending, Ending::Failed(_));
        let fault = format!("the model failed after {HALF:?}, and the run's ending is: {ending}");
        self.expect(Rule::FailureHidden, !is_hidden, fault)?;
        let was_asked = self.text().contains(HALF) || !self.watch(&tag).await?.contains(NEVER_CAME);
        let fault = format!("the model was never asked, and the run's ending is: {ending}");
        self.expect(Rule::RunFailed, was_asked, fault)
    }

    async fn disconnect(&mut self) -> Result<(), Halt> {
        let tag = new_id();
        self.say(Cue::Ramble(tag.clone()));
        let (exchange, input) = self.start().await?;
        if !exchange.header("agui-resume-token").is_empty() {
            return Err(Halt::Skipped(
                "its runs are resumable, and outlive their connection by design".into(),
            ));
        }
        let has_text = |conversation: &Conversation| {
            conversation.messages().iter().any(|message| message.text().contains(RAMBLE))
        };
        let (check, consumer) = self.read(exchange, &input, has_text).await?;
        if !has_text(consumer.conversation()) {
            let ending = self.judge(check, consumer, &input)?;
            self.expect_success(&ending)?;
            return Err(Halt::Skipped("no text came to leave in the middle of".into()));
        }
        let deadline = Instant::now() + STOP_WITHIN;
        loop {
            sleep(STOP_WITHIN / 10).await;
            let is_gone = self.watch(&tag).await?.contains(IS_GONE);
            if is_gone || Instant::now() >= deadline {
                let fault = format!(
                    "the model was still being read {STOP_WITHIN:?} after the client had left"
                );
                return self.expect(Rule::KeepsRunning, is_gone, fault);
            }
        }
    }
}

/// Their steps.
impl<'a> Play<'a> {
    fn new(server: &'a Server<'a>, template: &RunInput) -> Self {
        let mut template = template.clone();
        template.thread_id = new_id().into();
        template.messages.clear();
        template.resume = None;
        let conversation = Conversation::from(&template);
        Self { server, template, conversation, known: 0, checked: Checked::default() }
    }

    fn say(&mut self, cue: Cue) {
        self.conversation.push(Message::user(new_id(), cue.message()));
    }

    async fn ask(&mut self, cue: Cue) -> Result<(), Halt> {
        self.say(cue);
        self.succeed().await.map(drop)
    }

    /// What the model says, in a new thread, of its answer with this tag.
    async fn watch(&mut self, tag: &str) -> Result<String, Halt> {
        self.template.thread_id = new_id().into();
        self.conversation = Conversation::from(&self.template);
        self.ask(Cue::Watch(tag.into())).await?;
        Ok(self.text())
    }

    /// Has the model call a tool, and checks that the client sees just those calls.
    async fn call(&mut self, tool: &str, arguments: &Value, count: usize) -> Result<Ending, Halt> {
        self.say(Cue::Call { tool: tool.into(), arguments: arguments.to_string(), count });
        let ending = self.succeed().await?;
        if self.text().contains(NO_SUCH_TOOL) {
            return Err(Halt::Skipped(format!(
                "the agent does not offer the model a tool named {tool}"
            )));
        }
        let calls = self.conversation.messages().iter().flat_map(Message::tool_calls);
        let calls =
            Vec::from_iter(calls.map(|call| &call.function).filter(|call| call.name == tool));
        let is_as_made = calls.len() == count
            && calls
                .iter()
                .all(|call| call.parse_arguments::<Value>().is_ok_and(|sent| sent == *arguments));
        let got = Vec::from_iter(calls.iter().map(|call| &call.arguments));
        let fault =
            format!("the model made {count} call(s) with {arguments}, and the client got {got:?}");
        self.expect(Rule::CallsChanged, is_as_made, fault)?;
        Ok(ending)
    }

    async fn succeed(&mut self) -> Result<Ending, Halt> {
        let ending = self.run().await?;
        self.expect_success(&ending)?;
        Ok(ending)
    }

    fn expect_success(&mut self, ending: &Ending) -> Result<(), Halt> {
        let has_failed = matches!(ending, Ending::Failed(_) | Ending::Cancelled);
        self.expect(Rule::RunFailed, !has_failed, format!("the run's ending is: {ending}"))
    }

    async fn start(&mut self) -> Result<(Exchange, RunInput), Halt> {
        let input = next_input(&self.template, &self.conversation);
        match self.server.start(json!(input).to_string()).await {
            Ok(exchange) => Ok((exchange, input)),
            Err(refusal) => {
                self.checked.findings.push(Finding::new(Rule::HttpStatus, refusal));
                Err(Halt::Fault)
            }
        }
    }

    async fn run(&mut self) -> Result<Ending, Halt> {
        let (exchange, input) = self.start().await?;
        let (check, consumer) = self.read(exchange, &input, |_| false).await?;
        self.judge(check, consumer, &input)
    }

    /// Reads a response to its end, or leaves as soon as it has seen enough.
    async fn read(
        &mut self,
        exchange: Exchange,
        input: &RunInput,
        is_enough: impl Fn(&Conversation) -> bool,
    ) -> Result<(StreamChecker, Consumer), Halt> {
        self.known = self.conversation.messages().len();
        let mut consumer =
            Consumer::new().with_conversation(std::mem::take(&mut self.conversation));
        let mut check = self.server.checker(Checker::new().with_input(input));
        let payload = &mut |json: &str| {
            consumer.push_json(json);
            while let Ok(Some(_)) = consumer.next_update() {}
            !is_enough(consumer.conversation())
        };
        exchange.read(&mut check, Watch { save: &mut io::sink(), payload }).await?;
        Ok((check, consumer))
    }

    /// Holds a whole run to all the rules. It halts if a client could not read that run to its end.
    fn judge(
        &mut self,
        check: StreamChecker,
        consumer: Consumer,
        input: &RunInput,
    ) -> Result<Ending, Halt> {
        let run = Checked::of(check, Some(input));
        self.checked.findings.extend(run.findings);
        self.checked.applied.extend(run.applied);
        let Report { ending, conversation, .. } = consumer.finish();
        self.conversation = conversation;
        match ending {
            Ending::Truncated | Ending::Rejected(_) => Err(Halt::Fault),
            ending => Ok(ending),
        }
    }

    fn text(&self) -> String {
        self.text_of("assistant")
    }

    /// What the last run wrote in this role.
    fn text_of(&self, role: &str) -> String {
        let new = self.conversation.messages().iter().skip(self.known);
        new.filter(|message| message.role() == role).map(Message::text).collect()
    }

    /// The agent may add words of its own.
    fn expect_text(&mut self, rule: Rule, wanted: &str) -> Result<(), Halt> {
        let text = self.text();
        let fault =
            format!("the answer should have {wanted:?} once, and is {:?}", format!("{text:.200}"));
        self.expect(rule, text.matches(wanted).count() == 1, fault)
    }

    fn expect(&mut self, rule: Rule, holds: bool, fault: String) -> Result<(), Halt> {
        self.checked.applied.insert(rule);
        if holds {
            return Ok(());
        }
        self.checked.findings.push(Finding::new(rule, fault));
        Err(Halt::Fault)
    }
}
