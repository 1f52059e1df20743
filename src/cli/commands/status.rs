use crate::cli::connection::Common;
use crate::cli::output;
use crate::cli::source::SnapshotAt;
use crate::cli::{Error, show};
use crate::proto as pb;

const EXAMPLES: &str = "Examples:
  berth status
  berth status -o json | jq .workloads.lost      for a script";

/// Show what is wrong, why, and what happens next, in one screen
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("namespace", |namespace| namespace.help("Only this namespace's workloads")))]
pub struct Status {
    /// Every namespace, which is the default
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    #[command(flatten)]
    snapshot: SnapshotAt,
    #[command(flatten)]
    common: Common,
}

impl Status {
    pub async fn run(self) -> Result<(), Error> {
        let request = pb::GetStatusRequest::default().with_namespace(self.common.namespace.clone().unwrap_or_default());
        let answer = self.snapshot.or_server(&self.common)?.get_status(request).await?;
        output::staleness(answer.stale);
        self.common.output.print(&answer, || show::status::page(&answer))
    }
}
