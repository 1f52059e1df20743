use jiff::Timestamp;
use tonic::{Code, Status};

use crate::cli::connection::Common;
use crate::cli::output::{self, DIM, Page};
use crate::cli::show::changes::Feed;
use crate::cli::{Error, kinds, pages, time};
use crate::proto::{self as pb, watch_decisions_response::Type};

const EXAMPLES: &str = "Examples:
  berth watch
  berth watch --target frankfurt -o json         an event a line, each with its cursor
  berth watch --cursor CURSOR                    go on after that event, missing nothing";

/// Print the decisions, then each change as it happens. Reconnects by itself
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("namespace", |namespace| namespace.help("Only this namespace")))]
pub struct Watch {
    /// Only this workload
    name: Option<String>,
    /// Only the workloads whose labels match
    #[arg(short = 'l', long)]
    selector: Option<String>,
    /// Only the decisions that have this cluster or node
    #[arg(long, value_name = "NAME")]
    target: Option<String>,
    /// Every namespace, which is the default without a name
    #[arg(short = 'A', long, conflicts_with_all = ["namespace", "name"])]
    all_namespaces: bool,
    /// Resume after the event that had this cursor, with no snapshot
    #[arg(long, allow_hyphen_values = true)]
    cursor: Option<String>,
    /// In JSON and YAML, leave out the groups, and the targets whose terms did not change
    #[arg(long)]
    changes_only: bool,
    #[command(flatten)]
    common: Common,
}

impl Watch {
    pub async fn run(self) -> Result<(), Error> {
        let format = self.common.output;
        let request = pb::WatchDecisionsRequest {
            namespace: self.common.namespace.clone().unwrap_or_default(),
            name: kinds::parse_workload(&self.name.clone().unwrap_or_default())?,
            selector: self.selector.unwrap_or_default(),
            target: self.target.unwrap_or_default(),
            cursor: self.cursor.unwrap_or_default(),
            changes_only: self.changes_only || format.is_for_people(),
            min_revision: 0,
        };
        let interrupted = |status: &Status| output::warning(format!("{}; still trying", status.message()));
        let client = self.common.client()?;
        pages::note_unknown(&client, &self.common, &request.name, &request.target).await;
        let mut watch = client.watch_reporting(request, interrupted);
        let mut feed = Feed::default();
        let mut began = None;
        loop {
            let event = watch.next().await.map_err(ended)?;
            format.print_next(&event, || {
                let at = match (event.r#type(), event.time) {
                    // A snapshot's own time is that of the last write, which may be long past.
                    (Type::Snapshot, _) | (_, None) => *began.get_or_insert_with(Timestamp::now),
                    (_, Some(at)) => time::of(at),
                };
                let mut page = Page::default();
                feed.event(&mut page, &event, at, &at.strftime("%T%.3f").to_string());
                if event.r#type() == Type::Synced && !event.stale {
                    page.styled(&[(DIM, "Up to date. Changes follow, with times in UTC.")]);
                }
                page
            })?;
        }
    }
}

fn ended(status: Status) -> Error {
    match status.code() {
        Code::OutOfRange | Code::FailedPrecondition => {
            Error::because("cannot resume from the cursor")(status.message())
        }
        _ => status.into(),
    }
}
