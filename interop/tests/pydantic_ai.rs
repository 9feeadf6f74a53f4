//! Our client against a Pydantic AI server.

use agui_client::{Client, Run, Thread};
use agui_core::Ending;
use agui_core::input::{Resume, Tool};
use serde_json::json;
use tokio::process::Command;

use crate::spawn_server;

async fn ending(run: Result<Run<'_>, agui_client::Error>) -> Ending {
    let outcome = run.unwrap().finish().await;
    assert_eq!(outcome.warnings, []);
    outcome.ending
}

fn last_text(thread: &Thread) -> String {
    thread.conversation().messages().last().unwrap().text().into()
}

#[tokio::test]
async fn one_thread_goes_through_tools_an_approval_and_an_error() {
    let (_server, url) =
        spawn_server(Command::new("python").arg("python/pydantic_server.py")).await;
    let locate =
        Tool::new("locate", "Runs in the front end.").parameters(json!({"type": "object"}));
    let mut thread = Client::new(url).unwrap().thread().with_tools([locate]);

    assert!(ending(thread.send("weather").await).await.is_success());
    assert_eq!(last_text(&thread), "The tool said: clear in 北京 北京 🚀");

    let Ending::Success { pending_tool_calls, .. } = ending(thread.send("locate").await).await
    else {
        panic!("no success")
    };
    thread.answer(&pending_tool_calls[0].id, "here").unwrap();
    assert!(ending(thread.run().await).await.is_success());
    assert_eq!(last_text(&thread), "The tool said: here 北京 🚀");

    let Ending::Interrupted(asked) = ending(thread.send("book").await).await else {
        panic!("no interrupt")
    };
    assert!(
        ending(thread.resume([Resume::resolved(&asked[0].id, json!({"approved": true}))]).await)
            .await
            .is_success()
    );
    assert_eq!(last_text(&thread), "The tool said: booked 北京 北京 🚀");

    assert!(matches!(ending(thread.send("fail").await).await, Ending::Failed(_)));
    assert_eq!(last_text(&thread), "Half");
}
