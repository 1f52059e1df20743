//! Kubernetes' NodeResourcesBalancedAllocation: highest where cpu and memory would be equally full.

use super::{Field, float};
use crate::{
    model::Requests,
    schedule::{Context, index::Gauge},
};

pub fn score(context: &Context<'_>, requests: &Requests, field: &Field<'_>) -> Vec<i32> {
    let share = Gauge::share(requests);
    context.targets.gauges.gather(field.slots, |Gauge { room, load, .. }| {
        if room[0] == 0 || room[1] == 0 {
            return 100;
        }
        let fullness =
            |resource: usize| float((load[resource] + share[resource]).min(room[resource])) / float(room[resource]);
        // In floats and in this order, as upstream: exact arithmetic sometimes gives one more.
        ((1.0 - (fullness(0) - fullness(1)).abs() / 2.0) * 100.0) as i32
    })
}
