//! Runs the `berth` binary as a user would.

use std::{
    env,
    process::{Command, Stdio},
};

use tokio::io::AsyncWriteExt;

use super::patiently;

#[derive(Debug)]
pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// What a command that must have succeeded printed.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, 0, "{}", self.stderr);
        self.stdout
    }

    /// The complaint of a command that must have exited with 1.
    #[track_caller]
    pub fn refusal(self) -> String {
        assert_eq!(self.code, 1, "{self:?}");
        self.stderr
    }

    #[track_caller]
    pub fn json(self) -> serde_json::Value {
        serde_json::from_str(&self.success()).unwrap()
    }
}

/// The binary, without the settings that the developer's environment may hold.
pub fn command() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_berth"));
    for (name, _) in env::vars_os() {
        if ["BERTH_", "OTEL_", "DATABASE_URL", "RUST_LOG"].iter().any(|ours| name.to_string_lossy().starts_with(ours)) {
            command.env_remove(name);
        }
    }
    command
}

/// Runs `berth ARGS` to its end.
pub async fn cli(args: &[&str], stdin: &str) -> Output {
    let mut command = command();
    command.args(args);
    finish(command, stdin).await
}

/// Runs any command to its end.
pub async fn finish(mut command: Command, stdin: &str) -> Output {
    let what = format!("{command:?}");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = tokio::process::Command::from(command).kill_on_drop(true).spawn().expect(&what);
    let mut input = child.stdin.take().unwrap();
    // A command may rightly exit without reading its input.
    let feed = async move { input.write_all(stdin.as_bytes()).await.ok() };
    let (_, output) = patiently(&what, async { tokio::join!(feed, child.wait_with_output()) }).await;
    let output = output.unwrap();
    let (stdout, stderr) = (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap());
    let code = output.status.code().unwrap_or_else(|| panic!("{what}: {}: {stderr}", output.status));
    Output { code, stdout, stderr }
}
