//! The file that `admit`, `filter` and `score` ask about, which may hold several workloads.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::output::{self, BOLD, Format, Page};
use super::{Error, input};
use crate::manifest;
use crate::text::listed;

#[derive(clap::Args)]
pub struct WorkloadFile {
    /// Placements, pods, or Deployments, Jobs and the like, such as a rendered chart; - for standard input
    #[arg(short, long, value_name = "FILE")]
    filename: PathBuf,
    /// Ask about only one of the file's workloads: NAME, KIND/NAME, or its position, such as '#2'
    #[arg(value_name = "WORKLOAD")]
    workload: Option<String>,
}

/// The answer about one workload.
pub struct Answer {
    pub warnings: Vec<String>,
    pub stale: bool,
    pub page: Page,
    /// For `-o json` and `-o yaml`. Its error matters only to those.
    pub value: Result<Value, Error>,
}

/// How the values for several workloads are printed together.
#[derive(Clone, Copy)]
pub enum Collection {
    /// Each response beside the name of its workload.
    Responses,
    /// A `List`, which `apply` and kubectl take.
    Manifests,
}

pub struct Workloads {
    file_name: String,
    text: String,
    selector: Option<String>,
}

impl WorkloadFile {
    pub fn read(&self) -> Result<Workloads, Error> {
        let file = input::read(&self.filename)?;
        Ok(Workloads { file_name: file.name, text: file.text, selector: self.workload.clone() })
    }
}

impl Workloads {
    /// Asks about the chosen workload, or else about each in turn, and prints the answers. `ask` gets the file's text
    /// and the request's `workload_name`.
    pub async fn ask(
        &self,
        format: Format,
        collection: Collection,
        ask: impl AsyncFn(String, String) -> Result<Answer, Error>,
    ) -> Result<(), Error> {
        let ask =
            async |selector| ask(self.text.clone(), selector).await.map_err(|error| error.in_file(&self.file_name));
        let names = match self.selector {
            Some(_) => Vec::new(),
            None => {
                manifest::workload_names(&self.text).map_err(|refusal| Error::from(refusal).in_file(&self.file_name))?
            }
        };
        if names.len() <= 1 {
            let Answer { warnings, stale, page, value } = ask(self.selector.clone().unwrap_or_default()).await?;
            output::warnings(&warnings);
            output::staleness(stale);
            return format.print_as(|| value, || page);
        }

        // A refusal of one workload does not hide the answers about the others.
        let mut answers = Vec::new();
        let mut refused = Vec::new();
        for name in &names {
            match ask(name.selector()).await {
                Ok(answer) => answers.push((name.to_string(), answer)),
                Err(Error::Refused(refusal)) => {
                    output::error(format!("{name}: {refusal}"));
                    refused.push(name);
                }
                Err(error) => return Err(error),
            }
        }
        warn(&answers);
        print(answers, format, collection)?;
        if refused.is_empty() {
            return Ok(());
        }
        Err(Error::Refused(format!("there is no answer for {}", listed(&refused, refused.len()))))
    }
}

/// A warning that every answer has, such as one about the file, is given once.
fn warn(answers: &[(String, Answer)]) {
    let mut given = BTreeSet::new();
    for (name, answer) in answers {
        for warning in &answer.warnings {
            if answers.len() == 1 || answers.iter().any(|(_, other)| !other.warnings.contains(warning)) {
                output::warning(format!("{name}: {warning}"));
            } else if given.insert(warning) {
                output::warning(warning);
            }
        }
    }
    output::staleness(answers.iter().any(|(_, answer)| answer.stale));
}

fn print(answers: Vec<(String, Answer)>, format: Format, collection: Collection) -> Result<(), Error> {
    let mut whole = Page::default();
    let mut values = Vec::new();
    for (name, Answer { page, value, .. }) in answers {
        whole.gap();
        whole.styled(&[(BOLD, &name)]);
        whole.append(page);
        values.push(match collection {
            Collection::Responses => value.map(|response| json!({"workload": name, "response": response})),
            Collection::Manifests => value,
        });
    }
    let value = || {
        let values: Vec<_> = values.into_iter().collect::<Result<_, _>>()?;
        Ok(match collection {
            Collection::Responses => json!({"workloads": values}),
            Collection::Manifests => json!({"apiVersion": "v1", "kind": "List", "items": values}),
        })
    };
    format.print_as(value, || whole)
}
