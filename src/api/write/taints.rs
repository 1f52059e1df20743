//! `AddTaint` and `RemoveTaint`.

use std::collections::BTreeSet;

use super::{Options, Simulation, Write};
use crate::{
    api::{Caller, page::abridge},
    fleet::{Action, Outcome, Selection, Written},
    model::{Kind, Name, Refusal, Source, Taint, TargetKind, Within, check_key, check_subdomain, limits},
    proto::{self as pb, taint::Origin},
};

pub fn add_taint(request: pb::AddTaintRequest, caller: &Caller) -> Result<Write<pb::AddTaintResponse>, Refusal> {
    let pb::AddTaintRequest { kind, names, selector, taint, reason, dry_run, force } = request;
    let (kind, selection) = select(kind, &names, &selector)?;
    let taint = taint.ok_or_else(Refusal::required).and_then(|taint| Taint::parse(&taint, kind)).within("taint")?;
    let taint = Taint { origin: Origin { source: Source::Operator.into(), ..Origin::default() }, ..taint };
    Write::new(
        Action::AddTaint(selection, taint),
        Options { reason, dry_run, force },
        caller,
        move |outcome, simulation: Simulation| {
            let Report { changed, unchanged, omitted, warnings, revision, disruption } =
                Report::new(kind, outcome, &simulation);
            pb::AddTaintResponse {
                changed,
                unchanged,
                omitted,
                warnings,
                forecast: simulation.forecast,
                revision,
                disruption,
            }
        },
    )
}

pub fn remove_taint(
    request: pb::RemoveTaintRequest,
    caller: &Caller,
) -> Result<Write<pb::RemoveTaintResponse>, Refusal> {
    let pb::RemoveTaintRequest { kind, names, selector, key, effect, reason, dry_run, force } = request;
    let (kind, selection) = select(kind, &names, &selector)?;
    check_key(&key).within("key")?;
    let action = Action::RemoveTaint(selection, key.into(), kind.parse_effect(effect).within("effect")?);
    Write::new(action, Options { reason, dry_run, force }, caller, move |outcome, simulation: Simulation| {
        let Report { changed, unchanged, omitted, warnings, revision, disruption } =
            Report::new(kind, outcome, &simulation);
        pb::RemoveTaintResponse {
            changed,
            unchanged,
            omitted,
            warnings,
            forecast: simulation.forecast,
            revision,
            disruption,
        }
    })
}

fn select(kind: i32, names: &[String], selector: &str) -> Result<(TargetKind, Selection), Refusal> {
    let kind = Kind::parse(kind).ok().and_then(TargetKind::of);
    let kind = kind.ok_or_else(|| Refusal::invalid("must be ManagedCluster or Node").within("kind"))?;
    // A blank selector would match every target, which nobody should do by leaving something out.
    if names.is_empty() == selector.trim().is_empty() {
        return Err(Refusal::invalid("give either names or a selector").within("names"));
    }
    if names.is_empty() {
        return Ok((kind, Selection::Matching(kind, selector.parse().within("selector")?)));
    }
    Refusal::past_limit(names.len(), limits::OBJECTS_PER_WRITE).within("names")?;
    let names = names.iter().map(|name| check_subdomain(name).map(|()| Name::from(name)));
    let distinct = names.collect::<Result<BTreeSet<_>, _>>().within("names")?;
    Ok((kind, Selection::Named(kind, distinct.into_iter().collect())))
}

/// What the answers of both calls say.
struct Report {
    changed: Vec<String>,
    unchanged: Vec<String>,
    /// How many more names there are than fit the answer.
    omitted: u32,
    warnings: Vec<String>,
    revision: u64,
    disruption: Option<pb::Disruption>,
}

impl Report {
    fn new(kind: TargetKind, outcome: Outcome, simulation: &Simulation) -> Self {
        let Outcome { written, mut warnings, revision, disruption, .. } = outcome;
        // A name that does not exist is refused, so only a selector can come to nothing.
        if written.is_empty() {
            warnings.push(format!("no {kind} matches the selector"));
        }
        let mut size_limit = simulation.size_limit();
        let mut names = |is_listed: fn(Written) -> bool| {
            let listed = written.iter().filter(|(_, written, _)| is_listed(*written));
            size_limit.fill(listed.map(|(key, ..)| key.name.to_string()))
        };
        let changed = names(|written| written != Written::Unchanged);
        let unchanged = names(|written| written == Written::Unchanged);
        let omitted = (written.len() - changed.len() - unchanged.len()) as u32;
        Self {
            changed,
            unchanged,
            omitted,
            warnings: abridge(warnings),
            revision: revision.0,
            disruption: Some(disruption),
        }
    }
}
