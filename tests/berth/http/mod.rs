//! The HTTP port of the real binary.

mod argo;
mod connect;
mod refusals;

use std::ops::Deref;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, Method, Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::{body::Incoming, client::conn::http1};
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::net::TcpStream;

use crate::support::{Berth, Port, Store, patiently};

pub const JSON: &str = "application/json";
pub const PROTO: &str = "application/proto";
pub const STREAM_JSON: &str = "application/connect+json";
pub const STREAM_PROTO: &str = "application/connect+proto";
/// The flag of a stream's last envelope.
pub const END: u8 = 2;

/// A server that also listens for HTTP.
pub struct Web {
    berth: Berth,
    port: Port,
}

impl Deref for Web {
    type Target = Berth;

    fn deref(&self) -> &Berth {
        &self.berth
    }
}

impl Web {
    pub async fn start() -> Self {
        Self::with(&Store::sqlite(), &[], &[]).await
    }

    pub async fn with(store: &Store, args: &[&str], env: &[(&str, &str)]) -> Self {
        let port = Port::reserve();
        let address = port.address().to_string();
        Self { berth: Berth::with(store, &[args, &["--http-listen", &address]].concat(), env).await, port }
    }

    /// Returns once the head of the answer has come. Of two headers with one name, the later is sent.
    pub async fn send(&self, method: Method, path: &str, headers: &[(&str, &str)], body: Vec<u8>) -> Reply {
        let request = Request::builder().method(method).uri(path).header("host", self.port.address().to_string());
        let mut request = request.body(Full::new(Bytes::from(body))).unwrap();
        for (name, value) in headers {
            request.headers_mut().insert(HeaderName::try_from(*name).unwrap(), value.parse().unwrap());
        }
        let socket = TokioIo::new(TcpStream::connect(self.port.address()).await.unwrap());
        let (mut sender, connection) = http1::handshake(socket).await.unwrap();
        tokio::spawn(connection);
        let response: Response<Incoming> = patiently("an answer", sender.send_request(request)).await.unwrap();
        let (head, body) = response.into_parts();
        Reply { status: head.status.as_u16(), headers: head.headers, body, unread: Vec::new() }
    }

    pub async fn post(&self, path: &str, content_type: &str, body: impl Into<Vec<u8>>) -> Reply {
        self.send(Method::POST, path, &[("content-type", content_type)], body.into()).await
    }
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    body: Incoming,
    unread: Vec<u8>,
}

impl Reply {
    pub async fn bytes(self) -> Bytes {
        patiently("a body", self.body.collect()).await.unwrap().to_bytes()
    }

    pub async fn json(self) -> Value {
        assert_eq!(self.headers["content-type"], JSON);
        serde_json::from_slice(&self.bytes().await).unwrap()
    }

    /// The flag and the message of a stream's next envelope.
    pub async fn envelope(&mut self) -> (u8, Vec<u8>) {
        loop {
            if let Some((&[flag, a, b, c, d], rest)) = self.unread.split_first_chunk::<5>()
                && let Some(message) = rest.get(..u32::from_be_bytes([a, b, c, d]) as usize)
            {
                let message = message.to_vec();
                self.unread.drain(..5 + message.len());
                return (flag, message);
            }
            let frame = patiently("an envelope", self.body.frame()).await.expect("the stream is open").unwrap();
            self.unread.extend(frame.into_data().unwrap());
        }
    }

    pub async fn json_envelope(&mut self) -> (u8, Value) {
        let (flag, message) = self.envelope().await;
        (flag, serde_json::from_slice(&message).unwrap())
    }
}

pub fn enveloped(message: impl AsRef<[u8]>) -> Vec<u8> {
    let message = message.as_ref();
    [&[0][..], &u32::try_from(message.len()).unwrap().to_be_bytes(), message].concat()
}
