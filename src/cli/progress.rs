//! Long work shows that it is alive, on standard error, and only if that is a terminal.

use std::time::Duration;

use indicatif::ProgressBar;
use tokio::time::{Instant, interval_at};

/// Quicker work shows no progress.
const QUICK: Duration = Duration::from_millis(500);

/// `doing` is asked again and again, so it can say how far the work has come.
pub async fn shown<T>(doing: impl Fn() -> String, work: impl Future<Output = T>) -> T {
    let mut work = std::pin::pin!(work);
    let mut ticks = interval_at(Instant::now() + QUICK, Duration::from_millis(100));
    let spinner = ProgressBar::new_spinner();
    loop {
        tokio::select! {
            result = &mut work => {
                spinner.finish_and_clear();
                return result;
            }
            _ = ticks.tick() => {
                spinner.set_message(format!("{} ({}s)", doing(), spinner.elapsed().as_secs()));
                spinner.tick();
            }
        }
    }
}
