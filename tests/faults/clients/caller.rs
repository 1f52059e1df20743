//! One client's way of writing: it retries on the next replica until it has an answer, and records the whole.

use std::{ops::Range, sync::Arc, time::Duration};

use berth::{messages as pb, v1};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use tokio::time::{sleep, timeout};
use tonic::{Code, Response, Status};
use tonic_types::StatusExt;

use super::Shared;
use crate::{
    history::{Ack, Intent, Name, Outcome, Write, now},
    site::{BALANCER, REPLICAS},
};

const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(10);
const READ_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Caller {
    pub shared: Arc<Shared>,
    pub rng: StdRng,
    pub number: usize,
    /// The endpoint that it calls first, unless there is a single writer.
    home: usize,
    writes: u64,
}

#[derive(Clone)]
pub enum Request {
    Apply(pb::ApplyRequest),
    Place(Box<pb::PlaceRequest>),
    Release(pb::ReleaseRequest),
    Delete(v1::DeleteRequest),
    AddTaint(v1::AddTaintRequest),
    Approve(v1::ApproveRequest),
    ReportReady(v1::ReportReadyRequest),
}

pub struct Receipt {
    pub ack: Ack,
    /// The name of the workload that was placed.
    pub placed: Option<String>,
}

impl Caller {
    pub fn new(shared: Arc<Shared>, number: usize, seed: u64) -> Self {
        Self { shared, rng: StdRng::seed_from_u64(seed), number, home: number % REPLICAS, writes: 0 }
    }

    /// Makes it write through the balancer alone.
    pub fn behind_the_balancer(self) -> Self {
        Self { home: BALANCER, ..self }
    }

    pub fn first_endpoint(&self) -> usize {
        self.shared.single_writer().filter(|_| self.home != BALANCER).unwrap_or(self.home)
    }

    /// An id that no other write has.
    pub fn next_id(&mut self) -> Name {
        self.writes += 1;
        format!("w{}-{}", self.number, self.writes).into()
    }

    /// Rests for a moment, and says whether the run goes on.
    pub async fn rest(&mut self, milliseconds: Range<u64>) -> bool {
        let rest = sleep(Duration::from_millis(self.rng.random_range(milliseconds)));
        self.shared.closing.run_until_cancelled(rest).await.is_some()
    }

    /// Waits until there is no single writer, and says whether the run goes on. Every replica acts on a deadline, so
    /// those who set deadlines would give that writer rivals.
    pub async fn await_rivals(&mut self) -> bool {
        while self.shared.single_writer().is_some() && self.rest(50..100).await {}
        !self.shared.closing.is_cancelled()
    }

    /// Starts at the caller's own replica, so that a stuck replica holds up only its own callers.
    pub async fn write(&mut self, id: &Name, intent: Intent, request: Request) -> Option<Receipt> {
        let sent = now();
        let mut endpoint = self.first_endpoint();
        let (outcome, receipt) = loop {
            let hangs_up = self.rng.random_ratio(1, 50);
            let patience = if hangs_up { Duration::from_millis(self.rng.random_range(0..5)) } else { ATTEMPT_TIMEOUT };
            match timeout(patience, self.attempt(endpoint, request.clone())).await {
                Ok(Ok(receipt)) => break (Outcome::Acknowledged(receipt.ack), Some(receipt)),
                Ok(Err(status)) if is_overtaken(&intent, &status) => break (Outcome::Overtaken, None),
                Ok(Err(status)) if is_too_disruptive(&status) => break (Outcome::TooDisruptive, None),
                Ok(Err(status)) if !is_passing(&status) => break (Outcome::Refused(status.to_string()), None),
                Ok(Err(_)) | Err(_) if !self.rest(10..40).await => break (Outcome::Unknown, None),
                Ok(Err(_)) | Err(_) if endpoint == BALANCER => {}
                Ok(Err(_)) | Err(_) => endpoint = (endpoint + 1) % REPLICAS,
            }
        };
        self.shared.record(|history| history.writes.push(Write { id: id.clone(), intent, sent, outcome }));
        receipt
    }

    async fn attempt(&self, endpoint: usize, request: Request) -> Result<Receipt, Status> {
        let mut scheduler = self.shared.scheduler(endpoint);
        let mut fleet = self.shared.fleet(endpoint);
        let sent = now();
        let (revision, placed) = match request {
            Request::Apply(request) => (fleet.apply(request).await?.get_ref().revision, None),
            Request::Release(request) => (scheduler.release(request).await?.get_ref().revision, None),
            Request::Delete(request) => {
                (self.shared.fleet_v1(endpoint).delete(request).await?.get_ref().revision, None)
            }
            Request::AddTaint(request) => {
                (self.shared.fleet_v1(endpoint).add_taint(request).await?.get_ref().revision, None)
            }
            Request::Approve(request) => {
                (self.shared.scheduler_v1(endpoint).approve(request).await?.get_ref().revision, None)
            }
            Request::ReportReady(request) => {
                (self.shared.scheduler_v1(endpoint).report_ready(request).await?.get_ref().revision, None)
            }
            Request::Place(request) => {
                let response = scheduler.place(*request).await?.into_inner();
                (response.revision, response.decision.map(|decision| decision.name))
            }
        };
        self.shared.wrote.send_modify(|wrote| wrote[endpoint] = wrote[endpoint].max(sent));
        Ok(Receipt { ack: Ack { revision, time: now(), endpoint }, placed })
    }

    pub fn any_replica(&mut self) -> usize {
        self.rng.random_range(0..REPLICAS)
    }

    /// Polls until the workload's decision, or its absence, is as wanted. False if the run ends first.
    pub async fn await_decision(&mut self, name: &str, wanted: impl Fn(Option<&pb::Decision>) -> bool) -> bool {
        while self.rest(40..120).await {
            let request = pb::GetDecisionRequest { name: name.into(), ..Default::default() };
            let replica = self.any_replica();
            match read(self.shared.scheduler(replica).get_decision(request)).await {
                Ok(response) if wanted(response.decision.as_ref()) => return true,
                Err(status) if status.code() == Code::NotFound && wanted(None) => return true,
                Ok(_) | Err(_) => {}
            }
        }
        false
    }
}

/// One attempt, which soon gives up on a frozen replica.
pub async fn read<T>(call: impl Future<Output = Result<Response<T>, Status>>) -> Result<T, Status> {
    let answer = timeout(READ_TIMEOUT, call).await.map_err(|_| Status::deadline_exceeded("no answer"))?;
    answer.map(Response::into_inner)
}

fn is_too_disruptive(status: &Status) -> bool {
    status.get_details_error_info().is_some_and(|info| info.reason == "TOO_DISRUPTIVE")
}

fn is_overtaken(intent: &Intent, status: &Status) -> bool {
    let names_a_joiner = matches!(intent, Intent::Ready(_));
    (names_a_joiner && status.code() == Code::NotFound)
        || status.code() == Code::Aborted
        || status.message().contains("taint.until: is in the past")
}

/// Whether a fault explains the error. One without Berth's details comes from a broken connection.
pub fn is_passing(status: &Status) -> bool {
    matches!(status.code(), Code::Unavailable | Code::ResourceExhausted) || status.get_details_error_info().is_none()
}
