//! The guard: measuring a write on a snapshot, and refusing one that would disrupt too much.
//!
//! It stops mistakes, and is not a lock. Two writes that each pass can together go past a limit.

use std::slice;

use super::{
    View,
    forecast::{Horizon, MAX_CHANGES, simulate, without_backlog},
};
use crate::{
    fleet::{Action, Changes, Command, Disruption, Fleet, Losses, Submission},
    model::{Guard, ObjectKey, Refusal},
    proto::{self as pb, stored::Delta},
};

const NAMES_IN_A_REFUSAL: usize = 5;

/// Measures a command, and refuses it if it would go past a limit of the guard.
pub fn admit(view: &View<'_>, command: &Command) -> Result<pb::Disruption, Refusal> {
    let disruption = measure(view, command)?;
    check(view, &disruption).map(|()| disruption.to_message())
}

/// Whether the fleet has a guard that could refuse the command. If not, nothing is measured beforehand.
pub fn applies(fleet: &Fleet, command: &Command) -> bool {
    // A new workload has nothing to lose, unless it is a leader that others must keep away from.
    let can_disrupt = |Submission { object, .. }: &Submission| {
        let key = object.key();
        match fleet.object(key) {
            _ if object.pod().is_some_and(|pod| pod.node_name.is_some()) => false,
            Some(stored) => stored.object != *object || !key.kind.is_workload(),
            None => !key.kind.is_workload() || fleet.dependents().followers_of(&key.workload()).next().is_some(),
        }
    };
    // What the freed room is then given to is up to priorities and the queues' policies, as with a new pod.
    let is_more_than_room = |(key, _): &(ObjectKey, _)| !key.kind.runs_on_nodes();
    fleet.settings().guard.is_some()
        && !command.note.forced
        && match &command.action {
            Action::Apply(Changes { submissions, deletions, prune, .. }) => {
                prune.is_some() || deletions.iter().any(is_more_than_room) || submissions.iter().any(can_disrupt)
            }
            Action::Place(submission) => can_disrupt(submission),
            Action::Delete(deletions) => deletions.iter().any(is_more_than_room),
            Action::Retaint(..) | Action::Label(..) | Action::Reassign(..) => true,
            Action::Report(_)
            | Action::Forget(_)
            | Action::Release(..)
            | Action::Approve(..)
            | Action::ReportReady(..) => false,
        }
}

/// What the command would do beyond what would happen anyway, now and up to the last deadline that it sets.
pub(super) fn measure(view: &View<'_>, command: &Command) -> Result<Disruption, Refusal> {
    let fleet = without_backlog(view);
    let run = |commands, horizon| {
        let mut losses = Losses::default();
        let mut changes = 0;
        let observe = |delta: &Delta, time| {
            losses.add(delta, time);
            changes += 1;
            changes < MAX_CHANGES
        };
        let ended = simulate(fleet.clone(), view.now, commands, horizon, observe)?;
        if ended.fleet.settings().eviction_interval != fleet.settings().eviction_interval {
            losses.count_earlier_turns();
        }
        Ok::<_, Refusal>((losses, ended.time))
    };
    let (losses, ended) = run(slice::from_ref(command), Horizon::OwnDeadlines)?;
    let disruption = losses.beyond(&Losses::default());
    if disruption.moved.is_empty() {
        return Ok(disruption);
    }
    Ok(losses.beyond(&run(&[], Horizon::PastPacing(ended))?.0))
}

/// The stored guard judges, even a write that changes it.
pub(super) fn check(view: &View<'_>, Disruption { moved, emptied }: &Disruption) -> Result<(), Refusal> {
    let Some(Guard { max_disrupted_percent, max_emptied }) = view.fleet.settings().guard else { return Ok(()) };
    let placed = view.fleet.census().placed;
    let (named, limit) = if let Some(most) = max_emptied.filter(|most| emptied.len() > *most) {
        (emptied, format!("guard.maxEmptied is {most}"))
    } else if let Some(most) = max_disrupted_percent.filter(|most| moved.len() > 1 && moved.len() * 100 > most * placed)
    {
        (moved, format!("guard.maxDisruptedPercent is {most}"))
    } else {
        return Ok(());
    };
    let visible = named.iter().filter(|key| view.scope.allows(&key.namespace));
    let names: Vec<String> = visible.take(NAMES_IN_A_REFUSAL).map(ToString::to_string).collect();
    let examples = match (names.join(", "), named.len() - names.len()) {
        (names, _) if names.is_empty() => String::new(),
        (names, 0) => format!(" ({names})"),
        (names, more) => format!(" ({names} and {more} more)"),
    };
    Err(Refusal::too_disruptive(format!(
        "this would take a target from {} of {placed} placed workloads and leave {} with none{examples}, and {limit}; \
         use --force to do it anyway",
        moved.len(),
        emptied.len(),
    )))
}
