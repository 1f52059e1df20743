use std::time::Duration;

use futures_util::future::join_all;

use crate::cli::Error;
use crate::cli::connection::Connection;
use crate::cli::output::Page;
use crate::v1::Client;

const EXAMPLES: &str = "Examples:
  berth health
  berth health --server berth-1:50051,berth-2:50051";

const TIMEOUT: Duration = Duration::from_secs(4);

/// Ask each server whether it is serving. Fails unless all are
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Health {
    #[command(flatten)]
    connection: Connection,
}

impl Health {
    pub async fn run(self) -> Result<(), Error> {
        let results = join_all(self.connection.servers.iter().map(|server| self.check(server))).await;
        let mut page = Page::default();
        let mut failures = Vec::new();
        for result in results {
            match result {
                Ok(state) => page.line(state),
                Err(error) => failures.push(error.to_string()),
            }
        }
        let printed = page.print();
        if failures.is_empty() { printed } else { Err(Error::failed(failures.join("; "))) }
    }

    async fn check(&self, server: &String) -> Result<String, Error> {
        let builder = self.connection.builder(std::slice::from_ref(server))?;
        let client: Client = builder.retry_for(Duration::ZERO).timeout(TIMEOUT).build()?;
        if !client.is_serving("").await? {
            return Err(Error::failed(format!("{server} is not serving")));
        }
        // The brake is news about the fleet. Restarting the replica would not help, so it is no failure.
        let brake = if client.is_serving("berth.Brake").await? {
            ""
        } else {
            ", with the brake on: too many targets are silent"
        };
        Ok(format!("{server} is serving{brake}"))
    }
}
