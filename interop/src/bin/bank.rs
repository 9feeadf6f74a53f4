//! A replica whose agent pays when a person approves, and writes each payment into the table `payments`.
//!
//! Its arguments are the URLs of PostgreSQL and of a model. It prints its own URL.

use std::time::Duration;

use agui_agent::{Agent, Model};
use agui_server::threads::Postgres;
use agui_server::{Threads, sqlx};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Payment {
    reference: String,
}

#[tokio::main]
async fn main() -> Result<(), axum::BoxError> {
    let [_, database, model] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: bank POSTGRES_URL MODEL_URL".into());
    };
    let store = Postgres::connect(database).await?;
    let pool = store.pool().clone();
    let pay = move |Payment { reference }| {
        let pool = pool.clone();
        async move {
            sqlx::query("INSERT INTO payments VALUES ($1)").bind(reference).execute(&pool).await?;
            // Time for the replica to be killed after the payment, and before its result is saved.
            tokio::time::sleep(Duration::from_millis(50)).await;
            Ok("Paid.")
        }
    };
    let threads = Threads::new(store, |_| Some("owner"));
    let agent =
        Agent::new(Model::llama_cpp("m").base_url(model)).tool_with_approval("pay", "Pays.", pay);
    let endpoint = agent.endpoint().threads(&threads);
    let app = axum::Router::new()
        .nest("/threads", threads.routes(&endpoint))
        .route_service("/agent", endpoint);
    let listener = agui_server::listen("127.0.0.1:0").await?;
    println!("http://{}/", listener.local_addr()?);
    Ok(axum::serve(listener, app).await?)
}
