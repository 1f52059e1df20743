use super::apply::report_input;
use crate::cli::connection::Common;
use crate::cli::input::Desired;
use crate::cli::output::{GREEN, Page, RED, YELLOW};
use crate::cli::source::{SnapshotAt, Source};
use crate::cli::{Error, progress, show};
use crate::proto::{self as pb, apply_response::result::Outcome};

const EXAMPLES: &str = "Examples:
  berth diff -f fleet/ --prune -l owner=git
  berth diff -f fleet/ --fleet dump.yaml         the same with no server, as in a pull request's checks

Exits with 0 if nothing would change, 1 if something would, and 2 on any error.";

/// Show the fields that an apply would change, and then what would move. Stores nothing
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Diff {
    #[command(flatten)]
    desired: Desired,
    #[command(flatten)]
    snapshot: SnapshotAt,
    #[command(flatten)]
    common: Common,
}

impl Diff {
    pub async fn run(self) -> Result<(), Error> {
        let request = self.desired.request(self.common.namespace.as_ref())?;
        let source = self.snapshot.or_server(&self.common)?;
        if matches!(source, Source::Server(_)) {
            self.common.require_recent_server("diff").await?;
        }
        let answer = progress::shown(|| "comparing".into(), source.dry_run(request)).await?;
        report_input(&answer)?;
        let differences = answer.created + answer.configured + answer.deleted_count;
        let printed = self.common.output.print(&answer, || {
            let mut page = edits(&answer, differences as usize);
            show::changes::forecast(&mut page, answer.forecast.as_ref().filter(|_| differences > 0), source.now());
            show::disruption::line(&mut page, answer.disruption);
            page
        });
        match printed {
            Ok(()) | Err(Error::ClosedPipe) if differences > 0 => Err(Error::Differs),
            printed => printed,
        }
    }
}

fn edits(answer: &pb::ApplyResponse, differences: usize) -> Page {
    let mut page = Page::default();
    let changed: Vec<_> = answer.results.iter().filter(|result| result.outcome() != Outcome::Unchanged).collect();
    for result in &changed {
        let (style, sign) = if result.outcome() == Outcome::Created { (GREEN, '+') } else { (YELLOW, '~') };
        page.styled(&[(style, &format!("{sign} {}", result.object.as_ref().map(show::object).unwrap_or_default()))]);
        show::writes::fields(&mut page, 4, &result.fields);
    }
    answer.deleted.iter().for_each(|object| page.styled(&[(RED, &format!("- {}", show::object(object)))]));
    if differences > changed.len() + answer.deleted.len() {
        page.line(format!("and {} more", differences - changed.len() - answer.deleted.len()));
    }
    page
}
