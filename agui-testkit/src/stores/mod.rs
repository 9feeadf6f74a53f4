//! Test suites for the stores that you plug into `agui-server`. Each panics at the first fault.
//!
//! ```
//! # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
//! agui_testkit::stores::check_run_log(&agui_server::run_log::MemoryLog::new(64 << 20)).await;
//! agui_testkit::stores::check_thread_store(&agui_server::threads::MemoryStore::default()).await;
//! # }
//! ```

mod run_log;
mod threads;

pub use self::run_log::check_run_log;
pub use self::threads::check_thread_store;
