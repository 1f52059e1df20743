//! What heartbeats and their absence do: the taints of silence, and the brake.

use super::{objects::rewrite_taints, pass, scheduler::Scheduler};
use crate::{
    fleet::{cause, command::Note, dirty::WorkItem, edit::taints, liveness::Liveness},
    model::{Name, Object, ObjectKey, Taint, TargetKind},
    proto::stored::Brake,
};

pub fn check(scheduler: &mut Scheduler<'_>, liveness: &Liveness) {
    let note = Note::default();
    for kind in TargetKind::ALL {
        let findings = liveness.check(scheduler.fleet(), kind, scheduler.now);
        let was_braked = scheduler.fleet().is_braked(kind);
        set_brake(scheduler, kind, findings.brake);
        for (name, grace_ended) in &findings.newly_silent {
            let Some(target) = find(scheduler, kind, name) else { continue };
            let taint = Taint::for_silence(kind, *grace_ended);
            let tainted = scheduler.editor(&note, &mut Vec::new()).add_taint(&target, &taint);
            rewrite_taints(scheduler, tainted, &note);
        }
        for name in &findings.returned {
            let Some(target) = find(scheduler, kind, name) else { continue };
            rewrite_taints(scheduler, taints::without(&target, Taint::is_for_silence), &note);
        }
        for (name, until) in findings.recovering {
            let Some(target) = find(scheduler, kind, &name) else { continue };
            let Some(taint) = target.taints().iter().find(|taint| taint.is_for_silence()) else { continue };
            let restated =
                scheduler.editor(&note, &mut Vec::new()).add_taint(&target, &Taint { until, ..taint.clone() });
            rewrite_taints(scheduler, restated, &note);
        }
        if was_braked != scheduler.fleet().is_braked(kind) {
            mark_held(scheduler, kind);
        }
    }
    pass::settle(scheduler);
}

pub fn release_brakes(scheduler: &mut Scheduler<'_>) {
    for kind in TargetKind::ALL {
        if scheduler.fleet().brake_release(kind).is_some_and(|release| release <= scheduler.now) {
            set_brake(scheduler, kind, None);
            mark_held(scheduler, kind);
            pass::settle(scheduler);
        }
    }
}

fn find(scheduler: &Scheduler<'_>, kind: TargetKind, name: &Name) -> Option<Object> {
    Some(scheduler.fleet().object(&ObjectKey::global(kind.kind(), name.clone()))?.object.clone())
}

fn set_brake(scheduler: &mut Scheduler<'_>, kind: TargetKind, brake: Option<Brake>) {
    scheduler.edit_control(|control| match kind {
        TargetKind::Cluster => control.cluster_brake = brake,
        TargetKind::Node => control.node_brake = brake,
    });
}

/// When the brake lets go, what it held goes. When it trips, the evictions that pacing held come under it.
fn mark_held(scheduler: &mut Scheduler<'_>, kind: TargetKind) {
    let (fleet, impact) = scheduler.split();
    let cause = if fleet.is_braked(kind) { cause::of_brake_tripping(kind) } else { cause::of_brake_release(kind) };
    let paced = fleet.deadlines().paced.iter().map(|eviction| (&eviction.workload, &eviction.target));
    let held = fleet.deadlines().braked.iter().map(|(workload, target)| (workload, target)).chain(paced);
    for (workload, target) in held.filter(|(_, target)| fleet.is_silent(kind, target)) {
        impact.dirty.clusters.insert(target.clone());
        impact.dirty.add(workload, WorkItem::repair(&cause).urgent().only_dirty_clusters());
    }
}
