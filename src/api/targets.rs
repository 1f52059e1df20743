//! `ListTargets`.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Scope, View,
    page::{page, resume_after},
};
use crate::{
    model::{Name, ObjectKey, Quantity, Refusal, Selector, Taint, Target, TargetKind, Time, Within},
    proto::{self as pb, target_status::Resource},
};

pub fn list_targets(
    view: &View<'_>,
    request: &pb::ListTargetsRequest,
    heartbeats: &[(TargetKind, Name, Time)],
) -> Result<pb::ListTargetsResponse, Refusal> {
    let pb::ListTargetsRequest { kind, names, selector, page_size, page_token, min_revision: _ } = request;
    let kind = TargetKind::parse(*kind).within("kind")?;
    let selector: Selector = selector.parse().within("selector")?;
    let after = resume_after(page_token)?.map(|after| after.name).unwrap_or_default();
    let names: BTreeSet<&str> = names.iter().map(String::as_str).collect();
    let heard: BTreeMap<_, _> =
        heartbeats.iter().filter(|it| it.0 == kind).map(|(_, name, time)| (name, time)).collect();

    let objects = view.fleet.objects_from(ObjectKey::global(kind.kind(), after.clone())).map(|stored| &stored.object);
    let entries = objects.filter_map(|object| {
        let target = object.target().filter(|target| target.name != after && selector.matches(&target.labels))?;
        (names.is_empty() || names.contains(target.name.as_str())).then(|| {
            let last_heartbeat = heard.get(&target.name).map(|time| time.to_message());
            (object.key().workload(), pb::TargetStatus { last_heartbeat, ..status(view, target) })
        })
    });
    let (targets, next_page_token) = page(entries, *page_size);
    let time = Some(view.now.to_message());
    Ok(pb::ListTargetsResponse { targets, next_page_token, time, revision: view.revision(), stale: view.stale })
}

fn status(view: &View<'_>, target: &Target) -> pb::TargetStatus {
    let index = view.fleet.targets(target.kind);
    let slot = index.slot(&target.name).filter(|_| *view.scope == Scope::All);
    let resource = |(name, allocatable): &(Name, Quantity)| {
        let room = target.room(name);
        let used = slot.map(|slot| room - index.free(slot, name));
        let percent = used.and_then(|used| used.saturating_mul(100).checked_div(room)).unwrap_or(0);
        Resource {
            name: name.to_string(),
            allocatable: allocatable.to_string(),
            used: used.map(|used| Quantity::of(name, used).to_string()).unwrap_or_default(),
            used_percent: u32::try_from(percent).unwrap_or(u32::MAX),
        }
    };
    pb::TargetStatus {
        name: target.name.to_string(),
        labels: target.labels.to_map(),
        taints: target.taints.iter().map(Taint::to_message).collect(),
        unschedulable: target.closed,
        workloads: index.occupants(&target.name).filter(|key| view.scope.allows(&key.namespace)).count() as u32,
        resources: target.allocatable.iter().map(resource).collect(),
        last_heartbeat: None,
    }
}
