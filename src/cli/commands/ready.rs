use jiff::Timestamp;

use crate::cli::connection::Common;
use crate::cli::{Error, kinds, show};
use crate::proto as pb;

const EXAMPLES: &str = "Examples:
  berth ready checkout --target paris";

/// End a handover: the workload serves on its new cluster, so the old one can go
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Ready {
    /// The placement
    name: String,
    /// The cluster that is joining
    #[arg(long, value_name = "NAME")]
    target: String,
    /// Why, for the history
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    reason: String,
    #[command(flatten)]
    common: Common,
}

impl Ready {
    pub async fn run(self) -> Result<(), Error> {
        let request = pb::ReportReadyRequest {
            namespace: self.common.namespace(),
            name: kinds::parse_workload(&self.name)?,
            target: self.target,
            reason: self.reason,
        };
        let answer = self.common.client()?.report_ready(request).await?;
        self.common.output.print(&answer, || {
            let details = |decision| show::decisions::details(decision, Timestamp::now());
            let mut page = answer.decision.as_ref().map(details).unwrap_or_default();
            show::disruption::line(&mut page, answer.disruption);
            page
        })
    }
}
