//! What every log of resumable runs must do. The interoperability tests run it on Redis.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use agui_client::{Client, Error, Thread};
use agui_core::{Ending, RunInput};
use agui_server::{Endpoint, Finished, Resumable, Run};
use axum::Router;
use axum::body::{Body, Bytes};
use axum::middleware::map_response;
use axum::response::Response;
use futures_util::{StreamExt, stream};
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use tokio::sync::mpsc;
use tokio::time::sleep;

pub const ANSWER: [&str; 5] = ["你好", "\n\nid: 2\n\n", "data: ", "🚀", " end"];

/// It gives the answer once, or without end if asked to, and reports each run's outcome.
pub fn endpoint() -> (Endpoint, mpsc::UnboundedReceiver<String>) {
    let (sender, outcomes) = mpsc::unbounded_channel();
    let endpoint = Endpoint::new(async |input: RunInput, run: Run| {
        let is_endless = input.messages.last().is_some_and(|message| message.text() == "endless");
        let mut text = run.text().await?;
        for (index, delta) in ANSWER
            .iter()
            .cycle()
            .take(if is_endless { usize::MAX } else { ANSWER.len() })
            .enumerate()
        {
            text.push(*delta).await?;
            if index % 2 == 0 {
                sleep(Duration::from_millis(2)).await;
            }
        }
        Ok(())
    });
    let name = |finished: Finished| {
        format!("{:?}", finished.outcome).split('(').next().unwrap().to_owned()
    };
    (
        endpoint.on_finish(move |finished| std::future::ready(_ = sender.send(name(finished)))),
        outcomes,
    )
}

pub async fn serve(app: Router) -> String {
    let listener = agui_server::listen("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, app).into_future());
    url
}

pub fn text_of(thread: &Thread) -> String {
    thread.conversation().messages().last().unwrap().text().into()
}

async fn start(log: Resumable) -> (String, Client, mpsc::UnboundedReceiver<String>) {
    let (endpoint, outcomes) = endpoint();
    let url = serve(Router::new().fallback_service(endpoint.resumable(log))).await;
    (url.clone(), Client::new(url).unwrap(), outcomes)
}

pub async fn run(log: Resumable) {
    tokio::join!(
        cuts_at_any_bytes_give_the_uncut_conversation(log.clone()),
        an_attach_gets_exactly_what_it_missed_or_an_error(log.clone()),
        leaving_is_not_stopping(log.clone()),
        an_unwatched_run_is_cancelled_and_a_huge_one_fails(log),
    );
}

async fn cuts_at_any_bytes_give_the_uncut_conversation(log: Resumable) {
    let cuts = Arc::new(Mutex::new(Vec::<usize>::new()));
    let planned = cuts.clone();
    let cut = map_response(move |response: Response| {
        let mut left = planned.lock().unwrap().pop().unwrap_or(usize::MAX);
        std::future::ready(response.map(|body| {
            let pieces = body.into_data_stream().flat_map(move |chunk| {
                let mut chunk: Bytes = chunk.unwrap();
                let is_cut = chunk.len() >= left;
                chunk.truncate(left);
                left -= chunk.len();
                stream::iter(
                    [Ok(chunk)].into_iter().chain(is_cut.then(|| Err(io::Error::other("cut")))),
                )
            });
            Body::from_stream(pieces.then(async |piece| {
                // What came before a cut must leave first.
                sleep(Duration::from_millis(if piece.is_err() { 2 } else { 0 })).await;
                piece
            }))
        }))
    });
    let client = Client::new(
        serve(Router::new().fallback_service(endpoint().0.resumable(log)).layer(cut)).await,
    )
    .unwrap();
    let mut runner = TestRunner::new(agui_testkit::strategy::seeded(40));
    for _ in 0..40 {
        let plan =
            proptest::collection::vec(0..700usize, 1..4).new_tree(&mut runner).unwrap().current();
        cuts.lock().unwrap().clone_from(&plan);
        let mut thread = client.thread();
        let outcome = thread.send("short").await.unwrap().finish().await;
        assert!(
            outcome.ending.is_success() && outcome.warnings.is_empty(),
            "{plan:?}: {outcome:?}"
        );
        assert_eq!(
            (thread.conversation().messages().len(), text_of(&thread)),
            (2, ANSWER.concat()),
            "{plan:?}"
        );
    }
}

async fn an_attach_gets_exactly_what_it_missed_or_an_error(log: Resumable) {
    let (url, client, _) = start(log.retention(Duration::from_secs(3))).await;
    let mut thread = client.thread();
    let run = thread.send("short").await.unwrap();
    let (token, id) = (run.resume_token().unwrap().to_owned(), run.id().to_string());
    assert!(run.finish().await.ending.is_success());

    let http = reqwest::Client::new();
    let attach = async |token: &str, last: &str| {
        let response = http
            .get(format!("{url}?resume={token}"))
            .header("last-event-id", last)
            .send()
            .await
            .unwrap();
        (response.status().as_u16(), response.text().await.unwrap())
    };
    let whole = attach(&token, "").await.1;
    let frames = Vec::from_iter(whole.split_inclusive("\n\n"));
    assert_eq!(frames.len(), ANSWER.len() + 5);
    for seen in 0..frames.len() {
        assert_eq!(attach(&token, &seen.to_string()).await, (200, frames[seen..].concat()));
    }
    for (token, last, status) in
        [(&token, "end", 204), (&token, "99", 400), (&token, "x", 400), (&id, "", 404)]
    {
        assert_eq!(attach(token, last).await.0, status);
    }
    sleep(Duration::from_millis(3200)).await;
    assert_eq!(attach(&token, "").await.0, 404);
}

async fn leaving_is_not_stopping(log: Resumable) {
    let (_, client, mut outcomes) = start(log).await;
    let token = client.thread().send("endless").await.unwrap().resume_token().unwrap().to_owned();
    let (mut watcher, mut stopper) = (client.thread(), client.thread());
    let mut watched = watcher.attach(&token).await.unwrap();
    for _ in 0..100 {
        watched.next().await.unwrap().unwrap();
    }
    assert!(outcomes.is_empty());
    assert!(matches!(
        stopper.attach(&token).await.unwrap().stop().await.cause,
        Some(Error::Stopped)
    ));
    assert_eq!(
        (watched.finish().await.ending, outcomes.recv().await.unwrap()),
        (Ending::Cancelled, "Cancelled".into())
    );
    assert!(text_of(&watcher).starts_with(&ANSWER.concat()));
}

async fn an_unwatched_run_is_cancelled_and_a_huge_one_fails(log: Resumable) {
    let (_, client, mut outcomes) = start(log.clone().grace(Duration::from_millis(200))).await;
    drop(client.thread().send("endless").await.unwrap());
    assert_eq!(outcomes.recv().await.unwrap(), "Cancelled");

    let (_, client, mut outcomes) = start(log.max_run_size(2000)).await;
    assert!(matches!(
        client.thread().send("endless").await.unwrap().finish().await.ending,
        Ending::Failed(_)
    ));
    assert_eq!(outcomes.recv().await.unwrap(), "Failed");
}
