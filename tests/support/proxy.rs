//! A TCP proxy that fails on demand.

use std::{
    io,
    net::SocketAddr,
    ops::ControlFlow,
    sync::{Arc, Mutex},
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
/// How it ends an answer within a transaction.
const INSIDE_A_TRANSACTION: &[u8] = b"Z\0\0\0\x05T";
/// A replica tries a compare-and-swap now and then even among rivals, and fails. So many in a row show that they work.
const SWAPS_IN_A_ROW: usize = 4;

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
    swap_trap: Mutex<Option<SwapTrap>>,
}

/// Half of a round trip.
#[derive(Clone, Copy, PartialEq)]
pub enum Leg {
    Request,
    Answer,
}

struct SwapTrap {
    leg: Leg,
    /// How many have been sent since the last commit under the lock.
    swaps: usize,
    sprung: oneshot::Sender<()>,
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

    /// Becomes a black hole with one leg of a compare-and-swap commit inside it. Such a commit is known as a statement
    /// that logs an event outside any transaction.
    pub async fn catch_swap(&self, leg: Leg) {
        let (sprung, caught) = oneshot::channel();
        *self.switches.swap_trap.lock().unwrap() = Some(SwapTrap { leg, swaps: 0, sprung });
        caught.await.expect("the proxy outlives its trap");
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

    let session = Mutex::new(Session::default());
    let requests = pump(from_client, to_server, &switches, |bytes| session.lock().unwrap().request(bytes, &switches));
    let answers = pump(from_server, to_client, &switches, |bytes| session.lock().unwrap().answer(bytes, &switches));
    tokio::select! {
        // What a black hole held must not slip out when a cut and the healing come together.
        biased;
        () = cut => Ok(()),
        ended = requests => ended,
        ended = answers => ended,
    }
}

/// As much of one connection's Postgres protocol as the traps need.
#[derive(Default)]
struct Session {
    in_transaction: bool,
    /// Noted only while a trap is set.
    logs_event: bool,
}

impl Session {
    fn request(&mut self, bytes: &[u8], switches: &Switches) -> ControlFlow<()> {
        // A statement logs an event if the type of one is among its parameters, each of which follows its length.
        let types: [&[u8]; 3] = [b"\0\x03Put", b"\0\x07Deleted", b"\0\x07Decided"];
        if !self.logs_event && switches.has_trap() && types.iter().any(|text| contains(bytes, text)) {
            self.logs_event = true;
            if let Some(trap) = &mut *switches.swap_trap.lock().unwrap() {
                trap.swaps = if self.in_transaction { 0 } else { trap.swaps + 1 };
            }
            switches.spring_swap_trap(Leg::Request);
        }
        ControlFlow::Continue(())
    }

    fn answer(&mut self, bytes: &[u8], switches: &Switches) -> ControlFlow<()> {
        if bytes.ends_with(INSIDE_A_TRANSACTION) {
            self.in_transaction = true;
        } else if self.logs_event && contains(bytes, OUTSIDE_A_TRANSACTION) {
            if !self.in_transaction {
                switches.spring_swap_trap(Leg::Answer);
            }
            *self = Self::default();
            if switches.commit_trap.lock().unwrap().take().is_some_and(|trap| trap.send(()).is_ok()) {
                return ControlFlow::Break(());
            }
        } else if bytes.ends_with(OUTSIDE_A_TRANSACTION) {
            self.in_transaction = false;
        }
        ControlFlow::Continue(())
    }
}

async fn pump(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    switches: &Switches,
    mut inspect: impl FnMut(&[u8]) -> ControlFlow<()>,
) -> io::Result<()> {
    let mut buffer = vec![0; 64 * 1024];
    loop {
        let read = from.read(&mut buffer).await;
        switches.passable().await;
        let bytes = &buffer[..read?];
        if bytes.is_empty() || inspect(bytes).is_break() {
            return Ok(());
        }
        // These very bytes may have sprung a trap.
        switches.passable().await;
        to.write_all(bytes).await?;
    }
}

fn contains(bytes: &[u8], text: &[u8]) -> bool {
    bytes.windows(text.len()).any(|window| window == text)
}

impl Switches {
    fn has_trap(&self) -> bool {
        self.commit_trap.lock().unwrap().is_some() || self.swap_trap.lock().unwrap().is_some()
    }

    fn spring_swap_trap(&self, leg: Leg) {
        let is_due = |trap: &mut SwapTrap| trap.leg == leg && trap.swaps >= SWAPS_IN_A_ROW;
        if let Some(trap) = self.swap_trap.lock().unwrap().take_if(is_due) {
            self.black_hole.send_replace(true);
            trap.sprung.send(()).ok();
        }
    }

    async fn passable(&self) {
        self.black_hole.subscribe().wait_for(|black_hole| !black_hole).await.unwrap();
    }
}
