//! An agent in poem. It prints its URL.

mod waiting;

use agui_server::Endpoint;
use http_body_util::BodyExt;
use poem::listener::{Acceptor, Listener, TcpListener};
use poem::web::Data;
use poem::{Body, EndpointExt, Request, Response, Route, Server, handler};

#[handler]
async fn agent(Data(endpoint): Data<&Endpoint>, head: &Request, body: Body) -> Response {
    let mut request = http::Request::new(http_body_util::combinators::BoxBody::from(body));
    *request.method_mut() = head.method().clone();
    *request.uri_mut() = head.uri().clone();
    *request.headers_mut() = head.headers().clone();
    *request.extensions_mut() = head.extensions().clone();

    let (head, body) = endpoint.respond(request).await.into_parts();
    let mut response = Response::builder().status(head.status).body(Body::from(body.boxed()));
    *response.headers_mut() = head.headers;
    response
}

#[tokio::main]
async fn main() -> std::io::Result<()> {
    let acceptor = TcpListener::bind("127.0.0.1:0").into_acceptor().await?;
    let address = acceptor.local_addr().remove(0);
    println!("http://{}/agent", address.as_socket_addr().expect("it is TCP"));
    // poem lets go of a broken connection only when its body next has something to send.
    let endpoint = waiting::endpoint().heartbeat(std::time::Duration::from_secs(1));
    let app = Route::new().at("/agent", agent).data(endpoint);
    Server::new_with_acceptor(acceptor).run(app).await
}
