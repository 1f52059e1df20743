use std::cell::Cell;

use serde_json::json;

use crate::cli::connection::Common;
use crate::cli::output::{self, Format};
use crate::cli::{Error, progress};
use crate::manifest::{to_manifest, to_yaml};
use crate::model::Refusal;
use crate::proto as pb;

const EXAMPLES: &str = "Examples:
  berth dump > fleet.yaml
  berth explain checkout --fleet fleet.yaml      ask the dump what the server would have said
  berth apply -f fleet.yaml                      restore it to an empty store, with no workload moved";

/// Print every object, taint and decision, as of one moment
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("namespace", |namespace| namespace.hide(true)))]
pub struct Dump {
    #[command(flatten)]
    common: Common,
}

impl Dump {
    /// Nothing is printed until all has come, so that a failure leaves no file that looks like a smaller fleet.
    pub async fn run(self) -> Result<(), Error> {
        if self.common.namespace.is_some() {
            return Err(
                Refusal::invalid("a dump has every namespace that you may see, so it takes no --namespace").into()
            );
        }
        let client = self.common.client()?;
        let reached = Cell::new((0, 0));
        let read = async {
            let mut parts = client.dump(pb::DumpRequest::default()).await?;
            let mut objects = Vec::new();
            while let Some(part) = parts.message().await? {
                output::warnings(if objects.is_empty() { &part.warnings } else { &[] });
                objects.extend(part.objects);
                reached.set((objects.len(), part.total));
            }
            Ok::<_, Error>(objects)
        };
        let objects =
            progress::shown(|| format!("read {} of {} objects", reached.get().0, reached.get().1), read).await?;
        let manifests = objects.iter().map(to_manifest);
        match self.common.output {
            Format::Json => {
                let list = json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(manifests)});
                Format::Json.print_as(|| Ok(list), Default::default)
            }
            _ => output::print(&manifests.map(|manifest| format!("---\n{}", to_yaml(&manifest))).collect::<String>()),
        }
    }
}
