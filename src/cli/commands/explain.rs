use crate::cli::connection::Common;
use crate::cli::output;
use crate::cli::show::explanation;
use crate::cli::source::SnapshotAt;
use crate::cli::{Error, kinds};
use crate::proto as pb;

const EXAMPLES: &str = "Examples:
  berth explain checkout
  berth explain checkout --target staging        why not there, and what would let it in
  berth explain checkout --fleet hub.yaml        the same from a dump, with no server";

/// Verdicts of each outcome in a table, which then fits a screen however large the fleet.
const SHOWN: u32 = 5;

/// Show why a workload has the targets that it has, and what happens next
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Explain {
    /// A placement or a pod
    name: String,
    /// Give the verdict on this cluster or node alone
    #[arg(long, value_name = "NAME")]
    target: Option<String>,
    /// How many chosen, feasible and rejected targets to list; 0 is all [default: 5 in a table, else all]
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
    #[command(flatten)]
    snapshot: SnapshotAt,
    #[command(flatten)]
    common: Common,
}

impl Explain {
    pub async fn run(self) -> Result<(), Error> {
        let format = self.common.output;
        let request = pb::ExplainRequest {
            namespace: self.common.namespace(),
            name: kinds::parse_workload(&self.name)?,
            target: self.target.clone().unwrap_or_default(),
            limit: self.limit.unwrap_or(if format.is_for_people() { SHOWN } else { 0 }),
            min_revision: 0,
        };
        let answer = self.snapshot.or_server(&self.common)?.explain(request).await?;
        output::staleness(answer.stale);
        format.print(&answer, || match answer.verdicts.iter().find(|it| Some(&it.target) == self.target.as_ref()) {
            Some(verdict) => explanation::of_target(verdict),
            None => explanation::of_workload(&answer),
        })
    }
}
