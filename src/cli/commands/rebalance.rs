use jiff::Timestamp;

use crate::cli::connection::Common;
use crate::cli::output::{self, Page};
use crate::cli::writing::Writing;
use crate::cli::{Error, kinds, show};
use crate::proto as pb;

const EXAMPLES: &str = "Examples:
  berth rebalance checkout
  berth rebalance -l tier=batch --dry-run      see what would move
  berth rebalance --all                        spread work onto a cluster that has joined";

/// Decide placements afresh, with no bonus for the clusters that they have
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("namespace", |namespace| namespace.help("Only this namespace")))]
#[command(group = clap::ArgGroup::new("which").required(true).args(["name", "selector", "all"]))]
pub struct Rebalance {
    /// One placement
    name: Option<String>,
    /// The placements whose labels match
    #[arg(short = 'l', long)]
    selector: Option<String>,
    /// Every placement
    #[arg(long)]
    all: bool,
    /// How often at most to go over them
    #[arg(long, value_name = "COUNT", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    max_passes: u32,
    #[command(flatten)]
    writing: Writing,
    #[command(flatten)]
    common: Common,
}

impl Rebalance {
    pub async fn run(self) -> Result<(), Error> {
        let Writing { dry_run, reason, force } = self.writing;
        let request = pb::RebalanceRequest {
            namespace: self.common.namespace.clone().unwrap_or_default(),
            name: kinds::parse_workload(&self.name.unwrap_or_default())?,
            selector: self.selector.unwrap_or_default(),
            all: self.all,
            max_passes: self.max_passes,
            reason,
            dry_run,
            force,
        };
        let answer = self.common.client()?.rebalance(request).await?;
        output::warnings(&answer.warnings);
        if !answer.unsettled.is_empty() {
            output::warning(format!("still changing in the last pass: {}", show::some(&answer.unsettled)));
        }
        show::disruption::warn(answer.disruption, dry_run);
        self.common.output.print(&answer, || {
            let mut page = Page::default();
            show::reassigned(&mut page, &answer.changed, answer.omitted, "rebalanced", dry_run);
            show::changes::forecast(&mut page, answer.forecast.as_ref(), Timestamp::now());
            show::disruption::line(&mut page, answer.disruption);
            page
        })
    }
}
