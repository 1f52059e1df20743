//! A fleet read from files, for questions with no server.

use std::collections::BTreeMap;

use super::{page::abridge, parse::ParsedObjects};
use crate::{
    fleet::{Fleet, import},
    model::{Refusal, Time},
    proto as pb,
};

pub struct Snapshot {
    pub fleet: Fleet,
    pub warnings: Vec<String>,
    /// Documents that are not Berth's, counted by kind.
    pub skipped: BTreeMap<String, u32>,
}

impl Snapshot {
    pub fn read(files: &[pb::File], now: Time) -> Result<Self, Refusal> {
        let ParsedObjects { submissions, mut warnings, skipped } = ParsedObjects::read(vec![], files, "")?;
        warnings.extend(submissions.is_empty().then(|| "the fleet holds no object".to_owned()));
        let (fleet, more) = import(&submissions, now)?;
        Ok(Self { fleet, warnings: abridge([warnings, more].concat()), skipped })
    }
}
