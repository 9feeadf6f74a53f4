//! An agent with the tools of an MCP server. It prints its URL.
//!
//! `mcp BASE_URL MODEL COMMAND...` talks Chat Completions to that URL, with any key in `MODEL_API_KEY`,
//! and starts the MCP server with that command. Try it with `mcp-server`, from this folder.

use agui_agent::{Agent, Model, Tool};
use agui_server::AgentError;
use axum::BoxError;
use rmcp::model::CallToolRequestParams;
use rmcp::transport::TokioChildProcess;
use rmcp::{Peer, RoleClient, ServiceExt};
use serde_json::Value;

fn as_tool(server: Peer<RoleClient>, listed: rmcp::model::Tool) -> Result<Tool, BoxError> {
    let name = listed.name.clone();
    let call = move |arguments: Value| {
        let (server, mut request) = (server.clone(), CallToolRequestParams::new(name.clone()));
        request.arguments = arguments.as_object().cloned();
        async move {
            let result = server.call_tool(request).await?;
            let texts = result.content.iter().filter_map(|part| part.as_text());
            let text = Vec::from_iter(texts.map(|part| part.text.as_str())).join("\n");
            // MCP means such an error for the model to read.
            if result.is_error == Some(true) {
                return Err(AgentError::new("TOOL_ERROR").with_message(format!("Error: {text}")));
            }
            Ok(text)
        }
    };
    let description = listed.description.as_deref().unwrap_or_default();
    let tool = Tool::from_schema(&listed.name, description, listed.schema_as_json_value(), call)?;
    // Take a server's word that a tool only reads just as far as you trust that server.
    let only_reads = listed.annotations.is_some_and(|hints| hints.read_only_hint == Some(true));
    Ok(if only_reads { tool } else { tool.needs_approval() })
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let [_, base_url, model, program, arguments @ ..] = &Vec::from_iter(std::env::args())[..]
    else {
        return Err("usage: mcp BASE_URL MODEL COMMAND...".into());
    };
    let mut command = tokio::process::Command::new(program);
    command.args(arguments).env_remove("MODEL_API_KEY");
    let server = ().serve(TokioChildProcess::new(command)?).await?;

    let key = std::env::var("MODEL_API_KEY").unwrap_or_default();
    let mut agent = Agent::new(Model::of("chat", model, &key, Some(base_url))?);
    for listed in server.list_all_tools().await? {
        agent = agent.with_tool(as_tool(server.peer().clone(), listed)?);
    }
    let listener = agui_server::listen("127.0.0.1:0").await?;
    println!("http://{}/agent", listener.local_addr()?);
    Ok(axum::serve(listener, axum::Router::new().route_service("/agent", agent.endpoint())).await?)
}
