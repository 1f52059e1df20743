//! Loading a snapshot of another system, in which nothing is decided until it is asked about.

use super::{
    cause::{self, Verb},
    command::{Note, Submission, adoptions, in_apply_order},
    edit::{Editor, StatedBy},
    event::Event,
    plan::{
        Planner, placement,
        pods::{PodScheduler, import_job},
    },
    state::Fleet,
};
use crate::{
    model::{Body, Kind, Refusal, Time},
    proto::stored::{Deferral, Task},
};

/// Running pods and OCM's decisions stand as they are. Other workloads go into the backlog. Also returns warnings.
pub fn import(submissions: &[Submission], now: Time) -> Result<(Fleet, Vec<String>), Refusal> {
    let mut fleet = Fleet::default();
    let mut warnings = Vec::new();
    let mut running = Vec::new();
    let note = Note::default();
    let adoptions = adoptions(submissions);
    for (_, Submission { object, origin, .. }) in in_apply_order(submissions) {
        let key = object.key();
        if let Body::Adoption { placement, .. } = object.body() {
            if placement.is_empty() {
                warnings.push(format!("{key} is left out, as no label names its placement"));
            }
            continue;
        }
        let mut editor = Editor { fleet: &fleet, note: &note, now, warnings: &mut warnings };
        let merged = editor.merge(object, StatedBy::Apply).map_err(|refusal| refusal.from_origin(origin))?;
        fleet.apply(&Event::Put(merged.object().clone(), None));
        if let Some(node) = object.pod().filter(|pod| !pod.is_finished()).and_then(|pod| pod.node_name.as_ref()) {
            running.push((key.workload(), node));
        } else if key.kind.is_workload() && !adoptions.contains_key(&key.workload()) {
            let task = Task { afresh: true, cause: Some(cause::of_edit(key, Verb::Created, &note)), ..Task::default() };
            let workloads = vec![(&key.workload()).into()];
            fleet.apply(&Event::Deferred(Deferral { workloads, task: Some(task), ..Deferral::default() }));
        }
    }

    let mut planner = Planner::new(&fleet, now);
    for (key, node) in &running {
        if let Some(proposal) = PodScheduler::new(&fleet, key, now).and_then(|scheduler| scheduler.observe(node)) {
            planner.import(key, proposal);
        }
    }
    for job in fleet.objects_of(Kind::Job) {
        import_job(&job.object.key().workload(), &mut planner);
    }
    // A decision whose placement is not in the snapshot still counts for Balance.
    for (key, clusters) in adoptions.iter().filter(|(key, _)| fleet.pod(key).is_none()) {
        let placement = fleet.workload(key).and_then(|stored| stored.object.placement()).map(AsRef::as_ref);
        planner.import(key, placement::observe(&fleet, key, placement, clusters, now));
    }
    Ok((planner.fleet().clone(), warnings))
}
