//! Taints, and what their six effects come down to.

use std::fmt;

use super::{
    Name, Refusal, TargetKind, Time, Within, check_text, limits,
    refusal::{each, ensure, known},
    syntax::{check_key, check_value},
};
pub use crate::proto::taint::{Effect, origin::Source};
use crate::{
    proto as pb,
    text::{nearest, quoted},
};

#[derive(Debug, Clone, PartialEq)]
pub struct Taint {
    pub key: Name,
    pub value: Name,
    pub effect: Effect,
    /// A write stamps this before it stores a taint.
    pub time_added: Time,
    pub until: Option<Time>,
    pub origin: pb::taint::Origin,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Severity {
    /// Evicts, at once or when the toleration runs out.
    Evicts,
    /// Bars new work and keeps what is there.
    Bars,
    /// Lowers the score.
    Discourages,
}

impl TargetKind {
    /// In the order of [`Severity`].
    fn effects(self) -> [Effect; 3] {
        match self {
            Self::Cluster => [Effect::NoSelect, Effect::NoSelectIfNew, Effect::PreferNoSelect],
            Self::Node => [Effect::NoExecute, Effect::NoSchedule, Effect::PreferNoSchedule],
        }
    }

    /// `None` if it is unset.
    pub fn parse_effect(self, number: i32) -> Result<Option<Effect>, Refusal> {
        match known(number)? {
            Effect::Unspecified => Ok(None),
            effect if self.effects().contains(&effect) => Ok(Some(effect)),
            effect => {
                let [a, b, c] = self.effects().map(|effect| effect.as_str_name());
                Err(Refusal::invalid(format!(
                    "{} is no effect for a {self}: use {a}, {b} or {c}",
                    effect.as_str_name()
                )))
            }
        }
    }

    /// OCM lets a value be any text.
    pub(super) fn check_taint_value(self, value: &str) -> Result<(), Refusal> {
        match self {
            Self::Cluster => check_text(value),
            Self::Node => check_value(value),
        }
    }
}

impl Taint {
    /// A taint that has always been there.
    pub fn timeless(key: &str, effect: Effect) -> Self {
        let origin = pb::taint::Origin::default();
        Self { key: key.into(), value: Name::default(), effect, time_added: Time::FIRST, until: None, origin }
    }

    /// Upstream's taint for a target that has fallen silent.
    pub fn for_silence(kind: TargetKind, time_added: Time) -> Self {
        let (key, effect) = match kind {
            TargetKind::Cluster => ("cluster.open-cluster-management.io/unreachable", Effect::NoSelect),
            TargetKind::Node => ("node.kubernetes.io/unreachable", Effect::NoExecute),
        };
        let origin = pb::taint::Origin { source: Source::Heartbeat.into(), ..Default::default() };
        Self { time_added, origin, ..Self::timeless(key, effect) }
    }

    pub fn parse(message: &pb::Taint, kind: TargetKind) -> Result<Self, Refusal> {
        let pb::Taint { key, value, effect, time_added, until, origin } = message;
        check_key(key).within("key")?;
        kind.check_taint_value(value).within("value")?;
        let effect =
            kind.parse_effect(*effect).and_then(|effect| effect.ok_or_else(Refusal::required)).within("effect")?;
        let time_added = Time::parse_optional(time_added.as_ref()).within("timeAdded")?.unwrap_or(Time::FIRST);
        let until = Time::parse_optional(until.as_ref()).within("until")?;
        ensure(until.is_none_or(|until| until > time_added), "until", "must be after the taint's timeAdded")?;
        let origin = origin.clone().unwrap_or_default();
        known::<Source>(origin.source).within("origin.source")?;
        check_text(&origin.reason).within("origin.reason")?;
        Ok(Self { key: key.into(), value: value.into(), effect, time_added, until, origin })
    }

    pub(super) fn parse_all(messages: &[pb::Taint], kind: TargetKind) -> Result<Vec<Self>, Refusal> {
        // There is always room for the taint of silence.
        let silent = messages.iter().flat_map(|taint| &taint.origin).any(|origin| origin.source() == Source::Heartbeat);
        let taints = each(messages, limits::TAINTS + usize::from(silent), |message| Self::parse(message, kind))?;
        let repeats =
            |index: &usize| taints[..*index].iter().any(|earlier| earlier.same_key_and_effect(&taints[*index]));
        match (0..taints.len()).find(repeats) {
            Some(index) if kind == TargetKind::Node => {
                Err(Refusal::invalid("repeats the key and effect of an earlier taint")
                    .within(format_args!("[{index}]")))
            }
            Some(_) | None => Ok(taints),
        }
    }

    pub fn to_message(&self) -> pb::Taint {
        pb::Taint {
            key: self.key.to_string(),
            value: self.value.to_string(),
            effect: self.effect.into(),
            time_added: self.is_stamped().then(|| self.time_added.to_message()),
            until: self.until.map(Time::to_message),
            origin: Some(self.origin.clone()).filter(|origin| *origin != pb::taint::Origin::default()),
        }
    }

    pub fn is_stamped(&self) -> bool {
        self.time_added != Time::FIRST
    }

    pub fn severity(&self) -> Severity {
        match self.effect {
            Effect::NoSelect | Effect::NoExecute => Severity::Evicts,
            Effect::NoSelectIfNew | Effect::NoSchedule => Severity::Bars,
            Effect::PreferNoSelect | Effect::PreferNoSchedule | Effect::Unspecified => Severity::Discourages,
        }
    }

    /// Whether setting one of the two replaces the other.
    pub fn same_key_and_effect(&self, other: &Self) -> bool {
        self.key == other.key && self.effect == other.effect
    }

    /// Whether the two are statements of one taint.
    pub fn same_taint(&self, other: &Self) -> bool {
        self.same_key_and_effect(other) && self.value == other.value
    }

    pub fn is_for_silence(&self) -> bool {
        self.origin.source() == Source::Heartbeat
    }
}

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(f, "{}{equals}{}:{}", self.key, self.value, self.effect.as_str_name())
    }
}

/// Reads `key=value:Effect` or `key:Effect`.
pub fn parse_taint_text(text: &str) -> Result<pb::Taint, Refusal> {
    let (pair, effect) = text
        .rsplit_once(':')
        .ok_or_else(|| Refusal::invalid(format!("{} has no effect: write key=value:Effect", quoted(text))))?;
    let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
    check_key(key).within("key")?;
    let names = TargetKind::ALL.map(TargetKind::effects).concat().iter().map(Effect::as_str_name).collect::<Vec<_>>();
    let effect = Effect::from_str_name(effect).filter(|effect| *effect != Effect::Unspecified).ok_or_else(|| {
        let hint = match nearest(effect, names.iter().copied()) {
            Some(near) => format!("did you mean {near}?"),
            None => format!("use one of {}", names.join(", ")),
        };
        Refusal::invalid(format!("{} is no effect; {hint}", quoted(effect))).within("effect")
    })?;
    Ok(pb::Taint { key: key.into(), value: value.into(), effect: effect.into(), ..Default::default() })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn a_node_effect_on_a_cluster_is_refused_with_the_right_ones() {
        let refusal = Taint::parse(&parse_taint_text("gpu:NoSchedule").unwrap(), TargetKind::Cluster).unwrap_err();
        let expected =
            "Invalid: effect: NoSchedule is no effect for a cluster: use NoSelect, NoSelectIfNew or PreferNoSelect";
        assert_eq!(refusal.to_string(), expected);
    }

    proptest! {
        #![proptest_config(seeded(2000))]

        #[test]
        fn any_text_is_refused_or_reads_back_the_same(text in "[a-b/=:é -]{0,6}:?(NoSelect|noselect|NoSelectIfNew)?") {
            if let Ok(message) = parse_taint_text(&text) {
                let taint = Taint::parse(&message, TargetKind::Cluster).unwrap();
                prop_assert_eq!(parse_taint_text(&taint.to_string()), Ok(message));
            }
        }
    }
}
