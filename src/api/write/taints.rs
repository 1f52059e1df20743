//! `AddTaint` and `RemoveTaint`, and the forgetting of heartbeats, which removes the taint of silence.

use std::collections::BTreeSet;

use super::{Options, Simulation, Write};
use crate::{
    api::{Caller, page::abridge},
    fleet::{Action, Outcome, Selection, Written},
    model::{Effect, Name, Refusal, Source, Taint, TargetKind, Within, check_key, check_subdomain, limits},
    proto::{self as pb, taint::Origin},
};

pub fn add_taint(request: pb::AddTaintRequest, caller: &Caller) -> Result<Write<pb::AddTaintResponse>, Refusal> {
    let pb::AddTaintRequest { kind, names, selector, taint, reason, dry_run, force, more_taints, removed_taints } =
        request;
    let (kind, selection) = select(kind, &names, &selector)?;
    if taint.is_none() && removed_taints.is_empty() {
        return Err(Refusal::required().within("taint"));
    }
    Refusal::past_limit(more_taints.len() + removed_taints.len(), limits::TAINTS).within("moreTaints")?;
    let origin = Origin { source: Source::Operator.into(), ..Origin::default() };
    let mut added = Vec::<Taint>::new();
    for (field, stated) in taint.iter().map(|it| ("taint", it)).chain(more_taints.iter().map(|it| ("moreTaints", it))) {
        let taint = Taint { origin: origin.clone(), ..Taint::parse(stated, kind).within(field)? };
        if added.iter().any(|earlier| earlier.same_key_and_effect(&taint)) {
            return Err(Refusal::invalid(format!("{taint} has the key and effect of an earlier one")).within(field));
        }
        added.push(taint);
    }
    let removed = removed_taints.iter().map(|it| parse_removal(kind, &it.key, it.effect).within("removedTaints"));
    Write::new(
        Action::Retaint(selection, removed.collect::<Result<_, _>>()?, added),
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
    let action = Action::Retaint(selection, vec![parse_removal(kind, &key, effect)?], vec![]);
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

pub fn forget(targets: Vec<(TargetKind, Name)>, caller: &Caller) -> Result<Write<pb::HeartbeatResponse>, Refusal> {
    let options = Options::because("its heartbeats are no longer watched".into());
    Write::new(Action::Forget(targets), options, caller, |outcome: Outcome, simulation: Simulation| {
        let unknown = simulation.size_limit().fill(outcome.refused.iter().map(|(key, _)| key.to_message()));
        pb::HeartbeatResponse { unknown, revision: outcome.revision.0 }
    })
}

fn parse_removal(kind: TargetKind, key: &str, effect: i32) -> Result<(Name, Option<Effect>), Refusal> {
    check_key(key).within("key")?;
    Ok((key.into(), kind.parse_effect(effect).within("effect")?))
}

fn select(kind: i32, names: &[String], selector: &str) -> Result<(TargetKind, Selection), Refusal> {
    let kind = TargetKind::parse(kind).within("kind")?;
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
