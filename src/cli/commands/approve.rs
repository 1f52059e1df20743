use jiff::Timestamp;

use crate::cli::connection::Common;
use crate::cli::output;
use crate::cli::{Error, kinds, show};
use crate::proto as pb;

const EXAMPLES: &str = "Examples:
  berth approve ledger --version 7      only if the decision is still the one that explain showed";

/// Carry out the move that a placement with manual approval proposes
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Approve {
    /// The placement
    name: String,
    /// Go ahead only if its decision has this version
    #[arg(long, value_name = "N")]
    version: Option<u64>,
    /// Why, for the history
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    reason: String,
    #[command(flatten)]
    common: Common,
}

impl Approve {
    pub async fn run(self) -> Result<(), Error> {
        let request = pb::ApproveRequest {
            namespace: self.common.namespace(),
            name: kinds::parse_workload(&self.name)?,
            version: self.version,
            reason: self.reason,
        };
        let answer = self.common.client()?.approve(request).await?;
        output::warnings(&answer.warnings);
        show::disruption::warn(answer.disruption, false);
        self.common.output.print(&answer, || {
            let details = |decision| show::decisions::details(decision, Timestamp::now());
            let mut page = answer.decision.as_ref().map(details).unwrap_or_default();
            show::disruption::line(&mut page, answer.disruption);
            page
        })
    }
}
