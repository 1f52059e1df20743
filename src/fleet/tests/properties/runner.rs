//! Runs a property on many cases, under a watchdog.

use std::{
    fmt::Debug,
    panic::resume_unwind,
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use proptest::{
    prelude::*,
    test_runner::{Config, TestCaseResult, TestError, TestRunner},
};

use crate::testing::seeded;

/// A case takes a fraction of a second, so even a very busy machine stays far below this.
const HANG: Duration = Duration::from_secs(60);

/// Fails with the smallest case that breaks the property, or with the first that hangs.
pub fn check<S: Strategy<Value: Clone + Send + 'static> + 'static>(
    cases: u32,
    strategy: fn() -> S,
    property: fn(S::Value) -> TestCaseResult,
) {
    check_within(HANG, cases, strategy, property);
}

/// A thread cannot be stopped from outside, so the cases run on one of their own, which is abandoned if it hangs.
fn check_within<S: Strategy<Value: Clone + Debug + Send + 'static> + 'static>(
    limit: Duration,
    cases: u32,
    strategy: fn() -> S,
    property: fn(S::Value) -> TestCaseResult,
) {
    let (started, starts) = mpsc::channel();
    let worker = thread::spawn(move || {
        TestRunner::new(Config { max_shrink_iters: 3000, ..seeded(cases) }).run(&strategy(), |case| {
            started.send(case.clone()).ok();
            property(case)
        })
    });
    let mut running = starts.recv().ok();
    while let Some(case) = running {
        running = match starts.recv_timeout(limit) {
            Ok(next) => Some(next),
            Err(RecvTimeoutError::Timeout) => panic!("this case hangs: {case:?}"),
            Err(RecvTimeoutError::Disconnected) => None,
        };
    }
    match worker.join() {
        Ok(Ok(())) => {}
        Ok(Err(TestError::Fail(why, case))) => panic!("{why}\nThe smallest case found: {case:?}"),
        Ok(Err(TestError::Abort(why))) => panic!("{why}"),
        Err(panic) => resume_unwind(panic),
    }
}

#[test]
#[should_panic(expected = "this case hangs: \"endless\"")]
fn a_case_that_hangs_fails_and_is_named() {
    let never_return = |_| loop {
        thread::park();
    };
    check_within(Duration::from_millis(10), 1, || Just("endless"), never_return);
}
