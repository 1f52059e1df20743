use jiff::Timestamp;

use crate::cli::connection::Common;
use crate::cli::output::{self, Page};
use crate::cli::writing::Writing;
use crate::cli::{Error, kinds, show, time};
use crate::model::Time;
use crate::proto::{self as pb, rollback_response::Unrestored};

const EXAMPLES: &str = "Examples:
  berth rollback --to 10m --dry-run                  see what going back ten minutes would move
  berth rollback --to 2030-01-02T15:04:05Z checkout";

/// Give placements the clusters that they had at some time. No object is changed
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("namespace", |namespace| namespace.help("Only this namespace")))]
pub struct Rollback {
    /// Only this placement
    name: Option<String>,
    /// Only the placements whose labels match
    #[arg(short = 'l', long, conflicts_with = "name")]
    selector: Option<String>,
    /// RFC 3339, or a span ago such as 10m
    #[arg(long, value_name = "TIME", value_parser = time::behind, allow_hyphen_values = true)]
    to: Time,
    #[command(flatten)]
    writing: Writing,
    #[command(flatten)]
    common: Common,
}

impl Rollback {
    pub async fn run(self) -> Result<(), Error> {
        let Writing { dry_run, reason, force } = self.writing;
        let request = pb::RollbackRequest {
            to: Some(self.to.to_message()),
            namespace: self.common.namespace.clone().unwrap_or_default(),
            name: kinds::parse_workload(&self.name.unwrap_or_default())?,
            selector: self.selector.unwrap_or_default(),
            reason,
            dry_run,
            force,
        };
        let answer = self.common.client()?.rollback(request).await?;
        output::warnings(&answer.warnings);
        for Unrestored { namespace, name, clusters } in &answer.unrestored {
            output::warning(format!(
                "{namespace}/{name} cannot wholly go back to {}; explain says why",
                show::some(clusters)
            ));
        }
        show::disruption::warn(answer.disruption, dry_run);
        self.common.output.print(&answer, || {
            let mut page = Page::default();
            show::reassigned(&mut page, &answer.changed, answer.omitted, "rolled back", dry_run);
            show::changes::forecast(&mut page, answer.forecast.as_ref(), Timestamp::now());
            show::disruption::line(&mut page, answer.disruption);
            page
        })
    }
}
