//! `GetStatus`: one pass over the decisions and one over the targets, with like troubles counted together.

mod deadlines;
mod troubles;

use std::collections::BTreeMap;

use super::{DecisionFilter, View};
use crate::{
    model::{Refusal, Severity, Taint, TargetKind},
    proto::{
        self as pb,
        get_status_response::{Brake, Tainted, Targets},
    },
};

/// How many names a group lists.
const FEW: usize = 5;
const MAX_GROUPS: usize = 20;

/// Without the last writes, which are in the log.
pub fn get_status(view: &View<'_>, request: &pb::GetStatusRequest) -> Result<pb::GetStatusResponse, Refusal> {
    let pb::GetStatusRequest { namespace, min_revision: _ } = request;
    let filter = DecisionFilter::new(namespace, "", "", "", view.scope)?;
    let troubles::Survey { workloads, troubles, approvals } = troubles::survey(view, &filter);
    let (targets, taints) = survey_targets(view);
    let brake = |kind: TargetKind| Brake {
        kind: kind.kind().into(),
        releases_at: view.fleet.brake_release(kind).map(|time| time.to_message()),
    };
    Ok(pb::GetStatusResponse {
        workloads: Some(workloads),
        targets: Some(targets),
        troubles,
        taints,
        brakes: TargetKind::ALL.into_iter().filter(|kind| view.fleet.is_braked(*kind)).map(brake).collect(),
        approvals,
        deadlines: deadlines::next(view, &filter),
        writes: vec![],
        time: Some(view.now.to_message()),
        revision: view.revision(),
        stale: view.stale,
        version: env!("CARGO_PKG_VERSION").into(),
    })
}

fn survey_targets(view: &View<'_>) -> (Targets, Vec<Tainted>) {
    let (mut silent, mut tainted) = (0, 0);
    let mut groups = BTreeMap::<_, (&Taint, Tainted)>::new();
    let all = TargetKind::ALL.into_iter().flat_map(|kind| view.fleet.objects_of(kind.kind()));
    for target in all.filter_map(|stored| stored.object.target()) {
        let has_begun = |taint: &Taint| taint.time_added <= view.now;
        silent += u32::from(target.is_silent());
        tainted += u32::from(target.taints.iter().any(|taint| has_begun(taint) && !taint.is_for_silence()));
        for taint in &target.taints {
            let severity = [Severity::Evicts, Severity::Bars].iter().take_while(|it| **it != taint.severity()).count();
            let key = (!taint.is_for_silence(), !has_begun(taint), severity, target.kind, &taint.key, &taint.value);
            let new = || (taint, Tainted { kind: target.kind.kind().into(), ..Tainted::default() });
            let (oldest, group) = groups.entry(key).or_insert_with(new);
            if taint.time_added < oldest.time_added {
                *oldest = taint;
            }
            group.count += 1;
            group.targets.extend((group.targets.len() < FEW).then(|| target.name.to_string()));
        }
    }
    let [clusters, nodes] = TargetKind::ALL.map(|kind| view.fleet.targets(kind).all().len() as u32);
    let targets = Targets {
        total: Some(clusters + nodes),
        silent: Some(silent),
        tainted: Some(tainted),
        clusters: Some(clusters),
        nodes: Some(nodes),
    };
    let groups = groups.into_values().take(MAX_GROUPS);
    (targets, groups.map(|(oldest, group)| group.with_taint(oldest.to_message())).collect())
}
