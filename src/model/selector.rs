//! Label selectors, and the requirements that they are made of.

use std::{collections::BTreeMap, fmt};

use super::{
    Labels, Lookup, Name, Refusal, Within, limits,
    refusal::{each, ensure, known},
    syntax::{check_key, check_value},
};
use crate::{
    proto::{self as pb, requirement::Operator},
    text::quoted,
};

/// Matches the labels that meet every requirement, so an empty one matches all.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Selector(pub Vec<Requirement>);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Requirement {
    pub key: Name,
    pub test: Test,
}

/// Values are sorted.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Test {
    In(Vec<Name>),
    NotIn(Vec<Name>),
    Exists,
    DoesNotExist,
    Above(i64),
    Below(i64),
}

impl Selector {
    pub fn parse(message: &pb::LabelSelector) -> Result<Self, Refusal> {
        let pb::LabelSelector { match_labels, match_expressions } = message;
        let mut selector = Self::of_labels(match_labels).within("matchLabels")?;
        selector.0.extend(Self::of_expressions(match_expressions).within("matchExpressions")?.0);
        Ok(selector)
    }

    pub fn parse_optional(message: Option<&pb::LabelSelector>) -> Result<Option<Self>, Refusal> {
        message.map(Self::parse).transpose()
    }

    pub fn of_labels(labels: &BTreeMap<String, String>) -> Result<Self, Refusal> {
        Labels::check(labels)?;
        Ok(Self(labels.iter().map(|(key, value)| Requirement::equals(key, value)).collect()))
    }

    pub(super) fn of_expressions(expressions: &[pb::Requirement]) -> Result<Self, Refusal> {
        let parse = |message| {
            let requirement = Requirement::parse(message, check_value)?;
            let compares = matches!(requirement.test, Test::Above(_) | Test::Below(_));
            ensure(
                !compares,
                "operator",
                "must be In, NotIn, Exists or DoesNotExist; Gt and Lt are for node affinity",
            )?;
            Ok(requirement)
        };
        each(expressions, limits::TERMS, parse).map(Self)
    }

    pub fn matches(&self, labels: &impl Lookup) -> bool {
        self.unmet(labels).next().is_none()
    }

    pub fn unmet<'a>(&'a self, labels: &'a impl Lookup) -> impl Iterator<Item = &'a Requirement> {
        self.0.iter().filter(|requirement| !requirement.accepts(labels.value(&requirement.key)))
    }
}

/// As kubectl writes it.
impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Requirement::to_string).collect::<Vec<_>>().join(","))
    }
}

impl Requirement {
    pub fn exists(key: &str) -> Self {
        Self { key: key.into(), test: Test::Exists }
    }

    pub fn equals(key: &str, value: &str) -> Self {
        Self { key: key.into(), test: Test::In(vec![value.into()]) }
    }

    pub(super) fn parse(message: &pb::Requirement, check: fn(&str) -> Result<(), Refusal>) -> Result<Self, Refusal> {
        let pb::Requirement { key, operator, values } = message;
        check_key(key).within("key")?;
        let operator: Operator = known(*operator).within("operator")?;
        let must = |holds, count| ensure(holds, "values", format!("{} takes {count}", operator.as_str_name()));
        let set = || {
            must(!values.is_empty(), "at least one value")?;
            let mut set =
                each(values, limits::VALUES, |value| check(value).map(|()| Name::from(value))).within("values")?;
            set.sort();
            Ok::<_, Refusal>(set)
        };
        let bound = || {
            must(values.len() == 1, "one value")?;
            let text = &set()?[0];
            text.parse()
                .map_err(|_| Refusal::invalid(format!("{} is not a whole number", quoted(text))).within("values[0]"))
        };
        let test = match operator {
            Operator::Unspecified => return Err(Refusal::required().within("operator")),
            Operator::In => Test::In(set()?),
            Operator::NotIn => Test::NotIn(set()?),
            Operator::Exists => must(values.is_empty(), "no value").map(|()| Test::Exists)?,
            Operator::DoesNotExist => must(values.is_empty(), "no value").map(|()| Test::DoesNotExist)?,
            Operator::Gt => Test::Above(bound()?),
            Operator::Lt => Test::Below(bound()?),
        };
        Ok(Self { key: key.into(), test })
    }

    pub fn accepts(&self, value: Option<&str>) -> bool {
        let among =
            |set: &[Name]| value.is_some_and(|value| set.binary_search_by(|other| other.as_str().cmp(value)).is_ok());
        let number = || value.and_then(|value| value.parse::<i64>().ok());
        match &self.test {
            Test::In(set) => among(set),
            Test::NotIn(set) => !among(set),
            Test::Exists => value.is_some(),
            Test::DoesNotExist => value.is_none(),
            Test::Above(bound) => number().is_some_and(|number| number > *bound),
            Test::Below(bound) => number().is_some_and(|number| number < *bound),
        }
    }
}

/// As kubectl writes it, but with a long list cut short.
impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 6;
        let list = |set: &[Name]| match set.split_at_checked(SHOWN) {
            Some((shown, rest)) if !rest.is_empty() => format!("{} and {} more", shown.join(","), rest.len()),
            _ => set.join(","),
        };
        let key = &self.key;
        match &self.test {
            Test::In(set) if set.len() == 1 => write!(f, "{key}={}", list(set)),
            Test::NotIn(set) if set.len() == 1 => write!(f, "{key}!={}", list(set)),
            Test::In(set) => write!(f, "{key} in ({})", list(set)),
            Test::NotIn(set) => write!(f, "{key} notin ({})", list(set)),
            Test::Exists => write!(f, "{key}"),
            Test::DoesNotExist => write!(f, "!{key}"),
            Test::Above(bound) => write!(f, "{key}>{bound}"),
            Test::Below(bound) => write!(f, "{key}<{bound}"),
        }
    }
}
