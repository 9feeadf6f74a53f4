//! Prints the frames of any SSE stream, with `agui-sse` alone.
//!
//! `printf 'event: tick\ndata: 1\n\n' | cargo run --example any_sse`

fn main() -> Result<(), Box<dyn std::error::Error>> {
    for frame in agui_sse::FrameDecoder::new().read(std::io::stdin()) {
        println!("{:?}", frame?);
    }
    Ok(())
}
