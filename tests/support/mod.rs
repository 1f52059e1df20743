//! Real parts for tests: the `berth` binary, its stores, and a proxy to break connections with.

#![allow(dead_code, unused_imports, unused_macros, reason = "each test binary uses its own share")]

mod calls;
mod cli;
pub mod objects;
mod postgres;
mod process;
mod proxy;
mod questions;
mod server;
mod store;
mod upload;
mod watcher;

use std::{
    env,
    fmt::Debug,
    io::{self, Write},
    path::PathBuf,
    thread,
    time::{Duration, SystemTime},
};

pub use berth::messages::object_ref::Kind;
pub use calls::{names, parse_taint};
pub use cli::{Output, cli, command, finish};
pub use postgres::OwnPostgres;
pub use process::{Port, Process};
pub use proxy::{Leg, Proxy};
pub use questions::{deadlines, moves, seconds, this_second};
pub use rustix::process::Signal;
pub use server::Berth;
pub use store::Store;
pub(crate) use store::on_both_stores;
use tokio::time::{Instant, sleep, timeout};
pub use upload::Upload;
pub use watcher::Watcher;

/// How long a test waits for what should happen at once. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Awaits `future`, and fails the test if that takes too long.
pub async fn patiently<T>(what: &str, future: impl Future<Output = T>) -> T {
    timeout(PATIENCE, future).await.unwrap_or_else(|_| panic!("waited {PATIENCE:?} for {what}"))
}

/// Polls until `read` gives `want`, for what no event announces.
pub async fn eventually<T: PartialEq<W> + Debug, W: Debug>(mut read: impl AsyncFnMut() -> T, want: W) {
    let give_up = Instant::now() + PATIENCE;
    loop {
        let got = read().await;
        if got == want {
            return;
        }
        assert!(Instant::now() < give_up, "after {PATIENCE:?}: got {got:?}, want {want:?}");
        sleep(Duration::from_millis(25)).await;
    }
}

/// Says that the running test cannot run here. In CI that is a failure.
pub fn skip(why: &str) {
    assert!(env::var_os("CI").is_none(), "no test may be skipped in CI: {why}");
    // The test harness would swallow `eprintln!`.
    let line = format!("SKIPPED {}: {why}\n", thread::current().name().unwrap_or("a test"));
    io::stderr().write_all(line.as_bytes()).unwrap();
}

/// Finds a program in `PATH`, or skips the test.
pub fn program(name: &str) -> Option<PathBuf> {
    let folders = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&folders).map(|folder| folder.join(name)).find(|path| path.is_file());
    if found.is_none() {
        skip(&format!("{name} is not in PATH"));
    }
    found
}

/// The moment that a message's time field holds.
#[track_caller]
pub fn moment(time: Option<prost_types::Timestamp>) -> SystemTime {
    time.expect("the time is set").try_into().unwrap()
}
