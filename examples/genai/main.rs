//! Any model that the genai crate knows, as an agent: `cargo run -- MODEL [PORT]` in this folder.

use agui_core::{CallPiece, Message, Piece, RunInput, StopReason};
use agui_server::{AgentError, Run};
use futures_util::TryStreamExt;
use genai::chat::{ChatMessage, ChatOptions, ChatRequest, ChatStreamEvent, Tool};

async fn agent(model: String, input: RunInput, run: Run) -> Result<(), AgentError> {
    let messages = input.messages.iter().filter_map(|message| match message {
        Message::User(_) => Some(ChatMessage::user(&*message.text())),
        Message::Assistant(_) => Some(ChatMessage::assistant(&*message.text())),
        Message::Tool(_) => Some(ChatMessage::user(format!("The tool says: {}", message.text()))),
        _ => None,
    });
    let mut request = ChatRequest::new(messages.collect());
    for given in &input.tools {
        let mut tool = Tool::new(&given.name).with_description(&given.description);
        tool.schema = given.parameters.as_ref().map(|schema| schema.to_value());
        request = request.append_tool(tool);
    }
    let options = ChatOptions::default().with_capture_tool_calls(true);
    let response = genai::Client::new()?.exec_chat_stream(&*model, request, Some(&options)).await?;

    let (mut events, mut turn) = (response.stream, run.turn());
    while let Some(event) = events.try_next().await? {
        match event {
            ChatStreamEvent::Chunk(text) => turn.push(Piece::Text(text.content.into())).await?,
            ChatStreamEvent::ReasoningChunk(text) => {
                turn.push(Piece::Reasoning(text.content.into())).await?;
            }
            ChatStreamEvent::End(end) => {
                for call in end.captured_tool_calls().unwrap_or_default() {
                    let piece = CallPiece::new(call.fn_arguments.to_string()).id(&call.call_id);
                    turn.push(piece.name(&call.fn_name)).await?;
                }
                let reason = end.captured_stop_reason.as_ref().map_or("stop", |stop| stop.raw());
                turn.push(Piece::Stop(StopReason::from_provider(reason))).await?;
                return turn.end().await.map(drop);
            }
            _ => {}
        }
    }
    Err("the model's stream stopped before its end".into())
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model = std::env::args().nth(1).ok_or("name a model")?;
    let port = std::env::args().nth(2).unwrap_or("8000".into());
    let listener = agui_server::listen(format!("127.0.0.1:{port}")).await?;
    println!("http://{}/agent", listener.local_addr()?);
    let endpoint = agui_server::endpoint(move |input, run| agent(model.clone(), input, run));
    Ok(axum::serve(listener, axum::Router::new().route("/agent", endpoint)).await?)
}
