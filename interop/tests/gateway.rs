//! The gateway example in front of a real LangGraph app.

use agui_client::Client;
use agui_core::Ending;
use agui_core::input::Resume;
use tokio::process::Command;

use crate::{built, spawn_server};

#[tokio::test]
async fn a_graph_streams_asks_resumes_and_fails() {
    let mut python = Command::new("python");
    python.arg("python/langgraph_server.py").env("PYTHONPATH", "../examples/gateway");
    let (_service, service_url) = spawn_server(&mut python).await;
    let (_gateway, url) = spawn_server(built("examples/gateway").args([&service_url, "0"])).await;
    let mut thread = Client::new(url).unwrap().thread();

    let ending = thread.send("book").await.unwrap().finish().await.ending;
    let Ending::Interrupted(asked) = ending else { panic!("{ending}") };
    assert_eq!(asked[0].message.as_deref(), Some("Book 北京?"));
    assert_eq!(asked[0].metadata.as_ref().unwrap()["value"]["on"], "2030-01-02");

    let outcome =
        thread.resume([Resume::resolved(&asked[0].id, "yes")]).await.unwrap().finish().await;
    assert!(outcome.ending.is_success() && outcome.warnings.is_empty(), "{outcome:?}");
    let messages = thread.conversation().messages();
    assert_eq!(
        Vec::from_iter(messages.iter().map(|message| message.text())),
        ["book", "One moment.", "yes", "Done 🚀"]
    );
    assert_eq!(messages[1].tool_calls()[0].function.arguments, r#"{"city": "北京"}"#);

    let ending = thread.send("fail").await.unwrap().finish().await.ending.to_string();
    assert!(ending.ends_with("[TIMEOUT]") && !ending.contains("secret"), "{ending}");
}
