use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::oneshot;

use super::serve::stop_signal;
use crate::cli::output::{BOLD, DIM, Page};
use crate::cli::show::{changes::Feed, explanation};
use crate::cli::{Error, time};
use crate::client::{Client, Watch};
use crate::messages::{self as pb, object_ref::Kind, watch_decisions_response::Type};
use crate::model::parse_taint_text;
use crate::server::{Config, Server};

const FLEET: [&str; 2] =
    [include_str!("../../../examples/fleet/clusters.yaml"), include_str!("../../../examples/fleet/placements.yaml")];
const WORKLOAD: &str = "checkout";
const CLUSTER: &str = "frankfurt";
const TAINT: &str = "outage:NoSelect";
const PATIENCE: Duration = Duration::from_secs(60);

/// Watch a failover on a real server with a scratch store. Needs no set-up
#[derive(clap::Args)]
pub struct Demo {}

impl Demo {
    pub async fn run(self) -> Result<(), Error> {
        let interrupted = stop_signal()?;
        let scratch = tempfile::tempdir().map_err(Error::because("cannot make a scratch folder"))?;
        let config =
            Config { listen: ([127, 0, 0, 1], 0).into(), data_dir: scratch.path().into(), ..Config::default() };
        let server = Server::start(config).await.map_err(Error::failed)?;
        let client = Client::new([server.address().to_string()])?;

        let (over, is_over) = oneshot::channel::<()>();
        let show = async {
            let _over = over;
            tokio::select! {
                played = tokio::time::timeout(PATIENCE, play(client)) => played.map_err(Error::because("the demo is stuck"))?,
                () = interrupted => Ok(()),
            }
        };
        tokio::join!(show, server.run_until(async { is_over.await.unwrap_or_default() })).0
    }
}

/// Prints each step as the command that does the same.
async fn play(client: Client) -> Result<(), Error> {
    prompt("apply -f examples/fleet", false)?;
    let files = FLEET.map(|text| pb::File { name: String::new(), text: text.to_owned() }).to_vec();
    client.apply(pb::ApplyRequest { files, ..Default::default() }).await?;

    prompt("watch &", false)?;
    let mut watch = client.watch(pb::WatchDecisionsRequest { changes_only: true, ..Default::default() });
    let mut feed = Feed::with_name_width(WORKLOAD.len());
    loop {
        match watch.next().await? {
            event if event.r#type() == Type::Synced => break,
            event => feed.line(&event, "      ").print()?,
        }
    }

    prompt(&format!("taint cluster {CLUSTER} {TAINT}"), true)?;
    let taint = Some(parse_taint_text(TAINT)?);
    let names = vec![CLUSTER.to_owned()];
    client
        .add_taint(pb::AddTaintRequest { kind: Kind::ManagedCluster.into(), names, taint, ..Default::default() })
        .await?;
    follow_failover(&mut watch, &mut feed).await?;

    prompt(&format!("explain {WORKLOAD}"), true)?;
    let answer = client.explain(pb::ExplainRequest { name: WORKLOAD.to_owned(), ..Default::default() }).await?;
    let mut page = Page::default();
    explanation::funnel(&mut page, &answer);
    page.print()
}

/// Stamps each change with the seconds since the first.
async fn follow_failover(watch: &mut Watch, feed: &mut Feed) -> Result<(), Error> {
    let mut first = None;
    loop {
        let event = watch.next().await?;
        let Some(decision) = &event.decision else { continue };
        let at = event.time.map_or_else(Timestamp::now, time::of);
        let seconds = at.duration_since(*first.get_or_insert(at)).as_secs_f64();
        feed.line(&event, &format!("{seconds:.3}s")).print()?;
        if decision.name == WORKLOAD && !event.removed.is_empty() {
            return Ok(());
        }
    }
}

fn prompt(command: &str, new_paragraph: bool) -> Result<(), Error> {
    let mut page = Page::default();
    if new_paragraph {
        page.line("");
    }
    page.styled(&[(DIM, "$ "), (BOLD, &format!("berth {command}"))]);
    page.print()
}
