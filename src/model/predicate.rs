//! A test of one cluster, by its labels, its claims and CEL.

use super::{Refusal, Selector, Within, cel, limits, refusal::each};
use crate::proto as pb;

/// Every part must hold.
#[derive(Debug, Default)]
pub struct Predicate {
    pub labels: Selector,
    pub claims: Selector,
    pub programs: Vec<cel::Program>,
}

impl Predicate {
    pub(super) fn parse(message: Option<&pb::ClusterSelector>) -> Result<Self, Refusal> {
        let Some(pb::ClusterSelector { label_selector, claim_selector, cel_selector }) = message else {
            return Ok(Self::default());
        };
        let claims = claim_selector.as_ref().map_or(&[][..], |selector| &selector.match_expressions);
        let sources = cel_selector.as_ref().map_or(&[][..], |selector| &selector.cel_expressions);
        let programs = each(sources, limits::CEL_EXPRESSIONS, |source| Ok(cel::Program::compile(source)?));
        Ok(Self {
            labels: Selector::parse_optional(label_selector.as_ref()).within("labelSelector")?.unwrap_or_default(),
            claims: Selector::of_expressions(claims).within("claimSelector.matchExpressions")?,
            programs: programs.within("celSelector.celExpressions")?,
        })
    }
}
