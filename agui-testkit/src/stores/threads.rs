//! What every store of threads must do.

use std::time::Duration;

use agui_server::run_log::Token;
use agui_server::threads::{Append, Lease, Stored, ThreadKey, ThreadStore};
use futures_util::future::join_all;
use tokio::time::sleep;

const LONG: Duration = Duration::from_secs(60);
const BRIEF: Duration = Duration::from_millis(300);
const NONE: Duration = Duration::ZERO;

/// Checks `store` against all that [`ThreadStore`] asks for. It takes about a second, needs 20 MiB of
/// room, and uses only owners of its own.
pub async fn check_thread_store(store: &impl ThreadStore) {
    records_come_back_as_they_were(store).await;
    owners_are_kept_apart(store).await;
    a_lease_keeps_others_out_until_it_is_released(store).await;
    a_lease_runs_out_unless_it_is_renewed(store).await;
    a_race_has_one_winner(store).await;
    a_stop_reaches_only_the_current_holder(store).await;
    a_deleted_thread_stays_deleted(store).await;
    lists_come_in_pages_newest_first(store).await;
}

/// A thread of a new owner. Its holders' names are made unique, as real ones are.
struct Thread<'a, S> {
    store: &'a S,
    key: ThreadKey,
}

impl<'a, S: ThreadStore> Thread<'a, S> {
    fn new(store: &'a S) -> Self {
        Self {
            store,
            key: ThreadKey { owner: Token::random().to_string(), id: "it's 100% 北京".into() },
        }
    }

    fn holder(&self, name: &str) -> String {
        format!("{}-{name}", self.key.owner)
    }

    async fn append(&self, index: u64, holder: &str, lease: Duration) -> bool {
        self.write(index, &format!("[{index}]"), holder, lease, 1).await
    }

    async fn write(
        &self,
        index: u64,
        record: &str,
        holder: &str,
        lease: Duration,
        updated: i64,
    ) -> bool {
        let (key, holder) = (&self.key, &self.holder(holder));
        let title = if index == 0 { "" } else { record };
        let append =
            Append { key, index, record, holder, token: Some("token"), lease, title, updated };
        self.store.append(append).await.expect("`append` failed")
    }

    async fn load(&self) -> Option<Stored> {
        self.store.load(&self.key, 0).await.expect("`load` failed")
    }

    async fn lease(&self) -> Option<Lease> {
        self.load().await.expect("the thread is gone").lease
    }

    async fn renew(&self, holder: &str) -> Vec<Lease> {
        self.store
            .renew(&[self.holder("nobody"), self.holder(holder)], LONG)
            .await
            .expect("`renew` failed")
    }

    fn lease_of(&self, holder: &str, is_stopped: bool) -> Lease {
        Lease { holder: self.holder(holder), token: Some("token".into()), is_stopped }
    }
}

async fn records_come_back_as_they_were(store: &impl ThreadStore) {
    let thread = Thread::new(store);
    assert_eq!(thread.load().await, None);
    assert!(!thread.append(1, "a", LONG).await, "a thread began with its second record");
    let mut records = Vec::from_iter(
        (0..12).map(|number| format!("{{\"b\":{number}.0,\n \"a\":\"🚀\\u0000'\"}}")),
    );
    records.push(format!("\"{}\"", "x".repeat(16 << 20)));
    for (record, index) in records.iter().zip(0..) {
        assert!(thread.write(index, record, "a", LONG, 1).await, "the record {index} was refused");
    }
    for index in [0, 12, 14] {
        assert!(
            !thread.append(index, "a", LONG).await,
            "13 records took one with the index {index}"
        );
    }
    assert!(thread.load().await.is_some_and(|stored| stored.records == records), "records changed");
    for from in [11, 13, 99] {
        let stored = store.load(&thread.key, from as u64).await.expect("`load` failed");
        let expected = records.get(from..).unwrap_or_default();
        assert!(stored.is_some_and(|stored| stored.records == expected), "loading from {from}");
    }
    store.delete(&thread.key).await.expect("`delete` failed");
}

async fn owners_are_kept_apart(store: &impl ThreadStore) {
    let (mine, theirs) = (Thread::new(store), Thread::new(store));
    mine.append(0, "a", LONG).await;
    assert_eq!(theirs.load().await, None, "another owner's thread was found");
    assert!(!store.stop(&theirs.key).await.expect("`stop` failed"));
    assert!(!store.delete(&theirs.key).await.expect("`delete` failed"));
    assert_eq!(store.list(&theirs.key.owner, None, 10).await.expect("`list` failed"), []);
    assert!(theirs.append(0, "a", LONG).await, "an id that another owner has was refused");
    assert_eq!(mine.lease().await, Some(mine.lease_of("a", false)));
}

async fn a_lease_keeps_others_out_until_it_is_released(store: &impl ThreadStore) {
    let thread = Thread::new(store);
    thread.append(0, "a", LONG).await;
    store.release(&thread.key, &thread.holder("b")).await.expect("`release` failed");
    assert!(!thread.append(1, "b", LONG).await, "a second run took a thread that is busy");

    assert!(thread.append(1, "a", NONE).await);
    assert_eq!(thread.renew("a").await, [], "a lease that `append` released came back");
    assert_eq!(thread.lease().await, None);

    assert!(thread.append(2, "b", LONG).await);
    store.release(&thread.key, &thread.holder("b")).await.expect("`release` failed");
    assert_eq!(thread.renew("b").await, [], "a lease that was released came back");
    assert!(thread.append(3, "c", LONG).await);
}

async fn a_lease_runs_out_unless_it_is_renewed(store: &impl ThreadStore) {
    let threads = [(); 3].map(|()| Thread::new(store));
    for thread in &threads {
        thread.append(0, "a", BRIEF).await;
    }
    let [renewed, late, taken] = &threads;
    assert_eq!(renewed.renew("a").await, [renewed.lease_of("a", false)]);
    sleep(2 * BRIEF).await;
    assert!(renewed.lease().await.is_some(), "a renewed lease ran out");

    assert_eq!(late.lease().await, None, "a lease did not run out");
    assert_eq!(
        late.renew("a").await.len(),
        1,
        "a lease that nobody had taken could not be renewed"
    );

    assert!(taken.append(1, "b", LONG).await, "a lease that had run out kept another run out");
    assert_eq!(taken.renew("a").await, []);
    assert!(!taken.append(2, "a", LONG).await, "a run that had lost its lease could write");
}

async fn a_race_has_one_winner(store: &impl ThreadStore) {
    let (thread, holders) = (Thread::new(store), ["a", "b", "c", "d", "e", "f", "g", "h"]);
    for index in 0..10 {
        let wins = join_all(holders.map(|holder| thread.append(index, holder, NONE))).await;
        assert_eq!(wins.iter().filter(|has_won| **has_won).count(), 1, "at the index {index}");
    }
    assert_eq!(thread.load().await.map(|stored| stored.records.len()), Some(10));
}

async fn a_stop_reaches_only_the_current_holder(store: &impl ThreadStore) {
    let thread = Thread::new(store);
    thread.append(0, "a", LONG).await;
    assert!(store.stop(&thread.key).await.expect("`stop` failed"));
    assert!(thread.append(1, "a", LONG).await, "a stopped run must still be saved");
    assert_eq!(thread.renew("a").await, [thread.lease_of("a", true)]);
    assert_eq!(thread.lease().await, Some(thread.lease_of("a", true)));

    thread.append(2, "a", NONE).await;
    assert!(store.stop(&thread.key).await.expect("`stop` failed"));
    thread.append(3, "b", LONG).await;
    assert_eq!(
        thread.renew("b").await,
        [thread.lease_of("b", false)],
        "the next run was stopped too"
    );
}

async fn a_deleted_thread_stays_deleted(store: &impl ThreadStore) {
    let thread = Thread::new(store);
    thread.append(0, "a", LONG).await;
    thread.append(1, "a", LONG).await;
    assert!(store.delete(&thread.key).await.expect("`delete` failed"));
    assert!(!thread.append(2, "a", LONG).await, "its run brought a deleted thread back");
    assert_eq!((thread.renew("a").await, thread.load().await), (vec![], None));
    assert!(thread.append(0, "b", LONG).await);
    assert_eq!(thread.load().await.map(|stored| stored.records.len()), Some(1));
}

async fn lists_come_in_pages_newest_first(store: &impl ThreadStore) {
    let mut thread = Thread::new(store);
    for (id, updated) in [("a", 9), ("b", 1 << 52), ("c", 9), ("d", 10), ("e", 9)] {
        thread.key.id = id.into();
        thread.write(0, "0", "a", NONE, 1).await;
        thread.write(1, "\"title\"", "a", NONE, 2).await;
        thread.write(2, "\"later\"", "a", NONE, updated).await;
    }
    let mut listed: Vec<agui_server::threads::Summary> = Vec::new();
    for len in [2, 2, 1, 0] {
        let before = listed.last().map(|last| (last.updated, last.id.as_str()));
        let page = store.list(&thread.key.owner, before, 2).await.expect("`list` failed");
        assert_eq!(page.len(), len);
        listed.extend(page);
    }
    assert_eq!(String::from_iter(listed.iter().map(|thread| thread.id.as_str())), "bdeca");
    assert!(listed.iter().all(|thread| thread.title == "\"title\""), "the first title must stay");
}
