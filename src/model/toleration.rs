//! Tolerations, and when they run out.

use super::{
    Effect, Name, Refusal, Taint, TargetKind, Time, Within, limits,
    refusal::{each, ensure, known},
    syntax::check_key,
};
use crate::proto::{self as pb, toleration::Operator};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Toleration {
    /// Empty matches every key.
    pub key: Name,
    /// As it was spelled: merging tells an omitted operator from `Equal`.
    pub operator: Operator,
    pub value: Name,
    pub effect: Option<Effect>,
    pub seconds: Option<i64>,
}

impl Toleration {
    pub fn parse(message: &pb::Toleration, kind: TargetKind) -> Result<Self, Refusal> {
        let pb::Toleration { key, operator, value, effect, toleration_seconds } = message;
        if !key.is_empty() {
            check_key(key).within("key")?;
        }
        let operator = known(*operator).within("operator")?;
        if operator == Operator::Exists {
            ensure(value.is_empty(), "operator", "Exists takes no value")?;
        } else {
            ensure(!key.is_empty(), "operator", "must be Exists when there is no key")?;
            kind.check_taint_value(value).within("value")?;
        }
        let effect = kind.parse_effect(*effect).within("effect")?;
        let may_count = kind == TargetKind::Cluster || effect == Some(Effect::NoExecute);
        ensure(
            toleration_seconds.is_none() || may_count,
            "effect",
            "must be NoExecute when there are tolerationSeconds",
        )?;
        Ok(Self { key: key.into(), operator, value: value.into(), effect, seconds: *toleration_seconds })
    }

    pub fn parse_all(messages: &[pb::Toleration], kind: TargetKind) -> Result<Vec<Self>, Refusal> {
        each(messages, limits::TOLERATIONS, |message| Self::parse(message, kind))
    }

    pub fn to_message(&self) -> pb::Toleration {
        pb::Toleration {
            key: self.key.to_string(),
            operator: self.operator.into(),
            value: self.value.to_string(),
            effect: self.effect.unwrap_or_default().into(),
            toleration_seconds: self.seconds,
        }
    }

    pub fn matches(&self, taint: &Taint) -> bool {
        self.effect.is_none_or(|effect| effect == taint.effect)
            && (self.key.is_empty() || self.key == taint.key)
            && (self.operator == Operator::Exists || self.value == taint.value)
    }

    /// When it stops tolerating a taint that it matches. Negative seconds count as zero, so that a planned taint does
    /// nothing before its time.
    pub fn runs_out(&self, taint: &Taint) -> Option<Time> {
        Some(taint.time_added.plus_seconds(self.seconds?.max(0))).filter(|time| *time <= Time::LAST)
    }
}
