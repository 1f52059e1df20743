//! How long a workload's tolerations hold a taint off.

use crate::model::{Effect, Severity, Taint, Target, Time, Toleration};

/// The moment from which a taint counts against a workload, which may have passed.
#[derive(Debug, Clone, Copy)]
pub struct TaintDeadline<'a> {
    pub at: Time,
    pub taint: &'a Taint,
    /// Whether a toleration matches it at all.
    pub tolerated: bool,
}

impl<'a> TaintDeadline<'a> {
    /// `None` if the taint never counts against the workload.
    pub(super) fn of(taint: &'a Taint, tolerations: &[Toleration]) -> Option<Self> {
        let mut matching = tolerations.iter().filter(|toleration| toleration.matches(taint));
        let first = matching.next();
        let deadline = match first {
            None => taint.time_added,
            // In Kubernetes the first match decides. In OCM the one that lasts longest does.
            Some(first) if taint.effect == Effect::NoExecute => first.runs_out(taint)?,
            Some(first) => {
                matching.try_fold(first.runs_out(taint)?, |last, next| Some(last.max(next.runs_out(taint)?)))?
            }
        };
        taint.until.is_none_or(|until| deadline < until).then_some(Self {
            at: deadline,
            taint,
            tolerated: first.is_some(),
        })
    }

    pub fn is_due(&self, now: Time) -> bool {
        self.at <= now
    }
}

/// The target's taints of one severity that count against the workload, now or later.
pub fn deadlines<'a>(
    target: &'a Target,
    severity: Severity,
    tolerations: &[Toleration],
) -> impl Iterator<Item = TaintDeadline<'a>> {
    target.taints_that(severity).filter_map(|taint| TaintDeadline::of(taint, tolerations))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::proto::toleration::Operator;

    const NEVER: Option<i64> = None;

    fn at(seconds: i64) -> Time {
        Time::default().plus_seconds(seconds)
    }

    fn exists(key: &str, seconds: Option<i64>) -> Toleration {
        Toleration { key: key.into(), operator: Operator::Exists, value: "".into(), effect: None, seconds }
    }

    #[test]
    fn a_taint_added_at_100_counts_from_its_deadline() {
        use Effect::{NoExecute, NoSelect};
        let two = [exists("", Some(30)), exists("gpu", Some(60))];
        for (rule, effect, until, tolerations, deadline) in [
            ("with no toleration, at once", NoSelect, None, &[][..], Some(100)),
            ("another key is no toleration", NoSelect, None, &[exists("cpu", None)], Some(100)),
            ("no seconds means forever", NoSelect, None, &[exists("gpu", None)], NEVER),
            ("seconds count from time_added", NoSelect, None, &[exists("gpu", Some(30))], Some(130)),
            ("negative seconds do not reach back", NoSelect, None, &[exists("gpu", Some(-5))], Some(100)),
            ("the largest number is forever", NoSelect, None, &[exists("gpu", Some(i64::MAX))], NEVER),
            ("on a cluster the longest match counts", NoSelect, None, &two, Some(160)),
            ("on a node the first match counts", NoExecute, None, &two, Some(130)),
            ("a taint that ends first never counts", NoSelect, Some(160), &two, NEVER),
            ("a taint that ends later does", NoSelect, Some(161), &two, Some(160)),
        ] {
            let taint = Taint { time_added: at(100), until: until.map(at), ..Taint::timeless("gpu", effect) };
            assert_eq!(TaintDeadline::of(&taint, tolerations).map(|deadline| deadline.at), deadline.map(at), "{rule}");
        }
    }
}
