//! What the finish hook is given.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use agui_core::outcome::TokenUsage;
use agui_core::{Conversation, Message, MessageId, RunId, Status, ThreadId};
use http::request::Parts;

use crate::session::{RunKey, RunOutcome};

/// A run that has ended, in whatever way.
///
/// ```
/// async fn save(finished: agui_server::Finished) {
///     println!("{}: {} new messages", finished.outcome, finished.new_messages().count());
/// }
/// ```
#[non_exhaustive]
pub struct Finished {
    /// The server's id for the run.
    pub key: RunKey,
    /// The conversation that the run belongs to, as the client named it.
    pub thread_id: ThreadId,
    /// The run, as the client named it.
    pub run_id: RunId,
    /// How it ended.
    pub outcome: RunOutcome,
    /// The input's messages and state, with all that the agent wrote and each message's status.
    pub conversation: Conversation,
    /// The tokens that the agent reported.
    pub usage: Vec<TokenUsage>,
    /// From the start of the run to the first piece of text, reasoning, arguments or an activity.
    pub time_to_first_token: Option<Duration>,
    /// From the start of the run to its end.
    pub duration: Duration,
    /// The request's headers and extensions.
    pub request: Arc<Parts>,
    /// Why the run is not in its stored thread, after a minute of trying. It has been logged, and
    /// `conversation` is then the only copy.
    pub save_error: Option<Box<dyn std::error::Error + Send + Sync>>,
    pub(super) input_ids: HashSet<MessageId>,
}

impl Finished {
    /// The messages that this run added, each with its status.
    pub fn new_messages(&self) -> impl Iterator<Item = (&Message, Status)> {
        let added = self
            .conversation
            .messages()
            .iter()
            .filter(|message| !self.input_ids.contains(message.id()));
        added.map(|message| (message, self.conversation.status(message)))
    }
}

/// Leaves out the request and the conversation, which hold credentials and what people said.
impl fmt::Debug for Finished {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Finished")
            .field("thread_id", &self.thread_id)
            .field("run_id", &self.run_id)
            .field("outcome", &self.outcome)
            .field("duration", &self.duration)
            .finish_non_exhaustive()
    }
}
