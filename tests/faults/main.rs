//! The fault test: three replicas, a Postgres and its standby are broken in every way we know while clients record
//! what they see. Afterwards a checker for each promise judges the record. `scripts/faults` runs it for longer, on a
//! release build.

#[path = "../support/mod.rs"]
mod support;

mod balancer;
mod check;
mod clients;
mod database;
mod deck;
mod fleet;
mod history;
mod nemesis;
mod report;
mod site;

use std::{
    env,
    io::{self, Write},
    str::FromStr,
    time::Duration,
};

use rand::{SeedableRng, rngs::StdRng};

use crate::{check::Timeline, clients::Crowd, nemesis::Goal, report::Report, site::Site};

#[tokio::test(flavor = "multi_thread")]
async fn the_promises_hold_under_faults() {
    let seed = setting("FAULTS_SEED").unwrap_or(1);
    let goal = Goal {
        length: Duration::from_secs_f64(setting("FAULTS_MINUTES").unwrap_or(0.0) * 60.0),
        faults: setting("FAULTS_COUNT").unwrap_or(0),
        writes: setting("FAULTS_WRITES").unwrap_or(0),
    };
    let Some(mut site) = Site::start().await else { return };

    let mut rng = StdRng::seed_from_u64(seed);
    let mut crowd = Crowd::gather(&site, &mut rng).await;
    nemesis::run(&mut site, &mut crowd, &mut rng, goal).await;
    let history = crowd.disperse(&site).await;

    let timeline = Timeline::of(&history);
    let report = Report::new(seed, &history, &timeline);
    // Past the test harness, which would keep a passing test's figures to itself.
    io::stdout().write_all(report.to_string().as_bytes()).unwrap();
    assert_eq!(report.violations(), 0, "a promise was broken");
    assert_eq!(report.unexercised(), [""; 0], "the run never came to these, so it says nothing of them");
}

fn setting<T: FromStr>(name: &str) -> Option<T> {
    let text = env::var(name).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} is {text:?}, which is not a number")))
}
