//! Our client against Google ADK, which asks for approval by leaving two calls unanswered.

use agui_client::Client;
use agui_testkit::model::{self, Prompt, Reply};
use serde_json::json;
use tokio::process::Command;

use crate::spawn_server;

#[tokio::test]
async fn an_approval_is_given_or_declined_and_the_thread_goes_on() {
    let script = |prompt: &Prompt| match (prompt.question(), prompt.results().pop()) {
        ("mail", None) => Reply::new().call("send_mail", r#"{"to":"team"}"#),
        (_, result) => Reply::new().text(format!("It says: {}", result.unwrap_or("nothing"))),
    };
    let model = model::serve(script).await.unwrap();
    let (_server, url) =
        spawn_server(Command::new("python").args(["python/adk_agent.py", &model])).await;
    let client = Client::new(url).unwrap();

    for is_approved in [true, false] {
        let mut thread = client.thread();
        let calls = thread.send("mail").await.unwrap().finish().await.unoffered_tool_calls;
        assert!(
            calls
                .iter()
                .map(|call| &call.function.name)
                .eq(["send_mail", "adk_request_confirmation"])
        );

        let mut thread = client.restore(thread.to_saved());
        thread.answer(&calls[1].id, json!({ "confirmed": is_approved }).to_string()).unwrap();
        assert!(thread.run().await.unwrap().finish().await.ending.is_success());
        let said = thread.conversation().messages().last().unwrap().text();
        assert!(
            said.starts_with("It says: ") && said.contains("sent to team") == is_approved,
            "{said}"
        );
        assert!(thread.send("thanks").await.unwrap().finish().await.ending.is_success());
        assert_eq!(thread.conversation().messages().last().unwrap().text(), "It says: nothing");
    }
}
