//! What differs between testing a client and testing a parser.

use agui_core::{Limits, Message, RunInput};
use axum::http::header::{ACCEPT, CONTENT_TYPE};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::server::Request;
use crate::cases::{FramingCase, ProtocolCase};

pub trait Case: Serialize + DeserializeOwned {
    const SUITE: &str;

    fn built_in() -> Vec<Self>;
    fn name(&self) -> &str;
    fn body(&self) -> Vec<u8>;
    /// What the program reads on standard input.
    fn task(&self, url: &str) -> Value;
    fn faults(&self, printed: &[Value], request: &Request) -> Vec<String>;
}

impl Case for ProtocolCase {
    const SUITE: &str = "client";

    fn built_in() -> Vec<Self> {
        Self::all()
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn body(&self) -> Vec<u8> {
        self.body()
    }

    fn task(&self, url: &str) -> Value {
        json!({ "url": url, "input": self.run_input() })
    }

    fn faults(&self, printed: &[Value], request: &Request) -> Vec<String> {
        let [report] = printed else {
            return vec![format!("it printed {} JSON values, not one report", printed.len())];
        };
        let mut faults =
            self.faults(report, &serde_json::from_str(&request.body).unwrap_or_default());
        faults.extend(request_fault(request).map(|fault| format!("request: {fault}")));
        faults
    }
}

/// Checks what every request must be, whatever the case.
fn request_fault(Request { head, body }: &Request) -> Option<String> {
    let names_type = |header, wanted: mime::Mime| {
        let values = head.headers.get_all(header).iter().filter_map(|value| value.to_str().ok());
        let mut types = values
            .flat_map(|value| value.split(','))
            .filter_map(|text| text.trim().parse::<mime::Mime>().ok());
        types.any(|named| named.essence_str() == wanted.essence_str())
    };
    if head.method != "POST" {
        return Some(format!("the method is {}", head.method));
    }
    if !names_type(CONTENT_TYPE, mime::APPLICATION_JSON) {
        return Some("its content type is not application/json".into());
    }
    if !names_type(ACCEPT, mime::TEXT_EVENT_STREAM) {
        return Some("it does not accept text/event-stream".into());
    }
    Some(match RunInput::from_json(body, &Limits::default()) {
        Err(violation) => violation.to_string(),
        Ok((input, _))
            if input.messages.iter().any(|message| matches!(message, Message::Activity(_))) =>
        {
            "it has an activity message".into()
        }
        Ok((_, warnings)) => warnings.first()?.to_string(),
    })
}

impl Case for FramingCase {
    const SUITE: &str = "parser";

    fn built_in() -> Vec<Self> {
        Self::all()
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn body(&self) -> Vec<u8> {
        self.body()
    }

    fn task(&self, url: &str) -> Value {
        json!({ "url": url })
    }

    fn faults(&self, printed: &[Value], _: &Request) -> Vec<String> {
        if printed == self.events {
            return Vec::new();
        }
        vec![format!("expected {}, got {}", json!(self.events), json!(printed))]
    }
}
