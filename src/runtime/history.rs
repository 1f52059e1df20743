//! Questions about the past, answered from the log.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use prost::Message;
use prost_types::Timestamp;

use super::{Error, Published, cursor, replica::Replica};
use crate::{
    api::{ANSWER_BYTES, DecisionFilter, Scope},
    model::{Decision, Refusal, Revision, Time, WorkloadKey},
    proto::{self as pb, stored},
    store::{self, Direction, LogRange, LoggedChange, Store},
};

/// A search that finds little ends its page after this long, so that one call cannot tie up a connection.
const MAX_SEARCH: Duration = Duration::from_secs(2);
/// A caller's "now" may be this far ahead of the store's.
const CLOCK_SKEW: Duration = Duration::from_secs(5);

/// The decisions at some past revision, held as their differences from a published fleet.
pub struct Past {
    present: Arc<Published>,
    differences: HashMap<WorkloadKey, Option<Arc<Decision>>>,
}

impl Past {
    /// Undoes the changes after `revision` to the workloads that the filter covers. It knows of no others.
    pub async fn rewind(
        store: &Store,
        present: Arc<Published>,
        revision: Revision,
        filter: &DecisionFilter,
    ) -> Result<Past, store::Error> {
        let mut range = since(revision, &present, filter);
        let mut past = Past { present, differences: HashMap::new() };
        while !range.is_empty() {
            for LoggedChange { delta, .. } in store.changes(&mut range, Direction::Backward).await? {
                let key = delta.key();
                if filter.covers(&key) {
                    let before = Decision::before(past.decision(&key), &delta);
                    past.set(key, before.map(Arc::new));
                }
            }
        }
        Ok(past)
    }

    /// Moves on by one change, and gives the decision after it.
    pub fn redo(&mut self, delta: &stored::Delta) -> Option<Arc<Decision>> {
        let key = delta.key();
        let after = Decision::after(self.decision(&key), delta).map(Arc::new);
        self.set(key, after.clone());
        after
    }

    fn decision(&self, key: &WorkloadKey) -> Option<&Decision> {
        self.differences.get(key).map_or_else(|| self.present.fleet.decision(key), Option::as_ref).map(AsRef::as_ref)
    }

    fn set(&mut self, key: WorkloadKey, decision: Option<Arc<Decision>>) {
        // Forgetting the workloads that came and went bounds this by the size of the fleet, and not of the log.
        if decision.is_none() && self.present.fleet.decision(&key).is_none() {
            self.differences.remove(&key);
        } else {
            self.differences.insert(key, decision);
        }
    }
}

/// The log from just after a revision up to a published state.
pub fn since(after: Revision, present: &Published, filter: &DecisionFilter) -> LogRange {
    LogRange { after, through: present.position.revision, within: present.position, workload: filter.only().cloned() }
}

pub async fn decision_at(
    replica: &Replica,
    request: &pb::GetDecisionRequest,
    scope: &Scope,
) -> Result<pb::GetDecisionResponse, Error> {
    let pb::GetDecisionRequest { namespace, name, at, min_revision } = request;
    let key = WorkloadKey::parse(namespace, name)?;
    let filter = DecisionFilter::new(&key.namespace, &key.name, "", "", scope)?;
    let now = replica.store.now();
    let at = time(at, "at")?.unwrap_or(now);
    if at > now.plus(CLOCK_SKEW) {
        return Err(Refusal::invalid("is in the future; Preview shows what is to come").within("at").into());
    }

    let present = latest(replica, *min_revision).await?;
    let revision = match replica.store.position_at(at, present.position).await? {
        Ok(position) => position.revision,
        Err(anchor) if anchor.revision == Revision(0) => anchor.revision,
        Err(_) => return Err(Error::Pruned),
    };
    let past = Past::rewind(&replica.store, present, revision, &filter).await?;
    let decision = past.decision(&key).ok_or_else(|| Refusal::not_found(format!("{key} had no decision at {at}")))?;
    Ok(pb::GetDecisionResponse { decision: Some(decision.to_message(&key)), revision: revision.0, stale: false })
}

pub async fn list(
    replica: &Replica,
    request: &pb::ListHistoryRequest,
    scope: &Scope,
) -> Result<pb::ListHistoryResponse, Error> {
    let pb::ListHistoryRequest { namespace, name, target, page_size, min_revision, .. } = request;
    let filter = DecisionFilter::new(namespace, name, "", target, scope)?;
    let wanted = |delta: &stored::Delta| {
        filter.covers(&delta.key())
            && (target.is_empty() || delta.targets.iter().any(|changed| changed.name == *target))
    };
    let (present, mut range) = bounds(replica, request, &filter, *min_revision).await?;
    let revision = present.position.revision.0;
    let most = if *page_size == 0 { usize::MAX } else { *page_size as usize };

    let (mut changes, mut bytes, began) = (Vec::new(), 0, Instant::now());
    let mut passed = None;
    while !range.is_empty() {
        for LoggedChange { position, time, delta } in replica.store.changes(&mut range, Direction::Forward).await? {
            let change = wanted(&delta).then(|| delta.to_change(position.revision, time));
            bytes += change.as_ref().map_or(0, |change| change.encoded_len() + 8);
            let is_full = change.is_some() && !changes.is_empty() && (changes.len() >= most || bytes > ANSWER_BYTES);
            if let Some(passed) = passed.filter(|_| is_full || began.elapsed() > MAX_SEARCH) {
                return Ok(pb::ListHistoryResponse { changes, next_page_token: cursor::encode(passed), revision });
            }
            changes.extend(change);
            passed = Some(position);
        }
    }
    Ok(pb::ListHistoryResponse { changes, next_page_token: String::new(), revision })
}

/// The part of the log that a request's times and page token leave to be searched.
async fn bounds(
    replica: &Replica,
    request: &pb::ListHistoryRequest,
    filter: &DecisionFilter,
    min_revision: u64,
) -> Result<(Arc<Published>, LogRange), Error> {
    let (start, end) = (time(&request.since, "since")?, time(&request.until, "until")?);
    if start.zip(end).is_some_and(|(start, end)| end < start) {
        return Err(Refusal::invalid("is before since").within("until").into());
    }
    let token = (!request.page_token.is_empty()).then(|| cursor::decode(&request.page_token));
    let token = token.transpose().map_err(|refusal| refusal.within("pageToken"))?;
    if let Some(token) = token {
        replica.check(token).await?;
    }

    let present = latest(replica, min_revision).await?;
    let revision_at = async |time| {
        let (Ok(position) | Err(position)) = replica.store.position_at(time, present.position).await?;
        Ok::<_, Error>(position.revision)
    };
    let after = match token {
        Some(token) => token.revision,
        None => revision_at(Time::from_micros(start.map_or(0, |start| start.micros().saturating_sub(1)))).await?,
    };
    let mut range = since(after, &present, filter);
    if let Some(end) = end {
        range.through = revision_at(end).await?;
    }
    Ok((present, range))
}

/// These questions need the store anyway, so their answers are never behind it.
async fn latest(replica: &Replica, min_revision: u64) -> Result<Arc<Published>, Error> {
    replica.catch_up().await?;
    replica.at_least(Revision(min_revision)).await
}

fn time(timestamp: &Option<Timestamp>, field: &str) -> Result<Option<Time>, Refusal> {
    Time::parse_optional(timestamp.as_ref()).map_err(|refusal| refusal.within(field))
}
