//! Serves one body on loopback, and remembers the request.

use std::convert::Infallible;
use std::sync::mpsc;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::http::request::Parts;
use futures_util::{StreamExt, stream};
use tokio::task::JoinHandle;

use crate::command::faults::FLUSH;

pub struct Request {
    pub head: Parts,
    pub body: String,
}

pub struct Server {
    pub url: String,
    requests: mpsc::Receiver<Request>,
    task: JoinHandle<std::io::Result<()>>,
}

impl Server {
    pub async fn start(chunks: &[&[u8]]) -> std::io::Result<Self> {
        let chunks = Vec::from_iter(chunks.iter().map(|chunk| Bytes::copy_from_slice(chunk)));
        let (sender, requests) = mpsc::sync_channel(1);
        let app = Router::new().fallback(async move |head: Parts, body: Bytes| {
            _ = sender.try_send(Request { head, body: String::from_utf8_lossy(&body).into() });
            let chunks = stream::iter(chunks).then(async |chunk| {
                tokio::time::sleep(FLUSH).await;
                Ok::<_, Infallible>(chunk)
            });
            (agui_sse::HEADERS, Body::from_stream(chunks))
        });
        let listener = agui_server::listen("127.0.0.1:0").await?;
        let url = format!("http://{}/", listener.local_addr()?);
        Ok(Self { url, requests, task: tokio::spawn(axum::serve(listener, app).into_future()) })
    }

    /// The first that came.
    pub fn request(&self) -> Option<Request> {
        self.requests.try_recv().ok()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}
