//! A chat page in Leptos, which calls the agent at `/agent` of its own origin.
//!
//! `docs/client.md` says how to build it. `?idle=MILLISECONDS` shortens its idle time-out.

use std::time::Duration;

use agui_client::agui_core::input::Tool;
use agui_client::agui_core::{Conversation, Json, Status};
use agui_client::{Action, Client, Error, StopHandle, Thread};
use leptos::ev::SubmitEvent;
use leptos::prelude::*;
use leptos::task::spawn_local;

/// A message as the page shows it.
#[derive(Clone)]
struct Line {
    role: &'static str,
    status: Status,
    text: String,
}

fn main() {
    mount_to_body(|| new_thread().map(chat));
}

fn new_thread() -> Result<Thread, Error> {
    let mut client = Client::new("/agent")?;
    let query = location().search().unwrap_or_default();
    if let Some(Ok(milliseconds)) = query.strip_prefix("?idle=").map(str::parse) {
        client = client.idle_timeout(Duration::from_millis(milliseconds));
    }
    let title = async |_: Json| Ok::<_, String>(document().title());
    Ok(client.thread().with_handler(Tool::new("title", "Reads the page's title."), title))
}

fn chat(thread: Thread) -> impl IntoView {
    // A run has the thread until it ends.
    let idle_thread = RwSignal::new(Some(thread));
    let stop = StoredValue::new(StopHandle::default());
    let lines = RwSignal::new(Vec::new());
    let (draft, ending) = (RwSignal::new(String::new()), RwSignal::new(String::new()));

    let send = move |submit: SubmitEvent| {
        submit.prevent_default();
        let Some(thread) = idle_thread.write().take() else { return };
        let text = std::mem::take(&mut *draft.write());
        let mut run = thread.start(Action::Send(text.clone().into()));
        stop.set_value(run.stop_handle());
        ending.set(String::new());
        spawn_local(async move {
            lines.set(lines_of(run.conversation()));
            while run.next().await.is_some() {
                lines.set(lines_of(run.conversation()));
            }
            let (thread, report) = run.finish().await;
            if !report.was_accepted {
                draft.set(text);
            }
            ending.set(report.cause.map_or(report.ending.to_string(), |cause| cause.to_string()));
            lines.set(lines_of(thread.conversation()));
            idle_thread.set(Some(thread));
        });
    };
    let draw = |Line { role, status, text }| {
        view! { <p class=role data-status=status.as_str()>{text}</p> }
    };
    view! {
        {move || lines.get().into_iter().map(draw).collect_view()}
        <p role="status">{ending}</p>
        <form on:submit=send>
            <input aria-label="Message" required bind:value=draft />
            <button disabled=move || idle_thread.read().is_none()>"Send"</button>
            <button type="button" on:click=move |_| stop.read_value().stop()>"Stop"</button>
        </form>
    }
}

fn lines_of(conversation: &Conversation) -> Vec<Line> {
    let messages = conversation.messages().iter();
    let line = |message| Line {
        status: conversation.status(message),
        role: message.role(),
        text: message.text().into(),
    };
    messages.map(line).collect()
}
