//! Keys with values: labels, and a cluster's claims.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    Name, Refusal, limits,
    syntax::{check_key, check_value},
};

/// Anything that a selector can read.
pub trait Lookup {
    fn value(&self, key: &str) -> Option<&str>;
}

/// Sorted by key.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Labels(Arc<[(Name, Name)]>);

impl Labels {
    pub fn parse(labels: &BTreeMap<String, String>) -> Result<Self, Refusal> {
        Self::check(labels)?;
        Ok(Self(labels.iter().map(|(key, value)| (key.into(), value.into())).collect()))
    }

    pub fn check(labels: &BTreeMap<String, String>) -> Result<(), Refusal> {
        Refusal::past_limit(labels.len(), limits::LABELS)?;
        labels.iter().try_for_each(|(key, value)| {
            check_key(key)?;
            check_value(value).map_err(|refusal| refusal.within(format_args!("[{key}]")))
        })
    }

    pub fn get(&self, key: &str) -> Option<&Name> {
        let index = self.0.binary_search_by(|(other, _)| other.as_str().cmp(key)).ok()?;
        Some(&self.0[index].1)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &(Name, Name)> {
        self.0.iter()
    }

    pub fn to_map(&self) -> BTreeMap<String, String> {
        self.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
    }
}

/// Of two values for one key, the later stands.
impl FromIterator<(Name, Name)> for Labels {
    fn from_iter<I: IntoIterator<Item = (Name, Name)>>(pairs: I) -> Self {
        Self(BTreeMap::from_iter(pairs).into_iter().collect())
    }
}

impl Lookup for Labels {
    fn value(&self, key: &str) -> Option<&str> {
        self.get(key).map(Name::as_str)
    }
}

impl Lookup for BTreeMap<String, String> {
    fn value(&self, key: &str) -> Option<&str> {
        self.get(key).map(String::as_str)
    }
}
