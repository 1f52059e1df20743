//! Where a question goes: to a server, or with `--fleet` to the same code over a snapshot.

use std::path::PathBuf;

use jiff::Timestamp;

use super::connection::Common;
use super::{Error, input, output, time};
use crate::api::{self, Caller, Scope, View};
use crate::fleet::Fleet;
use crate::model::Time;
use crate::proto as pb;
use crate::v1::Client;

#[derive(clap::Args)]
pub struct Snapshot {
    /// Answer from these manifests, such as a dump from kubectl, with no server. May be a folder, and be repeated
    #[arg(long, value_name = "FILE")]
    fleet: Vec<PathBuf>,
}

/// A snapshot whose present can be chosen.
#[derive(clap::Args)]
pub struct SnapshotAt {
    #[command(flatten)]
    snapshot: Snapshot,
    /// With --fleet, the time to take as the present: RFC 3339, or a span from now such as 10m
    #[arg(long, value_name = "TIME", requires = "fleet", value_parser = time::ahead, allow_hyphen_values = true)]
    at: Option<Time>,
}

impl Snapshot {
    pub fn or_server(&self, common: &Common, now: Time) -> Result<Source, Error> {
        if self.fleet.is_empty() {
            return Ok(Source::Server(common.client()?));
        }
        let files = input::read_all(&self.fleet, false)?;
        let api::Snapshot { fleet, warnings, skipped } = api::Snapshot::read(&files, now)?;
        output::skipped(&skipped);
        output::warnings(&warnings);
        Ok(Source::Snapshot { fleet: Box::new(fleet), now })
    }
}

impl SnapshotAt {
    pub fn or_server(&self, common: &Common) -> Result<Source, Error> {
        self.snapshot.or_server(common, self.at.unwrap_or_else(time::now))
    }
}

pub enum Source {
    Server(Client),
    Snapshot { fleet: Box<Fleet>, now: Time },
}

macro_rules! questions {
    ($($ask:ident($request:ident) -> $response:ident;)*) => {$(
        pub async fn $ask(&self, request: pb::$request) -> Result<pb::$response, Error> {
            match self {
                Self::Server(client) => Ok(client.$ask(request).await?),
                Self::Snapshot { fleet, now } => Ok(api::$ask(&view(fleet, *now), &request)?),
            }
        }
    )*};
}

impl Source {
    questions! {
        admit(AdmitRequest) -> AdmitResponse;
        filter(FilterRequest) -> FilterResponse;
        score(ScoreRequest) -> ScoreResponse;
        explain(ExplainRequest) -> ExplainResponse;
        preview(PreviewRequest) -> PreviewResponse;
        get_status(GetStatusRequest) -> GetStatusResponse;
    }

    pub async fn place(&self, request: pb::PlaceRequest) -> Result<pb::PlaceResponse, Error> {
        match self {
            Self::Server(client) => Ok(client.place(request).await?),
            Self::Snapshot { fleet, now } => {
                let write = api::write::place(request, &Caller::default(), rand::random())?;
                Ok(write.simulate(&view(fleet, *now))?)
            }
        }
    }

    pub async fn dry_run(&self, request: pb::ApplyRequest) -> Result<pb::ApplyResponse, Error> {
        let request = request.with_dry_run(true);
        match self {
            Self::Server(client) => Ok(client.apply(request).await?),
            Self::Snapshot { fleet, now } => {
                Ok(api::write::apply(request, &Caller::default())?.simulate(&view(fleet, *now))?)
            }
        }
    }

    pub fn now(&self) -> Timestamp {
        match self {
            Self::Server(_) => Timestamp::now(),
            Self::Snapshot { now, .. } => time::of(now.to_message()),
        }
    }
}

fn view(fleet: &Fleet, now: Time) -> View<'_> {
    View { fleet, now, stale: false, scope: &Scope::All }
}
