//! Kubernetes' way of dropping the tolerations that others make redundant.

use crate::{model::Toleration, proto::toleration::Operator};

/// The survivors, in their order and spelling.
pub fn merge(all: &[Toleration]) -> Vec<&Toleration> {
    let mut kept: Vec<&Toleration> = Vec::new();
    for (index, toleration) in all.iter().enumerate() {
        let mut later = all[index + 1..].iter().filter(|later| *later != toleration);
        if !kept.iter().any(|earlier| covers(earlier, toleration)) && !later.any(|later| covers(later, toleration)) {
            kept.push(toleration);
        }
    }
    kept
}

fn covers(a: &Toleration, b: &Toleration) -> bool {
    a == b
        || ((a.key.is_empty() || a.key == b.key)
            && (a.effect.is_none() || a.effect == b.effect)
            && a.seconds.is_none_or(|most| b.seconds.is_some_and(|seconds| seconds <= most))
            // Upstream asks that `b` spell out Equal, so an omitted operator covers Equal but not the reverse.
            && (a.operator == Operator::Exists || (a.value == b.value && b.operator == Operator::Equal)))
}
