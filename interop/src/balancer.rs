//! One address in front of several servers.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use tokio::io::{AsyncReadExt, copy};
use tokio::net::{TcpListener, TcpStream};

/// Passes each connection on to a server that it picks at random.
#[derive(Debug)]
pub struct Balancer {
    /// Where it listens.
    pub port: u16,
    servers: Arc<Mutex<Vec<u16>>>,
}

impl Balancer {
    /// It cuts each connection when the server has sent a number of bytes from `cut_after`.
    pub async fn start(servers: &[u16], cut_after: Range<u64>, seed: u64) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let servers = Arc::new(Mutex::new(servers.to_vec()));
        let (choices, mut random) = (servers.clone(), StdRng::seed_from_u64(seed));
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let server = *choices.lock().unwrap().choose(&mut random).unwrap();
                tokio::spawn(pass_on(client, server, random.random_range(cut_after.clone())));
            }
        });
        Self { port, servers }
    }

    /// Sets where new connections go. Those that are open stay where they are.
    pub fn route_to(&self, servers: &[u16]) {
        *self.servers.lock().unwrap() = servers.to_vec();
    }
}

async fn pass_on(mut client: TcpStream, port: u16, limit: u64) -> std::io::Result<u64> {
    let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((mut requests, mut to_client), (answers, mut to_server)) =
        (client.split(), server.split());
    let mut answers = answers.take(limit);
    tokio::select! {
        copied = copy(&mut requests, &mut to_server) => copied,
        copied = copy(&mut answers, &mut to_client) => copied,
    }
}
