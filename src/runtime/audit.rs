//! Reading the audit trail from the log.

use std::time::Duration;

use super::{
    error::Error,
    history::{MAX_SEARCH, Search},
    replica::Replica,
};
use crate::{
    api::{
        Scope,
        audit::{EditFilter, LoggedEdit},
    },
    proto as pb,
};

const PAGE_EDITS: usize = 1000;
/// Of the objects in one page. The fields that differ take about as much again.
const PAGE_BYTES: usize = 1 << 20;

const LAST_WRITES: usize = 5;
const EDITS_OF_A_LAST_WRITE: usize = 3;
/// A status must be quick, however many reports lie between it and the last write.
const SEARCH_FOR_LAST_WRITES: Duration = Duration::from_millis(30);

/// The edits of one page, and an answer that lacks only them.
pub async fn list(
    replica: &Replica,
    request: &pb::ListWritesRequest,
    scope: &Scope,
) -> Result<(Vec<LoggedEdit>, pb::ListWritesResponse), Error> {
    let pb::ListWritesRequest { since, until, newest_first, page_size, page_token, min_revision, .. } = request;
    let filter = EditFilter::new(request, scope)?;
    let mut search = Search::begin(replica, [since, until], *newest_first, page_token, *min_revision).await?;
    let most = if *page_size == 0 { PAGE_EDITS } else { PAGE_EDITS.min(*page_size as usize) };

    let mut edits = Vec::<LoggedEdit>::new();
    let mut bytes = 0;
    'search: while search.goes_on(MAX_SEARCH) {
        let page = replica.store.edits(&mut search.range, search.direction, PAGE_EDITS).await?;
        for edit in page.into_iter().filter(|edit| filter.matches(edit)) {
            bytes += edit.bytes();
            if let Some(last) = edits.last().filter(|_| edits.len() >= most || bytes > PAGE_BYTES) {
                search.range.pass(last.revision, search.direction);
                break 'search;
            }
            edits.push(edit);
        }
    }
    let (next_page_token, revision) = (search.next_page_token(replica).await?, search.range.within.revision.0);
    Ok((edits, pb::ListWritesResponse { writes: vec![], next_page_token, revision }))
}

/// The last few edits of each of the last few writes, newest first.
pub async fn latest(replica: &Replica, scope: &Scope) -> Result<Vec<LoggedEdit>, Error> {
    const ROWS: usize = 128;
    let filter = EditFilter::new(&pb::ListWritesRequest::default().with_without_reports(true), scope)?;
    let mut search = Search::begin(replica, [&None, &None], true, "", 0).await?;
    let mut edits = Vec::<LoggedEdit>::new();
    let mut writes = 0;
    while search.goes_on(SEARCH_FOR_LAST_WRITES) {
        let page = replica.store.edits(&mut search.range, search.direction, ROWS).await?;
        for edit in page.into_iter().filter(|edit| filter.matches(edit)) {
            match edits.iter().rev().take_while(|later| later.write() == edit.write()).count() {
                0 if writes == LAST_WRITES => return Ok(edits),
                EDITS_OF_A_LAST_WRITE.. => search.range.through = search.range.through.min(edit.write()),
                taken => {
                    writes += usize::from(taken == 0);
                    edits.push(edit);
                }
            }
        }
    }
    Ok(edits)
}
