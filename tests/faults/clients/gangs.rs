//! Jobs and pod groups that borrow and reclaim the quota of one cohort.

use berth::v1::{self, object_ref::Kind};

use super::{
    Played,
    caller::{Caller, read},
    writers::{apply, delete, name_of},
};
use crate::{
    fleet::{Gang, WRITE_LABEL},
    history::Intent,
};

/// Submits the gang in one write, and deletes it in another.
pub async fn come_and_go(mut caller: Caller, gang: Gang) {
    let names = Vec::from_iter(gang.manifests().iter().map(name_of));
    let kind = if gang.is_job { Kind::Job } else { Kind::Pod };
    while caller.rest(50..400).await {
        let id = caller.next_id();
        let mut objects = gang.manifests();
        objects[0] = objects[0].clone().label(WRITE_LABEL, &id);
        caller.write(&id, Intent::Place, apply(objects)).await;
        if !caller.rest(100..600).await {
            return;
        }

        let replica = caller.any_replica();
        let request = v1::GetDecisionRequest::default().with_name(names[0].clone());
        let answer = read(caller.shared.scheduler_v1(replica).get_decision(request)).await;
        if answer.ok().and_then(|answer| answer.decision).is_some_and(|decision| !decision.preempted.is_empty()) {
            caller.shared.note_played(Played::Reclaim);
        }
        let id = caller.next_id();
        caller
            .write(&id, Intent::Release(names[0].clone()), delete(names.iter().map(|name| (kind, name.clone()))))
            .await;
    }
}
