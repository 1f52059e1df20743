//! Waiting for decisions, on the watch.

use std::{cell::RefCell, collections::BTreeMap, time::Duration};

use futures_util::FutureExt;

use super::{Error, progress, show};
use crate::model::{Kind, TargetKind};
use crate::proto::{self as pb, watch_decisions_response::Type};
use crate::v1::Client;

/// The decisions that a watch covers, by their workloads' names as they are printed.
pub type Decisions = BTreeMap<String, pb::Decision>;

/// Returns once `awaited` names no workload. It is asked only about an up-to-date state, and may give up with an error.
/// `what` goes after "waiting".
pub async fn until_none(
    client: &Client,
    request: pb::WatchDecisionsRequest,
    (what, timeout): (&str, Duration),
    awaited: impl Fn(&Decisions) -> Result<Vec<String>, Error>,
) -> Result<(), Error> {
    let left = RefCell::new(None::<Vec<String>>);
    let follow = async {
        let mut watch = client.watch(request);
        let mut decisions = Decisions::new();
        loop {
            let mut next = Some(watch.next().await?);
            let mut is_current = false;
            // One write may change thousands, and they are judged once.
            while let Some(event) = next {
                is_current = event.r#type() != Type::Snapshot && !event.stale;
                match (event.r#type(), event.decision) {
                    (Type::Removed, Some(decision)) => decisions.remove(&show::decisions::workload(&decision)),
                    (_, Some(decision)) => decisions.insert(show::decisions::workload(&decision), decision),
                    (_, None) => None,
                };
                next = watch.next().now_or_never().transpose()?;
            }
            if is_current && left.borrow_mut().insert(awaited(&decisions)?).is_empty() {
                return Ok(());
            }
        }
    };
    let state = || match &*left.borrow() {
        Some(left) => format!("waiting {what}: {}", show::some(left)),
        None => format!("waiting {what}: the server has not answered"),
    };
    let waited = progress::shown(state, tokio::time::timeout(timeout, follow)).await;
    waited.unwrap_or_else(|_| Err(Error::failed(format!("timed out {}", state()))))
}

/// Those that run on targets of one kind. A cluster and a node may share a name.
pub fn on(kind: Kind, decisions: &Decisions) -> impl Iterator<Item = (&String, &pb::Decision)> {
    decisions.iter().filter(move |(_, decision)| TargetKind::hosting(decision.kind()).kind() == kind)
}
