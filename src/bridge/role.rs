//! What differs between placing clusters and scheduling pods. None of it does any I/O.

use std::collections::BTreeSet;

use super::{
    cache::{Cache, Change},
    resource::{Key, Resource},
    statement::Statement,
    write::Write,
};
use crate::proto as pb;

pub trait Role {
    /// As in its flag, its lease and its metrics.
    const NAME: &str;
    const WATCHES: &[Resource];
    const TARGETS: Resource;
    const WORKLOADS: Resource;
    /// Whether the guard judges what it mirrors.
    const IS_GUARDED: bool;

    fn new(scheduler_name: &str) -> Self;

    /// Adds to `affected` the other objects whose statements or next steps a change bears on.
    fn observe(&mut self, cache: &Cache, change: &Change, affected: &mut BTreeSet<Key>);

    /// What Berth is to have for an object, if anything.
    fn statement(&self, cache: &Cache, key: &Key) -> Option<Statement>;

    /// `None` if the cluster is as it should be. `now` is for the conditions that it writes.
    fn next_step(&mut self, cache: &Cache, key: &Key, answer: Answer<'_>, now: &str) -> Option<Step>;

    /// Where the incumbent has put a workload. `None` if it is not one to compare.
    fn incumbents_choice(&self, cache: &Cache, key: &Key) -> Option<Vec<String>>;
}

/// What Berth says of one workload.
#[derive(Clone, Copy, Default)]
pub struct Answer<'a> {
    /// `None` unless there is one, and it is for the workload as the cluster has it.
    pub decision: Option<&'a pb::Decision>,
    pub refusal: Option<&'a str>,
    /// No decision will come, since Berth has nothing of it.
    pub is_left_out: bool,
}

#[derive(Debug, PartialEq)]
pub enum Step {
    Write(Box<Write>),
    /// An unbound pod cannot have the node that Berth chose.
    ChooseAgain,
}

impl From<Write> for Step {
    fn from(write: Write) -> Self {
        Self::Write(write.into())
    }
}
