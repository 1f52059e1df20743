//! The tables of cluster queues and cohorts, which have a row for each flavor's resource.

use std::mem::take;

use super::Row;
use crate::proto::{
    self as pb,
    cluster_queue::{FairSharingStatus, FlavorUsage, QueueingStrategy, ResourceUsage, StopPolicy},
};

pub fn cluster_queue(queue: pb::ClusterQueue) -> Vec<Row> {
    let (spec, status) = (queue.spec.unwrap_or_default(), queue.status.unwrap_or_default());
    let strategy = match spec.queueing_strategy() {
        QueueingStrategy::Unspecified => QueueingStrategy::BestEffortFifo,
        stated => stated,
    };
    let totals = vec![
        ("COHORT", spec.cohort_name.clone()),
        ("STRATEGY", strategy.as_str_name().to_owned()),
        ("STOPPED", stopped(spec.stop_policy())),
        ("ADMITTED", status.admitted_workloads.to_string()),
        ("WAITING", status.pending_workloads.to_string()),
        ("SHARE", share(status.fair_sharing)),
    ];
    let nominal = |flavor: &str, usage: &ResourceUsage| {
        let flavors = spec.resource_groups.iter().flat_map(|group| &group.flavors).filter(|it| it.name == flavor);
        let quota = flavors.flat_map(|it| &it.resources).find(|it| it.name == usage.name);
        ("NOMINAL", quota.map(|quota| quota.nominal_quota.clone()).unwrap_or_default())
    };
    rows(totals, &status.flavors_usage, nominal)
}

pub fn cohort(cohort: pb::Cohort) -> Vec<Row> {
    let (spec, status) = (cohort.spec.unwrap_or_default(), cohort.status.unwrap_or_default());
    let totals = vec![("PARENT", spec.parent_name), ("SHARE", share(status.fair_sharing))];
    rows(totals, &status.flavors_usage, |_, usage| ("QUOTA", usage.quota.clone()))
}

/// The totals are in the first row.
fn rows(
    mut totals: Row,
    flavors: &[FlavorUsage],
    quota: impl Fn(&str, &ResourceUsage) -> (&'static str, String),
) -> Vec<Row> {
    let none = ResourceUsage::default();
    let all = flavors.iter().flat_map(|flavor| flavor.resources.iter().map(|usage| (flavor.name.as_str(), usage)));
    let row = |(flavor, usage): (&str, &ResourceUsage)| {
        let mut row: Row = totals.iter_mut().map(|(heading, cell)| (*heading, take(cell))).collect();
        row.extend([("FLAVOR", flavor.to_owned()), ("RESOURCE", usage.name.clone()), ("USED", usage.total.clone())]);
        row.extend([quota(flavor, usage), ("BORROWED", usage.borrowed.clone())]);
        row
    };
    all.chain(flavors.is_empty().then_some(("", &none))).map(row).collect()
}

fn share(status: Option<FairSharingStatus>) -> String {
    status.map(|status| status.weighted_share.to_string()).unwrap_or_default()
}

pub fn stopped(policy: StopPolicy) -> String {
    match policy {
        StopPolicy::Unspecified | StopPolicy::None => String::new(),
        StopPolicy::Hold | StopPolicy::HoldAndDrain => policy.as_str_name().to_owned(),
    }
}
