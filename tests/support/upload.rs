//! A call whose request is sent piece by piece, as a slow caller's would be.

use std::convert::Infallible;

use bytes::Bytes;
use http_body::Body as _;
use tokio::{sync::mpsc, task::JoinHandle};
use tokio_stream::{StreamExt, wrappers::UnboundedReceiverStream};
use tonic::{Status, body::Body, transport::Channel};
use tower::ServiceExt;

use super::patiently;

pub struct Upload {
    pieces: mpsc::UnboundedSender<Bytes>,
    outcome: JoinHandle<Status>,
}

impl Upload {
    /// Starts an `Apply`, and declares that its request has `length` bytes.
    pub async fn begin(channel: &Channel, length: usize) -> Self {
        let (pieces, sent) = mpsc::unbounded_channel();
        let body = axum::body::Body::from_stream(UnboundedReceiverStream::new(sent).map(Ok::<_, Infallible>));
        let request = http::Request::post("/berth.v1.FleetService/Apply").header("content-type", "application/grpc");
        let mut channel = channel.clone().ready_oneshot().await.unwrap();
        let response = tower::Service::call(&mut channel, request.body(Body::new(body)).unwrap());
        let upload = Self { pieces, outcome: tokio::spawn(async { status(response.await.unwrap()).await }) };
        upload.send([0]);
        upload.send(u32::try_from(length).unwrap().to_be_bytes());
        upload
    }

    pub fn send(&self, piece: impl Into<Vec<u8>>) {
        // A refusal may have ended the call.
        self.pieces.send(piece.into().into()).ok();
    }

    pub fn is_answered(&self) -> bool {
        self.outcome.is_finished()
    }

    /// Ends the request, and waits for the call's status.
    pub async fn finish(self) -> Status {
        drop(self.pieces);
        patiently("an answer to the upload", self.outcome).await.unwrap()
    }
}

async fn status(response: http::Response<Body>) -> Status {
    let mut status = Status::from_header_map(response.headers());
    let mut body = std::pin::pin!(response.into_body());
    while status.is_none() {
        let frame = std::future::poll_fn(|cx| body.as_mut().poll_frame(cx)).await.unwrap().unwrap();
        status = frame.trailers_ref().and_then(Status::from_header_map);
    }
    status.unwrap()
}
