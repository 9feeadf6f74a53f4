//! What every transport needs from an endpoint: reading an input, and starting a run.

use std::sync::Arc;

use agui_core::dialect::Dialect;
use agui_core::{Limits, Rule, RunInput, Violation};
use http::request::Parts;

use super::encoding::Binding;
use super::response::{Refusal, Response, ResponseBody};
use crate::agent::Launcher;
use crate::session::{Encoder, Output};

#[derive(Clone)]
pub(crate) struct Host {
    pub launcher: Launcher,
    pub dialect: Arc<dyn Dialect>,
    pub max_request_size: usize,
}

impl Host {
    pub fn limits(&self) -> &Limits {
        &self.launcher.settings.limits
    }

    pub(super) fn parse_input(&self, json: &str) -> Result<RunInput, Violation> {
        let new_id = || uuid::Uuid::new_v4().to_string();
        let (input, warnings) = self.dialect.read_request(json, self.limits(), new_id)?;
        for warning in warnings {
            tracing::warn!(%warning, "the run input was read tolerantly");
        }
        // The run's first and last events repeat these, and must fit whatever else happens.
        let ids = [
            ("/threadId", input.thread_id.as_str()),
            ("/runId", &input.run_id),
            ("/parentRunId", input.parent_run_id.as_deref().unwrap_or_default()),
        ];
        let limit = self.limits().id_size;
        for (pointer, id) in ids {
            if id.len() > limit {
                let message = format_args!("the id is longer than {limit} bytes");
                return Err(Violation::new(Rule::IdTooLong, pointer, message));
            }
        }
        Ok(input)
    }

    pub(super) fn start(
        &self,
        input: RunInput,
        head: Parts,
        encoder: Box<dyn Encoder>,
    ) -> Result<Output, Refusal> {
        self.launcher.start(input, head, encoder).ok_or_else(Refusal::shutting_down)
    }

    /// Starts a run whose events are the response's body, and which stops if that is dropped.
    pub fn stream(
        &self,
        input: RunInput,
        head: Parts,
        binding: Binding,
    ) -> Result<Response, Refusal> {
        let output = self.start(input, head, binding.encoder(&*self.dialect, self.limits()))?;
        Ok(binding.response(ResponseBody::of_run(output)))
    }
}
