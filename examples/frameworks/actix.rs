//! An agent in actix-web. It prints its URL.

mod waiting;

use actix_web::http::StatusCode;
use actix_web::{App, HttpRequest, HttpResponse, HttpServer, error, web};
use agui_server::Endpoint;
use futures_util::TryStreamExt;
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};

/// actix-web has the types of `http` 0.2, so the heads are copied.
async fn agent(
    endpoint: web::Data<Endpoint>,
    head: HttpRequest,
    body: web::Payload,
) -> actix_web::Result<HttpResponse> {
    let mut request =
        http::Request::builder().method(head.method().as_str()).uri(head.uri().to_string());
    for (name, value) in head.headers() {
        request = request.header(name.as_str(), value.as_bytes());
    }
    let body = StreamBody::new(body.map_ok(Frame::data).map_err(|error| error.to_string()));
    let request = request.body(body).map_err(error::ErrorBadRequest)?;

    let (head, body) = endpoint.respond(request).await.into_parts();
    let status =
        StatusCode::from_u16(head.status.as_u16()).map_err(error::ErrorInternalServerError)?;
    let mut response = HttpResponse::build(status);
    for (name, value) in &head.headers {
        response.append_header((name.as_str(), value.as_bytes()));
    }
    Ok(response.streaming(body.into_data_stream()))
}

#[actix_web::main]
async fn main() -> std::io::Result<()> {
    let endpoint = web::Data::new(waiting::endpoint());
    let server = HttpServer::new(move || {
        App::new().app_data(endpoint.clone()).route("/agent", web::to(agent))
    })
    // Otherwise actix notices a client that has left only at a later write, and the agent runs on.
    .h1_allow_half_closed(false)
    .tcp_nodelay(true)
    .bind(("127.0.0.1", 0))?;
    println!("http://{}/agent", server.addrs()[0]);
    server.run().await
}
