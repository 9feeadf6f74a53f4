//! Writes a run as SSE bytes, then reads it back in small chunks, as a client would.

use agui_core::{Event, Producer};
use agui_sse::{RunDecoder, encode_event};
use serde_json::json;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut producer = Producer::new("thread-1", "run-1");
    producer.text("Let me check.")?;
    producer.tool_call("call-1", "weather", r#"{"city":"北京"}"#)?;
    producer.tool_result("call-1", "21 °C")?;
    producer.send(Event::state_snapshot(json!({ "city": "北京" })))?;
    for word in "It is 21 °C and clear ☀️".split_inclusive(' ') {
        producer.text(word)?;
    }
    producer.finish();
    let mut body = Vec::new();
    for event in producer.drain() {
        encode_event(&event, &mut body);
    }

    let mut run = RunDecoder::new();
    for chunk in body.chunks(7) {
        run.push(chunk);
        while let Some(update) = run.next_update()? {
            match update.event {
                Event::TextMessageContent(text) => print!("{}", text.delta),
                Event::TextMessageEnd(_) => println!(),
                Event::ToolCallStart(call) => print!("→ {} ", call.tool_call_name),
                Event::ToolCallResult(result) => println!("= {}", result.content.text()),
                _ => {}
            }
        }
    }
    let report = run.finish();
    let conversation = &report.conversation;
    println!(
        "{}: {} messages, state {}",
        report.ending,
        conversation.messages().len(),
        conversation.state()
    );
    Ok(())
}
