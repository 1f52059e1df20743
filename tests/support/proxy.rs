//! A TCP proxy that fails on demand.

use std::{
    io,
    net::SocketAddr,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{ReadHalf, WriteHalf},
    },
    sync::{Notify, oneshot, watch},
    task::JoinSet,
};
use tokio_util::task::AbortOnDropHandle;

/// How Postgres ends its answer to a commit, whether that was `COMMIT` or a statement on its own.
const OUTSIDE_A_TRANSACTION: &[u8] = b"Z\0\0\0\x05I";

pub struct Proxy {
    address: SocketAddr,
    switches: Arc<Switches>,
    _task: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Switches {
    black_hole: watch::Sender<bool>,
    cut: Notify,
    /// Taken by the next connection that commits an event.
    commit_trap: Mutex<Option<oneshot::Sender<()>>>,
}

impl Proxy {
    pub async fn to(upstream: impl ToString) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, switches) = (listener.local_addr().unwrap(), Arc::<Switches>::default());
        let task = tokio::spawn(accept(listener, upstream.to_string(), switches.clone()));
        Self { address, switches, _task: AbortOnDropHandle::new(task) }
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Passes nothing on, not even a hang-up, as in a network partition.
    pub fn black_hole(&self) {
        self.switches.black_hole.send_replace(true);
    }

    /// Ends a black hole. What it held back arrives late, as TCP would resend it.
    pub fn heal(&self) {
        self.switches.black_hole.send_replace(false);
    }

    /// Closes the open connections. New ones work.
    pub fn cut(&self) {
        self.switches.cut.notify_waiters();
    }

    /// Lets Postgres have the next commit of an event, and closes that connection in place of the answer.
    ///
    /// The trap is set at once. The future ends when it has sprung; dropping the future takes the trap away.
    pub fn cut_after_commit(&self) -> impl Future<Output = ()> + use<> {
        let (trap, sprung) = oneshot::channel();
        *self.switches.commit_trap.lock().unwrap() = Some(trap);
        async { sprung.await.expect("the proxy outlives its trap") }
    }
}

async fn accept(listener: TcpListener, upstream: String, switches: Arc<Switches>) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => {
                connections.spawn(relay(accepted.unwrap().0, upstream.clone(), switches.clone()));
            }
            Some(_) = connections.join_next() => {}
        }
    }
}

async fn relay(mut client: TcpStream, upstream: String, switches: Arc<Switches>) -> io::Result<()> {
    let cut = switches.cut.notified();
    switches.passable().await;
    let mut server = TcpStream::connect(upstream).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());

    // A transaction logs an event if the type of one is among its parameters, each of which follows its length.
    let logs_event = AtomicBool::new(false);
    let notes_event = |request: &[u8]| {
        let types: [&[u8]; 3] = [b"\0\x03Put", b"\0\x07Deleted", b"\0\x07Decided"];
        let is_set = switches.commit_trap.lock().unwrap().is_some();
        logs_event.fetch_or(is_set && types.iter().any(|text| contains(request, text)), Relaxed);
        false
    };
    let springs_trap = |answer: &[u8]| {
        logs_event.load(Relaxed)
            && contains(answer, OUTSIDE_A_TRANSACTION)
            && logs_event.swap(false, Relaxed)
            && switches.commit_trap.lock().unwrap().take().is_some_and(|trap| trap.send(()).is_ok())
    };
    tokio::select! {
        ended = pump(from_client, to_server, &switches, notes_event) => ended,
        ended = pump(from_server, to_client, &switches, springs_trap) => ended,
        () = cut => Ok(()),
    }
}

async fn pump(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    switches: &Switches,
    mut cuts: impl FnMut(&[u8]) -> bool,
) -> io::Result<()> {
    let mut buffer = vec![0; 64 * 1024];
    loop {
        let read = from.read(&mut buffer).await;
        switches.passable().await;
        let bytes = &buffer[..read?];
        if bytes.is_empty() || cuts(bytes) {
            return Ok(());
        }
        to.write_all(bytes).await?;
    }
}

fn contains(bytes: &[u8], text: &[u8]) -> bool {
    bytes.windows(text.len()).any(|window| window == text)
}

impl Switches {
    async fn passable(&self) {
        self.black_hole.subscribe().wait_for(|black_hole| !black_hole).await.unwrap();
    }
}
