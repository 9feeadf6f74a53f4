//! Runs over a WebSocket, one after another. `docs/transports.md` has the framing.

mod connection;
mod inlet;
mod socket;

use http::header::{HOST, ORIGIN, UPGRADE};
use http::request::Parts;
use http::{Method, Request, StatusCode};
use hyper::upgrade::OnUpgrade;
use tokio_tungstenite::tungstenite::handshake::server::create_response;

use self::connection::Connection;
pub(crate) use self::connection::Sockets;
use super::response::{Response, ResponseBody};
use crate::refusal::Refusal;

pub(crate) fn is_requested(head: &Parts) -> bool {
    let upgrade = head.headers.get(UPGRADE);
    is_http2_request(head)
        || upgrade.is_some_and(|name| name.as_bytes().eq_ignore_ascii_case(b"websocket"))
}

fn is_http2_request(head: &Parts) -> bool {
    let protocol = head.extensions.get::<hyper::ext::Protocol>();
    head.method == Method::CONNECT
        && protocol.is_some_and(|protocol| protocol.as_str() == "websocket")
}

/// Browsers let any page open a WebSocket, with the user's cookies, so the server must check.
pub(crate) fn check_origin(head: &Parts, other_origins: &[String]) -> Result<(), Refusal> {
    let Some(origin) = head.headers.get(ORIGIN) else { return Ok(()) };
    let origin = origin.to_str().unwrap_or_default();
    let own_host = match head.headers.get(HOST) {
        Some(host) => host.to_str().ok(),
        None => head.uri.authority().map(|host| host.as_str()),
    };
    let is_own = match (origin.split_once("://"), own_host) {
        (Some((_, theirs)), Some(ours)) => theirs.eq_ignore_ascii_case(ours),
        _ => false,
    };
    if is_own || other_origins.iter().any(|allowed| allowed == origin) {
        return Ok(());
    }
    Err(Refusal::new(StatusCode::FORBIDDEN, "this origin may not open a WebSocket"))
}

impl Sockets {
    /// Answers the handshake, and serves the socket in a task of its own.
    pub fn accept(self, mut head: Parts) -> Result<Response, Refusal> {
        let Some(upgrade) = head.extensions.remove::<OnUpgrade>() else {
            return Err(Refusal::new(
                StatusCode::UPGRADE_REQUIRED,
                "this connection cannot be upgraded",
            ));
        };
        let (runs, max_runs) = (&self.host.launcher.runs, self.host.launcher.settings.max_runs);
        // Only the handshake can be answered with a status, so it is refused if a run would be.
        drop(runs.reserve(max_runs)?);
        let counted =
            runs.sockets().count_one(max_runs).ok_or_else(|| Refusal::busy("max_runs"))?;
        let response = if is_http2_request(&head) {
            http::Response::new(())
        } else {
            create_response(&Request::from_parts(head.clone(), ()))
                .map_err(|error| Refusal::new(StatusCode::BAD_REQUEST, error))?
        };
        #[cfg_attr(not(feature = "resume"), expect(unused_mut))]
        let mut response = response.map(|()| ResponseBody::empty());
        #[cfg(feature = "resume")]
        if self.resumable.is_some() {
            super::response::set_header(&mut response, "agui-resumable", true);
        }

        tokio::spawn(async move {
            let Ok(upgraded) = upgrade.await else { return };
            Connection::serve(self, upgraded, head).await;
            drop(counted);
        });
        Ok(response)
    }
}
