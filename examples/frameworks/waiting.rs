//! The agent of the examples for actix-web and poem.

use agui_server::{Endpoint, Finished};

/// Says hello, and if the user says "wait", waits until they leave. Prints how each run ends.
pub fn endpoint() -> Endpoint {
    let endpoint = Endpoint::new(|input, run| async move {
        run.say("Hello").await?;
        if input.messages.last().is_some_and(|message| message.text() == "wait") {
            std::future::pending::<()>().await;
        }
        Ok(())
    });
    endpoint.on_finish(async |run: Finished| println!("{}", run.outcome))
}
