mod lively;

use std::{net::SocketAddr, time::Duration};

use tokio::sync::oneshot;
use tonic::Code;

use super::serve::stop_signal;
use crate::cli::output::{BOLD, DIM, PLAIN, Page, RED};
use crate::cli::show::{changes::Feed, explanation};
use crate::cli::{Error, time};
use crate::proto::{self as pb, object_ref::Kind, taint::Effect, watch_decisions_response::Type};
use crate::server::{Config, Server};
use crate::v1::client::{Client, Watch};

const CLUSTERS: &str = include_str!("../../../../examples/fleet/clusters.yaml");
const PLACEMENTS: &str = include_str!("../../../../examples/fleet/placements.yaml");
const SETTINGS: &str = include_str!("../../../../examples/fleet/settings.yaml");
const WORKLOAD: &str = "checkout";
const CLUSTER: &str = "frankfurt";
const TAINT: &str = "outage";
const PATIENCE: Duration = Duration::from_secs(60);

/// Watch a refused typo and a failover, on a real server. Needs no set-up
#[derive(clap::Args)]
pub struct Demo {
    /// Instead, keep a lively fleet running, and serve the console for it
    #[arg(long)]
    console: bool,
    /// Where to serve the console [default: a free port of 127.0.0.1]
    #[arg(long, value_name = "ADDR", requires = "console")]
    http_listen: Option<SocketAddr>,
}

impl Demo {
    pub async fn run(self) -> Result<(), Error> {
        let interrupted = stop_signal()?;
        let scratch = tempfile::tempdir().map_err(Error::because("cannot make a scratch folder"))?;
        let listen = SocketAddr::from(([127, 0, 0, 1], 0));
        let http_listen = self.console.then(|| self.http_listen.unwrap_or(listen));
        let config = Config { listen, http_listen, data_dir: scratch.path().into(), ..Config::default() };
        let server = Server::start(config).await.map_err(Error::failed)?;
        let client = Client::new([server.address().to_string()])?;

        let (address, console) = (server.address(), server.http_address());
        let play = async {
            match console {
                Some(console) => lively::run(client, address, console).await,
                None => {
                    tokio::time::timeout(PATIENCE, play(client)).await.map_err(Error::because("the demo is stuck"))?
                }
            }
        };
        let (over, is_over) = oneshot::channel::<()>();
        let show = async {
            let _over = over;
            tokio::select! {
                played = play => played,
                () = interrupted => Ok(()),
            }
        };
        tokio::join!(show, server.run_until(async { is_over.await.unwrap_or_default() })).0
    }
}

/// Heads each step with the command that does the same.
async fn play(client: Client) -> Result<(), Error> {
    let files =
        [CLUSTERS, PLACEMENTS, SETTINGS].map(|text| pb::File { name: String::new(), text: text.to_owned() }).to_vec();
    client.apply(pb::ApplyRequest { files, ..Default::default() }).await?;
    let mut page = Page::default();
    prompt(&mut page, "apply -f examples/fleet");

    let answer = client.explain(pb::ExplainRequest { name: WORKLOAD.to_owned(), ..Default::default() }).await?;
    prompt(&mut page, &format!("explain {WORKLOAD}"));
    explanation::overview(&mut page, &answer);

    page.gap();
    prompt(&mut page, "apply -f <(sed 's/env: prod/env: prd/' examples/fleet/clusters.yaml)");
    let typo = pb::ApplyRequest { manifest: CLUSTERS.replace("env: prod", "env: prd"), ..Default::default() };
    match client.apply(typo).await {
        Err(refusal) if refusal.code() == Code::FailedPrecondition => {
            page.styled(&[(RED, "error: "), (PLAIN, refusal.message())])
        }
        Err(failure) => return Err(failure.into()),
        Ok(_) => return Err(Error::failed("the guard let the typo through")),
    }

    let mut watch = client.watch(pb::WatchDecisionsRequest { changes_only: true, ..Default::default() });
    while watch.next().await?.r#type() != Type::Synced {}
    page.gap();
    prompt(&mut page, "watch &");

    prompt(&mut page, &format!("taint cluster {CLUSTER} {TAINT}:NoSelect"));
    page.print()?;
    let taint = Some(pb::Taint { key: TAINT.to_owned(), effect: Effect::NoSelect.into(), ..Default::default() });
    let kind = Kind::ManagedCluster.into();
    let names = vec![CLUSTER.to_owned()];
    client.add_taint(pb::AddTaintRequest { kind, names, taint, ..Default::default() }).await?;
    follow_failover(watch).await
}

/// Stamps each change with the seconds since the first.
async fn follow_failover(mut watch: Watch) -> Result<(), Error> {
    let mut feed = Feed::default();
    let mut first = None;
    loop {
        let event = watch.next().await?;
        let (Some(decision), Some(at)) = (&event.decision, event.time.map(time::of)) else { continue };
        let seconds = at.duration_since(*first.get_or_insert(at)).as_secs_f64();
        let mut page = Page::default();
        feed.event(&mut page, &event, at, &format!("{seconds:.3}s"));
        page.print()?;
        if decision.name == WORKLOAD && !event.removed.is_empty() {
            return Ok(());
        }
    }
}

fn prompt(page: &mut Page, command: &str) {
    page.styled(&[(DIM, "$ "), (BOLD, &format!("berth {command}"))]);
}
