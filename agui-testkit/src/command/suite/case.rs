//! What differs between testing a client and testing a parser.

use agui_core::{Limits, Message, RunInput};
use axum::http::header::{ACCEPT, CONTENT_TYPE};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::server::Request;
use crate::cases::{FramingCase, ProtocolCase};

const METHOD: &str = "request-method";
const MEDIA_TYPE: &str = "request-content-type";
const ACCEPTS: &str = "request-accept";
const BODY: &str = "request-body";

pub trait Case: Serialize + DeserializeOwned {
    const SUITE: &str;
    /// The names of [`request_faults`](Self::request_faults).
    const REQUEST_CHECKS: &[&str] = &[];

    fn built_in() -> Vec<Self>;
    fn name(&self) -> &str;
    fn body(&self) -> Vec<u8>;
    /// What the program reads on standard input.
    fn task(&self, url: &str) -> Value;
    fn faults(&self, printed: &[Value], request: &Request) -> Vec<String>;

    /// What is wrong with the request whatever the case, each under the name of its check.
    fn request_faults(_: &Request) -> Vec<(&'static str, String)> {
        Vec::new()
    }
}

impl Case for ProtocolCase {
    const SUITE: &str = "client";
    const REQUEST_CHECKS: &[&str] = &[METHOD, MEDIA_TYPE, ACCEPTS, BODY];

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
        self.faults(report, &serde_json::from_str(&request.body).unwrap_or_default())
    }

    fn request_faults(Request { head, body }: &Request) -> Vec<(&'static str, String)> {
        let names_type = |header, wanted: mime::Mime| {
            let values =
                head.headers.get_all(header).iter().filter_map(|value| value.to_str().ok());
            let mut types = values
                .flat_map(|value| value.split(','))
                .filter_map(|text| text.trim().parse::<mime::Mime>().ok());
            types.any(|named| named.essence_str() == wanted.essence_str())
        };
        let mut faults = Vec::new();
        if head.method != "POST" {
            faults.push((METHOD, format!("the method is {}", head.method)));
        }
        if !names_type(CONTENT_TYPE, mime::APPLICATION_JSON) {
            faults.push((MEDIA_TYPE, "the request's content type is not application/json".into()));
        }
        if !names_type(ACCEPT, mime::TEXT_EVENT_STREAM) {
            faults.push((ACCEPTS, "the request does not accept text/event-stream".into()));
        }
        faults.extend(body_fault(body).map(|fault| (BODY, fault)));
        faults
    }
}

fn body_fault(body: &str) -> Option<String> {
    let is_activity = |message: &Message| matches!(message, Message::Activity(_));
    Some(match RunInput::from_json(body, &Limits::default()) {
        Err(violation) => violation.to_string(),
        Ok((input, _)) if input.messages.iter().any(is_activity) => {
            "the request has an activity message".into()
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
