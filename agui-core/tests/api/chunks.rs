use agui_core::event::{ReasoningMessageChunk, TextMessageChunk, ToolCallChunk};
use agui_core::message::Role;
use agui_core::{Consumer, Event, Rule, Status};
use serde_json::json;

use crate::{consume, deliver, finished, kinds, rejection, started, texts};

fn chunk(delta: &str) -> TextMessageChunk {
    TextMessageChunk::new().delta(delta)
}

fn call() -> ToolCallChunk {
    ToolCallChunk::new().tool_call_id("c").tool_call_name("f").delta("{")
}

#[test]
fn another_item_or_the_end_of_the_run_closes_a_chunked_one() {
    let thought = ReasoningMessageChunk::new().message_id("r");
    let events = [
        started(),
        thought.into(),
        chunk("a").message_id("m").into(),
        Event::raw(json!(1)),
        chunk("b").into(),
        call().into(),
        finished(),
    ];
    let (delivered, report) = deliver(Consumer::new(), events);
    assert_eq!(
        kinds(&delivered).join(" "),
        [
            "RUN_STARTED REASONING_MESSAGE_START REASONING_MESSAGE_END",
            "TEXT_MESSAGE_START TEXT_MESSAGE_CONTENT RAW TEXT_MESSAGE_CONTENT TEXT_MESSAGE_END",
            "TOOL_CALL_START TOOL_CALL_ARGS TOOL_CALL_END RUN_FINISHED",
        ]
        .join(" ")
    );
    assert_eq!(texts(&report), ["", "ab", ""]);
}

#[test]
fn each_subagent_has_a_lane() {
    let first = |id: &str| Event::from(chunk("1").message_id(id).subagent_run_id(id));
    let report = consume([
        first("a"),
        chunk("2").into(),
        first("b"),
        chunk("3").message_id("a").into(),
        chunk("4").subagent_run_id("b").into(),
        finished(),
    ]);
    assert!(report.ending.is_success());
    assert_eq!(texts(&report), ["123", "14"]);
    assert_eq!(
        rejection(&consume([first("a"), first("b"), chunk("?").into()])).rule(),
        Rule::AmbiguousChunk
    );
}

#[test]
fn a_chunk_that_cannot_be_placed_is_rejected() {
    let open = Event::from(chunk("a").message_id("m"));
    for (events, rule, pointer) in [
        (vec![chunk("a").into()], Rule::IncompleteFirstChunk, "/messageId"),
        (
            vec![open.clone(), Event::custom("x", json!(1)), chunk("b").into()],
            Rule::IncompleteFirstChunk,
            "/messageId",
        ),
        (
            vec![ToolCallChunk::new().tool_call_id("c").into()],
            Rule::IncompleteFirstChunk,
            "/toolCallName",
        ),
        (vec![open.clone(), chunk("b").role(Role::User).into()], Rule::ConflictingChunk, "/role"),
        (
            vec![call().into(), call().parent_message_id("p").into()],
            Rule::ConflictingChunk,
            "/parentMessageId",
        ),
        (
            vec![open.clone(), chunk("b").message_id("m").subagent_run_id("s").into()],
            Rule::OwnerMismatch,
            "/subagentRunId",
        ),
        (vec![open, Event::text_message_content("m", "b")], Rule::NotOpen, "/messageId"),
    ] {
        let report = consume(events);
        assert_eq!((rejection(&report).rule(), rejection(&report).pointer()), (rule, pointer));
    }
}

#[test]
fn a_chunk_of_only_metadata_reaches_its_item() {
    let report = consume([
        chunk("a").message_id("m").into(),
        Event::text_message_chunk().with_metadata("reason", "stop"),
    ]);
    assert_eq!(json!(report.conversation.messages()[0].metadata()), json!({"reason": "stop"}));
}

#[test]
fn a_chunked_call_that_an_error_closes_is_not_whole() {
    let conversation = consume([call().into(), Event::run_error("no")]).conversation;
    assert_eq!(conversation.tool_call_status(conversation.tool_call("c").unwrap()), Status::Error);
}
