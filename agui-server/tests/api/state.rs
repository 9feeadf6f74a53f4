//! Updates of the shared state: what they cost on the wire, and what they leave alone.

use std::collections::BTreeSet;
use std::time::Duration;

use agui_core::{Consumer, Conversation, Event, Report, ToJson};
use agui_server::{AgentError, Endpoint, Run};
use agui_sse::RunDecoder;
use agui_testkit::strategy;
use http_body_util::BodyExt;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::{call, input, request, run, run_with};

/// The state events of a run that starts from `state`, and what the client ends with.
async fn changes<F>(
    state: Value,
    agent: impl Fn(Run) -> F + Send + Sync + 'static,
) -> (Vec<Value>, Report)
where
    F: Future<Output = Result<(), AgentError>> + Send + 'static,
{
    let (events, report) =
        run_with(input().state(state), &Endpoint::new(move |_, run| agent(run))).await;
    assert!(report.ending.is_success(), "{}", report.ending);
    let sent = events.iter().filter(|event| event.kind().starts_with("STATE"));
    (sent.map(|event| json!(event)).collect(), report)
}

fn rows(ids: impl Iterator<Item = usize>) -> Value {
    ids.map(|id| json!({ "id": id, "name": format!("row {id}") })).collect()
}

#[tokio::test]
async fn a_change_to_a_long_list_takes_an_operation_for_each_element_that_it_touches() {
    let mut edited = rows(1..10_000);
    edited[0]["name"] = "first".into();
    for (wanted, count) in [
        (rows(1..10_000), 1),
        (rows(1..10_001), 2),
        (rows((0..10_000).filter(|id| id % 4000 != 7)), 3),
        (edited, 2),
    ] {
        let expected = json!({ "rows": wanted });
        let wanted = expected.clone();
        let set = move |run: Run| {
            let wanted = wanted.clone();
            async move { run.set_state(wanted).await }
        };
        let (sent, report) = changes(json!({ "rows": rows(0..10_000) }), set).await;
        assert_eq!(sent[0]["delta"].as_array().unwrap().len(), count);
        assert_eq!(report.conversation.state(), &expected);
    }
}

#[tokio::test]
async fn a_snapshot_is_sent_where_it_is_shorter() {
    let set = async |run: Run| run.set_state(json!({ "x": 1, "y": 2 })).await;
    let (sent, _) = changes(json!({ "a": 1, "b": 2, "c": 3 }), set).await;
    assert_eq!(sent, [json!({ "type": "STATE_SNAPSHOT", "snapshot": { "x": 1, "y": 2 } })]);
}

#[tokio::test]
async fn a_client_without_state_gets_a_snapshot_before_the_first_patch() {
    let (events, report) = run(&Endpoint::new(|_, run| async move {
        run.set_state_at("/a", 1).await?;
        run.set_state_at("/b", 2).await
    }))
    .await;
    let kinds = Vec::from_iter(events.iter().map(Event::kind));
    assert_eq!(kinds[1..4], ["STATE_SNAPSHOT", "STATE_DELTA", "STATE_DELTA"]);
    assert_eq!(report.conversation.state(), &json!({ "a": 1, "b": 2 }));
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Board {
    count: u32,
    ratio: f32,
    tags: BTreeSet<String>,
    cards: Vec<Card>,
}

#[derive(Deserialize, Serialize)]
struct Card {
    id: u32,
    done: bool,
}

#[tokio::test]
async fn a_typed_update_keeps_the_clients_keys_on_the_elements_that_had_them() {
    let card = |id: u32, done: bool| json!({ "id": id, "done": done, "colour": format!("c{id}") });
    let cards = [1, 2, 3, 4].map(|id| card(id, false));
    let state = json!({ "theme": "dark", "ratio": 0.1, "tags": ["b", "a"], "cards": cards });
    let update = async |run: Run| {
        run.update_state_as(|board: &mut Board| {
            board.tags.remove("a");
            board.cards.remove(0);
            board.cards.reverse();
            board.cards[0].done = true;
        })
        .await
    };
    let (_, report) = changes(state, update).await;
    let cards = [card(4, true), card(3, false), card(2, false)];
    let expected = json!({ "theme": "dark", "ratio": 0.1, "tags": ["b"], "cards": cards });
    assert_eq!(report.conversation.state(), &expected);
}

#[derive(Deserialize, Serialize)]
struct Stop {
    #[serde(alias = "town")]
    city: String,
    #[serde(default)]
    nights: f64,
    #[serde(default)]
    tags: BTreeSet<String>,
}

/// The `ui` of each row after `change`.
async fn client_keys_after(stops: Value, change: fn(&mut Vec<Stop>)) -> Value {
    let (_, report) =
        changes(stops, move |run| async move { run.update_state_as(change).await }).await;
    report.conversation.state().as_array().unwrap().iter().map(|stop| stop["ui"].clone()).collect()
}

#[tokio::test]
async fn the_clients_keys_follow_rows_that_have_no_id() {
    let stops = || {
        let stop = |(ui, city)| json!({ "city": city, "tags": ["z", "b"], "ui": ui });
        Value::from_iter(["a", "a", "b", "c"].into_iter().enumerate().map(stop))
    };
    assert_eq!(
        client_keys_after(stops(), |stops| stops[2].nights = 5.0).await,
        json!([0, 1, 2, 3])
    );
    assert_eq!(client_keys_after(stops(), |stops| stops.rotate_left(2)).await, json!([2, 3, 0, 1]));
    let edit_and_push = |stops: &mut Vec<Stop>| {
        stops[2].city = "d".into();
        stops.insert(0, Stop { city: "e".into(), nights: 1.0, tags: BTreeSet::new() });
    };
    assert_eq!(client_keys_after(stops(), edit_and_push).await, json!([null, 0, 1, 2, 3]));
}

#[derive(Deserialize, Serialize)]
#[serde(tag = "by")]
enum Leg {
    Foot {
        #[serde(default)]
        cost: u32,
    },
    Train {
        cost: u32,
    },
}

#[tokio::test]
async fn a_typed_update_never_leaves_a_state_that_its_type_cannot_read() {
    let agent = async |run: Run| {
        assert!(
            run.update_state_at("/stop", |stop: &mut Stop| stop.city = "Oslo".into())
                .await
                .is_err()
        );
        assert!(
            run.update_state_at("/stop", |stop: &mut Stop| stop.nights = f64::NAN).await.is_err()
        );
        run.update_state_at("/leg", |leg: &mut Leg| *leg = Leg::Train { cost: 0 }).await
    };
    let (_, report) =
        changes(json!({ "stop": { "town": "Rome" }, "leg": { "by": "Foot" } }), agent).await;
    let expected = json!({ "stop": { "town": "Rome" }, "leg": { "by": "Train", "cost": 0 } });
    assert_eq!(report.conversation.state(), &expected);
}

#[tokio::test(start_paused = true)]
async fn a_change_that_makes_room_is_never_skipped() {
    let endpoint = Endpoint::new(|_, run| async move {
        for (pointer, len) in [("/a", 15_000), ("/a", 1500), ("/b", 15_000), ("/a", 1)] {
            run.set_state_at(pointer, "x".repeat(len)).await?;
        }
        Ok(())
    });
    let input = input().state(json!({ "a": "", "b": "" }));
    let mut client = Conversation::from(&input);
    for event in run_with(input, &endpoint).await.0 {
        client.apply(&event);
        assert!(client.state_json().tree_size() < 20_000);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn parallel_updates_of_every_kind_lose_nothing() {
    let agent = async |run: Run| {
        let worker = async |run: Run| {
            for _ in 0..25 {
                run.update_state_as(|board: &mut Board| board.count += 1).await?;
                run.update_state_at("/count", |count: &mut u32| *count += 1).await?;
                run.update_state(|state| {
                    state["count"] = (state["count"].as_u64().unwrap() + 1).into()
                })
                .await?;
                run.set_state_at("/log/-", 0).await?;
            }
            Ok::<_, AgentError>(())
        };
        for task in [(); 4].map(|()| tokio::spawn(worker(run.clone()))) {
            task.await??;
        }
        Ok(())
    };
    let (_, report) = changes(json!({ "log": [] }), agent).await;
    assert_eq!(report.conversation.state(), &json!({ "count": 300, "log": vec![0; 100] }));
}

#[tokio::test]
async fn an_update_at_no_place_or_of_the_wrong_type_changes_nothing() {
    let agent = async |run: Run| {
        for pointer in ["/none/a", "/list/5", "/number/a", "list", "/a~"] {
            assert!(run.set_state_at(pointer, 1).await.is_err(), "{pointer}");
        }
        assert!(run.update_state_at("/none", |number: &mut u32| *number += 1).await.is_err());
        assert!(run.update_state_at("/list", |number: &mut u32| *number += 1).await.is_err());
        Ok(())
    };
    assert!(changes(json!({ "list": [], "number": 1 }), agent).await.0.is_empty());
}

const TOKEN: &str = "word ";

/// The bytes of a run that writes `TOKEN`s `pace` apart, and how far the client ever was behind.
/// `shown` says how much of the text it has.
async fn watch(
    endpoint: Endpoint,
    pace: Duration,
    count: usize,
    shown: fn(&RunDecoder) -> usize,
) -> (usize, Duration) {
    let input = input().state(json!({}));
    let mut body = call(&endpoint, request(input.to_json())).await.into_body();
    let mut client = RunDecoder::from(Consumer::new().with_conversation(&input));
    let (began, mut bytes, mut lag) = (Instant::now(), 0, Duration::ZERO);
    while let Some(frame) = body.frame().await {
        let tokens = shown(&client) / TOKEN.len();
        if tokens < count {
            lag = lag.max(began.elapsed().saturating_sub(pace * tokens as u32));
        }
        let chunk = frame.unwrap().into_data().unwrap();
        bytes += chunk.len();
        client.push(&chunk);
        while client.next_update().unwrap().is_some() {}
    }
    assert_eq!(shown(&client), count * TOKEN.len());
    assert_eq!(client.finish().warnings, []);
    (bytes, lag)
}

fn writer(pace: Duration, count: usize) -> Endpoint {
    Endpoint::new(move |_, run| async move {
        let (mut text, mut document) = (run.text().await?, String::new());
        for words in 1..=count {
            document += TOKEN;
            run.set_state(json!({ "document": document, "words": words })).await?;
            text.push(".").await?;
            if !pace.is_zero() {
                sleep(pace).await;
            }
        }
        sleep(Duration::from_secs(5)).await;
        Ok(())
    })
}

fn document_len(client: &RunDecoder) -> usize {
    client.conversation().state()["document"].as_str().map_or(0, str::len)
}

#[tokio::test(start_paused = true)]
async fn a_document_that_grows_in_a_burst_takes_linear_bytes() {
    let (bytes, lag) =
        watch(writer(Duration::ZERO, 10_000), Duration::ZERO, 10_000, document_len).await;
    assert!(bytes < 2_000_000 && lag < Duration::from_secs(1), "{bytes} bytes, {lag:?} behind");
}

#[tokio::test(start_paused = true)]
async fn a_document_that_grows_at_a_models_pace_is_never_a_second_behind() {
    let pace = Duration::from_millis(20);
    let (bytes, lag) = watch(writer(pace, 10_000), pace, 10_000, document_len).await;
    assert!(bytes < 20_000_000 && lag < Duration::from_secs(1), "{bytes} bytes, {lag:?} behind");
}

#[cfg(feature = "schema")]
#[tokio::test(start_paused = true)]
async fn nor_is_a_long_string_in_a_component() {
    let pace = Duration::from_millis(20);
    let endpoint = Endpoint::new(move |_, run| async move {
        let mut registry = agui_schema::Registry::new();
        registry.register("note", json!({ "type": "object" }))?;
        let mut component = run.component(&registry).await?;
        component.push(r#"{"type":"note","text":""#).await?;
        for _ in 0..10_000 {
            component.push(TOKEN).await?;
            sleep(pace).await;
        }
        sleep(Duration::from_secs(5)).await;
        component.push(r#""}"#).await
    });
    let text_len = |client: &RunDecoder| match client.conversation().messages().last() {
        Some(agui_core::Message::Activity(note)) => {
            note.content["text"].as_str().map_or(0, str::len)
        }
        _ => 0,
    };
    let (bytes, lag) = watch(endpoint, pace, 10_000, text_len).await;
    assert!(bytes < 20_000_000 && lag < Duration::from_secs(1), "{bytes} bytes, {lag:?} behind");
}

#[tokio::test(start_paused = true)]
async fn what_is_held_back_leaves_before_any_event_that_a_client_might_act_on() {
    let endpoint = Endpoint::new(|_, run| async move {
        for letter in ["a", "b", "c"] {
            run.set_state_at("/document", letter.repeat(5000)).await?;
        }
        run.send(Event::custom("saved", true)).await
    });
    let (events, _) = run_with(input().state(json!({ "document": "" })), &endpoint).await;
    assert_eq!(
        Vec::from_iter(events.iter().map(Event::kind))[1..4],
        ["STATE_DELTA", "STATE_DELTA", "CUSTOM"]
    );
    assert!(events[2].to_json().contains("ccc"));
}

/// Changes one place in `value`. Some of the strings are long enough to be held back.
fn mutate(value: &mut Value, path: &[Index], how: u8, new: Value) {
    let Some((step, rest)) = path.split_first() else {
        *value =
            if how.is_multiple_of(2) { new } else { format!("{new}{}", "x".repeat(1500)).into() };
        return;
    };
    match value {
        Value::Array(list) if !list.is_empty() => {
            let at = step.index(list.len());
            match (how, rest) {
                (0 | 1, [] | [_]) => list.insert(at, new),
                (2, [] | [_]) => _ = list.remove(at),
                (3, []) => list.swap(0, at),
                _ => mutate(&mut list[at], rest, how, new),
            }
        }
        Value::Object(members) => {
            let key = ["list", "rows", "text", "a/~"][step.index(4)];
            match (how, rest) {
                (2, []) => _ = members.remove(key),
                _ => mutate(members.entry(key).or_insert(Value::Null), rest, how, new),
            }
        }
        _ => mutate(value, &[], how, new),
    }
}

proptest! {
    #![proptest_config(strategy::seeded(300))]

    #[test]
    fn after_any_updates_the_client_has_the_agents_state(
        edits in vec((vec(any::<Index>(), 1..4), 0..8u8, strategy::json(), 0..6u8), 1..25),
    ) {
        let first = json!({ "list": ["a", "b", "a", "c", [1, 2]], "rows": rows(0..5), "text": "x".repeat(3000) });
        let (mut state, mut updates) = (first.clone(), Vec::new());
        for (path, how, new, method) in edits {
            mutate(&mut state, &path, how, new);
            updates.push((state.clone(), method));
        }
        updates.push((state.clone(), 0));
        let agent = move |run: Run| {
            let updates = updates.clone();
            async move {
                for (wanted, method) in updates {
                    match method {
                        0 => run.set_state(wanted).await?,
                        1 => run.update_state(|state| *state = wanted).await?,
                        2 => run.update_state_as(|state: &mut Value| *state = wanted).await?,
                        // The next update then has several changes at once.
                        3 => continue,
                        _ => run.set_state_at("", wanted).await?,
                    }
                }
                Ok(())
            }
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build()?;
        let (_, report) = runtime.block_on(changes(first, agent));
        prop_assert_eq!(report.conversation.state(), &state);
    }
}
