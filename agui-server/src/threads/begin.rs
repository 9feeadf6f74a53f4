//! Admits a run to its thread.

use std::sync::Arc;
use std::time::Duration;

use agui_core::outcome::Interrupt;
use agui_core::saved::{SavedRun, SavedThread};
use agui_core::{Message, ToolCallId};
use foldhash::HashSet;
use http::StatusCode;
use tokio::time::{Instant, sleep};

use super::keeper::{Keeper, store_failed};
use super::reconcile::{Start, conflict, reconcile};
use super::record::{Extent, Loaded};
use super::saver::{Saver, own_id};
use super::store::ThreadKey;
use super::writer::{WriteError, Writer};
use crate::agent::{Admission, Run};
use crate::refusal::Refusal;

/// A client that stops a run by leaving may be back before the server has noticed.
const WAIT_FOR_RUNNING: Duration = Duration::from_millis(100);
/// How long a request waits for a run that has ended or been stopped, and is being saved.
pub(super) const WAIT_FOR_SAVING: Duration = Duration::from_secs(10);

/// What follows for threads from an endpoint's settings.
#[derive(Clone, Copy)]
pub(crate) struct Terms {
    /// Its runs go to a log as AG-UI, where a reader of the thread can follow them.
    pub is_followable: bool,
    /// The bytes of records past which a thread takes no more runs.
    pub max_size: usize,
}

/// What an agent may want to know of the stored thread that its run is on.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OpenThread {
    /// Whose thread it is.
    pub owner: String,
    /// The interrupts that the input's `resume` answers. They were open, and no other run gets them.
    pub answered: Vec<Interrupt>,
    /// The calls that were approved for earlier runs. One of these with no result may have taken effect.
    pub approved_calls: Vec<ToolCallId>,
    /// The system and developer messages that the client sent. They are neither stored nor in the
    /// input, since any user can write them.
    pub client_instructions: Vec<Message>,
}

/// Threads.
impl Run {
    /// The run's thread, if the endpoint [keeps threads](crate::Endpoint::threads).
    pub fn thread(&self) -> Option<&OpenThread> {
        self.extensions().get()
    }
}

/// Stores what the client has added, takes the thread's lease, and gives the agent the stored history.
pub(super) async fn begin(
    keeper: &Arc<Keeper>,
    key: ThreadKey,
    mut admission: Admission,
    terms: Terms,
) -> Result<Admission, Refusal> {
    let input = &admission.input;
    let (saver, messages, state, answered, approved_calls) = loop {
        let loaded = match keeper.take_recent(&key).await.map_err(store_failed)? {
            Some(loaded) => loaded,
            None => wait_until_free(keeper, &key).await?.unwrap_or_else(|| Loaded::empty(&key.id)),
        };
        if loaded.lease.is_some() {
            return Err(conflict("THREAD_BUSY", "another run is under way on this thread"));
        }
        let Start { mut conversation, answered } = reconcile(&loaded.thread, input)?;
        let messages = conversation.to_input(&input.thread_id, &input.run_id).messages;
        let approved_calls = approved_calls(&loaded.thread);
        let unsent_state = loaded.thread.state.clone().filter(|_| input.state.is_none());
        if let Some(state) = &input.state {
            conversation.set_state(state.clone());
        }
        let run =
            SavedRun::new(&input.run_id).answers(answered.iter().map(|(_, answer)| answer.clone()));
        let mut writer = Writer::new(keeper, &key, admission.key().to_string(), &loaded);
        writer.token = terms.is_followable.then(|| admission.token.simple().to_string());
        let (mut saver, size) = Saver::new(writer, loaded.thread, run, conversation);
        if size > terms.max_size {
            let message = "the thread is too long; please start a new one";
            return Err(
                Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message).code("THREAD_TOO_LONG")
            );
        }
        saver.unsent_state.clone_from(&unsent_state);
        match saver.begin().await {
            Ok(()) => break (saver, messages, unsent_state, answered, approved_calls),
            Err(WriteError::Conflict) => {}
            Err(WriteError::Store(error)) => return Err(store_failed(error)),
        }
    };

    let input = &mut admission.input;
    let mut client_instructions = std::mem::replace(&mut input.messages, messages);
    client_instructions
        .retain(|message| matches!(message, Message::System(_) | Message::Developer(_)));
    input.state = input.state.take().or(state);
    let (mut interrupts, mut answers) = (Vec::new(), Vec::new());
    for (mut asked, mut answer) in answered {
        asked.id = own_id(&asked);
        answer.interrupt_id = asked.id.clone();
        interrupts.push(asked);
        answers.push(answer);
    }
    input.resume = (!answers.is_empty()).then_some(answers);
    let thread =
        OpenThread { owner: key.owner, answered: interrupts, approved_calls, client_instructions };
    admission.request.extensions.insert(thread);
    admission.journal = Some(Box::new(saver));
    Ok(admission)
}

fn approved_calls(thread: &SavedThread) -> Vec<ToolCallId> {
    let answers = thread.runs.iter().flat_map(|run| &run.answers);
    let approved: HashSet<_> =
        answers.filter(|answer| answer.is_approved()).map(|answer| &answer.interrupt_id).collect();
    let raised = thread.runs.iter().flat_map(SavedRun::interrupts);
    let granted = raised.filter(|asked| approved.contains(&asked.id));
    granted.filter_map(|asked| asked.tool_call_id.clone()).collect()
}

/// The thread once no run has it, or as it is when waiting for that is of no use.
pub(super) async fn wait_until_free(
    keeper: &Keeper,
    key: &ThreadKey,
) -> Result<Option<Loaded>, Refusal> {
    let (start, mut pause) = (Instant::now(), Duration::from_millis(5));
    loop {
        let Some(loaded) = keeper.load(key, Extent::All).await.map_err(store_failed)? else {
            return Ok(None);
        };
        let is_running = loaded.running().is_some_and(|lease| !keeper.is_stopping(lease));
        let limit = if is_running { WAIT_FOR_RUNNING } else { WAIT_FOR_SAVING };
        if loaded.lease.is_none() || start.elapsed() >= limit {
            return Ok(Some(loaded));
        }
        sleep(pause).await;
        pause = WAIT_FOR_RUNNING.min(pause * 3);
    }
}
