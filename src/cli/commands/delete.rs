use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::cli::connection::Common;
use crate::cli::input::Files;
use crate::cli::output::{self, Page, SCREENFUL};
use crate::cli::writing::Writing;
use crate::cli::{Error, kinds, pages, show};
use crate::manifest;
use crate::model::Refusal;
use crate::proto as pb;
use crate::v1::Client;

const EXAMPLES: &str = "Examples:
  berth delete pod train-1                       end a workload, and free what it held
  berth delete cluster frankfurt --dry-run       see what would move
  berth delete pods -l job=sweep -n batch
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
    /// In place of names, the objects whose labels match
    #[arg(short = 'l', long, conflicts_with_all = ["names", "paths"])]
    selector: Option<String>,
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
        let client = self.common.client()?;
        let deletions = match &self.kind {
            Some(kind) => self.named(&client, kind).await?,
            None => self.in_files()?,
        };
        let objects: Vec<_> = deletions.iter().flat_map(|deletion| deletion.object.clone()).collect();
        if objects.is_empty() {
            output::warning("there was no object to delete");
        }
        let request = pb::DeleteRequest {
            deletions,
            reason: self.writing.reason,
            dry_run: self.writing.dry_run,
            force: self.writing.force,
        };
        let answer = client.delete(request).await?;
        output::warnings(&answer.warnings);
        show::disruption::warn(answer.disruption, self.writing.dry_run);
        self.common.output.print(&answer, || {
            let mut page = Page::default();
            for object in &answer.deleted {
                page.line(show::outcome(object, "deleted", self.writing.dry_run));
            }
            if answer.omitted > 0 {
                page.line(format!("and {} more", answer.omitted));
            } else if answer.deleted.len() > SCREENFUL {
                page.line(format!("In all, {} deleted", answer.deleted.len()));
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

    async fn named(&self, client: &Client, first: &str) -> Result<Vec<pb::Deletion>, Error> {
        let (mut deletions, namespace) = (Vec::new(), self.common.namespace());
        for (kind, names) in kinds::parse_with_names(first, &self.names)? {
            match &self.selector {
                _ if !kind.is_stored() => {
                    return Err(
                        Refusal::invalid("a decision ends with its workload: delete the placement or the pod").into()
                    );
                }
                // One that changes meanwhile may no longer match, so each is deleted only as it was listed.
                Some(selector) if names.is_empty() => {
                    let deletion =
                        |it: &pb::Object| deletion(kinds::reference_to(it, "")).with_expected_revision(it.revision);
                    deletions
                        .extend(pages::selected(client, kind, namespace.clone(), selector).await?.iter().map(deletion));
                }
                None if !names.is_empty() => {
                    deletions.extend(names.iter().map(|name| deletion(kinds::reference(kind, &namespace, name))))
                }
                _ => {
                    return Err(Refusal::invalid(format!(
                        "name the {} to delete, or give --selector",
                        kinds::name(kind)
                    ))
                    .into());
                }
            }
        }
        Ok(deletions)
    }

    fn in_files(&self) -> Result<Vec<pb::Deletion>, Error> {
        let manifest = manifest::read(&self.files.read()?)?;
        output::skipped(&manifest.skipped);
        output::warnings(&manifest.omissions);
        let stored = manifest.documents.iter().map(|it| &it.object).filter(|it| it.kind().is_stored());
        Ok(stored.map(|object| deletion(kinds::reference_to(object, &self.common.namespace()))).collect())
    }
}

fn deletion(object: pb::ObjectRef) -> pb::Deletion {
    pb::Deletion::default().with_object(object)
}
