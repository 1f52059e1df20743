//! Which parts of `managedCluster` an expression reads, so that a change to another part need not run it again.

use std::collections::BTreeSet;

use super::expression::Expression;
use super::library::SCORES;
use super::value::Value;

/// A part of `managedCluster`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Field {
    Labels,
    Annotations,
    OtherMetadata,
    Taints,
    OtherSpec,
    Claims,
    Capacity,
    Allocatable,
    Version,
    Conditions,
}

/// The members of `managedCluster` that can differ between clusters.
pub const SECTIONS: [&str; 3] = ["metadata", "spec", "status"];

impl Field {
    /// The fields that hold anything at or under a path such as `["status", "version"]`.
    pub(super) fn under(path: &[&str]) -> &'static [Self] {
        use Field::*;
        match path {
            [] => &[
                Labels,
                Annotations,
                OtherMetadata,
                Taints,
                OtherSpec,
                Claims,
                Capacity,
                Allocatable,
                Version,
                Conditions,
            ],
            ["metadata"] => &[Labels, Annotations, OtherMetadata],
            ["metadata", "labels", ..] => &[Labels],
            ["metadata", "annotations", ..] => &[Annotations],
            ["metadata", ..] => &[OtherMetadata],
            ["spec"] => &[Taints, OtherSpec],
            ["spec", "taints", ..] => &[Taints],
            ["spec", ..] => &[OtherSpec],
            ["status", "clusterClaims", ..] => &[Claims],
            ["status", "capacity", ..] => &[Capacity],
            ["status", "allocatable", ..] => &[Allocatable],
            ["status", "version", ..] => &[Version],
            ["status", "conditions", ..] => &[Conditions],
            ["status", ..] => &[Claims, Capacity, Allocatable, Version, Conditions],
            // `apiVersion` and `kind` are the same for every cluster, and there is nothing else.
            _ => &[],
        }
    }
}

/// The fields on which the expression's result may depend, in order.
///
/// Every use of `managedCluster` is followed for as long as it is a chain of literal keys, and all that lies under the
/// end of the chain counts as read. So a computed key, or the cluster bound to a macro's variable, errs towards more.
pub fn read_by(root: &Expression) -> Vec<Field> {
    let mut fields = BTreeSet::new();
    let mut pending = vec![root];
    while let Some(expression) = pending.pop() {
        if let Some(path) = literal_path(expression) {
            fields.extend(Field::under(&path));
        } else if let Expression::Call(function, arguments) = expression
            && function.name == SCORES
            && let [Expression::Variable(0), name] = arguments.as_slice()
        {
            // The receiver only says whose scores are meant.
            pending.push(name);
        } else {
            pending.extend(expression.children());
        }
    }
    fields.into_iter().collect()
}

/// The keys of a chain such as `managedCluster.status["version"]`.
fn literal_path(expression: &Expression) -> Option<Vec<&str>> {
    match expression {
        Expression::Variable(0) => Some(Vec::new()),
        Expression::Member { container, key, access: _ } => {
            let Expression::Literal(Value::String(key)) = &**key else { return None };
            let mut path = literal_path(container)?;
            path.push(key);
            Some(path)
        }
        _ => None,
    }
}
