//! Our own server for the compatibility table, on the model at the URL in its argument.

use agui_agent::{Agent, Model};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Place {
    city: String,
}

#[tokio::main]
async fn main() {
    let url = std::env::args().nth(1).expect("the model's URL is missing");
    let agent = Agent::new(Model::llama_cpp("mock").base_url(url)).tool(
        "get_weather",
        "Gives the weather.",
        async |Place { city }| Ok(format!("Sunny in {city}.")),
    );
    let app = axum::Router::new().fallback_service(agent.endpoint());
    println!("{}/", agui_interop::serve(app).await);
    std::future::pending().await
}
