//! The requests that list, read, follow, stop and delete threads.

use std::sync::Arc;

use http::request::Parts;
use http::{Method, StatusCode};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::begin::wait_until_free;
use super::events::{Source, follow};
use super::keeper::{Keeper, in_time, store_failed};
use super::record::{Extent, Loaded};
use super::store::{Summary, ThreadKey};
use crate::refusal::Refusal;
use crate::transport::{Binding, Response, ResponseBody, json_response, no_content, set_header};

const PAGE_LEN: usize = 50;
const MAX_PAGE_LEN: usize = 500;
/// PostgreSQL indexes at most 2,700 bytes of a row, and its text holds no NUL.
const MAX_NAME_LEN: usize = 1024;

pub(super) fn is_storable(name: &str) -> bool {
    name.len() <= MAX_NAME_LEN && !name.contains('\0')
}

/// One owner's threads.
pub(crate) struct Owned<'a> {
    pub(super) keeper: &'a Arc<Keeper>,
    pub(super) owner: String,
}

pub(crate) struct Page {
    pub threads: Vec<Summary>,
    /// The cursor of the next page, if there is one.
    pub next: Option<String>,
}

impl Owned<'_> {
    /// The path of `head` is what comes after the place where the routes are mounted.
    pub async fn answer(self, head: &Parts, source: &Source) -> Result<Response, Refusal> {
        let path = head.uri.path().trim_matches('/');
        let (id, action) = path.split_once('/').unwrap_or((path, ""));
        let id = percent_decode_str(id).decode_utf8().map_err(|_| not_found())?;
        let mut response = match (&head.method, &*id, action) {
            (&Method::GET, "", "") => self.list(head.uri.query().unwrap_or_default()).await?,
            (&Method::GET, id, "") => self.read(id).await?,
            (&Method::GET, _, "events")
                if head.headers.get("last-event-id").is_some_and(|id| id == "end") =>
            {
                no_content()
            }
            (&Method::GET, id, "events") => return self.events(id, source).await,
            (&Method::POST, id, "stop") => {
                let mut query =
                    form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
                match query.find(|(name, _)| name == "run") {
                    Some((_, run)) => _ = self.stop_if_running(id, Some(&run)).await?,
                    None => self.stop(id).await?,
                }
                no_content()
            }
            (&Method::DELETE, id, "") => self.delete(id).await?,
            _ => return Err(Refusal::new(StatusCode::NOT_FOUND, "there is no such route")),
        };
        set_header(&mut response, "cache-control", "no-store");
        Ok(response)
    }

    pub fn key(&self, id: &str) -> Result<ThreadKey, Refusal> {
        if !is_storable(id) {
            return Err(not_found());
        }
        Ok(ThreadKey { owner: self.owner.clone(), id: id.into() })
    }

    /// The page that `query` asks for with `limit` and `cursor`.
    pub async fn page(&self, query: &str) -> Result<Page, Refusal> {
        let invalid = || Refusal::new(StatusCode::BAD_REQUEST, "`limit` or `cursor` is not valid");
        let (mut limit, mut cursor) = (PAGE_LEN, None);
        for (name, value) in form_urlencoded::parse(query.as_bytes()) {
            match &*name {
                "limit" => {
                    limit = value.parse::<usize>().map_err(|_| invalid())?.clamp(1, MAX_PAGE_LEN)
                }
                "cursor" => cursor = Some(value),
                _ => {}
            }
        }
        let before = match &cursor {
            Some(cursor) => {
                let (updated, id) = cursor
                    .split_once('.')
                    .filter(|_| !cursor.contains('\0'))
                    .ok_or_else(invalid)?;
                Some((updated.parse().map_err(|_| invalid())?, id))
            }
            None => None,
        };
        let list = in_time(self.keeper.store.list(&self.owner, before, limit + 1));
        let mut threads = list.await.map_err(store_failed)?;
        let has_more = threads.len() > limit;
        threads.truncate(limit);
        let next =
            threads.last().filter(|_| has_more).map(|last| format!("{}.{}", last.updated, last.id));
        Ok(Page { threads, next })
    }

    async fn list(&self, query: &str) -> Result<Response, Refusal> {
        let Page { threads, next } = self.page(query).await?;
        let listed = threads.iter().map(|thread| {
            json!({ "id": thread.id, "title": thread.title, "updatedAt": thread.updated / 1000 })
        });
        let mut response = json_response(StatusCode::OK, Value::from_iter(listed).to_string());
        if let Some(cursor) = next {
            let query = form_urlencoded::Serializer::new(String::new())
                .append_pair("limit", &threads.len().to_string())
                .append_pair("cursor", &cursor)
                .finish();
            set_header(&mut response, "link", format_args!("<?{query}>; rel=\"next\""));
        }
        Ok(response)
    }

    /// Stops the run that is under way, unless another is `meant`. Returns whether it did.
    pub async fn stop_if_running(&self, id: &str, meant: Option<&str>) -> Result<bool, Refusal> {
        let loaded = self.keeper.load(&self.key(id)?, Extent::All).await.map_err(store_failed)?;
        let running = loaded.filter(|loaded| loaded.running().is_some());
        let running = running.and_then(|mut loaded| loaded.thread.runs.pop());
        let is_meant = running.is_some_and(|run| meant.is_none_or(|meant| run.run_id == meant));
        if is_meant {
            self.stop(id).await?;
        }
        Ok(is_meant)
    }

    async fn read(&self, id: &str) -> Result<Response, Refusal> {
        let loaded = self.keeper.load(&self.key(id)?, Extent::All).await.map_err(store_failed)?;
        let json = serde_json::to_string(&loaded.ok_or_else(not_found)?.thread);
        Ok(json_response(StatusCode::OK, json.expect("a thread has only strings as keys")))
    }

    pub async fn events(&self, id: &str, source: &Source) -> Result<Response, Refusal> {
        let key = self.key(id)?;
        let loaded = self.keeper.load(&key, Extent::UntilItsStart).await.map_err(store_failed)?;
        let chunks = follow(self.keeper, key, loaded.ok_or_else(not_found)?, source).await?;
        Ok(Binding::Sse.response(ResponseBody::of_stream(chunks)))
    }

    /// It answers once the run has been saved, so that the client's next request finds it so.
    async fn stop(&self, id: &str) -> Result<(), Refusal> {
        let key = self.key(id)?;
        // A run that is here needs no mark in the store, which could land on the thread's next run.
        if !self.keeper.cancel_here(&key)
            && !in_time(self.keeper.store.stop(&key)).await.map_err(store_failed)?
        {
            return Err(not_found());
        }
        let loaded = wait_until_free(self.keeper, &key).await?;
        let running = loaded.as_ref().and_then(Loaded::running);
        if running.is_some_and(|lease| self.keeper.is_stopping(lease)) {
            return Err(Refusal::unavailable("the run was told to stop, and is not saved yet"));
        }
        Ok(())
    }

    pub async fn delete(&self, id: &str) -> Result<Response, Refusal> {
        let key = self.key(id)?;
        let was_known = in_time(self.keeper.store.delete(&key)).await.map_err(store_failed)?;
        self.keeper.cancel_here(&key);
        self.keeper.recent.lock().take(&key);
        if was_known { Ok(no_content()) } else { Err(not_found()) }
    }
}

/// Another owner's thread gets the same answer as none.
fn not_found() -> Refusal {
    Refusal::new(StatusCode::NOT_FOUND, "there is no such thread")
}
