//! What every transport needs from an endpoint: reading an input, and starting a run.

use std::sync::Arc;

use agui_core::dialect::Dialect;
use agui_core::{Limits, RunInput};
use http::request::Parts;

use super::encoding::{Binding, Payloads};
use super::response::{Response, ResponseBody, set_header};
use crate::agent::{Admission, Launcher};
use crate::meter::Charge;
use crate::refusal::Refusal;
use crate::session::RunKey;

#[derive(Clone)]
pub(crate) struct Host {
    pub launcher: Launcher,
    pub dialect: Arc<dyn Dialect>,
    pub max_request_size: usize,
    pub max_total_request_size: usize,
}

impl Host {
    pub fn limits(&self) -> &Limits {
        &self.launcher.settings.limits
    }

    /// What the bytes of one request are counted in, from their arrival to the end of its run.
    pub(super) fn open_charge(&self) -> Charge {
        // The largest request must fit into a server that has nothing else to do.
        let limit = self.max_total_request_size.max(self.max_request_size);
        self.launcher.runs.request_bytes().open(limit)
    }

    /// Reads a request's JSON, which it lets go of before it asks whether the run may start.
    pub(super) async fn admit(
        &self,
        json: impl AsRef<[u8]>,
        charge: Charge,
        head: Parts,
    ) -> Result<Admission, Refusal> {
        let text = simdutf8::compat::from_utf8(json.as_ref()).map_err(|error| {
            let message = format_args!("the body is not UTF-8: {error}");
            Refusal::new(http::StatusCode::BAD_REQUEST, message)
        })?;
        let new_id = || uuid::Uuid::new_v4().to_string();
        let (input, warnings) = self.dialect.read_request(text, self.limits(), new_id)?;
        drop(json);
        for warning in warnings {
            tracing::warn!(%warning, "the run input was read tolerantly");
        }
        let mut admission = self.launcher.admit(input, head).await?;
        admission.hold(charge);
        Ok(admission)
    }

    /// Starts a run whose events are the response's body, and which stops if that is dropped.
    pub fn stream(&self, admission: Admission, binding: Binding) -> Response {
        let key = admission.key();
        let encoder = binding.encoder(self.payloads(&admission.input));
        let output = self.launcher.start(admission, encoder, None);
        self.with_run_headers(binding.response(ResponseBody::of_run(output)), key)
    }

    /// How the events of the run that answers `input` become payloads.
    pub(super) fn payloads(&self, input: &RunInput) -> Payloads {
        Payloads {
            translator: self.dialect.translator_for(input),
            max_size: self.limits().event_size,
            last_frame: self.dialect.conventions().last_frame,
        }
    }

    pub(super) fn with_run_headers(&self, mut response: Response, key: RunKey) -> Response {
        set_header(&mut response, "agui-run-key", key);
        for (name, value) in self.dialect.conventions().headers {
            set_header(&mut response, name, value);
        }
        response
    }
}
