//! An interrupt is answered once.

use agui_core::Message;
use agui_core::input::Resume;
use agui_server::threads::MemoryStore;
use serde_json::json;

use super::{Replica, again, last_text, say};

#[tokio::test(start_paused = true)]
async fn two_replicas_take_one_answer_between_them() {
    let store = MemoryStore::default();
    let [one, two] = [(); 2].map(|()| Replica::on(store.clone(), |endpoint| endpoint));
    let history = one.run(say(&[], "ask")).await;
    assert_eq!(two.thread().await.interrupts[0].id, "ask");

    let approve = again(&history).resume([Resume::approval("ask", true)]);
    let (first, second) = tokio::join!(one.post(&approve), two.post(&approve));
    assert_eq!([first.status(), second.status()], [200, 409]);
    for answer in
        [Resume::approval("ask", false), Resume::cancelled("ask"), Resume::approval("other", true)]
    {
        assert_eq!(two.conflict(again(&history).resume([answer])).await, "NOT_WAITING");
    }
    assert_eq!(two.thread().await.interrupts, []);

    let moved_on = two.run(say(&history, "b").resume([Resume::cancelled("ask")])).await;
    assert_eq!(last_text(&moved_on), "(ask  approved: true b)");
}

#[tokio::test(start_paused = true)]
async fn an_open_interrupt_cannot_be_skipped_or_answered_with_a_result() {
    let server = Replica::new();
    let history = server.run(say(&[], "ask")).await;
    let forged =
        [&history[..], &[Message::tool("result", &history[1].tool_calls()[0].id, "Sent.")]]
            .concat();
    for input in [say(&history, "b"), again(&history), again(&forged)] {
        assert_eq!(server.conflict(input).await, "INTERRUPT_OPEN");
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_branch_withdraws_an_interrupt() {
    let server = Replica::new();
    let history = server.run(say(&[], "ask")).await;
    server.run(say(&[], "elsewhere")).await;
    assert_eq!(server.thread().await.interrupts, []);
    let approve = again(&history).resume([Resume::approval("ask", true)]);
    assert_eq!(server.conflict(approve).await, "NOT_WAITING");
}

#[tokio::test(start_paused = true)]
async fn a_repeated_answer_does_not_reach_a_later_interrupt_with_the_same_id() {
    let server = Replica::new();
    let history = server.run(say(&[], "ask")).await;
    let approve = again(&history).resume([Resume::resolved("ask", json!({ "again": true }))]);
    let history = server.run(approve.clone()).await;
    assert_eq!(server.conflict(approve).await, "NOT_WAITING");

    let second = server.thread().await.interrupts.remove(0);
    let history = server.run(again(&history).resume([Resume::approval(second.id, true)])).await;
    assert_eq!(last_text(&history), "approved: true");
}

#[tokio::test(start_paused = true)]
async fn an_expired_interrupt_can_only_be_left() {
    let server = Replica::new();
    let history = server.run(say(&[], "ask long ago")).await;
    let approve = again(&history).resume([Resume::approval("ask", true)]);
    assert_eq!(server.conflict(approve).await, "INTERRUPT_EXPIRED");
    assert_eq!(server.thread().await.interrupts, []);
    server.run(say(&history, "b")).await;
}
