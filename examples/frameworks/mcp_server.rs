//! A small MCP server on standard input and output, for the example `mcp` to use.

use rmcp::handler::server::wrapper::Parameters;
use rmcp::{ServerHandler, ServiceExt, tool, tool_handler, tool_router};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Pair {
    a: i64,
    b: i64,
}

#[derive(Clone)]
struct Calculator;

#[tool_router]
impl Calculator {
    #[tool(description = "Divides a by b.", annotations(read_only_hint = true))]
    fn divide(&self, Parameters(Pair { a, b }): Parameters<Pair>) -> Result<String, String> {
        Ok(a.checked_div(b).ok_or("that cannot be divided")?.to_string())
    }

    #[tool(description = "Pretends to clear the calculator's memory.")]
    fn clear(&self) -> String {
        "Cleared.".into()
    }
}

#[tool_handler]
impl ServerHandler for Calculator {}

#[tokio::main]
async fn main() -> Result<(), axum::BoxError> {
    Calculator.serve(rmcp::transport::stdio()).await?.waiting().await?;
    Ok(())
}
