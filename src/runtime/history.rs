//! Questions about the past, answered from the log.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use prost::Message;
use prost_types::Timestamp;

use super::{
    cursor,
    error::Error,
    past::{self, Past},
    published::Published,
    replica::Replica,
};
use crate::{
    api::{ANSWER_BYTES, DecisionFilter, Scope},
    model::{Refusal, Revision, Time, Within, WorkloadKey},
    proto::{self as pb, stored},
    store::{Direction, LogRange, LoggedChange},
};

/// A search that finds little ends its page after this long, so that one call cannot tie up a connection.
pub const MAX_SEARCH: Duration = Duration::from_secs(2);
/// A caller's "now" may be this far ahead of the store's.
const CLOCK_SKEW: Duration = Duration::from_secs(5);

pub async fn decision_at(
    replica: &Replica,
    request: &pb::GetDecisionRequest,
    scope: &Scope,
) -> Result<pb::GetDecisionResponse, Error> {
    let pb::GetDecisionRequest { namespace, name, at, min_revision } = request;
    let key = WorkloadKey::parse(namespace, name)?;
    let filter = DecisionFilter::new(&key.namespace, &key.name, "", "", scope)?;
    let at = past_time(replica, at).within("at")?;
    let (past, revision) = decisions_at(replica, &filter, at, *min_revision).await?;
    let decision = past.decision(&key).ok_or_else(|| Refusal::not_found(format!("{key} had no decision at {at}")))?;
    Ok(pb::GetDecisionResponse { decision: Some(decision.to_message(&key)), revision: revision.0, stale: false })
}

/// The decisions that a filter covers as they stood at some time, and the revision of that time.
pub async fn decisions_at(
    replica: &Replica,
    filter: &DecisionFilter,
    at: Time,
    min_revision: u64,
) -> Result<(Past, Revision), Error> {
    let present = latest(replica, min_revision).await?;
    let revision = match replica.store.position_at(at, present.position).await? {
        Ok(position) => position.revision,
        Err(oldest) if oldest.revision == Revision(0) => oldest.revision,
        Err(_) => return Err(Error::Pruned),
    };
    let range = past::range_since(revision, &present, filter.only());
    Ok((Past::rewind(&replica.store, present, range, |key| filter.covers(key)).await?, revision))
}

/// An absent time is now.
pub fn past_time(replica: &Replica, timestamp: &Option<Timestamp>) -> Result<Time, Refusal> {
    let now = replica.store.now();
    match Time::parse_optional(timestamp.as_ref())?.unwrap_or(now) {
        at if at > now.plus(CLOCK_SKEW) => Err(Refusal::invalid("is in the future; Preview shows what is to come")),
        at => Ok(at),
    }
}

pub async fn list_decisions_at(
    replica: &Replica,
    request: &pb::ListDecisionsRequest,
    filter: &DecisionFilter,
) -> Result<(Past, Revision), Error> {
    decisions_at(replica, filter, past_time(replica, &request.at).within("at")?, request.min_revision).await
}

/// One page of history. It ends when it is full, or when the search has gone on for `max_search`.
pub async fn list(
    replica: &Replica,
    request: &pb::ListHistoryRequest,
    scope: &Scope,
    max_search: Duration,
) -> Result<pb::ListHistoryResponse, Error> {
    let pb::ListHistoryRequest {
        namespace,
        name,
        target,
        selector,
        since,
        until,
        newest_first,
        page_size,
        page_token,
        min_revision,
    } = request;
    let filter = DecisionFilter::new(namespace, name, selector, target, scope)?;
    let wanted = |delta: &stored::Delta| {
        filter.covers(&delta.key())
            && filter.selects(delta)
            && (target.is_empty() || delta.targets.iter().any(|changed| changed.name == *target))
    };
    let mut search = Search::begin(replica, [since, until], *newest_first, page_token, *min_revision).await?;
    search.range.workload = filter.only().cloned();
    let most = if *page_size == 0 { usize::MAX } else { *page_size as usize };

    let mut changes = Vec::<pb::Change>::new();
    let mut bytes = 0;
    'search: while search.goes_on(max_search) {
        let page = replica.store.changes(&mut search.range, search.direction).await?;
        for LoggedChange { position, time, delta } in page.into_iter().filter(|change| wanted(&change.delta)) {
            let change = delta.to_change(position.revision, time);
            bytes += change.encoded_len() + 8;
            if let Some(last) = changes.last().filter(|_| changes.len() >= most || bytes > ANSWER_BYTES) {
                search.range.pass(Revision(last.revision), search.direction);
                break 'search;
            }
            changes.push(change);
        }
    }
    let revision = search.range.within.revision.0;
    Ok(pb::ListHistoryResponse { changes, next_page_token: search.next_page_token(replica).await?, revision })
}

/// A search of the part of the log that a request's times and page token leave.
pub struct Search {
    pub range: LogRange,
    pub direction: Direction,
    /// `None` until its first page is read, so that every search gets somewhere.
    began: Option<Instant>,
}

impl Search {
    pub async fn begin(
        replica: &Replica,
        [since, until]: [&Option<Timestamp>; 2],
        newest_first: bool,
        page_token: &str,
        min_revision: u64,
    ) -> Result<Self, Error> {
        let (start, end) = (time(since, "since")?, time(until, "until")?);
        if start.zip(end).is_some_and(|(start, end)| end < start) {
            return Err(Refusal::invalid("is before since").within("until").into());
        }
        let token = (!page_token.is_empty()).then(|| cursor::decode(page_token));
        let token = token.transpose().map_err(|refusal| refusal.within("pageToken"))?;
        if let Some(token) = token {
            replica.check_cursor(token).await?;
        }

        let present = latest(replica, min_revision).await?;
        let revision_at = async |time| {
            let (Ok(position) | Err(position)) = replica.store.position_at(time, present.position).await?;
            Ok::<_, Error>(position.revision)
        };
        let mut range = past::range_since(Revision(0), &present, None);
        if newest_first || token.is_none() {
            range.after = revision_at(Time::from_micros(start.map_or(0, |it| it.micros().saturating_sub(1)))).await?;
        }
        if let Some(end) = end {
            range.through = revision_at(end).await?;
        }
        let direction = if newest_first { Direction::Backward } else { Direction::Forward };
        token.iter().for_each(|token| range.pass(token.revision, direction));
        Ok(Self { range, direction, began: None })
    }

    /// Whether to read another page.
    pub fn goes_on(&mut self, longest: Duration) -> bool {
        let has_time = self.began.is_none_or(|began| began.elapsed() < longest);
        self.began.get_or_insert_with(Instant::now);
        has_time && !self.range.is_empty()
    }

    /// Empty if nothing is left. It names the last event that was passed, which may be of any type: a log of status
    /// reports has no changes at all.
    pub async fn next_page_token(&self, replica: &Replica) -> Result<String, Error> {
        let LogRange { after, through, within, .. } = self.range;
        let passed = match self.direction {
            _ if self.range.is_empty() => return Ok(String::new()),
            Direction::Forward => after,
            Direction::Backward => through.next(),
        };
        Ok(cursor::encode(replica.store.position_of(passed, within).await?))
    }
}

/// These questions need the store anyway, so their answers are never behind it.
async fn latest(replica: &Replica, min_revision: u64) -> Result<Arc<Published>, Error> {
    replica.catch_up().await?;
    replica.at_least(Revision(min_revision)).await
}

fn time(timestamp: &Option<Timestamp>, field: &str) -> Result<Option<Time>, Refusal> {
    Time::parse_optional(timestamp.as_ref()).map_err(|refusal| refusal.within(field))
}
