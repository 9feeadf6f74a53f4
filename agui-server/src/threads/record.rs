//! The records that a thread is stored as, and the thread that they add up to.

use std::time::SystemTime;

use agui_core::saved::{SavedMessage, SavedRun, SavedThread};
use agui_core::{Json, Message, MessageId, Status};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::store::{Lease, StoreError, Stored};
use crate::transport::resume::run_lost;

const TITLE_LEN: usize = 60;

/// What one write changed. A run writes one as it starts, one for its tools' results, and one as it ends.
#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Record {
    /// The key of the run that wrote it, so that no two runs ever write the same record.
    pub by: String,
    /// `runs` replace the thread's runs from this index on.
    pub first_run: usize,
    pub runs: Vec<SavedRun>,
    /// Each is new, or replaces the one with its id.
    pub messages: Vec<SavedMessage>,
    pub head: Option<MessageId>,
    /// Absent if it has not changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<Json>,
}

/// A thread that has been read from its store.
pub(super) struct Loaded {
    pub thread: SavedThread,
    pub lease: Option<Lease>,
    pub record_count: u64,
    pub size: usize,
}

/// How much to read of a run that is under way.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extent {
    All,
    /// For a reader that will get all that run's events.
    UntilItsStart,
}

impl Loaded {
    pub fn empty(id: &str) -> Self {
        Self { thread: SavedThread::new(id), lease: None, record_count: 0, size: 0 }
    }

    /// `is_alive` tells whether a run is in this process. Such a run is not lost, even if the store
    /// was out of reach for so long that its lease has run out.
    pub fn read(
        id: &str,
        stored: Stored,
        extent: Extent,
        is_alive: impl Fn(&str) -> bool,
    ) -> Result<Self, StoreError> {
        let Stored { records: texts, mut lease } = stored;
        let mut records = Vec::with_capacity(texts.len());
        for text in &texts {
            records.push(serde_json::from_str::<Record>(text)?);
        }
        let open = records.last().filter(|record| record.runs.iter().any(|run| !run.has_ended()));
        if let Some(record) = open.filter(|record| lease.is_none() && is_alive(&record.by)) {
            lease = Some(Lease { holder: record.by.clone(), token: None, is_stopped: false });
        }
        let under_way = open.filter(|_| lease.is_some()).map(|record| record.first_run);
        if extent == Extent::UntilItsStart
            && let Some(start) =
                records.iter().position(|record| Some(record.first_run) == under_way)
        {
            records.truncate(start + 1);
        }

        let mut thread = SavedThread::new(id);
        let mut places = HashMap::default();
        for mut record in records {
            if Some(record.first_run) != under_way {
                record.mark_unfinished();
            }
            record.apply(&mut thread, &mut places);
        }
        let now = SystemTime::now();
        let open = thread.unanswered_interrupts().into_iter();
        let open = open.filter(|(run, asked)| run.head == thread.head && !asked.has_expired(now));
        thread.interrupts = open.map(|(_, asked)| asked.clone()).collect();
        let size = texts.iter().map(String::len).sum();
        Ok(Self { thread, lease, record_count: texts.len() as u64, size })
    }

    /// The lease of the run that is under way, if one is.
    pub fn running(&self) -> Option<&Lease> {
        self.lease.as_ref().filter(|_| self.thread.runs.last().is_some_and(|run| !run.has_ended()))
    }
}

impl Record {
    /// If no later record replaces what this one left open, the run's replica has died.
    fn mark_unfinished(&mut self) {
        for run in self.runs.iter_mut().filter(|run| !run.has_ended()) {
            run.error = Some(run_lost());
        }
        for saved in self.messages.iter_mut().filter(|saved| saved.status == Status::Streaming) {
            saved.status = Status::Aborted;
        }
    }

    fn apply(self, thread: &mut SavedThread, places: &mut HashMap<MessageId, usize>) {
        thread.runs.truncate(self.first_run);
        thread.runs.extend(self.runs);
        thread.head = self.head;
        thread.state = self.state.or(thread.state.take());
        for saved in self.messages {
            let place = *places.entry(saved.message.id().clone()).or_insert(thread.messages.len());
            match thread.messages.get_mut(place) {
                Some(known) => *known = saved,
                None => thread.messages.push(saved),
            }
        }
    }

    /// The start of the first thing that the user says in it, on one line.
    pub fn title(&self) -> String {
        let mut messages = self.messages.iter().map(|saved| &saved.message);
        let Some(question) = messages.find(|message| matches!(message, Message::User(_))) else {
            return String::new();
        };
        let text = question.text();
        let start = text.trim().chars().take(TITLE_LEN);
        start.map(|letter| if letter.is_control() { ' ' } else { letter }).collect()
    }
}
