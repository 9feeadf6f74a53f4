//! Tests of the public API, against servers on loopback.

mod apps;
mod attaching;
mod connections;
mod stored;
mod turns;

use agui_client::Client;
use axum::Router;

async fn serve(app: Router) -> String {
    let listener = agui_server::listen("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, app).into_future());
    url
}

async fn client_of(endpoint: agui_server::Endpoint) -> Client {
    Client::new(serve(Router::new().route_service("/", endpoint)).await).unwrap()
}

fn texts(thread: &agui_client::Thread) -> Vec<String> {
    thread.conversation().messages().iter().map(|message| message.text().into()).collect()
}
