//! Follows the access file, so that a token is granted or revoked with no restart.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use tokio::sync::watch;

use super::{Access, Roster};

/// Polling reads through whatever replaced the file: an edit, a rename, or Kubernetes' swap of a symbolic link.
const POLL: Duration = Duration::from_millis(500);

/// The file's text, or why it cannot be read.
type Reading = Result<String, String>;

pub struct AccessFile {
    path: PathBuf,
    certificates_are_verified: bool,
    judged: Reading,
    rosters: watch::Sender<Roster>,
}

impl AccessFile {
    pub async fn open(path: &Path, certificates_are_verified: bool) -> Result<Self, String> {
        let judged = read(path).await;
        let rosters = watch::Sender::new(parse(&judged, certificates_are_verified)?);
        Ok(Self { path: path.to_owned(), certificates_are_verified, judged, rosters })
    }

    pub fn access(&self) -> Access {
        Access::Listed(self.rosters.subscribe())
    }

    /// Runs until the last [`Access`] is dropped.
    pub async fn follow(mut self) {
        let mut previous = self.judged.clone();
        while !self.rosters.is_closed() {
            tokio::time::sleep(POLL).await;
            let reading = read(&self.path).await;
            // Half a file can parse, and grant more than the whole. So a change counts once it has been seen twice.
            if reading == previous && reading != self.judged {
                self.adopt(&reading);
                self.judged.clone_from(&reading);
            }
            previous = reading;
        }
    }

    fn adopt(&self, reading: &Reading) {
        let path = self.path.display();
        match parse(reading, self.certificates_are_verified) {
            Ok(roster) => {
                self.rosters.send_replace(roster);
                tracing::info!(%path, "reloaded the access file");
            }
            Err(error) => tracing::error!(%path, error, "cannot use the access file; the previous rules stand"),
        }
    }
}

async fn read(path: &Path) -> Reading {
    tokio::fs::read_to_string(path).await.map_err(|error| error.to_string())
}

fn parse(reading: &Reading, certificates_are_verified: bool) -> Result<Roster, String> {
    Roster::parse(reading.as_ref()?, certificates_are_verified).map_err(|refusal| refusal.to_string())
}
