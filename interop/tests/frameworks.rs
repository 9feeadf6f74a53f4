//! The examples for actix-web, poem and MCP.

use std::time::Duration;

use agui_client::{Client, Error};
use agui_core::input::Resume;
use agui_core::{Ending, Message};
use agui_testkit::model::{self, Prompt, Reply};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::time::{sleep, timeout};

use crate::{built, spawn_server};

#[tokio::test]
async fn actix_and_poem_stream_refuse_and_notice_a_client_that_leaves() {
    for name in ["actix", "poem"] {
        let (mut server, url) = spawn_server(&mut built(name)).await;
        let mut outcomes = BufReader::new(server.stdout.take().unwrap()).lines();
        let mut thread = Client::new(&url).unwrap().thread();
        assert!(thread.send("x".repeat(3 << 20)).await.unwrap().finish().await.ending.is_success());
        assert_eq!(outcomes.next_line().await.unwrap().unwrap(), "success");

        let mut run = thread.send("wait").await.unwrap();
        while run.next().await.unwrap().unwrap().kind() != "TEXT_MESSAGE_END" {}
        sleep(Duration::from_millis(100)).await;
        drop(run);
        let outcome = timeout(Duration::from_secs(5), outcomes.next_line()).await.expect(name);
        assert_eq!(outcome.unwrap().unwrap(), "disconnected");

        let mut wrong = Client::new(url).unwrap().compact().thread();
        assert!(
            matches!(wrong.send("Hi").await, Err(Error::Status { status, .. }) if status == 400)
        );
    }
}

#[tokio::test]
async fn mcp_tools_run_fail_and_ask_for_approval() {
    let script = |prompt: &Prompt| match prompt.results()[..] {
        [] => Reply::new()
            .call("divide", r#"{"a":6,"b":3}"#)
            .call("divide", r#"{"a":1,"b":0}"#)
            .call("clear", "{}"),
        _ => Reply::new().text("Bye"),
    };
    let model = model::serve(script).await.unwrap();
    let mcp_server = built("mcp-server").as_std().get_program().to_owned();
    let (_server, url) = spawn_server(built("mcp").args([&model, "m"]).arg(mcp_server)).await;
    let mut thread = Client::new(url).unwrap().thread();
    let Ending::Interrupted(asked) = thread.send("Hi").await.unwrap().finish().await.ending else {
        panic!("nobody was asked");
    };
    let approved = thread.resume([Resume::approval(&asked[0].id, true)]).await.unwrap();
    assert!(approved.finish().await.ending.is_success());
    let results = thread
        .conversation()
        .messages()
        .iter()
        .filter(|message| matches!(message, Message::Tool(_)));
    let mut results = Vec::from_iter(results.map(Message::text));
    results.sort();
    assert_eq!(results, ["2", "Cleared.", "Error: that cannot be divided"]);
}
