//! Our server behind nginx.

use std::process::{Child, Command};
use std::sync::Arc;
use std::time::Duration;

use agui_client::Client;
use agui_core::{Ending, Event};
use agui_server::Endpoint;
use axum::Router;
use tempfile::TempDir;
use tokio::sync::Notify;

use crate::{is_rerun, rerun, serve};

pub struct Nginx {
    pub url: String,
    process: Child,
    _folder: TempDir,
}

impl Nginx {
    /// Proxies to `origin` with the default buffering, gzip on for every type, and `directives`.
    pub async fn start(origin: &str, directives: &str) -> Self {
        Self::listen("", origin, directives).await
    }

    async fn listen(options: &str, origin: &str, directives: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|name| format!("{name}_temp_path {name};"))
            .concat();
        let config = format!(
            "daemon off; master_process off; pid pid; events {{}}
             http {{ access_log off; {paths} gzip on; gzip_types *; gzip_proxied any; gzip_min_length 0;
                     server {{ listen {address} {options}; location / {{ proxy_pass {origin}; {directives} }} }} }}"
        );
        std::fs::write(folder.path().join("nginx.conf"), config).unwrap();
        let mut command = Command::new("nginx");
        let process = command
            .arg("-p")
            .arg(folder.path())
            .args(["-c", "nginx.conf", "-e", "error.log"])
            .spawn()
            .unwrap();
        let mut nginx = Self { url: format!("http://{address}/"), process, _folder: folder };
        while tokio::net::TcpStream::connect(address).await.is_err() {
            assert!(nginx.process.try_wait().unwrap().is_none(), "nginx did not start");
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        nginx
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

/// The agent sends each token only when the client has the one before, so any buffering is a timeout.
async fn lockstep(directives: &str) -> Result<Ending, agui_client::Error> {
    let received = Arc::new(Notify::new());
    let awaited = received.clone();
    let endpoint = Endpoint::new(move |_, run| {
        let received = awaited.clone();
        async move {
            let mut text = run.text().await?;
            for _ in 0..20 {
                text.push("token").await?;
                received.notified().await;
            }
            Ok(())
        }
    });
    let nginx =
        Nginx::start(&serve(Router::new().fallback_service(endpoint)).await, directives).await;
    let mut thread = Client::new(&nginx.url)?.idle_timeout(Duration::from_secs(3)).thread();
    let mut run = thread.send("Hi").await?;
    while let Some(event) = run.next().await {
        if let Event::TextMessageContent(_) = event? {
            received.notify_one();
        }
    }
    Ok(run.finish().await.ending)
}

#[tokio::test]
async fn tokens_arrive_one_by_one_because_of_our_header() {
    assert!(lockstep("").await.unwrap().is_success());
    assert!(matches!(
        lockstep("proxy_ignore_headers X-Accel-Buffering;").await,
        Err(agui_client::Error::Idle(_))
    ));
}

#[tokio::test]
async fn heartbeats_outlast_a_short_read_timeout() {
    for (heartbeat, survives) in [(Duration::from_millis(200), true), (Duration::MAX, false)] {
        let endpoint = Endpoint::new(|_, _| async {
            tokio::time::sleep(Duration::from_secs(3)).await;
            Ok(())
        });
        let origin = serve(Router::new().fallback_service(endpoint.heartbeat(heartbeat))).await;
        let nginx = Nginx::start(&origin, "proxy_read_timeout 1s;").await;
        let outcome =
            Client::new(&nginx.url).unwrap().thread().send("Hi").await.unwrap().finish().await;
        assert_eq!(outcome.ending.is_success(), survives);
    }
}

#[tokio::test]
async fn protobuf_outlasts_it_too_and_its_heartbeats_are_no_events() {
    let endpoint = Endpoint::new(|_, run| async move {
        tokio::time::sleep(Duration::from_secs(3)).await;
        run.say("Hello").await
    });
    let plain = endpoint.protobuf().heartbeat(Duration::from_millis(200));
    for endpoint in [plain.clone(), plain.resumable(agui_server::Resumable::in_memory())] {
        let origin = serve(Router::new().fallback_service(endpoint)).await;
        let nginx = Nginx::start(&origin, "proxy_read_timeout 1s;").await;
        let mut thread = Client::new(&nginx.url).unwrap().protobuf().thread();
        let arguments = ["js/protobuf.mjs", &nginx.url];
        let ours = thread.send("Hi").await.unwrap().finish();
        let (ours, official) = tokio::join!(ours, crate::node(&arguments, ""));
        assert!(ours.ending.is_success() && ours.warnings.is_empty(), "{ours:?}");
        assert_eq!(official[0]["contentType"], agui_proto::MEDIA_TYPE);
        assert_eq!(official[0]["messages"][0]["content"], "Hello");
    }
}

async fn as_in_the_guide(options: &str) -> Nginx {
    let guide = include_str!("../../docs/deployment.md");
    let block = guide.split("proxy_pass http://127.0.0.1:3000;").nth(1).unwrap();
    let endpoint = Endpoint::new(|_, run| async move { run.say("Hello").await }).websocket([]);
    let origin = serve(Router::new().fallback_service(endpoint)).await;
    Nginx::listen(options, &origin, block.split('}').next().unwrap()).await
}

#[tokio::test]
async fn the_guides_settings_pass_a_large_request_and_a_pages_websocket() {
    let nginx = as_in_the_guide("").await;
    let page =
        Client::new(&nginx.url).unwrap().header("origin", nginx.url.trim_end_matches('/')).unwrap();
    for client in [page.clone(), page.websocket()] {
        let outcome = client.thread().send("x".repeat(2 << 20)).await.unwrap().finish().await;
        assert!(outcome.ending.is_success());
    }
}

#[tokio::test]
async fn a_websocket_opens_where_tls_offers_http2() {
    // The default client learns of another root certificate only from its process's environment.
    if !is_rerun() {
        let pem = tempfile::NamedTempFile::new().unwrap();
        let arguments = "req -x509 -nodes -newkey rsa:2048 -keyout - -subj /CN=test \
            -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
        let made = Command::new("openssl").args(arguments.split(' ')).output().unwrap();
        assert!(made.status.success(), "{made:?}");
        std::fs::write(&pem, made.stdout).unwrap();
        let variables = [("SSL_CERT_FILE", pem.path().as_os_str())];
        return rerun("nginx::a_websocket_opens_where_tls_offers_http2", variables).await;
    }
    let pem = std::env::var("SSL_CERT_FILE").unwrap();
    let options = format!("ssl http2; ssl_certificate {pem}; ssl_certificate_key {pem}");
    let nginx = as_in_the_guide(&options).await;
    let url = nginx.url.replace("http:", "https:");
    assert_eq!(reqwest::get(&url).await.unwrap().version(), reqwest::Version::HTTP_2);
    let client = Client::new(url).unwrap();
    for client in [client.clone(), client.websocket()] {
        assert!(client.thread().send("Hi").await.unwrap().finish().await.ending.is_success());
    }
}
