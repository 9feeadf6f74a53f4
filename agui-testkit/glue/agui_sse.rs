//! Joins `agui-sse` to `agui test-parser`.

use serde_json::{Value, json};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let task: Value = serde_json::from_reader(std::io::stdin())?;
    let mut response = reqwest::get(task["url"].as_str().ok_or("no URL")?).await?;
    let mut decoder = agui_sse::FrameDecoder::new();
    while let Some(chunk) = response.chunk().await? {
        let mut frames = decoder.push(&chunk);
        while let Some(frame) = frames.next_frame()? {
            println!("{}", json!({ "event": frame.event, "data": frame.data, "id": frame.id }));
        }
    }
    Ok(())
}
