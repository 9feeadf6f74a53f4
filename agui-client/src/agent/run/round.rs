//! One request to the agent, and the response to it.

use std::task::{Context, Poll, ready};

use agui_core::saved::SavedRun;
use agui_core::{Consumer, Conversation, Ending, Event, Report, Update};

use crate::agent::connection::Connection;
use crate::agent::thread::{STOPPED, Thread};
use crate::agent::transport::{Flow, Rest};
use crate::error::Error;

pub(super) struct Round {
    pub run: SavedRun,
    pub consumer: Consumer,
    pub is_following: bool,
    /// A followed thread comes first as a run of its own. Until that has ended, the consumer has only
    /// part of it, and the thread's own copy counts.
    pub is_restating: bool,
    /// The stream is in an earlier run, which a server may replay before this one.
    is_in_replay: bool,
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
            is_restating: is_following,
            is_in_replay: false,
            last_event: None,
            is_connected: true,
            failure: None,
        }
    }

    pub fn conversation(&self) -> Option<&Conversation> {
        (!self.is_restating).then(|| self.consumer.conversation())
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
        is_stopped: bool,
    ) -> (Report, SavedRun) {
        // Events may have arrived that nobody has asked for yet.
        self.disconnect(connection, None);
        while let Ok(Some(update)) = self.consumer.next_update() {
            self.observe(&update.event, connection, thread);
        }
        let Self { mut run, consumer, last_event, is_following, is_restating, .. } = self;
        let mut report = consumer.finish();
        let is_whole = !matches!(report.ending, Ending::Truncated | Ending::Rejected(_));
        match last_event {
            // What a thread's stream says of its last run is true, even if more was to come.
            Some(event) if is_whole || is_following => run.end(&event, &report.conversation),
            _ if is_stopped => run.finish_reason = Some(STOPPED.into()),
            _ => {}
        }
        if let Ending::Success { pending_tool_calls, .. } = &report.ending {
            run.pending_tool_call_ids =
                pending_tool_calls.iter().map(|call| call.id.clone()).collect();
        }
        if !is_restating {
            thread.end_run(run.clone(), std::mem::take(&mut report.conversation), is_following);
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
        if !self.is_restating && !matches!(event, Event::RunStarted(_) | Event::RunError(_)) {
            thread.forget_interrupts();
        }
        let may_be_last = match event {
            Event::RunStarted(started) => {
                if self.is_following {
                    self.run.run_id = started.run_id.clone();
                    if !self.is_restating {
                        connection.note_followed_run(&started.run_id);
                    }
                }
                self.is_in_replay = started.run_id != self.run.run_id;
                self.last_event = None;
                false
            }
            Event::RunFinished(_) | Event::RunError(_) => {
                self.last_event = Some(event.clone());
                if std::mem::take(&mut self.is_restating) {
                    return thread.forget_interrupts();
                }
                !self.is_in_replay || matches!(event, Event::RunError(_))
            }
            _ => return,
        };
        connection.expect_end(may_be_last);
        if may_be_last && !self.is_in_replay {
            connection.note_run_ended();
        }
    }
}
