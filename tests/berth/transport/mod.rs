//! What lies between a caller's socket and a handler: connections, deadlines, compression and the CPU pools.

mod compression;
mod connections;
mod deadlines;
mod fairness;
mod unhealthy;

use hyper::client::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::net::TcpStream;
use tonic::Status;

use crate::support::{Berth, patiently};

const APPLY: &str = "berth.v1.FleetService/Apply";

/// The refusal of an `Apply` that is sent over plain HTTP/2, where no gRPC library checks or times it.
async fn refusal_of_raw_apply(berth: &Berth, header: (&str, &str), body: axum::body::Body) -> Status {
    let stream = TokioIo::new(TcpStream::connect(berth.address()).await.unwrap());
    let (mut sender, connection) = http2::handshake(TokioExecutor::new(), stream).await.unwrap();
    tokio::spawn(connection);
    let request = http::Request::post(format!("{}/{APPLY}", berth.url())).header("content-type", "application/grpc");
    let request = request.header(header.0, header.1).body(body).unwrap();
    let response = patiently("an answer", sender.send_request(request)).await.unwrap();
    Status::from_header_map(response.headers()).expect("the call is refused")
}
