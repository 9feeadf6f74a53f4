//! When a run is written, and what happens when that fails.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use agui_core::input::Resume;
use agui_core::{Message, Status};
use agui_server::threads::{
    Append, Lease, MemoryStore, StoreError, Stored, Summary, ThreadKey, ThreadStore, async_trait,
};
use agui_server::{Finished, Resumable, RunOutcome};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};

use super::{Replica, again, last_text, say};
use crate::{read_until, rest};

const SECOND: Duration = Duration::from_secs(1);

/// A way to a store, which can break.
#[derive(Clone, Default)]
struct Link {
    store: MemoryStore,
    state: Arc<Mutex<LinkState>>,
}

#[derive(Default)]
struct LinkState {
    down_until: Option<Instant>,
    /// So many writes arrive, and their answers do not.
    lost_answers: usize,
    is_read_only: bool,
    written: Vec<usize>,
}

impl Link {
    fn go_down(&self, outage: Duration) {
        self.state.lock().unwrap().down_until = Some(Instant::now() + outage);
    }

    fn reach(&self) -> Result<&MemoryStore, StoreError> {
        match self.state.lock().unwrap().down_until {
            Some(until) if Instant::now() < until => Err("it is down".into()),
            _ => Ok(&self.store),
        }
    }

    /// A replica on this link, and what its finish hook is given.
    fn replica(&self) -> (Replica, mpsc::UnboundedReceiver<Finished>) {
        let (sender, finished) = mpsc::unbounded_channel();
        let hook = move |run| std::future::ready(_ = sender.send(run));
        (Replica::on(self.clone(), |endpoint| endpoint.on_finish(hook)), finished)
    }

    fn other_replica(&self) -> Replica {
        Replica::on(self.store.clone(), |endpoint| endpoint)
    }
}

#[async_trait]
impl ThreadStore for Link {
    async fn load(&self, key: &ThreadKey, from: u64) -> Result<Option<Stored>, StoreError> {
        self.reach()?.load(key, from).await
    }

    async fn append(&self, append: Append<'_>) -> Result<bool, StoreError> {
        if self.state.lock().unwrap().is_read_only {
            return Err("the disk is full".into());
        }
        let is_written = self.reach()?.append(append).await?;
        let mut state = self.state.lock().unwrap();
        state.written.extend(is_written.then_some(append.record.len()));
        if is_written && state.lost_answers > 0 {
            state.lost_answers -= 1;
            return Err("the answer was lost".into());
        }
        Ok(is_written)
    }

    async fn renew(&self, holders: &[String], lease: Duration) -> Result<Vec<Lease>, StoreError> {
        self.reach()?.renew(holders, lease).await
    }

    async fn release(&self, key: &ThreadKey, holder: &str) -> Result<(), StoreError> {
        self.reach()?.release(key, holder).await
    }

    async fn stop(&self, key: &ThreadKey) -> Result<bool, StoreError> {
        self.reach()?.stop(key).await
    }

    async fn delete(&self, key: &ThreadKey) -> Result<bool, StoreError> {
        self.reach()?.delete(key).await
    }

    async fn list(
        &self,
        owner: &str,
        before: Option<(i64, &str)>,
        limit: usize,
    ) -> Result<Vec<Summary>, StoreError> {
        self.reach()?.list(owner, before, limit).await
    }
}

#[tokio::test(start_paused = true)]
async fn a_turn_writes_the_same_on_a_long_thread_as_on_a_short_one() {
    let link = Link::default();
    let (server, _hook) = link.replica();
    let mut sizes = Vec::new();
    for count in [10, 1000] {
        let history =
            Vec::from_iter((0..count).map(|number| Message::user(format!("{number:04}"), "Hello")));
        let history = server.run(say(&history, "rich")).await;
        link.state.lock().unwrap().written.clear();
        server.run(say(&history, "front end")).await;
        sizes.push(std::mem::take(&mut link.state.lock().unwrap().written));
        server.call("DELETE", "/threads/t", String::new()).await;
    }
    assert!(sizes[0].len() == 2 && sizes[0] == sizes[1], "{sizes:?}");
}

#[tokio::test(start_paused = true)]
async fn a_replica_sees_what_another_has_done_since_its_own_last_turn() {
    let link = Link::default();
    let [one, two] = [link.other_replica(), link.other_replica()];
    let history = two.run(say(&one.run(say(&[], "a")).await, "b")).await;
    assert_eq!(last_text(&one.run(say(&history, "c")).await), "(a (a) b (a (a) b) c)");

    for (server, question) in [(&one, "old"), (&two, "new")] {
        two.call("DELETE", "/threads/t", String::new()).await;
        server.run(say(&[Message::user("u", question)], "fail")).await;
    }
    assert_eq!(
        last_text(&one.run(say(&[Message::user("fail", "fail")], "d")).await),
        "(new fail d)"
    );
}

#[tokio::test(start_paused = true)]
async fn a_store_that_is_down_refuses_new_runs_and_delays_a_save() {
    let link = Link::default();
    let (server, mut hook) = link.replica();
    let mut body = server.post(&say(&[], "hang")).await.into_body();
    read_until(&mut body, "half").await;
    link.go_down(20 * SECOND);
    assert_eq!(server.post(&say(&[], "b")).await.status(), 503);
    drop(body);
    assert!(hook.recv().await.unwrap().save_error.is_none());
    let saved = server.thread().await;
    assert_eq!(
        saved.messages.last().map(|last| (last.message.text(), last.status)),
        Some(("half".into(), Status::Aborted))
    );
}

#[tokio::test(start_paused = true)]
async fn a_save_that_never_succeeds_is_reported() {
    let link = Link::default();
    let (server, mut hook) = link.replica();
    let body = server.post(&say(&[], "a")).await;
    link.go_down(100 * SECOND);
    rest(body.into_body()).await;
    let finished = hook.recv().await.unwrap();
    assert!(finished.save_error.is_some() && finished.new_messages().count() == 1);
}

#[tokio::test(start_paused = true)]
async fn a_write_whose_answer_is_lost_counts_once() {
    let link = Link::default();
    let (server, mut hook) = link.replica();
    let history = server.run(say(&[], "ask")).await;
    link.state.lock().unwrap().lost_answers = 2;
    let history = server.run(again(&history).resume([Resume::approval("ask", true)])).await;
    assert_eq!(last_text(&history), "approved: true");
    for _ in 0..2 {
        assert!(hook.recv().await.unwrap().save_error.is_none());
    }
    assert_eq!(
        (server.thread().await.runs.len(), link.state.lock().unwrap().written.len()),
        (2, 4)
    );
}

#[tokio::test(start_paused = true)]
async fn a_replica_that_is_cut_off_leaves_the_question_and_the_results() {
    let link = Link::default();
    let ((server, mut hook), other) = (link.replica(), link.other_replica());
    let _running = server.post(&say(&[], "hang")).await;
    sleep(20 * SECOND).await;
    assert_eq!(other.conflict(say(&[], "b")).await, "THREAD_BUSY");

    link.go_down(10 * SECOND);
    sleep(6 * SECOND).await;
    let saved = other.thread().await;
    assert_eq!(saved.runs[0].error.as_ref().unwrap().code.as_ref().unwrap().as_str(), "RUN_LOST");
    let history = saved.conversation().to_input("t", "r").messages;
    assert!(last_text(&other.run(say(&history, "b")).await).starts_with("(hang  noon"));

    // Once it is back, its run is saved after all, and the later turn stays the newest.
    let head = other.thread().await.head;
    assert!(hook.recv().await.unwrap().save_error.is_none());
    let saved = other.thread().await;
    assert_eq!((&saved.head, saved.runs.len()), (&head, 2));
    assert!(saved.runs.iter().all(|run| run.outcome.is_some()));
    assert_eq!(last_text(saved.conversation_at(saved.runs[0].head.as_ref()).messages()), "half");
}

#[tokio::test(start_paused = true)]
async fn a_run_that_waits_to_be_saved_aside_outlasts_an_outage_and_takes_no_stop() {
    let link = Link::default();
    let ((server, mut hook), other) = (link.replica(), link.other_replica());
    let _cut_off = server.post(&say(&[], "hang")).await;
    link.go_down(8 * SECOND);
    sleep(7 * SECOND).await;
    let _second_try = other.post(&say(&[], "hang")).await;
    sleep(5 * SECOND).await;
    link.go_down(2 * SECOND);
    sleep(3 * SECOND).await;

    assert_eq!(server.call("POST", "/threads/t/stop", String::new()).await.status(), 204);
    assert!(hook.recv().await.unwrap().save_error.is_none());
    let saved = other.thread().await;
    assert!(saved.runs.iter().all(|run| run.outcome.is_some()));

    // A front end with ids of its own is on the head's branch, though the other was stored later.
    other.run(say(&[Message::user("hang", "hang"), Message::assistant("own")], "b")).await;
    assert!(other.thread().await.conversation().message(saved.head.as_ref().unwrap()).is_some());
}

#[tokio::test(start_paused = true)]
async fn a_stop_cancels_at_once_and_says_when_nothing_is_saved() {
    let link = Link::default();
    let (server, mut hook) = link.replica();
    let mut body = server.post(&say(&[], "hang")).await.into_body();
    read_until(&mut body, "half").await;
    link.go_down(20 * SECOND);
    assert_eq!(server.call("POST", "/threads/t/stop", String::new()).await.status(), 503);
    assert!(matches!(hook.recv().await.unwrap().outcome, RunOutcome::Cancelled));

    let mut body = server.post(&say(&[], "hang")).await.into_body();
    read_until(&mut body, "half").await;
    link.state.lock().unwrap().is_read_only = true;
    assert_eq!(server.call("POST", "/threads/t/stop", String::new()).await.status(), 503);
}

#[tokio::test(start_paused = true)]
async fn a_resumable_run_in_a_thread_outlasts_its_tab_by_minutes() {
    let server =
        Replica::on(MemoryStore::default(), |endpoint| endpoint.resumable(Resumable::in_memory()));
    drop(server.post(&say(&[], "hang")).await);
    for has_ended in [false, true] {
        sleep(400 * SECOND).await;
        assert_eq!(server.thread().await.runs[0].has_ended(), has_ended);
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_after_a_stop_waits_for_the_save_and_a_slow_hook() {
    let store = MemoryStore::default();
    let slow = Replica::on(store.clone(), |endpoint| endpoint.on_finish(|_| sleep(3 * SECOND)));
    let mut body = slow.post(&say(&[], "hang")).await.into_body();
    read_until(&mut body, "half").await;
    drop(body);
    let (start, seen) =
        (Instant::now(), [Message::user("hang", "hang"), Message::assistant("own")]);
    let history = Replica::on(store, |endpoint| endpoint).run(say(&seen, "b")).await;
    assert_eq!((last_text(&history), start.elapsed().as_secs()), ("(hang  noon half b)".into(), 3));
}

#[tokio::test(start_paused = true)]
async fn an_answer_whose_run_never_started_can_be_given_again() {
    let store = MemoryStore::default();
    let full = Replica::on(store.clone(), |endpoint| {
        endpoint.resumable(Resumable::in_memory().max_viewers(0))
    });
    let server = Replica::on(store, |endpoint| endpoint);
    let approve = again(&server.run(say(&[], "ask")).await).resume([Resume::approval("ask", true)]);
    assert_eq!(full.post(&approve).await.status(), 503);
    assert_eq!(last_text(&server.run(approve).await), "approved: true");
}

#[tokio::test(start_paused = true)]
async fn a_client_without_state_gets_the_stored_one() {
    let server = Replica::new();
    let history = server.run(say(&[], "rich")).await;
    let stream = rest(server.post(&say(&history, "b")).await.into_body()).await;
    assert!(stream.contains(r#""snapshot":{"count":1}"#), "{stream}");
    let saved = server.thread().await;
    assert_eq!(saved.runs[0].finish_reason.as_deref(), Some("length"));
    assert_eq!(
        (&saved.conversation().state()["count"], saved.conversation().messages().len()),
        (&1.into(), 6)
    );
}

#[tokio::test(start_paused = true)]
async fn a_replica_knows_its_own_run_when_the_lease_has_run_out() {
    let link = Link::default();
    let (server, _finished) = link.replica();
    let mut body = server.post(&say(&[], "hang")).await.into_body();
    read_until(&mut body, "half").await;
    // The store is back between two renewals.
    let outage = SECOND * 6 + SECOND / 10;
    link.go_down(outage);
    sleep(outage).await;
    assert!(!server.thread().await.runs[0].has_ended());
    assert_eq!(server.conflict(say(&[], "b")).await, "THREAD_BUSY");
}
