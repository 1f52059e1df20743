//! The one object that tunes a fleet's answers.

use std::time::Duration;

use super::{
    CPU, MEMORY, Name, Refusal, Requirement, Selector, Stability, Test, Within, check_key, limits, refusal::ensure,
    refusal::known,
};
use crate::proto::settings::{self as pb, Evictions, Heartbeats, Queueing, Spec, fair_sharing, scoring};

#[derive(Debug, Clone)]
pub struct Settings {
    pub default_toleration_seconds: Option<i64>,
    pub manage_pods_without_queue_name: bool,
    pub managed_namespaces: Selector,
    pub managed_pods: Selector,
    pub grace: Duration,
    pub max_silent_percent: usize,
    /// The least time between two evictions.
    pub eviction_interval: Option<Duration>,
    /// How long a silent target must be heard before it loses its taint.
    pub recovery: Option<Duration>,
    /// For the placements that state none.
    pub stability: Stability,
    pub guard: Option<Guard>,
    /// Whether pods preempt on nodes. `None` leaves it to each pod.
    pub preempts: Option<bool>,
    /// How long a victim may stay.
    pub notice: Duration,
    pub scoring: Scoring,
    /// The preemption strategies, if fair sharing is on.
    pub fair_sharing: Option<Vec<fair_sharing::Strategy>>,
}

/// How kube-scheduler's NodeResourcesFit is configured.
#[derive(Debug, Clone, PartialEq)]
pub struct Scoring {
    /// `MostAllocated`.
    pub packs: bool,
    pub weights: Vec<(Name, i32)>,
}

impl Scoring {
    fn parse(pb::Scoring { strategy, resources }: &pb::Scoring) -> Result<Self, Refusal> {
        Refusal::past_limit(resources.len(), limits::RESOURCES).within("resources")?;
        let weight = |(name, weight): (&String, &i32)| {
            check_key(name).within("resources")?;
            ensure((1..=100).contains(weight), &format!("resources[{name}]"), "must be from 1 to 100")?;
            Ok((name.into(), *weight))
        };
        Ok(Self {
            packs: known::<scoring::Strategy>(*strategy).within("strategy")? == scoring::Strategy::MostAllocated,
            weights: match resources.is_empty() {
                true => Self::default().weights,
                false => resources.iter().map(weight).collect::<Result<_, Refusal>>()?,
            },
        })
    }
}

impl Default for Scoring {
    fn default() -> Self {
        Self { packs: false, weights: vec![(CPU.into(), 1), (MEMORY.into(), 1)] }
    }
}

fn parse_strategies(message: &pb::FairSharing) -> Result<Vec<fair_sharing::Strategy>, Refusal> {
    use fair_sharing::Strategy::{LessThanInitialShare as Initial, LessThanOrEqualToFinalShare as Final};
    let stated = message.preemption_strategies.iter().map(|number| known(*number)).collect::<Result<Vec<_>, _>>()?;
    match stated[..] {
        [] => Ok(vec![Final, Initial]),
        [Final] | [Initial] | [Final, Initial] => Ok(stated),
        _ => Err(Refusal::invalid("must be LessThanOrEqualToFinalShare, LessThanInitialShare, or both in that order")),
    }
}

/// What one write may do unless it is forced. It has at least one limit.
#[derive(Debug, Clone, Copy)]
pub struct Guard {
    pub max_disrupted_percent: Option<usize>,
    pub max_emptied: Option<usize>,
}

impl Guard {
    fn parse(pb::Guard { max_disrupted_percent, max_emptied }: pb::Guard) -> Result<Option<Self>, Refusal> {
        let percent = between(0, 100, max_disrupted_percent).within("maxDisruptedPercent")?;
        let emptied = between(0, i32::MAX.unsigned_abs(), max_emptied).within("maxEmptied")?;
        let [max_disrupted_percent, max_emptied] = [percent, emptied].map(|limit| limit.map(|limit| limit as usize));
        Ok(percent.or(emptied).map(|_| Self { max_disrupted_percent, max_emptied }))
    }
}

impl Settings {
    /// The label that every namespace has, whose value is its name.
    pub const NAMESPACE_LABEL: &str = "kubernetes.io/metadata.name";

    pub(super) fn parse(spec: &Spec) -> Result<Self, Refusal> {
        let Spec { default_toleration_seconds, queueing, heartbeats, evictions, guard, stability, preemption, scoring } =
            spec;
        let pb::Preemption { enabled, notice_seconds } = preemption.unwrap_or_default();
        let notice = between(0, 86_400, notice_seconds).within("preemption.noticeSeconds")?;
        let Queueing { manage_jobs_without_queue_name, namespace_selector, pod_selector, fair_sharing } =
            queueing.clone().unwrap_or_default();
        let Heartbeats { grace_seconds, max_silent_percent, recovery_seconds } = heartbeats.unwrap_or_default();
        let Evictions { max_per_minute } = evictions.unwrap_or_default();
        let defaults = Self::default();
        let namespaces = Selector::parse_optional(namespace_selector.as_ref()).within("queueing.namespaceSelector")?;
        let grace = between(1, 86_400, grace_seconds).within("heartbeats.graceSeconds")?;
        let percent = between(0, 100, max_silent_percent).within("heartbeats.maxSilentPercent")?;
        let recovery = between(0, 86_400, recovery_seconds).within("heartbeats.recoverySeconds")?;
        let rate = between(1, 1_000_000, max_per_minute).within("evictions.maxPerMinute")?;
        Ok(Self {
            default_toleration_seconds: *default_toleration_seconds,
            manage_pods_without_queue_name: manage_jobs_without_queue_name,
            managed_namespaces: namespaces.unwrap_or(defaults.managed_namespaces),
            managed_pods: Selector::parse_optional(pod_selector.as_ref())
                .within("queueing.podSelector")?
                .unwrap_or_default(),
            grace: grace.map_or(defaults.grace, |seconds| Duration::from_secs(seconds.into())),
            max_silent_percent: percent.map_or(defaults.max_silent_percent, |percent| percent as usize),
            eviction_interval: rate.map(|rate| Duration::from_micros(60_000_000_u64.div_ceil(rate.into()))),
            recovery: recovery.filter(|seconds| *seconds > 0).map(|seconds| Duration::from_secs(seconds.into())),
            stability: known(*stability).within("stability")?,
            guard: Guard::parse(guard.unwrap_or_default()).within("guard")?,
            preempts: enabled,
            notice: Duration::from_secs(notice.unwrap_or(0).into()),
            scoring: scoring.as_ref().map(Scoring::parse).transpose().within("scoring")?.unwrap_or_default(),
            fair_sharing: fair_sharing
                .as_ref()
                .map(parse_strategies)
                .transpose()
                .within("queueing.fairSharing.preemptionStrategies")?,
        })
    }

    /// Whether it states anything that the first release would ignore.
    pub(super) fn needs_second_format(&self) -> bool {
        self.recovery.is_some()
            || self.stability == Stability::Sticky
            || self.guard.is_some()
            || self.preempts == Some(true)
            || self.scoring != Scoring::default()
    }
}

impl Default for Settings {
    fn default() -> Self {
        let test = Test::NotIn(vec!["kube-system".into(), "kueue-system".into()]);
        Self {
            default_toleration_seconds: None,
            manage_pods_without_queue_name: false,
            managed_namespaces: Selector(vec![Requirement { key: Self::NAMESPACE_LABEL.into(), test }]),
            managed_pods: Selector::default(),
            grace: Duration::from_secs(40),
            max_silent_percent: 55,
            eviction_interval: None,
            recovery: None,
            stability: Stability::Unspecified,
            guard: None,
            preempts: None,
            notice: Duration::ZERO,
            scoring: Scoring::default(),
            fair_sharing: None,
        }
    }
}

fn between(least: u32, most: u32, stated: Option<i32>) -> Result<Option<u32>, Refusal> {
    let check = |number| u32::try_from(number).ok().filter(|number| (least..=most).contains(number));
    stated
        .map(|number| check(number).ok_or_else(|| Refusal::invalid(format!("must be from {least} to {most}"))))
        .transpose()
}
