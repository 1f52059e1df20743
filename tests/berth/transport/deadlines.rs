use std::{convert::Infallible, time::Duration};

use berth::{messages as pb, services::scheduler_service_client::SchedulerServiceClient};
use bytes::Bytes;
use futures_util::{future::join_all, stream};
use rustix::process::{Pid, WaitOptions, waitpid};
use tokio::time::timeout;
use tonic::{Code, body::Body};
use tower::ServiceExt;

use super::{APPLY, refusal_of_raw_apply};
use crate::{
    errors::cause,
    support::{Berth, Signal, Store, objects::*, patiently},
    telemetry::metrics::{Scraped, failed_calls},
};

/// A call with this body can only run out of time.
fn never_sent() -> axum::body::Body {
    axum::body::Body::from_stream(stream::pending::<Result<Bytes, Infallible>>())
}

#[tokio::test]
async fn a_missed_deadline_is_answered_and_counted_as_one_whichever_side_notices_first() {
    let server = Scraped::start(&Store::sqlite(), &[]).await;
    let status = refusal_of_raw_apply(&server.berth, ("grpc-timeout", "50m"), never_sent()).await;
    assert_eq!(cause(&status), (Code::DeadlineExceeded, "DEADLINE_EXCEEDED".into()));
    server.reaches(&failed_calls(APPLY, "DEADLINE_EXCEEDED"), 1.0).await;

    // A channel keeps the deadline too. This one then goes away, with its connection.
    let request = http::Request::post(format!("/{APPLY}")).header("grpc-timeout", "5S").body(Body::new(never_sent()));
    drop(server.berth.channel().oneshot(request.unwrap()).await);
    server.reaches(&failed_calls(APPLY, "DEADLINE_EXCEEDED"), 2.0).await;
}

#[tokio::test]
async fn calls_that_time_out_while_the_server_is_paused_do_not_cost_their_connection() {
    let berth = Berth::start().await;
    let mut scheduler = SchedulerServiceClient::new(berth.channel());
    let mut watch = scheduler.watch_decisions(pb::WatchDecisionsRequest::default()).await.unwrap().into_inner();

    berth.signal(Signal::STOP);
    waitpid(Pid::from_raw(berth.id().cast_signed()), WaitOptions::UNTRACED).unwrap();
    let impatient = async |mut scheduler: SchedulerServiceClient<_>| {
        let call = scheduler.get_decision(pb::GetDecisionRequest::default());
        timeout(Duration::from_millis(500), call).await.expect_err("a stopped server does not answer");
    };
    join_all(vec![scheduler.clone(); 100].into_iter().map(impatient)).await;
    // One more, by the end of which the resets of the others have been sent.
    impatient(scheduler).await;
    berth.signal(Signal::CONT);

    berth.apply(placement("web")).await;
    while patiently("the watch", watch.message()).await.unwrap().unwrap().decision.is_none() {}
}
