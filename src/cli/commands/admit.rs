use serde_json::Value;

use crate::cli::Error;
use crate::cli::connection::Common;
use crate::cli::output::Page;
use crate::cli::source::SnapshotAt;
use crate::cli::workloads::{Answer, Collection, WorkloadFile};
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
    #[command(flatten)]
    file: WorkloadFile,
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
        let workloads = self.file.read()?;
        let source = self.snapshot.or_server(&self.common)?;
        let ask = async |text: String, workload_name: String| {
            let request = pb::AdmitRequest {
                workload: Some(Workload::Manifest(text.clone())),
                workload_name: workload_name.clone(),
                namespace: self.common.namespace(),
                ..Default::default()
            };
            let pb::AdmitResponse { patch, warnings, stale, .. } = source.admit(request).await?;
            let operations: Vec<Operation> =
                serde_json::from_str(&patch).map_err(Error::because("cannot read the patch"))?;
            let value = manifest::patched(&text, &workload_name, &patch).map_err(Error::from);
            Ok(Answer { page: page(&operations), value, stale, warnings })
        };
        workloads.ask(self.common.output, Collection::Manifests, ask).await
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
