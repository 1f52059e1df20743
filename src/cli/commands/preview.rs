use jiff::Timestamp;

use crate::cli::connection::Common;
use crate::cli::input::Files;
use crate::cli::output::{self, Page};
use crate::cli::source::Snapshot;
use crate::cli::{Error, show, time};
use crate::model::Time;
use crate::proto as pb;

const EXAMPLES: &str = "Examples:
  berth preview                                  what the deadlines that are already set will do
  berth preview -f changes.yaml --at 1h          what these changes would do within the hour
  berth preview -f changes.yaml --fleet hub.yaml

To preview a taint or a deletion, give that command --dry-run.";

/// Show what some changes, and the passing of time, would do. Stores nothing
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Preview {
    #[command(flatten)]
    changes: Files,
    /// How far to run the clock: RFC 3339, or a span from now such as 10m [default: to the last deadline]
    #[arg(long, value_name = "TIME", value_parser = time::ahead)]
    at: Option<Time>,
    #[command(flatten)]
    snapshot: Snapshot,
    #[command(flatten)]
    common: Common,
}

impl Preview {
    pub async fn run(self) -> Result<(), Error> {
        let files = self.changes.read()?;
        // The server names an empty file only among others.
        if let [only] = files.as_slice()
            && only.text.trim().is_empty()
        {
            output::warning(format!("{}: is empty", only.name));
        }
        let apply = (!files.is_empty()).then(|| pb::ApplyRequest {
            files,
            namespace: self.common.namespace(),
            ..Default::default()
        });
        let request = pb::PreviewRequest { apply, at: self.at.map(Time::to_message), ..Default::default() };
        let answer = self.snapshot.or_server(&self.common, time::now())?.preview(request).await?;
        output::warnings(&answer.warnings);
        output::staleness(answer.stale);
        self.common.output.print(&answer, || {
            let mut page = Page::default();
            show::changes::forecast(
                &mut page,
                answer.forecast.as_ref(),
                answer.time.map_or_else(Timestamp::now, time::of),
            );
            page
        })
    }
}
