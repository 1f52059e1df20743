//! The floors: the least that a gRPC server can do, and the least that a durable one can.

use std::{
    convert::Infallible,
    env,
    sync::Arc,
    task::{Context, Poll},
};

use futures_util::future::BoxFuture;
use http::uri::PathAndQuery;
use sqlx::{Connection, PgConnection};
use tokio::{
    process::Command,
    sync::{mpsc, oneshot},
};
use tonic::{
    Request, Response, Status,
    body::Body,
    server::NamedService,
    transport::{Channel, Server, server::TcpIncoming},
};
use tonic_prost::ProstCodec;

use crate::{
    Result,
    load::{CALLERS, CONNECTIONS},
    postgres::Database,
    process::Process,
};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Kind {
    /// Sends the request back.
    Echo,
    /// Commits it as a row first.
    Durable,
}

/// A floor's server, seen from the callers' side.
pub struct Floor {
    kind: Kind,
    channels: Vec<Channel>,
    database: Arc<Database>,
    _process: Process,
}

impl Floor {
    pub async fn start(kind: Kind, database: Arc<Database>) -> Result<Self> {
        let name = match kind {
            Kind::Echo => "echo",
            Kind::Durable => "durable",
        };
        let mut command = Command::new(env::current_exe()?);
        command.args(["--bench", "--serve", name]).env("BENCH_POSTGRES", &database.url);
        let process = Process::start(&format!("{name} floor"), &mut command).await?;
        Ok(Self { kind, channels: process.connect(CONNECTIONS).await?, database, _process: process })
    }

    /// Calls are dealt out over the connections, as they are to Berth.
    pub fn call(&self, j: usize) -> impl Future<Output = Result<()>> + use<> {
        let mut client = tonic::client::Grpc::new(self.channels[j % CONNECTIONS].clone());
        async move {
            let text = format!("call-{j}");
            let path = PathAndQuery::from_static("/Floor/Call");
            let codec = ProstCodec::<String, String>::new();
            client.ready().await?;
            let answer = client.unary(Request::new(text.clone()), path, codec).await?.into_inner();
            ensure!(answer == text, "the floor answered {answer} to {text}");
            Ok(())
        }
    }

    /// Checks that a durable floor has stored a row for each call.
    pub async fn check(&self, calls: usize) -> Result<()> {
        if let Kind::Echo = self.kind {
            return Ok(());
        }
        let mut connection = PgConnection::connect(&self.database.url).await?;
        let rows: i64 = sqlx::query_scalar("SELECT count(*) FROM calls").fetch_one(&mut connection).await?;
        ensure!(usize::try_from(rows)? == calls, "the durable floor stored {rows} rows for {calls} calls");
        Ok(())
    }
}

pub async fn serve(kind: Kind, database_url: &str) -> Result<()> {
    let writer = match kind {
        Kind::Echo => None,
        Kind::Durable => {
            let mut connection = PgConnection::connect(database_url).await?;
            sqlx::query("CREATE TABLE calls (id bigserial PRIMARY KEY, body text)").execute(&mut connection).await?;
            let (writer, queue) = mpsc::channel(CALLERS);
            tokio::spawn(commit_in_groups(connection, queue));
            Some(writer)
        }
    };
    let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into())?.with_nodelay(Some(true));
    println!("listening on {}", incoming.local_addr()?);
    Ok(Server::builder().add_service(Handler { writer }).serve_with_incoming(incoming).await?)
}

type Write = (String, oneshot::Sender<()>);

/// Commits all that has queued in one statement, and so in one round trip and one flush.
async fn commit_in_groups(mut connection: PgConnection, mut queue: mpsc::Receiver<Write>) -> Result<()> {
    let mut group = Vec::new();
    while queue.recv_many(&mut group, CALLERS).await > 0 {
        let (rows, callers): (Vec<_>, Vec<_>) = group.drain(..).unzip();
        sqlx::query("INSERT INTO calls (body) SELECT unnest($1::text[])").bind(rows).execute(&mut connection).await?;
        for caller in callers {
            caller.send(()).ok();
        }
    }
    Ok(())
}

/// What tonic would generate for a service of one method that takes and gives a string.
#[derive(Clone)]
struct Handler {
    writer: Option<mpsc::Sender<Write>>,
}

impl Handler {
    async fn answer(self, request: Request<String>) -> tonic::Result<Response<String>> {
        let text = request.into_inner();
        if let Some(writer) = self.writer {
            let (done, committed) = oneshot::channel();
            writer.send((text.clone(), done)).await.map_err(|_| Status::internal("the floor's writer has ended"))?;
            committed.await.map_err(|_| Status::internal("the floor's commit failed"))?;
        }
        Ok(Response::new(text))
    }
}

impl NamedService for Handler {
    const NAME: &'static str = "Floor";
}

impl tower::Service<http::Request<Body>> for Handler {
    type Response = http::Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, std::result::Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<std::result::Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        let handler = self.clone();
        let method = tower::service_fn(move |request| handler.clone().answer(request));
        Box::pin(async move { Ok(tonic::server::Grpc::new(ProstCodec::new()).unary(method, request).await) })
    }
}
