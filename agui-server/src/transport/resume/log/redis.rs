//! The log in Redis Streams. `redis.lua` has what each call does there.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::{BoxFuture, Shared};
use futures_util::{FutureExt, TryFutureExt};
use parking_lot::Mutex;
use redis::aio::{ConnectionLike, MultiplexedConnection};
use redis::{AsyncConnectionConfig, Client, RedisResult, Script, ToRedisArgs, cmd};
use tokio::time::timeout;

use super::{Batch, LogError, PAGE_SIZE, RunLog, Status, Token, stored};
use crate::meter::Meter;

/// For connecting, and for each reply. After that, the server may have been replaced by another.
const TIMEOUT: Duration = Duration::from_secs(3);
/// How many runs of other replicas are followed without delay. Any more are polled.
const MAX_WAITING: usize = 16;

static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("redis.lua")));

/// Keeps runs in Redis Streams, on Redis 6.2 or later. It connects when it is first used.
///
/// All runs and viewers share one connection.
pub struct RedisLog<C = MultiplexedConnection> {
    connect: Box<dyn Fn() -> BoxFuture<'static, RedisResult<C>> + Send + Sync>,
    /// The connection, or the attempt that every caller waits for.
    current: Mutex<Option<Arc<Connecting<C>>>>,
    waiters: Option<Waiters>,
}

type Connecting<C> = Shared<BoxFuture<'static, Result<C, Arc<redis::RedisError>>>>;

/// Connections for reads that block, which would hold up everyone on the shared one.
struct Waiters {
    client: Client,
    idle: Mutex<Vec<MultiplexedConnection>>,
    busy: Meter,
}

/// The status in the order of its fields, and each entry's id, `frames` and `last`.
type Reply = (u64, bool, bool, bool, bool, Vec<(u64, Vec<u8>, String)>);

impl RedisLog {
    /// A log on the one server of `client`. It opens up to 16 more connections, on which it waits for
    /// the events of other replicas.
    pub fn new(client: Client) -> Self {
        let waiters =
            Waiters { client: client.clone(), idle: Mutex::default(), busy: Meter::default() };
        Self { waiters: Some(waiters), ..Self::connect_with(move || connect(client.clone())) }
    }
}

impl<C: ConnectionLike + Clone + Send + Sync + 'static> RedisLog<C> {
    /// A log on a connection of your own, such as one to a Cluster or to the primary that Sentinel
    /// names. `connect` is called again after each failure. The runs of other replicas are polled.
    ///
    /// ```
    /// # fn example(client: redis::Client) {
    /// let log = agui_server::run_log::RedisLog::connect_with(move || {
    ///     let client = client.clone();
    ///     async move { client.get_multiplexed_async_connection().await }
    /// });
    /// # }
    /// ```
    pub fn connect_with<F>(connect: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = RedisResult<C>> + Send + 'static,
    {
        let connect = Box::new(move || connect().boxed());
        Self { connect, current: Mutex::default(), waiters: None }
    }

    async fn call(
        &self,
        token: Token,
        name: &str,
        keep: Duration,
        arguments: impl ToRedisArgs,
    ) -> Result<Option<(Status, Vec<Batch>)>, LogError> {
        let mut call = SCRIPT.prepare_invoke();
        for name in ["events", "lease", "stop", "watched"] {
            call.key(key(token, name));
        }
        call.arg(name).arg(keep.as_millis() as u64).arg(arguments);

        let connect = || Arc::new((self.connect)().map_err(Arc::new).boxed().shared());
        let connecting = self.current.lock().get_or_insert_with(connect).clone();
        let reply = async {
            let mut connection = (*connecting).clone().await?;
            Ok::<Option<Reply>, LogError>(call.invoke_async(&mut connection).await?)
        };
        let reply = timeout(TIMEOUT, reply).await.unwrap_or_else(|_| Err("Redis is silent".into()));
        let is_full = |error: &LogError| {
            error
                .downcast_ref::<redis::RedisError>()
                .is_some_and(|error| error.to_string().contains("OOM"))
        };
        if reply.as_ref().is_err_and(|error| !is_full(error)) {
            // After a failover the old server hangs or refuses writes, on a connection that stays open.
            self.current.lock().take_if(|current| Arc::ptr_eq(current, &connecting));
        }
        let Some((last, is_closed, is_stopped, has_writer, has_viewer, entries)) = reply? else {
            return Ok(None);
        };
        let page = entries.iter().map(|(id, frames, last)| stored::batch(*id, frames, last));
        Ok(Some((Status { last, is_closed, is_stopped, has_writer, has_viewer }, page.collect())))
    }
}

#[async_trait]
impl<C: ConnectionLike + Clone + Send + Sync + 'static> RunLog for RedisLog<C> {
    async fn create(&self, token: Token, keep: Duration) -> Result<(), LogError> {
        self.call(token, "create", keep, 0).await?;
        Ok(())
    }

    async fn append(
        &self,
        token: Token,
        batch: Option<&Batch>,
        keep: Duration,
    ) -> Result<Option<Status>, LogError> {
        let entry = batch
            .map(|batch| (batch.first - 1, batch.last, stored::frames(batch), batch.has_ending));
        Ok(self.call(token, "append", keep, entry).await?.map(|(status, _)| status))
    }

    async fn close(
        &self,
        token: Token,
        last: u64,
        keep: Duration,
    ) -> Result<Option<Status>, LogError> {
        Ok(self.call(token, "close", keep, last).await?.map(|(status, _)| status))
    }

    async fn read(
        &self,
        token: Token,
        after: u64,
    ) -> Result<Option<(Status, Vec<Batch>)>, LogError> {
        self.call(token, "read", Duration::ZERO, (after, PAGE_SIZE)).await
    }

    async fn stop(&self, token: Token) -> Result<bool, LogError> {
        Ok(self.call(token, "stop", Duration::ZERO, 0).await?.is_some())
    }

    async fn wait(&self, token: Token, after: u64) -> bool {
        let Some(waiters) = &self.waiters else { return false };
        let Some(_counted) = waiters.busy.count_one(MAX_WAITING) else { return false };
        waiters.wait(token, after).await.is_ok()
    }
}

impl Waiters {
    async fn wait(&self, token: Token, after: u64) -> RedisResult<()> {
        let idle = self.idle.lock().pop();
        let mut connection = match idle {
            Some(connection) => connection,
            None => connect(self.client.clone()).await?,
        };
        let mut read = cmd("XREAD");
        read.arg(&["COUNT", "1", "BLOCK", "500", "STREAMS"]);
        read.arg(key(token, "events")).arg(format!("{after}-1"));
        read.exec_async(&mut connection).await?;
        self.idle.lock().push(connection);
        Ok(())
    }
}

/// The braces are a hash tag, which keeps a run's keys on one node of a Cluster.
fn key(token: Token, name: &str) -> String {
    format!("agui:v1:{{{token}}}:{name}")
}

async fn connect(client: Client) -> RedisResult<MultiplexedConnection> {
    let config = AsyncConnectionConfig::new()
        .set_connection_timeout(Some(TIMEOUT))
        .set_response_timeout(Some(TIMEOUT));
    client.get_multiplexed_async_connection_with_config(&config).await
}

impl<C> std::fmt::Debug for RedisLog<C> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("RedisLog").finish_non_exhaustive()
    }
}
