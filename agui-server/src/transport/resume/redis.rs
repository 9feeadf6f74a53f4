//! The log in Redis Streams. `docs/transports.md` has the stored format.

use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use redis::aio::{ConnectionManager, ConnectionManagerConfig, MultiplexedConnection};
use redis::streams::{StreamId, StreamRangeReply, StreamReadReply};
use redis::{AsyncConnectionConfig, Client, FromRedisValue, Pipeline, RedisError, cmd, pipe};
use uuid::Uuid;

use super::log::{Batch, Log, LogError, Reader, Terms};
use super::stored;

/// A recorder that has not been heard of for this long is dead.
const LEASE: Duration = Duration::from_secs(5);
/// For connecting and for each reply. It is longer than a reader blocks.
const TIMEOUT: Option<Duration> = Some(Duration::from_secs(3));

/// A recorder whose lease has run out adds nothing, since viewers have been told that the run failed.
/// Sending the same batch again adds nothing either.
const APPEND: &str = "
    if not redis.call('SET', KEYS[2], 1, 'XX', 'PX', ARGV[1]) then return redis.error_reply('the lease has run out') end
    local is_new = ARGV[3] and #redis.call('XRANGE', KEYS[1], ARGV[3], ARGV[3]) == 0
    if is_new and not redis.call('XADD', KEYS[1], 'NOMKSTREAM', ARGV[3], 'frames', ARGV[4], 'last', ARGV[5]) then return redis.error_reply('the run is gone') end
    redis.call('PEXPIRE', KEYS[1], ARGV[2])
    return redis.call('EXISTS', KEYS[4]) == 1 and redis.call('EXISTS', KEYS[3]) == 0";

const STOP: &str = "return redis.call('EXISTS', KEYS[1]) == 1 and redis.call('SET', KEYS[2], 1, 'PX', ARGV[1]) and 1";

pub(super) struct Redis {
    client: Client,
    shared: Mutex<Option<ConnectionManager>>,
}

struct Keys {
    events: String,
    lease: String,
    stop: String,
    watched: String,
}

impl Keys {
    fn of(token: Uuid) -> Self {
        let key = |name| format!("agui:v1:{{{}}}:{name}", token.simple());
        Self {
            events: key("events"),
            lease: key("lease"),
            stop: key("stop"),
            watched: key("watched"),
        }
    }
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis() as u64
}

impl From<RedisError> for LogError {
    fn from(error: RedisError) -> Self {
        Self(format!("Redis: {error}"))
    }
}

impl Redis {
    pub fn new(client: Client) -> Self {
        Self { client, shared: Mutex::default() }
    }

    /// Tries twice, since the first use of a connection that has gone only finds that out.
    async fn query<T: FromRedisValue>(&self, commands: &Pipeline) -> Result<T, RedisError> {
        let mut connection = self.shared()?;
        let result = match commands.query_async(&mut connection).await {
            Err(error) if error.is_io_error() && !error.is_timeout() => {
                commands.query_async(&mut connection).await
            }
            result => result,
        };
        // After a failover the old server hangs or refuses writes, and the manager would stay with it.
        if result.is_err() {
            *self.shared.lock() = None;
        }
        result
    }

    fn shared(&self) -> Result<ConnectionManager, RedisError> {
        match &mut *self.shared.lock() {
            Some(connection) => Ok(connection.clone()),
            none => {
                let config = ConnectionManagerConfig::new()
                    .set_number_of_retries(0)
                    .set_connection_timeout(TIMEOUT)
                    .set_response_timeout(TIMEOUT);
                Ok(none
                    .insert(ConnectionManager::new_lazy_with_config(self.client.clone(), config)?)
                    .clone())
            }
        }
    }
}

#[async_trait]
impl Log for Redis {
    async fn create(&self, token: Uuid, terms: Terms) -> Result<(), LogError> {
        let (keys, mut commands) = (Keys::of(token), pipe());
        commands
            .atomic()
            .xadd(&keys.events, "0-1", &[("version", 1)])
            .pexpire(&keys.events, millis(LEASE).cast_signed());
        commands.pset_ex(&keys.lease, 1, millis(LEASE)).pset_ex(
            &keys.watched,
            1,
            millis(terms.grace),
        );
        Ok(self.query(&commands).await?)
    }

    async fn append(
        &self,
        token: Uuid,
        batch: Option<Batch>,
        terms: Terms,
    ) -> Result<bool, LogError> {
        let (Keys { events, lease, stop, watched }, mut command) = (Keys::of(token), cmd("EVAL"));
        let is_closing = batch.as_ref().is_some_and(Batch::is_closing);
        let lifetime = if is_closing { terms.retention } else { terms.retention + LEASE };
        command
            .arg(APPEND)
            .arg(4)
            .arg(&[events, lease, stop, watched])
            .arg(millis(LEASE))
            .arg(millis(lifetime));
        if let Some(batch) = &batch {
            command.arg(stored::entry(batch));
        }
        let (is_wanted,) = self.query(pipe().add_command(command)).await?;
        Ok(is_wanted)
    }

    /// A read blocks its connection, so each viewer has its own.
    async fn open(
        &self,
        token: Uuid,
        terms: Terms,
    ) -> Result<Option<(Box<dyn Reader>, u64)>, LogError> {
        let (keys, mut connection) = (Keys::of(token), connect(&self.client).await?);
        let Some(newest) = newest(&keys, &mut connection).await? else { return Ok(None) };
        let reader = Cursor { client: self.client.clone(), connection, keys, terms };
        Ok(Some((Box::new(reader), stored::last_id(&newest)?)))
    }

    async fn stop(&self, token: Uuid, _: Terms) -> Result<bool, LogError> {
        let Keys { events, stop, .. } = Keys::of(token);
        let (exists,) = self
            .query(pipe().cmd("EVAL").arg(STOP).arg(2).arg(&[events, stop]).arg(millis(2 * LEASE)))
            .await?;
        Ok(exists)
    }
}

async fn connect(client: &Client) -> Result<MultiplexedConnection, RedisError> {
    let config =
        AsyncConnectionConfig::new().set_connection_timeout(TIMEOUT).set_response_timeout(TIMEOUT);
    client.get_multiplexed_async_connection_with_config(&config).await
}

async fn newest(
    keys: &Keys,
    connection: &mut MultiplexedConnection,
) -> Result<Option<StreamId>, RedisError> {
    let mut reply: StreamRangeReply = cmd("XREVRANGE")
        .arg(&keys.events)
        .arg(&["+", "-", "COUNT", "1"])
        .query_async(connection)
        .await?;
    Ok(reply.ids.pop())
}

struct Cursor {
    client: Client,
    connection: MultiplexedConnection,
    keys: Keys,
    terms: Terms,
}

#[async_trait]
impl Reader for Cursor {
    async fn read(&mut self, after: u64) -> Result<Vec<Batch>, LogError> {
        let Self { client, connection, keys, terms } = self;
        let mut commands = pipe();
        // The lease is looked at first: if it had gone by then, all that will ever come is there.
        commands.pset_ex(&keys.watched, 1, millis(terms.grace)).ignore().exists(&keys.lease);
        commands
            .cmd("XREAD")
            .arg(&["COUNT", "8", "BLOCK"])
            .arg(millis(terms.read_wait()))
            .arg("STREAMS")
            .arg(&keys.events)
            .arg(format!("{after}-1"));
        let (is_alive, reply): (bool, Option<StreamReadReply>) =
            match commands.query_async(connection).await {
                Err(error) if error.is_io_error() && !error.is_timeout() => {
                    *connection = connect(client).await?;
                    commands.query_async(connection).await?
                }
                result => result?,
            };
        let entries =
            Vec::from_iter(reply.into_iter().flat_map(|reply| reply.keys).flat_map(|key| key.ids));
        if entries.is_empty() && !is_alive {
            // A replica that died in its finish hook had already sent the whole run.
            let newest =
                newest(keys, connection).await?.and_then(|entry| stored::batch(&entry).ok());
            if newest.is_some_and(|batch| batch.has_last_event) {
                return Ok(vec![Batch::closing(after)]);
            }
            return Err(LogError("the replica that ran the agent has gone".into()));
        }
        entries.iter().map(stored::batch).collect()
    }
}
