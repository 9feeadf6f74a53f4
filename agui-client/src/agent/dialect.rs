//! All that differs between the dialects for a client.

use agui_core::content::Content;
use agui_core::{Consumer, Message, RunId, RunInput, ThreadId, ToJson, compact};
use serde_json::Value;

use crate::error::Error;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Dialect {
    AgUi,
    Compact,
}

impl Dialect {
    /// Whether a request has the whole history, which must then be fit for a model.
    pub fn sends_history(self) -> bool {
        self == Self::AgUi
    }

    pub fn request(self, input: &RunInput) -> Result<String, Error> {
        match self {
            Self::AgUi => Ok(input.to_json()),
            Self::Compact => Ok(compact_request(input)?.to_json()),
        }
    }

    pub fn consumer(self, thread_id: &ThreadId, run_id: &RunId) -> Consumer {
        match self {
            Self::AgUi => Consumer::new(),
            Self::Compact => Consumer::compact(thread_id, run_id),
        }
    }

    /// For the payloads of a stopped run, which no consumer reads: how this one ends it, if it does.
    #[cfg(feature = "websocket")]
    pub fn ending(self, json: &str, run_id: &RunId) -> Option<Ended> {
        use agui_core::Event;
        match self {
            Self::AgUi => match serde_json::from_str(json).ok()? {
                Event::RunFinished(finished) if finished.run_id == *run_id => Some(Ended::Finished),
                Event::RunError(_) => Some(Ended::Failed),
                _ => None,
            },
            Self::Compact => match serde_json::from_str(json).ok()? {
                compact::Event::Finish(_) => Some(Ended::Finished),
                compact::Event::Error(_) => Some(Ended::Failed),
                _ => None,
            },
        }
    }
}

#[cfg(feature = "websocket")]
pub(crate) enum Ended {
    Finished,
    Failed,
}

fn compact_request(input: &RunInput) -> Result<compact::Request, Error> {
    let said = input.messages.iter().rev().find_map(|message| match message {
        Message::User(user) => Some(&user.content),
        _ => None,
    });
    let Some(Content::Text(text)) = said else { return Err(Error::NotCompact) };
    if input.resume.is_some() || !input.tools.is_empty() || !input.context.is_empty() {
        return Err(Error::NotCompact);
    }
    let mut request = compact::Request::new(text);
    match input.forwarded_props.as_deref() {
        Some(Value::Object(members)) if !members.contains_key("message") => {
            request.extra = members.clone().into();
        }
        Some(_) => return Err(Error::NotCompact),
        None => {}
    }
    Ok(request)
}
