//! What the engineer on call and a GitOps pipeline do with the command line.

mod audit;
mod drain;
mod dump;
mod gitops;
mod habits;
mod incident;

use std::process::Stdio;

use tokio::{
    io::{AsyncBufReadExt, BufReader, Lines},
    process::ChildStdout,
};

use crate::support::{Berth, Output, Process, command, objects::*, patiently};

/// Runs a command line that has no quoted words.
async fn run(berth: &Berth, line: &str) -> Output {
    pipe(berth, line, "").await
}

async fn pipe(berth: &Berth, line: &str, manifests: impl Manifests) -> Output {
    berth.run(&Vec::from_iter(line.split(' ')), &manifests.text()).await
}

/// The lines of a command that succeeds, with each run of spaces made one.
async fn lines(berth: &Berth, line: &str) -> Vec<String> {
    run(berth, line).await.success().lines().map(squeezed).collect()
}

/// Each command line must be refused in a message that has the words beside it.
async fn assert_refusals(berth: &Berth, cases: &[(&str, &str)]) {
    for (line, words) in cases {
        let refusal = run(berth, line).await.refusal();
        assert!(refusal.contains(words), "{line}: {refusal}");
    }
}

fn squeezed(line: &str) -> String {
    Vec::from_iter(line.split_whitespace()).join(" ")
}

fn binding(namespace: &str) -> Manifest {
    manifest("cluster.open-cluster-management.io/v1beta2", "ManagedClusterSetBinding", "global")
        .namespace(namespace)
        .set("spec.clusterSet", "global")
}

/// A command that goes on while the test acts.
struct Running {
    process: Process,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Running {
    fn start(berth: &Berth, line: &str) -> Self {
        let mut command = command();
        command.args(line.split(' ')).env("BERTH_SERVER", berth.url()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut process = Process::spawn(&mut command);
        Self { lines: BufReader::new(process.stdout()).lines(), process }
    }

    async fn line(&mut self) -> String {
        squeezed(&patiently("a line", self.lines.next_line()).await.unwrap().expect("the command has more to say"))
    }
}
