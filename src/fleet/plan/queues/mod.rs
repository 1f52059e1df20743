//! Admission by Kueue's rules. `docs/queues.md` states them.
//!
//! A queue that only has quota admits its pods one by one, and needs only `flavors`. Any other goes by cycles: the heads
//! of all the queues of a tree each `search` for flavors and victims, and then take turns in the `cycle`.

mod bounds;
mod cycle;
mod explain;
mod fair;
mod flavors;
mod holders;
mod line;
mod search;
mod turns;
mod victims;

pub use self::{
    cycle::{CycleWork, run},
    explain::waiting_message,
    flavors::{FlavorAssigner, Shortage},
    search::{find_free_place, has_quota_for},
};
use crate::fleet::state::Fleet;

pub fn goes_by_cycles(fleet: &Fleet, cluster_queue: &str) -> bool {
    let shape = &fleet.quota_tree().shape;
    shape.queue(cluster_queue).is_some_and(|id| {
        shape.members[id].needs_cycles || fleet.pending().of_cluster_queue(cluster_queue).any(|(_, it)| it.gangs > 0)
    })
}
