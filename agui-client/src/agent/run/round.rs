//! One request to the agent, and the response to it.

use std::task::{Context, Poll, ready};

use agui_core::saved::SavedRun;
use agui_core::{Consumer, Conversation, Ending, Event, Report, Update};

use crate::agent::connection::Connection;
use crate::agent::thread::Thread;
use crate::agent::transport::{Flow, Rest};
use crate::error::Error;

pub(super) struct Round {
    pub run: SavedRun,
    pub consumer: Consumer,
    pub is_following: bool,
    /// The consumer has the whole conversation. One that follows a thread starts with none.
    has_history: bool,
    /// The stream is in an earlier run, which a server may replay before this one.
    is_in_other_run: bool,
    last_event: Option<Event>,
    is_connected: bool,
    /// Why no more bytes come, if it was not a clean end.
    pub failure: Option<Error>,
}

impl Round {
    pub fn new(run: SavedRun, consumer: Consumer, is_following: bool) -> Self {
        Self {
            run,
            consumer,
            is_following,
            has_history: !is_following,
            is_in_other_run: false,
            last_event: None,
            is_connected: true,
            failure: None,
        }
    }

    pub fn conversation(&self) -> Option<&Conversation> {
        self.has_history.then(|| self.consumer.conversation())
    }

    /// The next event, or `None` when the round is over, also because it broke a rule.
    #[inline]
    pub fn poll_update(
        &mut self,
        connection: &mut Connection,
        thread: &mut Thread,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Update>> {
        loop {
            match self.consumer.next_update() {
                Ok(Some(update)) => {
                    self.observe(&update.event, connection, thread);
                    return Poll::Ready(Some(update));
                }
                Ok(None) if self.is_connected => {}
                Ok(None) | Err(_) => return Poll::Ready(None),
            }
            match ready!(connection.poll_payloads(cx, &mut |json| self.consumer.push_json(json))) {
                Ok(Flow::Open) => {}
                Ok(Flow::Closed) => self.disconnect(connection, None),
                Err(Error::Protocol(violation)) => self.consumer.push_error(violation),
                Err(error) => self.disconnect(connection, Some(error)),
            }
        }
    }

    /// Gives the conversation to the thread. The report's own is then empty.
    pub fn finish(
        mut self,
        connection: &mut Connection,
        thread: &mut Thread,
    ) -> (Report, SavedRun) {
        // Events may have arrived that nobody has asked for yet.
        self.disconnect(connection, None);
        while let Ok(Some(update)) = self.consumer.next_update() {
            self.observe(&update.event, connection, thread);
        }
        let Self { mut run, consumer, last_event, has_history, .. } = self;
        let mut report = consumer.finish();
        if let Some(event) =
            last_event.filter(|_| !matches!(report.ending, Ending::Truncated | Ending::Rejected(_)))
        {
            run.end(&event, &report.conversation);
        }
        if let Ending::Success { pending_tool_calls, .. } = &report.ending {
            run.pending_tool_call_ids =
                pending_tool_calls.iter().map(|call| call.id.clone()).collect();
        }
        if has_history {
            thread.end_run(run.clone(), std::mem::take(&mut report.conversation));
        }
        (report, run)
    }

    fn disconnect(&mut self, connection: &mut Connection, failure: Option<Error>) {
        if !self.is_connected {
            return;
        }
        self.is_connected = false;
        self.failure = failure;
        match connection.close() {
            Rest::Text(rest) => self.consumer.end(&rest),
            Rest::Cut => self.consumer.cut(),
        }
    }

    /// Notes what an event says about the run as a whole.
    #[inline]
    fn observe(&mut self, event: &Event, connection: &mut Connection, thread: &mut Thread) {
        if !matches!(event, Event::RunStarted(_) | Event::RunError(_)) {
            thread.forget_interrupts();
        }
        let may_be_last = match event {
            Event::MessagesSnapshot(_) => return self.has_history = true,
            Event::RunStarted(started) => {
                if self.is_following {
                    self.run.run_id = started.run_id.clone();
                }
                self.is_in_other_run = started.run_id != self.run.run_id;
                self.last_event = None;
                false
            }
            Event::RunFinished(_) => {
                self.last_event = Some(event.clone());
                !self.is_in_other_run
            }
            Event::RunError(_) => {
                self.last_event = Some(event.clone());
                true
            }
            _ => return,
        };
        // A thread's stream has a mark at its end, and may be silent between its runs.
        if !self.is_following {
            connection.expect_end(may_be_last);
            if may_be_last && !self.is_in_other_run {
                connection.note_run_ended();
            }
        }
    }
}
