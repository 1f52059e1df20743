use serde_json::json;

use crate::cli::Error;
use crate::cli::connection::Common;
use crate::cli::output::Page;
use crate::proto as pb;

const EXAMPLES: &str = "Examples:
  berth version
  berth version --client";

/// Print the versions of this program and of the server
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("namespace", |namespace| namespace.hide(true)))]
pub struct Version {
    /// Ask no server
    #[arg(long)]
    client: bool,
    #[command(flatten)]
    common: Common,
}

impl Version {
    pub async fn run(self) -> Result<(), Error> {
        let own = env!("CARGO_PKG_VERSION");
        let server = match self.client {
            true => Ok(None),
            false => self.common.client()?.get_status(pb::GetStatusRequest::default()).await.map(|it| Some(it.version)),
        };
        let known = server.as_ref().ok().and_then(Option::as_ref);
        let page = || {
            let mut page = Page::default();
            page.line(format!("Client: {own}"));
            known.iter().for_each(|version| page.line(format!("Server: {version}")));
            page
        };
        self.common.output.print_as(|| Ok(json!({"client": own, "server": known})), page)?;
        Ok(server.map(drop)?)
    }
}
