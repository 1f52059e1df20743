//! The clients that load the replicas and record what they see.

mod caller;
mod gangs;
mod heartbeats;
mod moves;
mod neighbour;
mod readers;
mod watchers;
mod writers;

use std::{
    collections::{HashMap, HashSet},
    mem,
    sync::{Arc, Mutex},
    time::{Duration, UNIX_EPOCH},
};

use berth::{
    services::{fleet_service_client::FleetServiceClient, scheduler_service_client::SchedulerServiceClient},
    v1,
};
use rand::{RngExt, rngs::StdRng};
use tokio::{
    sync::{Semaphore, watch},
    task::JoinSet,
};
use tokio_util::sync::CancellationToken;
use tonic::{
    Status,
    transport::{Channel, Endpoint},
};

use self::{
    caller::{Caller, is_passing},
    watchers::Cursor,
};
use crate::{
    fleet,
    history::{History, Time, now},
    site::{BALANCER, ENDPOINTS, REPLICAS, Site},
    support::{Store, patiently},
};

/// A debug build is some ten times slower, and shares its machine with other tests.
const CHURNERS: usize = if cfg!(debug_assertions) { 6 } else { 42 };
const BALANCED_CHURNERS: usize = if cfg!(debug_assertions) { 2 } else { 6 };
const FUSES: usize = if cfg!(debug_assertions) { 3 } else { 12 };

pub struct Crowd {
    shared: Arc<Shared>,
    /// They end by themselves once `Shared::closing` is cancelled.
    callers: JoinSet<()>,
    /// Watchers and heartbeats, which must go on until the fleet is quiet and `Shared::closed` is cancelled.
    bystanders: JoinSet<()>,
}

/// What the clients must have seen through before a run may end.
#[derive(PartialEq, Eq, Hash)]
enum Played {
    HeavyNeighbour,
    Approval,
    HandoverUntilReady,
    HandoverUntilItsEnd,
    Failback,
    Reclaim,
}

impl Played {
    const COUNT: usize = 6;
}

struct Shared {
    /// Of each endpoint, as are `channels`.
    urls: Vec<String>,
    channels: Vec<Channel>,
    history: Mutex<History>,
    /// For each endpoint, when the newest of its acknowledged attempts was sent.
    wrote: watch::Sender<[Time; ENDPOINTS]>,
    /// The same for each node's heartbeats.
    heard: watch::Sender<HashMap<&'static str, Time>>,
    single_writer: Mutex<Option<usize>>,
    neighbour_turns: Semaphore,
    played: watch::Sender<HashSet<Played>>,
    /// That of every change which a watcher has seen, less those that came late.
    cursors: watch::Sender<Vec<Cursor>>,
    /// One from before the last dump, which outlives its restore.
    safe_cursor: Mutex<Option<Cursor>>,
    silence: heartbeats::Silence,
    closing: CancellationToken,
    closed: CancellationToken,
}

impl Shared {
    fn record<T>(&self, note: impl FnOnce(&mut History) -> T) -> T {
        note(&mut self.history.lock().unwrap())
    }

    fn note_failed_question(&self, method: &str, status: &Status) {
        if !is_passing(status) {
            self.record(|history| history.failed_questions.push(format!("{method} failed: {status}")));
        }
    }

    fn note_played(&self, played: Played) {
        self.played.send_if_modified(|all| all.insert(played));
    }

    fn single_writer(&self) -> Option<usize> {
        *self.single_writer.lock().unwrap()
    }

    fn scheduler(&self, endpoint: usize) -> SchedulerServiceClient<Channel> {
        SchedulerServiceClient::new(self.channels[endpoint].clone())
    }

    /// For what the first release's messages lack.
    fn scheduler_v1(&self, endpoint: usize) -> v1::scheduler_service_client::SchedulerServiceClient<Channel> {
        v1::scheduler_service_client::SchedulerServiceClient::new(self.channels[endpoint].clone())
    }

    fn fleet_v1(&self, endpoint: usize) -> v1::fleet_service_client::FleetServiceClient<Channel> {
        v1::fleet_service_client::FleetServiceClient::new(self.channels[endpoint].clone())
    }

    fn fleet(&self, endpoint: usize) -> FleetServiceClient<Channel> {
        FleetServiceClient::new(self.channels[endpoint].clone())
    }
}

fn connect(url: &str) -> Channel {
    Endpoint::from_shared(url.to_owned()).unwrap().connect_lazy()
}

impl Crowd {
    pub async fn gather(site: &Site, rng: &mut StdRng) -> Self {
        let shared = Arc::new(Shared {
            urls: site.urls(),
            channels: site.urls().iter().map(|url| connect(url)).collect(),
            history: Mutex::default(),
            wrote: watch::Sender::new([UNIX_EPOCH; ENDPOINTS]),
            heard: watch::Sender::default(),
            single_writer: Mutex::default(),
            neighbour_turns: Semaphore::new(0),
            played: watch::Sender::default(),
            cursors: watch::Sender::default(),
            safe_cursor: Mutex::default(),
            silence: heartbeats::Silence::default(),
            closing: CancellationToken::new(),
            closed: CancellationToken::new(),
        });
        let mut callers = JoinSet::new();
        let mut bystanders = JoinSet::new();

        for endpoints in [&[0, 1, 2][..], &[2, 1, 0], &[BALANCER]] {
            let urls = endpoints.iter().map(|&endpoint| shared.urls[endpoint].clone()).collect();
            bystanders.spawn(watchers::witness(shared.clone(), urls).await);
        }
        site.replicas[0].berth.apply(fleet::initial()).await;
        for replica in 0..REPLICAS {
            bystanders.spawn(heartbeats::beat(shared.clone(), replica));
        }
        bystanders.spawn(heartbeats::beat_through_the_balancer(shared.clone()));

        let mut numbers = 0..;
        let mut caller = || Caller::new(shared.clone(), numbers.next().unwrap(), rng.random());
        for _ in 0..CHURNERS {
            callers.spawn(writers::churn(caller()));
        }
        for _ in 0..BALANCED_CHURNERS {
            callers.spawn(writers::churn(caller().behind_the_balancer()));
        }
        for _ in 0..FUSES {
            callers.spawn(writers::light_fuses(caller()));
        }
        callers.spawn(writers::race_for_the_last_unit([(); REPLICAS].map(|()| caller())));
        callers.spawn(writers::taint(caller()));
        callers.spawn(readers::audit(caller()));
        callers.spawn(readers::inquire(caller()));
        callers.spawn(neighbour::be_heavy(caller()));
        callers.spawn(moves::mistype(caller()));
        callers.spawn(moves::approve(caller()));
        callers.spawn(moves::hand_over(caller()));
        callers.spawn(moves::fail_back(caller()));
        for gang in fleet::GANGS {
            callers.spawn(gangs::come_and_go(caller(), gang));
        }
        callers.spawn(readers::hop(caller()));
        callers.spawn(heartbeats::fall_silent(caller()));
        Self { shared, callers, bystanders }
    }

    pub fn with_history<T>(&self, using: impl FnOnce(&mut History) -> T) -> T {
        self.shared.record(using)
    }

    /// Waits until each of these endpoints has acknowledged a write that was sent from now on.
    pub async fn await_writes(&self, endpoints: &[usize], after: &str) {
        let since = now();
        let mut wrote = self.shared.wrote.subscribe();
        let all_wrote = wrote.wait_for(|sent| endpoints.iter().all(|&endpoint| sent[endpoint] > since));
        patiently(&format!("endpoints {endpoints:?} to write again after {after}"), all_wrote).await.unwrap();
    }

    /// Waits until a heartbeat that this node sent from now on has been acknowledged.
    pub async fn await_heartbeat(&self, node: &str) {
        let since = now();
        self.shared
            .heard
            .subscribe()
            .wait_for(|heard| heard.get(node).is_some_and(|&sent| sent > since))
            .await
            .unwrap();
    }

    /// The callers that know every replica then try this one first.
    pub fn set_single_writer(&self, replica: Option<usize>) {
        *self.shared.single_writer.lock().unwrap() = replica;
    }

    pub fn rouse_the_neighbour(&self) {
        self.shared.neighbour_turns.add_permits(1);
    }

    /// For after a restore, which may have undone the only time that something happened.
    pub fn play_everything_again(&self) {
        self.shared.played.send_replace(HashSet::new());
        self.rouse_the_neighbour();
    }

    pub fn note_safe_cursor(&self) {
        *self.shared.safe_cursor.lock().unwrap() = self.shared.cursors.borrow().last().cloned();
    }

    /// The cursor of a change that was committed after `time`.
    pub async fn await_cursor_after(&self, time: Time) -> Cursor {
        let mut cursors = self.shared.cursors.subscribe();
        let newer = cursors.wait_for(|cursors| cursors.last().is_some_and(|cursor| cursor.mark.time > time));
        patiently("a change on a watch", newer).await.unwrap().last().unwrap().clone()
    }

    pub async fn resume_everywhere(&self, cursor: &Cursor) {
        for replica in 0..REPLICAS {
            patiently("a watch to resume or fail", watchers::resume_once(&self.shared, replica, cursor)).await;
        }
    }

    pub async fn stall_a_watcher(&mut self, replica: usize, length: Duration) {
        self.callers.spawn(watchers::stall(self.shared.clone(), replica, length).await);
    }

    pub fn resume_at_the_edge(&mut self, replica: usize, servers: [Store; 2]) {
        self.callers.spawn(watchers::resume_at_the_edge(self.shared.clone(), replica, servers));
    }

    /// Lets the fleet come to rest, and completes the history with how it stands.
    pub async fn disperse(self, site: &Site) -> History {
        let Self { shared, callers, bystanders } = self;
        patiently("the loner to be evicted and the flock to be spared", shared.silence.rehearsed.cancelled()).await;
        let mut played = shared.played.subscribe();
        patiently("each kind of move, a reclaim and the neighbour", played.wait_for(|all| all.len() == Played::COUNT))
            .await
            .unwrap();
        let recounted = readers::recent_history(site).await;
        shared.closing.cancel();
        patiently("the callers to finish", callers.join_all()).await;

        let (memories, stored) = readers::final_contents(site).await;
        shared.closed.cancel();
        patiently("the watchers to catch up", bystanders.join_all()).await;
        History { recounted, memories, stored, ..mem::take(&mut shared.history.lock().unwrap()) }
    }
}
