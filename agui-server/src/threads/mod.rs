//! Saved conversations: who owns them, where they are stored, and the routes that read them.
//!
//! `docs/threads.md` is the guide.

mod begin;
mod events;
mod keeper;
mod recent;
mod reconcile;
mod record;
mod routes;
mod saver;
mod store;
mod writer;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use agui_core::saved::SavedThread;
pub use async_trait::async_trait;
use http::StatusCode;
use http::request::Parts;

pub use self::begin::OpenThread;
pub(crate) use self::begin::Terms;
pub(crate) use self::events::Source;
use self::keeper::Keeper;
use self::record::{Extent, Loaded, Record};
pub(crate) use self::routes::Owned;
use self::routes::is_storable;
pub use self::store::*;
use self::writer::{WriteError, Writer};
use crate::agent::Admission;
use crate::refusal::Refusal;
use crate::transport::Response;

/// A store of conversations, and the way to tell whose a request is. Clones share the store.
///
/// ```
/// use agui_server::threads::MemoryStore;
/// use agui_server::{Endpoint, Threads};
///
/// #[derive(Clone)]
/// struct User(String); // attached by your authentication layer
///
/// let threads = Threads::new(MemoryStore::default(), |request| {
///     request.extensions.get::<User>().map(|user| user.0.clone())
/// });
/// let endpoint = Endpoint::new(|_, run| async move { run.say("Hello").await }).threads(&threads);
/// let app: axum::Router = axum::Router::new()
///     .nest("/threads", threads.routes(&endpoint))
///     .route_service("/agent", endpoint);
/// ```
#[derive(Clone)]
pub struct Threads {
    keeper: Arc<Keeper>,
    owner_of: Arc<OwnerOf>,
}

type OwnerOf = dyn Fn(&Parts) -> Option<String> + Send + Sync;

impl Threads {
    /// Keeps threads in `store`. `owner_of` says whose a request is, and one without an owner gets 401.
    pub fn new<O: fmt::Display>(
        store: impl ThreadStore,
        owner_of: impl Fn(&Parts) -> Option<O> + Send + Sync + 'static,
    ) -> Self {
        let owner_of = Arc::new(move |request: &Parts| Some(owner_of(request)?.to_string()));
        Self { keeper: Arc::new(Keeper::new(store)), owner_of }
    }

    /// The owner's thread with this id.
    pub async fn load(&self, owner: &str, id: &str) -> Result<Option<SavedThread>, StoreError> {
        let key = ThreadKey { owner: owner.into(), id: id.into() };
        Ok(self.keeper.load(&key, Extent::All).await?.map(|loaded| loaded.thread))
    }

    /// Adds a thread from elsewhere, such as an earlier database or a greeting that a conversation
    /// begins with. Returns `false`, and changes nothing, if the owner has a thread with its id.
    ///
    /// Its open interrupts are those of its `runs` that no later run has answered.
    pub async fn import(&self, owner: &str, thread: SavedThread) -> Result<bool, StoreError> {
        if !is_storable(owner) || !is_storable(&thread.thread_id) {
            return Err("the owner or the id is longer than 1,024 bytes, or holds NUL".into());
        }
        let key = ThreadKey { owner: owner.into(), id: thread.thread_id.into() };
        let SavedThread { runs, messages, head, state, .. } = thread;
        let mut writer = Writer::new(&self.keeper, &key, "import".into(), &Loaded::empty(&key.id));
        writer.push(
            &Record { by: writer.holder.clone(), first_run: 0, runs, messages, head, state },
            false,
        );
        match writer.flush(Duration::ZERO).await {
            Ok(()) => Ok(true),
            Err(WriteError::Conflict) => Ok(false),
            Err(WriteError::Store(error)) => Err(error),
        }
    }

    pub(crate) async fn admit(
        self,
        admission: Admission,
        terms: Terms,
    ) -> Result<Admission, Refusal> {
        let id = &admission.input.thread_id;
        let key = self.owned(&admission.request)?.key(id).ok().filter(|_| !id.is_empty());
        let message = "a thread's id must have 1 to 1,024 bytes, and no NUL";
        let key = key.ok_or_else(|| Refusal::new(StatusCode::BAD_REQUEST, message))?;
        begin::begin(&self.keeper, key, admission, terms).await
    }

    pub(crate) async fn answer(&self, head: &Parts, source: &Source) -> Result<Response, Refusal> {
        self.owned(head)?.answer(head, source).await
    }

    pub(crate) fn owned(&self, request: &Parts) -> Result<Owned<'_>, Refusal> {
        // An empty name is what a missing header often becomes, and all such requests would share it.
        let owner =
            (self.owner_of)(request).filter(|owner| !owner.is_empty() && is_storable(owner));
        let owner =
            owner.ok_or_else(|| Refusal::new(StatusCode::UNAUTHORIZED, "please sign in"))?;
        Ok(Owned { keeper: &self.keeper, owner })
    }
}

impl fmt::Debug for Threads {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Threads").finish_non_exhaustive()
    }
}
