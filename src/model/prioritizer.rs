//! The scorers that a placement asks for.

use super::{
    Name, Refusal, Within, check_subdomain, check_text, limits,
    refusal::{each, ensure, known},
};
use crate::proto::{
    self as pb,
    prioritizer_policy::{Configuration, Mode},
    score_coordinate::{AddOnScore, Prioritizer as BuiltIn, Type},
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Prioritizer {
    Balance,
    Steady,
    Allocatable(ScoredResource),
    TaintToleration,
    AddOn { resource: Name, score: Name },
}

/// The resources that OCM ranks clusters by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ScoredResource {
    Cpu,
    Memory,
}

impl ScoredResource {
    pub const ALL: [Self; 2] = [Self::Cpu, Self::Memory];
}

impl Prioritizer {
    pub(super) fn parse_policy(policy: Option<&pb::PrioritizerPolicy>) -> Result<Vec<(Self, i32)>, Refusal> {
        let (mode, configurations) = policy.map_or((0, &[][..]), |policy| (policy.mode, &policy.configurations));
        let mut weights = match known(mode).within("mode")? {
            Mode::Unspecified | Mode::Additive => {
                vec![(Self::Balance, 1), (Self::Steady, 1), (Self::TaintToleration, 3)]
            }
            Mode::Exact => vec![],
        };
        for (prioritizer, weight) in
            each(configurations, limits::TERMS, Self::parse_weighted).within("configurations")?
        {
            // A built-in's weight replaces an earlier one, but a repeated add-on counts twice.
            let is_built_in = !matches!(prioritizer, Self::AddOn { .. });
            match weights.iter_mut().find(|(earlier, _)| is_built_in && *earlier == prioritizer) {
                Some(earlier) => earlier.1 = weight,
                None => weights.push((prioritizer, weight)),
            }
        }
        weights.retain(|(_, weight)| *weight != 0);
        Ok(weights)
    }

    fn parse_weighted(Configuration { score_coordinate, weight }: &Configuration) -> Result<(Self, i32), Refusal> {
        let weight = weight.unwrap_or(1);
        ensure((-10..=10).contains(&weight), "weight", "must be from -10 to 10")?;
        let coordinate = score_coordinate.as_ref().ok_or_else(Refusal::required);
        Ok((coordinate.and_then(Self::parse).within("scoreCoordinate")?, weight))
    }

    fn parse(pb::ScoreCoordinate { r#type, built_in, add_on }: &pb::ScoreCoordinate) -> Result<Self, Refusal> {
        if known::<Type>(*r#type).within("type")? == Type::AddOn {
            let AddOnScore { resource_name, score_name } =
                add_on.as_ref().ok_or_else(Refusal::required).within("addOn")?;
            check_subdomain(resource_name).within("addOn.resourceName")?;
            ensure(!score_name.is_empty(), "addOn.scoreName", "is required")?;
            check_text(score_name).within("addOn.scoreName")?;
            return Ok(Self::AddOn { resource: resource_name.into(), score: score_name.into() });
        }
        match known(*built_in).within("builtIn")? {
            BuiltIn::Unspecified => Err(Refusal::invalid("is required unless type is AddOn").within("builtIn")),
            BuiltIn::Balance => Ok(Self::Balance),
            BuiltIn::Steady => Ok(Self::Steady),
            BuiltIn::ResourceAllocatableCpu => Ok(Self::Allocatable(ScoredResource::Cpu)),
            BuiltIn::ResourceAllocatableMemory => Ok(Self::Allocatable(ScoredResource::Memory)),
            BuiltIn::TaintToleration => Ok(Self::TaintToleration),
        }
    }
}
