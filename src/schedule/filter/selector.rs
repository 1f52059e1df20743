//! What the filters that match labels or claims share.

use crate::{
    model::{Labels, Lookup, Name, Requirement, Selector},
    proto::rejection::Rule,
    schedule::Rejection,
};

pub(super) fn reasons<'a>(
    rule: Rule,
    selector: &'a Selector,
    labels: &'a Labels,
) -> impl Iterator<Item = Rejection<'a>> {
    let reason = move |requirement: &'a Requirement| Rejection::Unmet {
        rule,
        requirement,
        found: labels.value(&requirement.key),
    };
    selector.unmet(labels).map(reason)
}

pub(super) fn keys(selector: &Selector) -> impl Iterator<Item = Name> {
    selector.0.iter().map(|requirement| requirement.key.clone())
}
