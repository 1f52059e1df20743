//! A fleet read from files, for questions with no server.

use std::collections::BTreeMap;

use super::{page::abridge, parse::ParsedObjects};
use crate::{
    fleet::{Action, Batch, Changes, Command, Fleet, Note, Submission, import},
    model::{Kind, Refusal, Time},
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
        let ParsedObjects { submissions, mut warnings, skipped, .. } = ParsedObjects::read(vec![], files, "", false)?;
        warnings.extend(submissions.is_empty().then(|| "the fleet holds no object".to_owned()));
        let is_own_dump = submissions.iter().any(|it| it.object.key().kind == Kind::SavedDecision);
        let (fleet, more) = if is_own_dump { restore(submissions, now)? } else { import(&submissions, now)? };
        Ok(Self { fleet, warnings: abridge([warnings, more].concat()), skipped })
    }
}

/// Berth's own dump is applied as it would be to an empty store, so that it answers as its server did.
fn restore(submissions: Vec<Submission>, now: Time) -> Result<(Fleet, Vec<String>), Refusal> {
    let action = Action::Apply(Changes { submissions, ..Changes::default() });
    let mut batch = Batch::unhurried(Fleet::default(), now);
    let outcome = batch.simulate(&Command { action, note: Note::default() })?;
    Ok((batch.finish().0, outcome.warnings))
}
