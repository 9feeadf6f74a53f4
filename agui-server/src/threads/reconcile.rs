//! Finds where a client's history meets the stored thread, and what the client may add there.
//!
//! A client adds its own words, its answers to open interrupts and the results of its pending calls.
//! Its copy of anything else only shows which branch it is on. Some front ends merge the messages of
//! an answer and give them ids of their own, so nothing depends on a message being sent back as it was.

use std::time::SystemTime;

use agui_core::content::{Content, Part};
use agui_core::input::{Resume, ResumeStatus};
use agui_core::outcome::Interrupt;
use agui_core::saved::{SavedMessage, SavedRun, SavedThread};
use agui_core::{Conversation, Message, MessageId, RunId, RunInput, ToolCallId};
use foldhash::{HashMap, HashSet};
use http::StatusCode;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::refusal::Refusal;

/// What a run starts from.
pub(super) struct Start {
    /// The stored branch, with what the client has added.
    pub conversation: Conversation,
    pub answered: Vec<(Interrupt, Resume)>,
}

pub(super) fn reconcile(thread: &SavedThread, input: &RunInput) -> Result<Start, Refusal> {
    check_head(thread, input)?;
    let tree = Tree::of(thread);
    let Meeting { known, has_seen_answer, words } = tree.meet(&input.messages);
    let mut unanswered = thread.unanswered_interrupts();
    // An edit or a second try withdraws what was asked, or a stale tab could still approve it.
    unanswered.retain(|(run, _)| run.head == thread.head);
    let (interrupted, answered) = match_answers(&unanswered, input, !words.is_empty())?;

    let mut last = match interrupted {
        Some(run) => run.head.as_ref(),
        None if input.messages.is_empty() => thread.head.as_ref(),
        None if has_seen_answer => tree.descend(known, |next| !matches!(next, Message::User(_))),
        None => known,
    };
    let mut conversation = thread.conversation_at(last);
    let has_results = add_results(thread, &input.messages, &mut conversation);
    if interrupted.is_none() && words.is_empty() && !has_results && !input.messages.is_empty() {
        check_repeated_results(thread, &input.messages, &conversation)?;
        // With nothing new, the client wants another answer from where its history ends.
        let is_in_answer =
            known.is_some_and(|id| !matches!(tree.by_id[id].message, Message::User(_)));
        last = tree.descend(known, |next| {
            is_in_answer && matches!(next, Message::Tool(_) | Message::Activity(_))
        });
        conversation = thread.conversation_at(last);
    }

    let now = SystemTime::now();
    let is_ignored = |(run, asked): &&(&SavedRun, &Interrupt)| {
        run.head.as_ref() == last && !asked.has_expired(now) && input.answer_to(&asked.id).is_none()
    };
    if let Some((_, asked)) = unanswered.iter().find(is_ignored) {
        let message =
            format_args!("the interrupt {:?} must be answered or cancelled first", asked.id);
        return Err(conflict("INTERRUPT_OPEN", message));
    }
    for message in words {
        if conversation.message(message.id()).is_none() {
            conversation.push(message);
        }
    }
    Ok(Start { conversation, answered })
}

pub(super) fn conflict(code: &str, message: impl std::fmt::Display) -> Refusal {
    Refusal::new(StatusCode::CONFLICT, message).code(code)
}

/// To be told if it is stale, a client may name the last message that it has seen, or `null` for none.
/// One that has stopped a run cannot know that message, and names the run.
fn check_head(thread: &SavedThread, input: &RunInput) -> Result<(), Refusal> {
    #[derive(Default, Deserialize)]
    struct Seen {
        #[serde(rename = "agui.head", default, deserialize_with = "present")]
        head: Option<Option<MessageId>>,
        #[serde(rename = "agui.run")]
        run: Option<RunId>,
    }
    fn present<'de, D: Deserializer<'de>>(json: D) -> Result<Option<Option<MessageId>>, D::Error> {
        Option::deserialize(json).map(Some)
    }
    let props = input.forwarded_props.as_ref().filter(|props| props.is_object());
    let Seen { head, run } = props.and_then(|props| props.parse().ok()).unwrap_or_default();
    let last_run = thread.runs.last().map(|run| &run.run_id);
    if head.is_none_or(|head| head == thread.head) && run.is_none_or(|run| Some(&run) == last_run) {
        Ok(())
    } else if thread.messages.is_empty() {
        Err(conflict("THREAD_GONE", "the thread has been deleted"))
    } else {
        Err(conflict("HEAD_MOVED", "the thread has messages that the client has not seen"))
    }
}

type Answered = Vec<(Interrupt, Resume)>;

/// Pairs each answer with its interrupt, and finds the one run that raised them.
fn match_answers<'a>(
    unanswered: &[(&'a SavedRun, &'a Interrupt)],
    input: &RunInput,
    has_words: bool,
) -> Result<(Option<&'a SavedRun>, Answered), Refusal> {
    let mut open: HashMap<_, _> =
        unanswered.iter().map(|&(run, asked)| (&asked.id, (run, asked))).collect();
    let (mut interrupted, mut answered) = (None, Vec::new());
    for answer in input.resume.iter().flatten() {
        let is_cancelled = answer.status == ResumeStatus::Cancelled;
        let found = open.remove(&answer.interrupt_id);
        let found = found.filter(|(run, _)| std::ptr::eq(*interrupted.get_or_insert(*run), *run));
        match found {
            Some((_, asked)) if !is_cancelled && asked.has_expired(SystemTime::now()) => {
                return Err(conflict("INTERRUPT_EXPIRED", "the interrupt has expired"));
            }
            Some((_, asked)) => answered.push((asked.clone(), answer.clone())),
            // A client that missed the answer must still be able to move on.
            None if is_cancelled && has_words => {}
            None => return Err(conflict("NOT_WAITING", "nothing waits for this answer")),
        }
    }
    Ok((interrupted, answered))
}

/// Adds the results of the calls that were left to the client. Returns whether there were any.
fn add_results(thread: &SavedThread, history: &[Message], conversation: &mut Conversation) -> bool {
    // A provider may use a call's id again on another branch, so only this branch's runs count.
    let is_on_branch =
        |run: &&SavedRun| run.head.as_ref().is_some_and(|id| conversation.message(id).is_some());
    let runs = thread.runs.iter().filter(|run| !run.pending_tool_call_ids.is_empty());
    let left: HashSet<_> =
        runs.filter(is_on_branch).flat_map(|run| &run.pending_tool_call_ids).collect();
    if left.is_empty() {
        return false;
    }
    let mut pending: HashSet<_> = conversation
        .unanswered_tool_calls()
        .filter_map(|call| left.get(&call.id).copied())
        .collect();
    let mut taken: HashSet<_> =
        thread.messages.iter().map(|saved| saved.message.id().clone()).collect();
    let count = pending.len();
    for message in history {
        if let Message::Tool(result) = message
            && pending.remove(&result.tool_call_id)
        {
            let mut result = result.clone();
            while !taken.insert(result.id.clone()) {
                result.id = format!("{}~", result.id).into();
            }
            conversation.push(result);
        }
    }
    pending.len() < count
}

/// Two tabs may both answer one call. The second must learn that its result does not count.
fn check_repeated_results(
    thread: &SavedThread,
    history: &[Message],
    stored: &Conversation,
) -> Result<(), Refusal> {
    fn result_of(message: &Message) -> Option<(&ToolCallId, &Message)> {
        let Message::Tool(result) = message else { return None };
        Some((&result.tool_call_id, message))
    }
    // A front end may read a result as JSON, and write it again in its own way.
    fn meaning(result: &Message) -> Value {
        let text = result.text();
        serde_json::from_str(&text).unwrap_or_else(|_| text.into())
    }
    let stored: HashMap<_, _> = stored.messages().iter().filter_map(result_of).collect();
    let left: HashSet<_> = thread.runs.iter().flat_map(|run| &run.pending_tool_call_ids).collect();
    for (call, sent) in history.iter().rev().map_while(result_of) {
        if left.contains(call)
            && stored.get(call).is_some_and(|first| meaning(first) != meaning(sent))
        {
            let message = format_args!("the tool call {call:?} has another result already");
            return Err(conflict("NOT_WAITING", message));
        }
    }
    Ok(())
}

/// A front end may send text back as one part or as a string, so only attachments must be as they were.
fn says_the_same(stored: &Message, sent: &Message) -> bool {
    fn attachments(content: &Content) -> impl Iterator<Item = &Part> {
        let parts = match content {
            Content::Parts(parts) => parts.as_slice(),
            Content::Text(_) => &[],
        };
        parts.iter().filter(|part| !matches!(part, Part::Text(_)))
    }
    let (Message::User(one), Message::User(other)) = (stored, sent) else { return false };
    stored.text() == sent.text() && attachments(&one.content).eq(attachments(&other.content))
}

struct Tree<'a> {
    by_id: HashMap<&'a MessageId, &'a SavedMessage>,
    /// By a message, or `None` for the start: what follows it on the way to the head, or else what was
    /// last put after it.
    next_after: HashMap<Option<&'a MessageId>, &'a Message>,
}

struct Meeting<'a> {
    /// The last of the client's messages that is stored.
    known: Option<&'a MessageId>,
    /// The client has some of the answer that this message is in, or is followed by.
    has_seen_answer: bool,
    /// What the user has said since.
    words: Vec<Message>,
}

impl<'a> Tree<'a> {
    fn of(thread: &'a SavedThread) -> Self {
        let messages = || thread.messages.iter();
        let by_id: HashMap<_, _> = messages().map(|saved| (saved.message.id(), saved)).collect();
        let find = |id: &Option<MessageId>| by_id.get(id.as_ref()?).copied();
        let to_head = std::iter::successors(find(&thread.head), |saved| find(&saved.parent));
        // The later entry for a parent replaces the earlier.
        let children = messages().chain(to_head.take(by_id.len()));
        let next_after = children.map(|saved| (saved.parent.as_ref(), &saved.message)).collect();
        Self { by_id, next_after }
    }

    fn meet(&self, history: &[Message]) -> Meeting<'a> {
        let mut meeting = Meeting { known: None, has_seen_answer: false, words: Vec::new() };
        let mut last_question = None;
        // Whatever follows an edit belongs to the new branch, even if the old one has it too.
        let mut is_edited = false;
        for message in history {
            match message {
                Message::System(_) | Message::Developer(_) => {}
                Message::User(said) => {
                    let fits = |stored: &_| !is_edited && self.follows(stored, last_question);
                    match self.find_version(message, fits) {
                        Ok(stored) => {
                            last_question = Some(stored);
                            meeting.known = last_question;
                            meeting.has_seen_answer = false;
                            meeting.words.clear();
                        }
                        Err(id) => {
                            is_edited |= id != said.id;
                            let mut said = said.clone();
                            said.id = id;
                            meeting.words.push(said.into());
                        }
                    }
                }
                _ => {
                    if !is_edited && let Some(saved) = self.by_id.get(message.id()) {
                        meeting.known = Some(saved.message.id());
                        meeting.words.clear();
                    }
                    meeting.has_seen_answer |= meeting.words.is_empty();
                }
            }
        }
        if meeting.known.is_some_and(|known| !self.follows(known, last_question)) {
            meeting.known = last_question;
        }
        meeting
    }

    /// Whether the branch that leads to `id` goes through `earlier`.
    fn follows(&self, id: &MessageId, earlier: Option<&MessageId>) -> bool {
        let Some(earlier) = earlier else { return true };
        let branch = std::iter::successors(Some(id), |id| self.by_id.get(id)?.parent.as_ref());
        branch.take(self.by_id.len()).any(|id| id == earlier)
    }

    /// The stored copy of a user's message that `fits`, or else the id to store it under. Some front
    /// ends keep the id of a message that is edited, so each later version gets a suffix.
    fn find_version(
        &self,
        message: &Message,
        fits: impl Fn(&MessageId) -> bool,
    ) -> Result<&'a MessageId, MessageId> {
        let (mut id, mut version) = (message.id().clone(), 1);
        while let Some(saved) = self.by_id.get(&id) {
            if says_the_same(&saved.message, message) && fits(&id) {
                return Ok(saved.message.id());
            }
            version += 1;
            id = format!("{}~{version}", message.id()).into();
        }
        Err(id)
    }

    /// Follows the current branch from `start`, for as long as `goes_on` holds for its next message.
    fn descend(
        &self,
        start: Option<&'a MessageId>,
        goes_on: impl Fn(&Message) -> bool,
    ) -> Option<&'a MessageId> {
        let mut last = start;
        for _ in 0..self.by_id.len() {
            match self.next_after.get(&last) {
                Some(next) if goes_on(next) => last = Some(next.id()),
                _ => break,
            }
        }
        last
    }
}
