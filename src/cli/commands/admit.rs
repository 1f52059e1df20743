use std::path::PathBuf;

use serde_json::Value;

use crate::cli::connection::Common;
use crate::cli::output::{self, Page};
use crate::cli::source::SnapshotAt;
use crate::cli::{Error, input};
use crate::manifest;
use crate::proto::{self as pb, admit_request::Workload};

const EXAMPLES: &str = "Examples:
  berth admit -f pod.yaml                                  list the fields that admission sets
  berth admit -f deployment.yaml -o yaml                   print the whole manifest with them set
  berth admit -f pod.yaml --fleet runtime-classes.yaml     the same with no server";

/// Show what admission does to a pod: defaults, its runtime class and the queue gate
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Admit {
    /// A pod, or a Deployment, a Job or the like; - for standard input
    #[arg(short, long, value_name = "FILE")]
    filename: PathBuf,
    #[command(flatten)]
    snapshot: SnapshotAt,
    #[command(flatten)]
    common: Common,
}

#[derive(serde::Deserialize)]
struct Operation {
    path: String,
    value: Value,
}

impl Admit {
    pub async fn run(self) -> Result<(), Error> {
        let pb::File { name, text } = input::read(&self.filename)?;
        let workload = Some(Workload::Manifest(text.clone()));
        let request = pb::AdmitRequest { workload, namespace: self.common.namespace(), min_revision: 0 };
        let answer =
            self.snapshot.or_server(&self.common)?.admit(request).await.map_err(|error| error.in_file(&name))?;
        output::warnings(&answer.warnings);
        output::staleness(answer.stale);
        let operations: Vec<Operation> =
            serde_json::from_str(&answer.patch).map_err(Error::because("cannot read the patch"))?;
        self.common.output.print_as(|| Ok(manifest::patched(&text, &answer.patch)?), || page(&operations))
    }
}

fn page(operations: &[Operation]) -> Page {
    let mut page = Page::default();
    if operations.is_empty() {
        page.line("Admitted with no change.");
    }
    let mut rows = Vec::new();
    for Operation { path, value } in operations {
        let mut field = path.trim_start_matches('/').replace('/', ".");
        rows.extend(entries(value).into_iter().map(|entry| [std::mem::take(&mut field), entry]));
    }
    page.table(&["FIELD", "AS ADMITTED"], rows);
    page
}

/// A line for each item of a list or a map.
fn entries(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().map(|item| entries(item).join(", ")).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(key, value)| format!("{key}: {}", entries(value).join(", "))).collect()
        }
        Value::String(text) => vec![text.clone()],
        Value::Null | Value::Bool(_) | Value::Number(_) => vec![value.to_string()],
    }
}
