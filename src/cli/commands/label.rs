use jiff::Timestamp;

use crate::cli::connection::Common;
use crate::cli::output::{self, Page};
use crate::cli::writing::Writing;
use crate::cli::{Error, kinds, pages, show};
use crate::model::Refusal;
use crate::proto::{self as pb, apply_response::result::Outcome};

const USAGE: &str = "berth label [OPTIONS] <KIND> <NAME...|-l SELECTOR> <KEY=VALUE|KEY->...";

const EXAMPLES: &str = "Examples:
  berth label cluster frankfurt tier=gold canary-
  berth label clusters -l env=prd env=prod --dry-run";

/// Set and remove labels, in one write that changes nothing else
#[derive(clap::Args)]
#[command(override_usage = USAGE, after_help = EXAMPLES)]
pub struct Label {
    /// A kind, as kubectl names it
    kind: String,
    /// The objects' names, then key=value to set or key- to remove
    #[arg(value_name = "NAME|LABEL", required = true)]
    words: Vec<String>,
    /// In place of names, the objects whose labels match
    #[arg(short = 'l', long)]
    selector: Option<String>,
    /// For those used to kubectl. A label always replaces one with its key
    #[arg(long = "overwrite", hide = true)]
    _overwrite: bool,
    #[command(flatten)]
    writing: Writing,
    #[command(flatten)]
    common: Common,
}

impl Label {
    pub async fn run(self) -> Result<(), Error> {
        // No name holds the one sign, or ends in the other.
        let (labels, names): (Vec<_>, Vec<_>) =
            self.words.iter().cloned().partition(|it| it.contains('=') || it.ends_with('-'));
        let (kind, names) = kinds::parse_one_kind(&self.kind, &names)?;
        if labels.is_empty() || names.is_empty() == self.selector.is_none() {
            return Err(Refusal::invalid("give either names or --selector, and then key=value or key-").into());
        }
        let Writing { dry_run, reason, force } = self.writing;
        let mut request = pb::LabelRequest { reason, dry_run, force, ..Default::default() };
        for label in &labels {
            match label.split_once('=') {
                Some((key, value)) if request.set.get(key).is_some_and(|earlier| earlier != value) => {
                    return Err(Refusal::invalid(format!("{key} is given two values")).into());
                }
                Some((key, value)) => drop(request.set.insert(key.into(), value.into())),
                None => request.remove.extend(label.strip_suffix('-').map(str::to_owned)),
            }
        }
        let (client, namespace) = (self.common.client()?, self.common.namespace());
        request.objects = match &self.selector {
            Some(selector) => {
                let objects = pages::selected(&client, kind, namespace, selector).await?;
                objects.iter().map(|object| kinds::reference_to(object, "")).collect()
            }
            None => names.iter().map(|name| kinds::reference(kind, &namespace, name)).collect(),
        };
        if request.objects.is_empty() {
            return Err(Refusal::not_found(format!("no {} matches the selector", kinds::name(kind))).into());
        }

        let answer = client.label(request).await?;
        output::warnings(&answer.warnings);
        show::disruption::warn(answer.disruption, dry_run);
        self.common.output.print(&answer, || {
            let mut page = Page::default();
            for (result, object) in answer.results.iter().filter_map(|it| Some((it, it.object.as_ref()?))) {
                let verb = if result.outcome() == Outcome::Unchanged { "unchanged" } else { "labeled" };
                page.line(show::outcome(object, verb, dry_run));
            }
            show::changes::forecast(&mut page, answer.forecast.as_ref(), Timestamp::now());
            show::disruption::line(&mut page, answer.disruption);
            page
        })
    }
}
