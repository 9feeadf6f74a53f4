//! The page's files, and the route that renders its Markdown.

use axum::extract::DefaultBodyLimit;
use axum::http::header;
use axum::routing::{get, post};
use axum::{Json, Router};

const SCRIPT: &str = "text/javascript; charset=utf-8";
const FILES: [(&str, &str, &str); 10] = [
    ("/", "text/html; charset=utf-8", include_str!("page/index.html")),
    ("/style.css", "text/css", include_str!("page/style.css")),
    ("/api.js", SCRIPT, include_str!("page/api.js")),
    ("/app.js", SCRIPT, include_str!("page/app.js")),
    ("/chat.js", SCRIPT, include_str!("page/chat.js")),
    ("/components.js", SCRIPT, include_str!("page/components.js")),
    ("/notice.js", SCRIPT, include_str!("page/notice.js")),
    ("/patch.js", SCRIPT, include_str!("page/patch.js")),
    ("/thread.js", SCRIPT, include_str!("page/thread.js")),
    ("/view.js", SCRIPT, include_str!("page/view.js")),
];

pub fn routes() -> Router {
    let render = async |Json(texts): Json<Vec<String>>| {
        Json(Vec::from_iter(texts.iter().map(|text| crate::markdown::to_html(text))))
    };
    let mut routes =
        Router::new().route("/markdown", post(render).layer(DefaultBodyLimit::max(16 << 20)));
    for (path, content_type, body) in FILES {
        let policy = "default-src 'self'; style-src-attr 'unsafe-inline'; frame-ancestors 'none'";
        let headers =
            [(header::CONTENT_TYPE, content_type), (header::CONTENT_SECURITY_POLICY, policy)];
        routes = routes.route(path, get((headers, body)));
    }
    routes
}
