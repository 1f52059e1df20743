//! Loading a snapshot of another system, in which nothing is decided until it is asked about.

use super::{
    Batch, Pending,
    commands::{adoptions, in_dependency_order},
};
use crate::{
    fleet::{
        Event, Fleet, Note, Outcome, Submission,
        agenda::Item,
        cause,
        decide::{Ruling, placement, pod},
    },
    model::{Body, Refusal, Time, WorkloadKey},
};

impl Fleet {
    /// Running pods and OCM's decisions stand as they are, at version 0. Other workloads go into the backlog.
    /// Also returns warnings.
    pub fn import(submissions: &[Submission], now: Time) -> Result<(Self, Vec<String>), Refusal> {
        let (mut batch, note, mut outcome) =
            (Batch::unhurried(Self::default(), now), Note::default(), Outcome::default());
        let (adoptions, mut undecided) = (adoptions(submissions), Vec::new());
        for (_, Submission { object, origin, .. }) in in_dependency_order(submissions) {
            let (key, workload) = (object.key(), object.key().workload());
            if let Body::Adoption { placement, .. } = object.body() {
                if placement.is_empty() {
                    outcome.warnings.push(format!("{key} is left out, as no label names its placement"));
                }
                continue;
            }
            let merged =
                batch.editor(&note, &mut outcome).merge(object).map_err(|refusal| refusal.from_origin(origin))?;
            batch.emit(Event::Put(merged));
            if let Some(node) = object.pod().filter(|pod| !pod.is_finished()).and_then(|pod| pod.node_name.as_ref()) {
                pod::Case::open(&batch.fleet, &workload, now)
                    .map(|case| case.stand(node))
                    .into_iter()
                    .for_each(|ruling| batch.stand(&workload, ruling));
            } else if key.kind.is_workload() && !adoptions.contains_key(&workload) {
                undecided.push((workload, Item::afresh(&cause::of_edit(key, None, Some(object), &note))));
            }
        }
        // A decision whose placement is not in the snapshot still counts for Balance.
        for (key, clusters) in adoptions.iter().filter(|(key, _)| batch.fleet.pod(key).is_none()).collect::<Vec<_>>() {
            let placement = batch.fleet.workload(key).and_then(|stored| stored.object.placement());
            let ruling = placement::stand(&batch.fleet, key, placement.map(AsRef::as_ref), clusters, now);
            batch.stand(key, ruling);
        }
        batch.pending = Pending::default();
        batch.defer(undecided);
        Ok((batch.fleet, outcome.warnings))
    }
}

impl Batch<'_> {
    fn stand(&mut self, key: &WorkloadKey, ruling: Ruling) {
        self.emit_delta(key, None, Some(ruling.summary), ruling.changes, &Default::default());
    }
}
