use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::cli::connection::Common;
use crate::cli::input::Files;
use crate::cli::output::{self, Page};
use crate::cli::writing::Writing;
use crate::cli::{Error, kinds, show};
use crate::manifest;
use crate::model::Refusal;
use crate::proto::{self as pb, object_ref::Kind};

const EXAMPLES: &str = "Examples:
  berth delete pod train-1                       end a workload, and free what it held
  berth delete cluster frankfurt --dry-run       see what would move
  berth delete -f examples/fleet";

/// Delete objects, in one write
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Delete {
    /// A kind, as kubectl names it
    #[arg(required_unless_present = "paths", conflicts_with = "paths")]
    kind: Option<String>,
    /// The objects to delete
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    #[command(flatten)]
    files: Files,
    /// Succeed even if an object is already gone
    #[arg(long)]
    ignore_not_found: bool,
    #[command(flatten)]
    writing: Writing,
    #[command(flatten)]
    common: Common,
}

impl Delete {
    pub async fn run(self) -> Result<(), Error> {
        let objects = match &self.kind {
            Some(kind) => self.named(kind)?,
            None => self.in_files()?,
        };
        if objects.is_empty() {
            output::warning("there was no object to delete");
        }
        let deletion = |object: &pb::ObjectRef| pb::Deletion { object: Some(object.clone()), expected_revision: None };
        let request = pb::DeleteRequest {
            deletions: objects.iter().map(deletion).collect(),
            reason: self.writing.reason,
            dry_run: self.writing.dry_run,
            force: self.writing.force,
        };
        let answer = self.common.client()?.delete(request).await?;
        output::warnings(&answer.warnings);
        show::disruption::warn(answer.disruption, self.writing.dry_run);
        self.common.output.print(&answer, || {
            let mut page = Page::default();
            for object in &answer.deleted {
                page.line(show::outcome(object, "deleted", self.writing.dry_run));
            }
            if answer.omitted > 0 {
                page.line(format!("and {} more", answer.omitted));
            }
            show::changes::forecast(&mut page, answer.forecast.as_ref(), Timestamp::now());
            show::disruption::line(&mut page, answer.disruption);
            page
        })?;

        let deleted: BTreeSet<_> = answer.deleted.iter().map(show::object).collect();
        let missing: Vec<_> = objects.iter().map(show::object).filter(|object| !deleted.contains(object)).collect();
        match missing.len().saturating_sub(answer.omitted as usize) {
            _ if self.ignore_not_found => Ok(()),
            0 => Ok(()),
            count if answer.omitted > 0 => Err(Refusal::not_found(format!("{count} were not there")).into()),
            _ => Err(Refusal::not_found(format!("there is no {}", show::some(&missing))).into()),
        }
    }

    fn named(&self, kind: &str) -> Result<Vec<pb::ObjectRef>, Refusal> {
        match kinds::parse_with_names(kind, &self.names)? {
            (Kind::PlacementDecision, _) => {
                Err(Refusal::invalid("a decision ends with its workload: delete the placement or the pod"))
            }
            (kind, names) if names.is_empty() => {
                Err(Refusal::invalid(format!("name the {} to delete", kinds::name(kind))))
            }
            (kind, names) => {
                Ok(names.iter().map(|name| kinds::reference(kind, &self.common.namespace(), name)).collect())
            }
        }
    }

    fn in_files(&self) -> Result<Vec<pb::ObjectRef>, Error> {
        let manifest = manifest::read(&self.files.read()?)?;
        output::skipped(&manifest.skipped);
        output::warnings(&manifest.omissions);
        let unstated = self.common.namespace();
        let stored =
            manifest.documents.into_iter().map(|it| it.object).filter(|it| it.kind() != Kind::PlacementDecision);
        let reference = |object: pb::Object| {
            let metadata = object.metadata().cloned().unwrap_or_default();
            let namespace = if metadata.namespace.is_empty() { &unstated } else { &metadata.namespace };
            kinds::reference(object.kind(), namespace, &metadata.name)
        };
        Ok(stored.map(reference).collect())
    }
}
