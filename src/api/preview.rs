//! `Preview`: the changes of a request as commands, and their forecast.

use std::time::Duration;

use super::{Caller, View, forecast::forecast, page::abridge, write};
use crate::{
    fleet::Outcome,
    model::{Refusal, Time, Within, limits},
    proto as pb,
};

/// A caller's "now" may be this far behind the store's.
const CLOCK_SKEW: Duration = Duration::from_secs(60);

pub fn preview(view: &View<'_>, request: &pb::PreviewRequest) -> Result<pb::PreviewResponse, Refusal> {
    let pb::PreviewRequest { apply, delete, remove_taints, add_taints, at, min_revision: _ } = request.clone();
    let until = Time::parse_optional(at.as_ref()).within("at")?;
    Refusal::past_limit(remove_taints.len() + add_taints.len(), limits::TAINTS).within("addTaints")?;
    let caller = Caller { scope: view.scope.clone(), ..Caller::default() };
    let mut commands = Vec::new();
    let mut warnings = Vec::new();
    if let Some(past) = until.filter(|until| until.plus(CLOCK_SKEW) < view.now) {
        warnings.push(format!("at: {past} is in the past, so the clock is not run"));
    }
    if let Some(request) = apply {
        let write = write::apply(request, &caller)?;
        let read = write.reply.answer(Outcome::default());
        warnings.extend(read.warnings);
        warnings.extend(read.skipped.iter().map(|(kind, count)| format!("skipped {count} of kind {kind}")));
        commands.push(write.command);
    }
    if let Some(request) = delete {
        commands.push(write::delete(request, &caller).within("delete")?.command);
    }
    for (index, request) in remove_taints.into_iter().enumerate() {
        commands.push(write::remove_taint(request, &caller).within(format_args!("removeTaints[{index}]"))?.command);
    }
    for (index, request) in add_taints.into_iter().enumerate() {
        commands.push(write::add_taint(request, &caller).within(format_args!("addTaints[{index}]"))?.command);
    }
    let (outcomes, forecast) = forecast(view, &commands, until)?;
    warnings.extend(outcomes.into_iter().flat_map(|outcome| outcome.warnings));
    Ok(pb::PreviewResponse {
        forecast: Some(forecast),
        warnings: abridge(warnings),
        time: Some(view.now.to_message()),
        revision: view.revision(),
        stale: view.stale,
    })
}
