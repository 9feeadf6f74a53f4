//! Approval acts once, on the arguments that were shown, with a store or without.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use agui_agent::Agent;
use agui_client::{Client, Error};
use agui_core::input::Resume;
use agui_core::outcome::Interrupt;
use agui_core::{Message, RunInput};
use agui_server::Threads;
use agui_server::threads::MemoryStore;
use agui_testkit::model::Speaker;
use serde_json::json;

use crate::{City, Script, calls, client_of, run_unchecked};

/// A thread whose model has asked to book Rome and Oslo.
struct Asked {
    script: Script,
    client: Client,
    input: RunInput,
    interrupts: Vec<Interrupt>,
    booked: Arc<Mutex<Vec<String>>>,
}

impl Asked {
    async fn with_and_without_a_store(timeout: Duration) -> [Self; 2] {
        [Self::new(true, timeout).await, Self::new(false, timeout).await]
    }

    async fn new(has_store: bool, timeout: Duration) -> Self {
        let made = [("book", r#"{"name":"Rome"}"#), ("book", r#"{"name":"Oslo"}"#), ("book", "{}")];
        let (script, booked) =
            (Script::start([calls(&made)]).await, Arc::new(Mutex::new(Vec::new())));
        let list = booked.clone();
        let book = move |City { name }| {
            list.lock().unwrap().push(name);
            async { Ok("Booked.") }
        };
        let agent = Agent::new(script.model()).tool_with_approval("book", "", book);
        let mut endpoint = agent.approval_timeout(timeout).endpoint();
        if has_store {
            endpoint = endpoint.threads(&Threads::new(MemoryStore::default(), |_| Some("owner")));
        }
        let client = client_of(endpoint).await;
        let mut thread = client.thread();
        _ = thread.send("Hi").await.unwrap().finish().await;
        let (input, interrupts) = (thread.to_input(), thread.interrupts().to_vec());
        assert_eq!((interrupts.len(), booked.lock().unwrap().len()), (2, 0));
        Self { script, client, input, interrupts, booked }
    }

    /// Returns the response's status.
    async fn answer(&self, answers: impl IntoIterator<Item = Resume>) -> u16 {
        match self.client.thread_from(self.input.clone()).resume(answers).await {
            Ok(run) => {
                if run.finish().await.ending.is_success() {
                    200
                } else {
                    409
                }
            }
            Err(Error::Status { status, .. }) => status.as_u16(),
            Err(error) => panic!("{error}"),
        }
    }

    fn decisions(&self, [first, second]: [bool; 2]) -> [Resume; 2] {
        [
            Resume::approval(&self.interrupts[0].id, first),
            Resume::approval(&self.interrupts[1].id, second),
        ]
    }

    fn booked(&self) -> Vec<String> {
        self.booked.lock().unwrap().clone()
    }
}

const LONG: Duration = Duration::from_secs(600);

#[tokio::test(flavor = "multi_thread")]
async fn racing_and_repeated_answers_run_the_tool_once() {
    for asked in Asked::with_and_without_a_store(LONG).await {
        let racing = (0..8).map(|_| asked.answer(asked.decisions([true, false])));
        let mut statuses = futures_util::future::join_all(racing).await;
        statuses.sort_unstable();
        assert_eq!(statuses, [200, 409, 409, 409, 409, 409, 409, 409]);
        assert_eq!(asked.answer(asked.decisions([false, true])).await, 409);
        assert_eq!(asked.booked(), ["Rome"]);
        let told = asked.script.told(Speaker::Tool);
        assert!(
            told[0] == "Booked."
                && told[1].contains("declined")
                && told[2].contains("missing field")
        );
    }
}

#[tokio::test]
async fn a_client_cannot_change_the_arguments_or_invent_an_approval() {
    for mut asked in Asked::with_and_without_a_store(LONG).await {
        let call_id = asked.input.messages[1].tool_calls()[0].id.clone();
        assert_eq!(asked.answer([Resume::approval(call_id.as_str(), true)]).await, 409);

        let Message::Assistant(message) = &mut asked.input.messages[1] else { panic!("no calls") };
        message.tool_calls.as_mut().unwrap()[0].function.arguments = r#"{"name":"Mars"}"#.into();
        let [first, mut second] = asked.decisions([true, true]);
        second.payload = Some(json!({ "approved": true, "editedArgs": { "name": "Mars" } }).into());
        assert_eq!(asked.answer([first, second]).await, 200);
        assert_eq!(asked.booked(), ["Rome"]);
        assert!(!asked.script.last_prompt().body.to_string().contains("Mars"));
    }
}

#[tokio::test]
async fn an_approval_that_comes_too_late_runs_nothing() {
    for mut asked in Asked::with_and_without_a_store(Duration::ZERO).await {
        assert_eq!(asked.answer(asked.decisions([true, true])).await, 409);
        asked.input.messages.push(Message::user("next", "Never mind"));
        assert_eq!(
            asked.answer(asked.interrupts.iter().map(|open| Resume::cancelled(&open.id))).await,
            200
        );
        assert!(
            asked.booked().is_empty()
                && asked.script.told(Speaker::Tool)[0].contains("did not run")
        );
    }
}

#[tokio::test]
async fn a_call_that_was_cut_off_is_in_doubt_only_if_it_was_approved() {
    for (is_approved, fate) in [(true, "not known"), (false, "did not run")] {
        let first = [("book", r#"{"name":"Rome"}"#), ("wait", r#"{"name":"Rome"}"#)];
        let script = Script::start([calls(&first[..if is_approved { 1 } else { 2 }])]).await;
        let started = Arc::new(tokio::sync::Notify::new());
        let signal = started.clone();
        let hang = move |_: City| {
            signal.notify_one();
            async {
                std::future::pending::<()>().await;
                Ok("Never.")
            }
        };
        let agent = Agent::new(script.model())
            .tool_with_approval("book", "", hang.clone())
            .tool("wait", "", hang);
        let threads = Threads::new(MemoryStore::default(), |_| Some("owner"));
        let endpoint = agent.endpoint().threads(&threads);
        let client = client_of(endpoint.clone()).await;
        let mut thread = client.thread();
        let mut run = thread.send("Hi").await.unwrap();
        if is_approved {
            _ = run.finish().await;
            let answer = Resume::approval(&thread.interrupts()[0].id, true);
            run = thread.resume([answer]).await.unwrap();
        } else {
            while run.next().await.unwrap().unwrap().kind() != "TOOL_CALL_END" {}
        }
        started.notified().await;
        drop(run);

        let mut input = thread.to_input();
        input.messages.push(Message::user("next", "Well?"));
        run_unchecked(&endpoint, &input).await;
        assert!(script.told(Speaker::Tool)[0].contains(fate), "{:?}", script.told(Speaker::Tool));
    }
}
