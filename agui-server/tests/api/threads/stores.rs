//! The stores that need no server.

use agui_server::threads::MemoryStore;
use agui_testkit::stores::check_thread_store;

use super::{Replica, say};

#[tokio::test(start_paused = true)]
async fn the_store_in_memory_passes_the_suite() {
    check_thread_store(&MemoryStore::default()).await;
}

#[tokio::test]
async fn a_full_store_in_memory_forgets_its_oldest_thread() {
    let first = Replica::on(MemoryStore::new(30_000), |endpoint| endpoint);
    let [second, third] = ["second", "third"].map(|owner| Replica { owner, ..first.clone() });
    let long =
        agui_core::RunInput::new("t", "r", [agui_core::Message::user("u", "x".repeat(5000))]);
    for server in [&first, &second, &third] {
        server.run(long.clone()).await;
    }
    assert_eq!(
        [first.get("/threads/t").await.status(), second.get("/threads/t").await.status()],
        [404, 200]
    );
    assert_eq!(third.post(&say(&[], &"x".repeat(20_000))).await.status(), 503);
    assert_eq!(second.get("/threads/t").await.status(), 200);
}

#[cfg(feature = "sqlite")]
#[tokio::test]
async fn sqlite_passes_the_suite_and_refuses_a_later_schema() {
    use agui_server::threads::Sqlite;

    check_thread_store(&Sqlite::open(":memory:").await.unwrap()).await;
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("a 100% ? name.sqlite");
    let store = Sqlite::open(&file).await.unwrap();
    check_thread_store(&store).await;
    Replica::on(store.clone(), |endpoint| endpoint).run(say(&[], "rich")).await;
    let reopened = Replica::on(Sqlite::open(&file).await.unwrap(), |endpoint| endpoint);
    assert_eq!(reopened.thread().await.messages.len(), 4);

    agui_server::sqlx::query("INSERT INTO agui_schema VALUES (99)")
        .execute(store.pool())
        .await
        .unwrap();
    assert!(Sqlite::open(&file).await.unwrap_err().to_string().contains("version 99"));
}
