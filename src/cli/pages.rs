//! Whole lists, from the calls that give them a page at a time.

use std::cell::Cell;

use prost::Message;
use tonic::Code;

use super::{Error, connection::Common, kinds, output, progress};
use crate::model::Refusal;
use crate::proto::{self as pb, object_ref::Kind};
use crate::v1::Client;

macro_rules! whole {
    ($($name:ident: $call:ident($request:ident) -> $response:ident;)*) => {$(
        pub async fn $name(client: &Client, mut request: pb::$request) -> Result<pb::$response, Error> {
            let pages = Cell::new(0);
            let read = async {
                let mut all = pb::$response::default();
                loop {
                    let mut page = client.$call(request.clone()).await?;
                    request.page_token = std::mem::take(&mut page.next_page_token);
                    // Merging appends the lists, and keeps the last revision and any staleness.
                    all.merge(page.encode_to_vec().as_slice()).map_err(Error::failed)?;
                    if request.page_token.is_empty() {
                        return Ok(all);
                    }
                    pages.set(pages.get() + 1);
                }
            };
            progress::shown(|| format!("reading page {}", pages.get() + 1), read).await
        }
    )*};
}

whole! {
    objects: list(ListRequest) -> ListResponse;
    decisions: list_decisions(ListDecisionsRequest) -> ListDecisionsResponse;
    targets: list_targets(ListTargetsRequest) -> ListTargetsResponse;
    history: list_history(ListHistoryRequest) -> ListHistoryResponse;
    writes: list_writes(ListWritesRequest) -> ListWritesResponse;
}

/// The objects of a kind whose labels match. A blank selector would match all, which nobody should ask for by accident.
pub async fn selected(
    client: &Client,
    kind: Kind,
    namespace: String,
    selector: &str,
) -> Result<Vec<pb::Object>, Error> {
    if selector.trim().is_empty() {
        return Err(Refusal::invalid("--selector is empty").into());
    }
    let request = pb::ListRequest::default().with_kind(kind).with_namespace(namespace).with_selector(selector);
    Ok(objects(client, request).await?.objects)
}

/// A misspelt name must not look like a workload or a target to which nothing has happened. Either may be empty.
pub async fn note_unknown(client: &Client, common: &Common, workload: &str, target: &str) {
    let is_missing = |code: Option<Code>| code == Some(Code::NotFound);
    if !workload.is_empty() {
        let request = pb::GetDecisionRequest::default().with_namespace(common.namespace()).with_name(workload);
        if is_missing(client.get_decision(request).await.err().map(|status| status.code())) {
            output::warning(format!("there is no workload named {workload} in namespace {}", common.namespace()));
        }
    }
    let lacks = async |kind| {
        let request = pb::GetRequest::default().with_object(kinds::reference(kind, "", target));
        is_missing(client.get(request).await.err().map(|status| status.code()))
    };
    if !target.is_empty() && lacks(Kind::ManagedCluster).await && lacks(Kind::Node).await {
        output::warning(format!("there is no cluster or node named {target}"));
    }
}
