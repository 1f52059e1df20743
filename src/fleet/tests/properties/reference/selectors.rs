//! Label selectors, which also serve for claims and for a node's fields.

use crate::fleet::tests::properties::steps::{Labels, Name, Requirement};

pub fn matches(selector: &[Requirement], labels: &Labels) -> bool {
    selector.iter().all(|requirement| meets(requirement, labels))
}

/// Like [`matches`], but a requirement of a key that the labels lack does not count.
pub fn does_not_contradict(selector: &[Requirement], labels: &Labels) -> bool {
    selector.iter().all(|requirement| !labels.contains_key(key(requirement)) || meets(requirement, labels))
}

pub fn has_all(wanted: &Labels, labels: &Labels) -> bool {
    wanted.iter().all(|(key, value)| labels.get(key) == Some(value))
}

/// Whether no key has two different values.
pub fn agree(some: &Labels, others: &Labels) -> bool {
    some.iter().all(|(key, value)| others.get(key).is_none_or(|other| other == value))
}

fn meets(requirement: &Requirement, labels: &Labels) -> bool {
    let value = labels.get(key(requirement));
    let number = value.and_then(|value| value.parse::<i64>().ok());
    match requirement {
        Requirement::In(_, values) => value.is_some_and(|value| values.contains(value)),
        Requirement::NotIn(_, values) => value.is_none_or(|value| !values.contains(value)),
        Requirement::Exists(_) => value.is_some(),
        Requirement::DoesNotExist(_) => value.is_none(),
        Requirement::Gt(_, bound) => number.is_some_and(|number| number > *bound),
        Requirement::Lt(_, bound) => number.is_some_and(|number| number < *bound),
    }
}

fn key(requirement: &Requirement) -> Name {
    use Requirement::{DoesNotExist, Exists, Gt, In, Lt, NotIn};
    let (In(key, _) | NotIn(key, _) | Exists(key) | DoesNotExist(key) | Gt(key, _) | Lt(key, _)) = requirement;
    key
}
