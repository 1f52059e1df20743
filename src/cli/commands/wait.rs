use std::time::Duration;

use crate::cli::connection::Common;
use crate::cli::output::Page;
use crate::cli::{Error, kinds, show, waiting};
use crate::model::Refusal;
use crate::proto::{self as pb, object_ref::Kind};
use crate::server::duration;

const EXAMPLES: &str = "Examples:
  berth wait decision checkout --for satisfied
  berth wait cluster frankfurt --for drained --timeout 10m";

/// Wait until a workload has all that it asked for, or a target has no workload
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("output", |output| output.hide(true)))]
pub struct Wait {
    /// decision, cluster or node
    kind: String,
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// What to wait for
    #[arg(long = "for", value_enum, ignore_case = true)]
    condition: Condition,
    /// Fail after this long
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = duration)]
    timeout: Duration,
    #[command(flatten)]
    common: Common,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Condition {
    #[value(alias = "condition=satisfied")]
    Satisfied,
    #[value(alias = "condition=drained")]
    Drained,
}

impl Wait {
    pub async fn run(self) -> Result<(), Error> {
        let (kind, names) = kinds::parse_one_kind(&self.kind, &self.names)?;
        let is_target = matches!(kind, Kind::ManagedCluster | Kind::Node);
        let state = match self.condition {
            _ if names.is_empty() => {
                return Err(Refusal::invalid(format!("name the {} to wait for", kinds::name(kind))).into());
            }
            Condition::Satisfied if kind == Kind::PlacementDecision || kind.is_workload() => "satisfied",
            Condition::Drained if is_target => "drained",
            _ => return Err(Refusal::invalid("a decision can be satisfied, and a cluster or a node drained").into()),
        };
        let (client, namespace) = (self.common.client()?, self.common.namespace());
        let ends = tokio::time::Instant::now() + self.timeout;
        for name in &names {
            let object = kinds::reference(kind, &namespace, name);
            let what = format!("for {} to be {state}", show::object(&object));
            let (watch, patience) =
                (pb::WatchDecisionsRequest::default(), (what.as_str(), ends - tokio::time::Instant::now()));
            if is_target {
                // A misspelt name has no workload either.
                client.get(pb::GetRequest::default().with_object(object.clone())).await?;
                let left =
                    |all: &waiting::Decisions| Ok(waiting::on(kind, all).map(|(name, _)| name.clone()).collect());
                waiting::until_none(&client, watch.with_target(name), patience, left).await?;
            } else {
                let lack = |all: &waiting::Decisions| match all.values().next() {
                    Some(decision) => Ok(Vec::from_iter((!decision.satisfied).then(|| decision.message.clone()))),
                    None => Err(Refusal::not_found(format!("there is no decision for {namespace}/{name}")).into()),
                };
                waiting::until_none(&client, watch.with_namespace(&namespace).with_name(name), patience, lack).await?;
            }
            let mut page = Page::default();
            page.line(format!("{} is {state}", show::object(&object)));
            page.print()?;
        }
        Ok(())
    }
}
