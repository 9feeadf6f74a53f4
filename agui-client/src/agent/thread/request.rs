//! From what the user does to the request for a run. The thread does not change until that run ends.

use std::collections::HashMap;

use agui_core::content::Content;
use agui_core::input::{Resume, ResumeStatus};
use agui_core::saved::SavedRun;
use agui_core::{
    Consumer, Conversation, Json, Message, MessageId, RunId, RunInput, Status, ToolCallId,
};
use futures_util::future::BoxFuture;
use serde_json::json;

use super::{STOPPED, Thread, failure, new_id};
use crate::agent::transport::{Started, resumable, stored};
use crate::error::Error;
use crate::exchange::now;

/// What a run is for. Each has a method of its name on [`Thread`], which says more.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Action {
    /// The user's next turn.
    Send(Content),
    /// The conversation as it stands.
    Run,
    /// The answers to the open interrupts.
    Resume(Vec<Resume>),
    /// New words in place of the user's message with this id.
    Edit(MessageId, Content),
    /// Another answer to the user's last message.
    Regenerate,
    /// The thread as the server has it, and any run that is under way on it.
    Follow,
    /// The resumable run with this token.
    Attach(String),
}

pub(crate) struct Request {
    pub run: SavedRun,
    /// It has the conversation that the run starts from.
    pub consumer: Consumer,
    pub response: BoxFuture<'static, Result<Started, Error>>,
    /// Once the server has taken the request, the open interrupts can no longer be answered.
    pub withdraws_interrupts: bool,
    /// The stream restates the whole thread.
    pub is_following: bool,
}

impl Thread {
    pub(crate) fn request(&mut self, action: Action) -> Result<Request, Error> {
        let remote = self.client.remote.clone();
        let (mut conversation, words, answers, is_branch) = match action {
            Action::Send(words) => (self.conversation.clone(), Some(words), None, false),
            Action::Run => (self.conversation.clone(), None, None, false),
            Action::Resume(answers) => (self.conversation.clone(), None, Some(answers), false),
            Action::Edit(id, words) => {
                let place = self.last_question(|question| *question == id);
                (self.branch(place.ok_or(Error::NoSuchMessage)?), Some(words), None, true)
            }
            Action::Regenerate => {
                let place = self.last_question(|_| true).ok_or(Error::NoSuchMessage)?;
                (self.branch(place + 1), None, None, true)
            }
            Action::Follow => {
                let response = Box::pin(stored::follow(remote, self.id().clone()));
                let consumer = Consumer::new().with_limits(self.client.remote.limits);
                let request = self.request_of(Conversation::new(), response);
                return Ok(Request { consumer, is_following: true, ..request });
            }
            Action::Attach(token) => {
                let response = Box::pin(async move { resumable::attach(&remote, &token).await });
                return Ok(self.request_of(self.conversation.clone(), response));
            }
        };

        self.client.check_settings()?;
        let mut answers = answers.or_else(|| self.next.resume.clone());
        if self.client.dialect.sends_history() {
            let is_resuming = answers.as_ref().is_some_and(|answers| !answers.is_empty());
            if !is_branch {
                self.cover_interrupts(&mut answers)?;
            }
            // The calls that an interrupt paused are the agent's to answer.
            if !is_resuming {
                self.settle_calls(&mut conversation, words.is_some())?;
            }
        }
        if let Some(words) = words {
            conversation.push(Message::user(new_id::<MessageId>(), words));
        }
        let mut input = self.input_for(&conversation);
        input.resume = answers;
        let is_stored = self.client.remote.threads_url.is_some();
        if is_stored {
            self.say_what_was_seen(&mut input);
        }
        let (client, body) = (self.client.clone(), self.client.dialect.request(&input)?);
        let id = input.run_id;
        let response = Box::pin(async move { client.start(body, &id).await });
        let mut request = self.request_of(conversation, response);
        request.run.answers = input.resume.unwrap_or_default();
        // A server that keeps the thread uses the answers up as it takes the request.
        request.withdraws_interrupts = is_branch || self.is_on_other_branch || is_stored;
        Ok(request)
    }

    fn request_of(
        &mut self,
        conversation: Conversation,
        response: BoxFuture<'static, Result<Started, Error>>,
    ) -> Request {
        // The agent may have started even if the request fails, so the id is spent either way.
        let id: RunId = std::mem::replace(&mut self.next.run_id, new_id());
        let consumer = self.client.dialect.consumer(self.id(), &id);
        Request {
            run: SavedRun::new(id),
            consumer: consumer
                .with_limits(self.client.remote.limits)
                .with_conversation(conversation),
            response,
            withdraws_interrupts: false,
            is_following: false,
        }
    }

    /// The place of the last of the user's messages whose id `is_meant`.
    fn last_question(&self, is_meant: impl Fn(&MessageId) -> bool) -> Option<usize> {
        let mut messages = self.conversation.messages().iter();
        messages.rposition(|message| matches!(message, Message::User(said) if is_meant(&said.id)))
    }

    /// The first `len` messages, with the state as it is now.
    fn branch(&self, len: usize) -> Conversation {
        let last = self.conversation.messages()[..len].last();
        self.to_saved().conversation_at(last.map(Message::id))
    }

    /// The specification has every open interrupt answered, and one that has expired cancelled.
    fn cover_interrupts(&self, answers: &mut Option<Vec<Resume>>) -> Result<(), Error> {
        let open = self.interrupts();
        for answer in answers.iter().flatten() {
            let id = &answer.interrupt_id;
            match open.iter().find(|asked| asked.id == *id) {
                Some(asked)
                    if answer.status == ResumeStatus::Resolved && asked.has_expired(now()) =>
                {
                    return Err(Error::ExpiredInterrupt(id.clone()));
                }
                // A thread that was taken up from an input has no runs, and knows no interrupts.
                None if !self.saved.runs.is_empty() => {
                    return Err(Error::UnknownInterrupt(id.clone()));
                }
                _ => {}
            }
        }
        for asked in open {
            if answers.iter().flatten().any(|answer| answer.interrupt_id == asked.id) {
                continue;
            }
            if !asked.has_expired(now()) {
                return Err(Error::UnansweredInterrupt(asked.id.clone()));
            }
            answers.get_or_insert_default().push(Resume::cancelled(&asked.id));
        }
        Ok(())
    }

    /// Providers refuse a history in which a call has no result. One that a run left to the
    /// application must be answered by it. The others are of runs that were cut short.
    fn settle_calls(&self, conversation: &mut Conversation, has_words: bool) -> Result<(), Error> {
        let unanswered = Vec::from_iter(conversation.unanswered_tool_calls().cloned());
        if unanswered.is_empty() {
            return Ok(());
        }
        // Each call that a run left to the application, with whether one of that run's unoffered
        // calls has been answered.
        let mut left = HashMap::new();
        for calls in self.saved.runs.iter().map(|run| &run.pending_tool_call_ids) {
            let is_answered_unoffered = |id: &ToolCallId| {
                !conversation.is_unanswered(id)
                    && conversation.tool_call(id).is_some_and(|call| !self.offers(call))
            };
            let has_answer = calls.iter().any(is_answered_unoffered);
            left.extend(calls.iter().map(|id| (id, has_answer)));
        }
        let paused = Vec::from_iter(
            self.interrupts().iter().filter_map(|asked| asked.tool_call_id.as_ref()),
        );
        // Nothing tells how the calls of a history that came from elsewhere were left.
        let knows_runs = !self.saved.runs.is_empty();
        for call in &unanswered {
            let fate = match left.get(&call.id) {
                // Google ADK leaves its own call beside one that asks for approval. It wants only
                // the second answered, and then answers the first itself.
                Some(true) if !has_words && !self.offers(call) => continue,
                // The user has moved on. Another device may have run the handler.
                Some(_) if has_words && self.handlers.runs(&call.function.name) => {
                    "This call got no result. It is not known whether it took effect."
                }
                Some(_) => return Err(Error::UnansweredToolCall(call.id.clone())),
                // A server that keeps the thread settles its own calls.
                None if self.client.remote.threads_url.is_some() || paused.contains(&&call.id) => {
                    continue;
                }
                None if !knows_runs => return Err(Error::UnansweredToolCall(call.id.clone())),
                None if conversation.tool_call_status(call) == Status::Done => {
                    "This call was interrupted. It is not known whether it took effect."
                }
                None => "This call was cut off, and did not run.",
            };
            conversation.push(failure(&call.id, fate));
        }
        Ok(())
    }

    /// Has a server that keeps the thread refuse the run if the thread has moved on without us.
    fn say_what_was_seen(&self, input: &mut RunInput) {
        let last_run = self.saved.runs.last();
        let (key, seen) = match last_run {
            // The server may have a little more of a run that we stopped, which is no reason to refuse.
            Some(run) if run.finish_reason.as_deref() == Some(STOPPED) => {
                ("agui.run", json!(run.run_id))
            }
            Some(run) => ("agui.head", json!(run.head)),
            None if self.saved.messages.is_empty() => ("agui.head", json!(null)),
            // The messages may be the application's own, or have been imported on the server.
            None => return,
        };
        if let Some(props) = input.forwarded_props.as_deref().and_then(|props| props.as_object()) {
            let mut props = props.clone();
            props.insert(key.into(), seen);
            input.forwarded_props = Some(Json::from(props));
        }
        // Our copy of the state may lack the run's last changes. Given none, the server sends its own.
        let is_unchanged =
            input.state.as_ref().map(Json::text) == self.saved.state.as_ref().map(Json::text);
        if last_run.is_some_and(|run| !run.has_ended()) && is_unchanged {
            input.state = None;
        }
    }
}
