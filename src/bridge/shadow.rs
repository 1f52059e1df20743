//! Comparing Berth's decisions with the incumbent's.

use std::{collections::HashMap, time::Duration};

use serde_json::json;
use tokio::time::Instant;
use tonic::Code;

use super::{
    Context, Error,
    cache::Cache,
    progress,
    resource::{Key, Resource},
    role::Role,
};
use crate::{proto as pb, telemetry};

/// The two never decide at the same moment, so a difference counts only once it has lasted this long.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Shadow(HashMap<Key, Comparison>);

struct Comparison {
    berth: Vec<String>,
    cluster: Vec<String>,
    /// When it is to be counted. `None` once it has been.
    due: Option<Instant>,
}

#[derive(Default)]
pub struct Verdict {
    pub look_again_at: Option<Instant>,
    /// Berth is to take the incumbent's choice, so that one difference does not breed more.
    pub must_adopt: bool,
}

impl Shadow {
    /// The pods that are already bound were bound in another cluster than today's, and are not judged.
    pub fn new<R: Role>(role: &R, cache: &Cache) -> Self {
        let bound = cache.all(Resource::Pod).filter_map(|(key, _)| {
            let cluster = role.incumbents_choice(cache, key).filter(|nodes| !nodes.is_empty())?;
            Some((key.clone(), Comparison { berth: vec![], cluster, due: None }))
        });
        Self(bound.collect())
    }

    /// `cluster` is the incumbent's choice, or `None` if the workload is not one to compare.
    pub async fn compare(
        &mut self,
        context: &Context,
        key: &Key,
        cluster: Option<Vec<String>>,
        decision: Option<&pb::Decision>,
    ) -> Result<Verdict, Error> {
        let Some(cluster) = cluster else {
            self.0.remove(key);
            return Ok(Verdict::default());
        };
        let Some(decision) = decision else { return Ok(Verdict::default()) };
        // Berth records a bound pod where it is. Any node that passes its filters is only a tie, which is asked later,
        // when the pods that the incumbent bound meanwhile have been recorded too.
        let bound_to = cluster.first().filter(|_| key.resource == Resource::Pod).cloned();
        let berth = Vec::from_iter(decision.targets.iter().filter(|_| bound_to.is_none()).map(|it| it.name.clone()));

        let known = self.0.get_mut(key).filter(|known| known.berth == berth && known.cluster == cluster);
        let Some(known) = known else {
            let due = (berth != cluster).then(|| Instant::now() + PATIENCE);
            if due.is_none() {
                telemetry::bridge().comparison(key.resource.kind(), true);
            }
            self.0.insert(key.clone(), Comparison { berth, cluster, due });
            return Ok(Verdict { look_again_at: due, must_adopt: false });
        };
        if known.due.take_if(|due| *due <= Instant::now()).is_none() {
            return Ok(Verdict::default());
        }
        let agrees = match &bound_to {
            Some(node) => is_feasible(context, decision, node).await?,
            None => false,
        };
        telemetry::bridge().comparison(key.resource.kind(), agrees);
        if !agrees {
            let (kind, namespace, name) = (key.resource.kind(), key.namespace.as_str(), key.name.as_str());
            progress::print(
                &json!({"event": "disagreement", "kind": kind, "namespace": namespace, "name": name, "berth": berth, "cluster": cluster}),
            );
        }
        Ok(Verdict { look_again_at: None, must_adopt: key.resource == Resource::Placement })
    }
}

async fn is_feasible(context: &Context, decision: &pb::Decision, node: &str) -> Result<bool, Error> {
    let request = pb::ExplainRequest::default().with_namespace(&decision.namespace).with_name(&decision.name);
    let verdicts = match context.berth.explain(request.with_target(node)).await {
        // The node has gone since.
        Err(status) if status.code() == Code::NotFound => vec![],
        answer => answer?.verdicts,
    };
    let reason = verdicts.iter().flat_map(|verdict| &verdict.reasons).next();
    reason.inspect(|reason| {
        tracing::info!(pod = decision.name, node, why = reason.message, "Berth would not have chosen the node")
    });
    Ok(reason.is_none())
}
