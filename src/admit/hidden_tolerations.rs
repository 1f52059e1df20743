//! Of a pod's tolerations that match a `NoExecute` taint only the first counts, which surprises people.

use crate::{
    model::{Effect, Refusal, TargetKind, Toleration, Within},
    proto::{pod::Spec, toleration::Operator},
};

/// A warning for each toleration that an earlier one overrules with other seconds.
pub fn find(spec: &Spec) -> Result<Vec<String>, Refusal> {
    let tolerations = Toleration::parse_all(&spec.tolerations, TargetKind::Node).within("tolerations")?;
    let warning = |(index, later): (usize, &Toleration)| {
        let (first, earlier) = tolerations[..index].iter().enumerate().find(|(_, earlier)| hides(earlier, later))?;
        (earlier.seconds != later.seconds).then(|| {
            format!(
                "spec.tolerations[{index}] is hidden by spec.tolerations[{first}]: \
                 only the first toleration that matches a NoExecute taint decides when the pod is evicted"
            )
        })
    };
    Ok(tolerations.iter().enumerate().filter_map(warning).collect())
}

/// Whether `earlier` matches every `NoExecute` taint that `later` does.
fn hides(earlier: &Toleration, later: &Toleration) -> bool {
    let bears_on_eviction =
        |toleration: &Toleration| toleration.effect.is_none_or(|effect| effect == Effect::NoExecute);
    bears_on_eviction(earlier)
        && bears_on_eviction(later)
        && (earlier.key.is_empty() || earlier.key == later.key)
        && (earlier.operator == Operator::Exists
            || (later.operator != Operator::Exists && earlier.value == later.value))
}
