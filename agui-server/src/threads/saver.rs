//! Saves one run: its question before the agent starts, each tool's result, and the rest at its end.

use std::sync::Arc;
use std::time::Duration;

use agui_core::outcome::{Interrupt, Outcome};
use agui_core::saved::{SavedRun, SavedThread};
use agui_core::{Conversation, Event, InterruptId, Json};
use foldhash::HashSet;
use futures_util::future::BoxFuture;
use tokio::sync::{Mutex, Notify};
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep};
use tracing::Instrument;

use super::keeper::{Keeper, in_time};
use super::recent::Remembered;
use super::record::{Extent, Loaded, Record};
use super::writer::{WriteError, Writer};
use crate::agent::Journal;
use crate::error::BoxError;
use crate::session::{Ended, Session};

/// How long the end of a run is tried again.
const PATIENCE: Duration = Duration::from_secs(60);
/// The key in an interrupt's metadata for the id that its agent gave it, if it was sent under another.
const OWN_ID_KEY: &str = "agui.id";

pub(super) struct Saver {
    progress: Arc<Mutex<Progress>>,
    keeper: Arc<Keeper>,
    holder: String,
    transcript: Conversation,
    /// The stored state, if the client has not sent its own and must be told.
    pub unsent_state: Option<Json>,
    interrupt_ids: HashSet<InterruptId>,
    /// The task that saves results, once the run has started.
    task: Option<AbortHandle>,
}

/// What has been queued for the store so far.
struct Progress {
    writer: Writer,
    thread: SavedThread,
    run: SavedRun,
    /// The client has added messages.
    has_question: bool,
    has_lease: bool,
}

impl Saver {
    /// Queues the run's first record. It also returns the size that the thread then has.
    pub fn new(
        writer: Writer,
        thread: SavedThread,
        run: SavedRun,
        transcript: Conversation,
    ) -> (Self, usize) {
        let raised = thread.runs.iter().flat_map(SavedRun::interrupts);
        let interrupt_ids = raised.map(|asked| asked.id.clone()).collect();
        let (keeper, holder) = (writer.keeper.clone(), writer.holder.clone());
        let mut progress = Progress { writer, thread, run, has_question: false, has_lease: true };
        let record = progress.next_record(&transcript, transcript.state_json());
        progress.has_question = !record.messages.is_empty();
        progress.writer.push(&record, true);
        let size = progress.writer.size;
        let progress = Arc::new(Mutex::new(progress));
        let saver = Self {
            progress,
            keeper,
            holder,
            transcript,
            unsent_state: None,
            interrupt_ids,
            task: None,
        };
        (saver, size)
    }

    /// Writes the first record, which takes the thread's lease and uses up the answers.
    pub async fn begin(&self) -> Result<(), WriteError> {
        let writer = &mut self.progress.lock().await.writer;
        writer.flush(Duration::from_millis(200)).await?;
        self.keeper.hold(&self.holder, &writer.key);
        Ok(())
    }
}

impl Progress {
    fn next_record(&mut self, conversation: &Conversation, state: &Json) -> Record {
        let messages = self.thread.record(conversation);
        self.run.head.clone_from(&self.thread.head);
        let is_same = match &self.thread.state {
            Some(saved) => saved.text() == state.text(),
            None => state.text() == "{}",
        };
        self.thread.state = Some(state.clone());
        Record { messages, state: (!is_same).then(|| state.clone()), ..self.record_of_run() }
    }

    fn record_of_run(&self) -> Record {
        Record {
            by: self.writer.holder.clone(),
            first_run: self.thread.runs.len(),
            runs: vec![self.run.clone()],
            messages: Vec::new(),
            head: self.thread.head.clone(),
            state: None,
        }
    }

    /// Keeps the thread for its next turn, once the run's last record has been written.
    fn remember(&mut self) {
        let Self { writer, thread, run, .. } = self;
        let mut thread = std::mem::replace(thread, SavedThread::new(""));
        thread.runs.push(run.clone());
        let loaded = Loaded { thread, lease: None, record_count: writer.index, size: writer.size };
        let last_record = std::mem::take(&mut writer.last_written);
        writer.keeper.recent.lock().put(&writer.key, Remembered { loaded, last_record });
    }

    /// For a run whose lease ran out while the store was out of reach, and whose thread another run
    /// has written since. Its messages become a branch, and the head stays where that run left it.
    async fn save_aside(&self, conversation: &Conversation) -> Result<(), BoxError> {
        let Writer { keeper, key, holder, .. } = &self.writer;
        let (place, deadline) = (self.thread.runs.len(), Instant::now() + PATIENCE);
        // Stop is now meant for the run that has the thread.
        keeper.forget(holder);
        while Instant::now() < deadline {
            let is_lost_run = |run: &SavedRun| run.run_id == self.run.run_id && run.error.is_some();
            let Ok(loaded) = keeper.load(key, Extent::All).await else {
                sleep(Duration::from_secs(1)).await;
                continue;
            };
            let Some(mut loaded) =
                loaded.filter(|loaded| loaded.thread.runs.get(place).is_some_and(is_lost_run))
            else {
                // The thread has been deleted, and wants nothing saved.
                return Ok(());
            };
            if loaded.lease.is_none() {
                let mut writer = Writer::new(keeper, key, holder.clone(), &loaded);
                let head = loaded.thread.head.clone();
                let messages = loaded.thread.record(conversation);
                let mut record = Record { messages, head, ..self.record_of_run() };
                record.runs.extend(loaded.thread.runs.drain(place + 1..));
                writer.push(&record, false);
                match writer.flush(PATIENCE).await {
                    Ok(()) => return Ok(()),
                    Err(WriteError::Store(error)) => return Err(error),
                    Err(WriteError::Conflict) => {}
                }
            }
            sleep(Duration::from_secs(1)).await;
        }
        Err("the run's lease ran out, and its thread has been busy or out of reach since".into())
    }

    /// For a run that was refused after all, or whose client left while it was being admitted.
    async fn withdraw(&mut self) -> Result<(), WriteError> {
        if !self.writer.confirm().await.map_err(WriteError::Store)? {
            return Ok(());
        }
        self.run.outcome = Some(Outcome::cancelled());
        if !self.has_question {
            // No agent has seen the answers, so their interrupts are open again.
            self.run.answers.clear();
        }
        let record = self.record_of_run();
        self.writer.push(&record, false);
        self.writer.flush(PATIENCE).await
    }
}

impl Journal for Saver {
    fn take_transcript(&mut self) -> Conversation {
        std::mem::take(&mut self.transcript)
    }

    fn open(&mut self, session: &Arc<Session>) {
        let (taken, results) = (std::mem::take(&mut self.interrupt_ids), Arc::new(Notify::new()));
        let mut state = session.lock();
        state.on_interrupt = Some(Box::new(move |asked| make_unique(asked, &taken)));
        state.on_result = Some(results.clone());
        let span = state.trace.span();
        drop(state);
        if let Some(stored) = self.unsent_state.take() {
            session.write_now(|state| Ok(state.producer.send(Event::state_snapshot(stored))?));
        }
        self.keeper.set_session(&self.holder, session);
        let task = save_results(self.progress.clone(), session.clone(), results);
        self.task = Some(tokio::spawn(task.instrument(span)).abort_handle());
    }

    fn save<'a>(
        &'a self,
        ended: &'a Ended,
        stays_open: bool,
    ) -> BoxFuture<'a, Result<(), BoxError>> {
        Box::pin(async move {
            let progress = &mut *self.progress.lock().await;
            let conversation = &ended.conversation;
            if let Some(event) = &ended.last_event {
                progress.run.end(event, conversation);
            }
            let record = progress.next_record(conversation, conversation.state_json());
            progress.writer.push(&record, stays_open);
            match progress.writer.flush(PATIENCE).await {
                Ok(()) => {
                    progress.has_lease = stays_open;
                    progress.remember();
                }
                Err(WriteError::Store(error)) => return Err(error),
                Err(WriteError::Conflict) => {
                    progress.has_lease = false;
                    progress.save_aside(conversation).await?;
                }
            }
            Ok(())
        })
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            let Progress { writer, has_lease, .. } = &*self.progress.lock().await;
            if *has_lease
                && let Err(error) =
                    in_time(self.keeper.store.release(&writer.key, &self.holder)).await
            {
                tracing::warn!(%error, "a thread stays busy until its lease runs out");
            }
        })
    }
}

impl Drop for Saver {
    fn drop(&mut self) {
        self.keeper.forget(&self.holder);
        if let Some(task) = &self.task {
            task.abort();
        } else if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            let progress = self.progress.clone();
            runtime.spawn(async move {
                // A write that was given up may still be on its way.
                sleep(Duration::from_millis(50)).await;
                if let Err(error) = progress.lock().await.withdraw().await {
                    tracing::warn!(?error, "a run that never started could not be taken back");
                }
            });
        }
    }
}

/// What a tool has done must outlast a crash, or it might be done again.
async fn save_results(progress: Arc<Mutex<Progress>>, session: Arc<Session>, results: Arc<Notify>) {
    let (mut has_failed, mut search_time) = (false, Duration::ZERO);
    loop {
        // Finding what has changed takes longer as the run grows, and holds the agent up. With this
        // pause, a burst of results spends at most a tenth of its time on that.
        if search_time > Duration::from_micros(100) {
            sleep(search_time * 9).await;
        }
        if has_failed {
            sleep(Duration::from_secs(1)).await;
        } else {
            results.notified().await;
        }
        let progress = &mut *progress.lock().await;
        let record = {
            let state = session.lock();
            let Some(transcript) = &state.transcript else { return };
            let start = Instant::now();
            let record = progress.next_record(transcript, state.producer.state());
            search_time = start.elapsed();
            record
        };
        if !record.messages.is_empty() || record.state.is_some() {
            progress.writer.push(&record, true);
        }
        match progress.writer.flush(Duration::ZERO).await {
            Ok(()) => has_failed = false,
            Err(WriteError::Conflict) => return session.cancel(),
            Err(WriteError::Store(error)) => {
                tracing::warn!(%error, "a tool's result could not be saved, and is tried again");
                has_failed = true;
            }
        }
    }
}

/// An agent may use one id for all its interrupts. Sent under it, an answer that a client repeats
/// would apply to a later question, which nobody has seen.
fn make_unique(asked: &mut Interrupt, taken: &HashSet<InterruptId>) {
    if taken.contains(&asked.id) {
        asked.metadata.get_or_insert_default().insert(OWN_ID_KEY.into(), asked.id.as_str().into());
        asked.id = format!("{}~{}", asked.id, uuid::Uuid::new_v4().simple()).into();
    }
}

/// The id that the agent knows an interrupt by.
pub(super) fn own_id(asked: &Interrupt) -> InterruptId {
    let own = asked.metadata.as_ref().and_then(|metadata| metadata.get(OWN_ID_KEY)?.as_str());
    own.map_or_else(|| asked.id.clone(), InterruptId::from)
}
