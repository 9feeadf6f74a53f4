//! Answers of models, written piece by piece.

use agui_core::event::ToolCallChunk;
use agui_core::message::{AssistantMessage, FunctionCall, ToolCall};
use agui_core::{
    CallPiece, Consumer, Ending, Event, Limits, Message, Piece, Producer, RunInput, StopReason,
    ToJson, Turn,
};
use agui_testkit::strategy;
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;

use crate::{deliver, texts};

fn call(id: &str, arguments: &str) -> CallPiece {
    CallPiece::new(arguments).id(id).name("weather")
}

#[test]
fn turns_that_interleave_keep_their_text_and_calls_apart() {
    let mut run = Producer::new("t", "r");
    let (mut rome, mut oslo) = (Turn::new(), Turn::new());
    run.write(&mut rome, Piece::Text("Ro".into())).unwrap();
    run.write(&mut oslo, Piece::Text("Os".into())).unwrap();
    run.write(&mut rome, Piece::Text("me".into())).unwrap();
    run.write(&mut oslo, Piece::Text("lo".into())).unwrap();
    run.write(&mut rome, call("call_0", "[1")).unwrap();
    run.write(&mut oslo, call("call_0", "[2")).unwrap();
    run.write(&mut rome, CallPiece::new("]").id("call_0")).unwrap();
    run.write(&mut oslo, CallPiece::new("]").id("call_0")).unwrap();
    let (rome, oslo) = (run.end_turn(&mut rome).unwrap(), run.end_turn(&mut oslo).unwrap());
    run.finish();

    assert_eq!(
        [&rome.calls[0].function.arguments, &oslo.calls[0].function.arguments],
        ["[1]", "[2]"]
    );
    assert_ne!(rome.calls[0].id, oslo.calls[0].id);
    let (_, report) = deliver(Consumer::new(), run.drain());
    assert_eq!(texts(&report), ["Rome", "Oslo"]);
    assert_eq!(report.conversation.messages(), [rome.messages, oslo.messages].concat());
}

#[test]
fn the_stop_reason_decides_which_calls_are_whole() {
    for (stop, whole) in [
        (StopReason::Complete, &["a", "b"][..]),
        (StopReason::Length, &["a"]),
        (StopReason::Filtered, &[]),
        (StopReason::Failed, &[]),
    ] {
        let (mut run, mut turn) = (Producer::new("t", "r"), Turn::new());
        run.write(&mut turn, call("a", "").whole()).unwrap();
        run.write(&mut turn, call("b", "[]")).unwrap();
        run.write(&mut turn, Piece::Stop(stop.clone())).unwrap();
        let answer = run.end_turn(&mut turn).unwrap();
        run.finish();

        assert_eq!(answer.stop, stop);
        assert_eq!(Vec::from_iter(answer.calls.iter().map(|call| call.id.as_str())), whole);
        assert!(answer.calls.first().is_none_or(|call| call.function.arguments == "{}"));
        let (_, report) = deliver(Consumer::new(), run.drain());
        let Ending::Success { pending_tool_calls, .. } = report.ending else {
            panic!("{}", report.ending)
        };
        assert_eq!(pending_tool_calls, answer.calls);
    }
}

#[test]
fn half_a_call_is_never_left_to_run() {
    for (arguments, is_ended) in
        [(r#"{"path":"/tm"#, true), (r#"{"path":"/tm"#, false), ("", false)]
    {
        let (mut run, mut turn) = (Producer::new("t", "r"), Turn::new());
        run.write(&mut turn, call("a", arguments).index(0)).unwrap();
        run.write(&mut turn, call("b", "[]").index(1)).unwrap();
        if is_ended {
            assert_eq!(run.end_turn(&mut turn).unwrap().calls.len(), 1);
        }
        run.finish();
        assert_eq!(pending(&mut run), [("b".into(), "[]".into())]);
    }
}

#[test]
fn calls_that_share_an_id_are_told_apart_by_their_index() {
    let (mut run, mut turn) = (Producer::new("t", "r"), Turn::new());
    run.write(&mut turn, call("same", "[1").index(0)).unwrap();
    run.write(&mut turn, call("same", "[2").index(1)).unwrap();
    run.write(&mut turn, CallPiece::new(",3]").id("same").index(0)).unwrap();
    run.write(&mut turn, CallPiece::new(",4]").id("same").index(1)).unwrap();
    run.finish();
    assert_eq!(
        pending(&mut run),
        [("same".into(), "[1,3]".into()), ("r-2".into(), "[2,4]".into())]
    );
}

#[test]
fn the_chunks_of_two_streams_stay_apart() {
    let mut run = Producer::new("t", "r");
    let mut turns = [Turn::new(), Turn::new()];
    let first = |delta| ToolCallChunk::new().tool_call_id("same").tool_call_name("f").delta(delta);
    run.forward(&mut turns[0], first("[1").into()).unwrap();
    run.forward(&mut turns[1], first("[2").into()).unwrap();
    for turn in &mut turns {
        run.forward(turn, ToolCallChunk::new().delta("]").into()).unwrap();
        assert_eq!(run.end_turn(turn).unwrap().calls.len(), 1);
    }
    run.finish();
    assert_eq!(pending(&mut run), [("same".into(), "[1]".into()), ("r-1".into(), "[2]".into())]);
}

#[test]
fn once_a_paused_call_is_answered_its_id_is_taken() {
    let paused = ToolCall::new("call_0", FunctionCall::new("weather", "{}"));
    let input = RunInput::new("t", "r", [AssistantMessage::new("m").tool_calls([paused]).into()]);
    let (mut run, mut turn) = (Producer::new("t", "r").with_input(&input), Turn::new());
    run.tool_result("call_0", "Sunny.").unwrap();
    run.write(&mut turn, call("call_0", "{}")).unwrap();
    assert_ne!(run.end_turn(&mut turn).unwrap().calls[0].id, "call_0");
}

/// The id and the arguments of each call that a client is left to run.
fn pending(run: &mut Producer) -> Vec<(String, String)> {
    let (_, report) = deliver(Consumer::new(), run.drain());
    let Ending::Success { pending_tool_calls, .. } = report.ending else {
        panic!("{}", report.ending)
    };
    pending_tool_calls.into_iter().map(|call| (call.id.into(), call.function.arguments)).collect()
}

#[test]
fn each_sealed_value_is_kept() {
    let (mut run, mut turn) = (Producer::new("t", "r"), Turn::new());
    run.write(&mut turn, Piece::Reasoning("Hm.".into())).unwrap();
    run.write(&mut turn, Piece::Sealed("first".into())).unwrap();
    run.write(&mut turn, Piece::Sealed("second".into())).unwrap();
    let messages = serde_json::to_value(run.end_turn(&mut turn).unwrap().messages).unwrap();
    assert_eq!(messages[0]["content"], "Hm.");
    assert_eq!(
        [&messages[0]["encryptedValue"], &messages[1]["encryptedValue"]],
        ["first", "second"]
    );
}

#[derive(Clone, Debug)]
enum Write {
    Piece(usize, Piece),
    Forward(usize, Event),
    EndTurn(usize),
    Send(Vec<Event>),
}

/// Small enough that writes often break each of them.
fn limits() -> Limits {
    let mut limits = Limits::default();
    limits.event_size = 1000;
    limits.depth = 3;
    limits.open_items = 5;
    limits.state_size = 1000;
    limits.conversation_size = 100_000;
    limits
}

fn write() -> impl Strategy<Value = Write> {
    let text = || prop_oneof![6 => strategy::text(), 1 => Just("x".repeat(1000))];
    let id = || select(&["a", "b"][..]);
    let call = (text(), option::of(0..2u64), option::of(id()), option::of(id())).prop_map(
        |(arguments, index, id, name)| {
            let mut piece = CallPiece::new(arguments);
            piece.index = index;
            piece.id = id.map(Into::into);
            piece.name = name.map(Into::into);
            Piece::Call(piece)
        },
    );
    let piece = prop_oneof![
        2 => text().prop_map(|text| Piece::Text(text.into())),
        1 => text().prop_map(|text| Piece::Reasoning(text.into())),
        1 => text().prop_map(Piece::Sealed),
        3 => call,
        1 => (id(), text()).prop_map(|(id, text)| Piece::Result(id.into(), text.into())),
        1 => id().prop_map(|id| Piece::StartText(id.into())),
        1 => id().prop_map(|id| Piece::StartCall(id.into(), "tool".into())),
        1 => Just(Piece::Stop(StopReason::Length)),
    ];
    let event = || {
        let goes_on = |event: &Event| !matches!(event, Event::RunError(_) | Event::RunFinished(_));
        strategy::event().prop_filter("it ends the run", goes_on)
    };
    prop_oneof![
        6 => (0..2usize, piece).prop_map(|(turn, piece)| Write::Piece(turn, piece)),
        2 => (0..2usize, event()).prop_map(|(turn, event)| Write::Forward(turn, event)),
        1 => (0..2usize).prop_map(Write::EndTurn),
        2 => vec(event(), 1..4).prop_map(Write::Send),
    ]
}

/// The run's events, and the writes that were accepted.
fn play(input: &RunInput, writes: Vec<Write>) -> (Vec<Event>, Vec<Write>) {
    let mut run = Producer::new("t", "r").with_limits(limits()).with_input(input);
    let mut turns = [Turn::new(), Turn::new()];
    let mut accepted = Vec::new();
    for write in writes {
        let result = match write.clone() {
            Write::Piece(turn, piece) => run.write(&mut turns[turn], piece),
            Write::Forward(turn, event) => run.forward(&mut turns[turn], event),
            Write::EndTurn(turn) => run.end_turn(&mut turns[turn]).map(drop),
            Write::Send(events) => run.send_all(events),
        };
        if result.is_ok() {
            accepted.push(write);
        }
    }
    run.finish();
    (run.drain().collect(), accepted)
}

proptest! {
    #![proptest_config(strategy::seeded(300))]

    #[test]
    fn refused_writes_change_nothing_and_a_reader_accepts_the_rest(writes in vec(write(), 0..40)) {
        let input = RunInput::new("t", "r", [Message::user("u", "Hi")]);
        let (events, accepted) = play(&input, writes);
        prop_assert_eq!(&events, &play(&input, accepted).0);

        let mut reader = Consumer::new().with_limits(limits()).with_conversation(&input);
        for event in events {
            reader.push_json(&event.to_json());
        }
        let ending = reader.finish().ending;
        prop_assert!(ending.is_success(), "{}", ending);
    }
}
