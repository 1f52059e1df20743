//! Follows the access file, so that a token is granted or revoked with no restart.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use tokio::sync::watch;

use super::{Access, AccessPolicy};

/// Polling reads through whatever replaced the file: an edit, a rename, or Kubernetes' swap of a symbolic link.
const POLL: Duration = Duration::from_millis(500);

/// The file's text, or why it cannot be read.
type Contents = Result<String, String>;

pub struct AccessFile {
    path: PathBuf,
    certificates_are_verified: bool,
    last_parsed: Contents,
    policies: watch::Sender<AccessPolicy>,
}

impl AccessFile {
    pub async fn open(path: &Path, certificates_are_verified: bool) -> Result<Self, String> {
        let last_parsed = read(path).await;
        let policies = watch::Sender::new(parse(&last_parsed, certificates_are_verified)?);
        Ok(Self { path: path.to_owned(), certificates_are_verified, last_parsed, policies })
    }

    pub fn access(&self) -> Access {
        Access::Policy(self.policies.subscribe())
    }

    /// Runs until the last [`Access`] is dropped.
    pub async fn follow(mut self) {
        let mut previous = self.last_parsed.clone();
        while !self.policies.is_closed() {
            tokio::time::sleep(POLL).await;
            let contents = read(&self.path).await;
            // Half a file can parse, and grant more than the whole. So a change counts once it has been seen twice.
            if contents == previous && contents != self.last_parsed {
                self.reload(&contents);
                self.last_parsed.clone_from(&contents);
            }
            previous = contents;
        }
    }

    fn reload(&self, contents: &Contents) {
        let path = self.path.display();
        match parse(contents, self.certificates_are_verified) {
            Ok(policy) => {
                self.policies.send_replace(policy);
                tracing::info!(%path, "reloaded the access file");
            }
            Err(error) => tracing::error!(%path, error, "cannot use the access file; the previous rules stand"),
        }
    }
}

async fn read(path: &Path) -> Contents {
    tokio::fs::read_to_string(path).await.map_err(|error| error.to_string())
}

fn parse(contents: &Contents, certificates_are_verified: bool) -> Result<AccessPolicy, String> {
    AccessPolicy::parse(contents.as_ref()?, certificates_are_verified).map_err(|refusal| refusal.to_string())
}
