//! The model: an OpenAI-style endpoint, or a script that answers as one would.

use std::env;
use std::time::Duration;

use agui_adapters::{ChatCompletions, Request};
use agui_core::RunInput;
use agui_server::AgentError;
use axum::BoxError;
use axum::body::Body;
use axum::response::Response;

pub enum Model {
    Scripted,
    Remote { http: reqwest::Client, url: reqwest::Url, name: String, key: String },
}

impl Model {
    pub fn from_env() -> Result<Self, BoxError> {
        let Ok(base) = env::var("CHAT_BASE_URL") else { return Ok(Self::Scripted) };
        Ok(Self::Remote {
            http: reqwest::Client::builder().read_timeout(Duration::from_secs(120)).build()?,
            url: format!("{}/chat/completions", base.trim_end_matches('/')).parse()?,
            name: env::var("CHAT_MODEL").map_err(|_| "CHAT_BASE_URL needs CHAT_MODEL")?,
            key: env::var("CHAT_API_KEY").unwrap_or_default(),
        })
    }

    pub async fn ask(&self, input: &RunInput) -> Result<Response, AgentError> {
        let Self::Remote { http, url, name, key } = self else {
            return Ok(crate::script::answer(input));
        };
        let body = Request::new(name).write(&ChatCompletions::for_model(name), input).bytes;
        let post =
            http.post(url.clone()).bearer_auth(key).header("content-type", "application/json");
        let response = post.body(body).send().await?;
        Ok(Response::from(response).map(Body::new))
    }
}
