//! The Connect protocol, translated to gRPC and back by each method's descriptor.
//!
//! | | A unary call | A stream |
//! |---|---|---|
//! | A message is | The whole body | In an envelope, which is gRPC's frame |
//! | An error is | An HTTP status, with a JSON body | In a last envelope, where gRPC has trailers |

use std::convert::Infallible;

use async_stream::stream;
use bytes::Bytes;
use futures_util::Stream;
use http::{HeaderMap, HeaderValue, StatusCode, header};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use prost::Message;
use prost_reflect::{DynamicMessage, MessageDescriptor};
use serde_json::json;
use tonic::{Code, Status, body::Body};
use tower::ServiceExt;

use super::{Error, JSON, content_type, error, respond, whole};
use crate::{
    grpc::{self, MAX_REQUEST_BYTES, Method, PREFIX_BYTES, Request, Response, Stack, Translation, frame},
    manifest,
    model::Refusal,
    proto::encoded_to_json,
    service::limits::{KIB, MIB},
    text::one_line,
};

const PROTO: &str = "application/proto";
const STREAM_JSON: &str = "application/connect+json";
const STREAM_PROTO: &str = "application/connect+proto";
/// The flag of a stream's last envelope.
const END_OF_STREAM: u8 = 2;

/// JSON is parsed into a tree first, which is far larger than its text.
const FROM_JSON: Translation = Translation { max_bytes: 8 * MIB, weight: 16, to_frame: parse_json };
/// A larger answer is turned into JSON off tokio's workers.
const SMALL_ANSWER_BYTES: usize = 16 * KIB;

pub async fn call(mut request: Request, grpc: Stack) -> Result<Response, Error> {
    let no_method = |_| Error::new(StatusCode::NOT_FOUND, Code::Unimplemented, "Berth has no such method");
    let method = Method::of(&request).map_err(no_method)?;
    let (content_type, translation) = match (content_type(&request).as_str(), method.streams) {
        ("application/grpc" | "application/grpc+proto", _) => return Ok(pass(grpc, request).await),
        (STREAM_PROTO, true) => (STREAM_PROTO, None),
        // Health and reflection pass no request reader, so they take only what needs no translation.
        _ if method.rpc.is_none() => return Err(Error::content_type("application/grpc")),
        (JSON, false) => (JSON, Some(FROM_JSON)),
        (PROTO, false) => (
            PROTO,
            Some(Translation { max_bytes: MAX_REQUEST_BYTES, weight: 2, to_frame: |_, body| Ok(frame(0, body)) }),
        ),
        (STREAM_JSON, true) => (STREAM_JSON, Some(Translation { to_frame: parse_enveloped_json, ..FROM_JSON })),
        (_, false) => return Err(Error::content_type(&format!("{JSON} or {PROTO}"))),
        (_, true) => return Err(Error::content_type(&format!("{STREAM_JSON} or {STREAM_PROTO}, as this is a stream"))),
    };
    translate_headers(request.headers_mut())?;
    if let Some(translation) = translation {
        request.extensions_mut().insert(translation);
    }

    let json = [JSON, STREAM_JSON].contains(&content_type).then_some(&method.output);
    let mut answer = Answer::new(pass(grpc, request).await, json);
    if method.streams {
        return Ok(respond(content_type, Body::new(StreamBody::new(envelopes(answer)))));
    }
    let message = answer.next().await?.ok_or_else(|| Status::from(grpc::Error::INTERNAL))?;
    Ok(respond(content_type, whole(message)))
}

async fn pass(grpc: Stack, request: Request) -> Response {
    let Ok(response) = grpc.oneshot(request).await;
    response
}

fn translate_headers(headers: &mut HeaderMap) -> Result<(), Error> {
    let encodings = ["content-encoding", "connect-content-encoding", "grpc-encoding"].map(|name| headers.get(name));
    if encodings.into_iter().flatten().any(|encoding| encoding != "identity") {
        return Err(Status::unimplemented("the only encoding is identity; gRPC takes gzip").into());
    }
    if let Some(timeout) = headers.get("connect-timeout-ms") {
        let millis = timeout.to_str().ok().and_then(|text| text.parse::<u64>().ok());
        let millis = millis.ok_or_else(|| Refusal::invalid("must be a whole number").within("Connect-Timeout-Ms"))?;
        // gRPC's form has eight digits. More is over a day, and counts as no deadline.
        headers.extend(
            HeaderValue::try_from(format!("{millis}m"))
                .map(|value| (header::HeaderName::from_static("grpc-timeout"), value)),
        );
    }
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
    Ok(())
}

/// An unknown field is refused: it is more often a misspelt `dryRun` than a newer client's.
fn parse_json(input: &MessageDescriptor, body: &[u8]) -> Result<Bytes, Refusal> {
    let text = manifest::text(body).map_err(|refusal| refusal.from_origin("the body"))?;
    let mut reader = serde_json::Deserializer::from_str(&text);
    match DynamicMessage::deserialize(input.clone(), &mut reader).and_then(|message| reader.end().map(|()| message)) {
        Ok(message) => Ok(frame(0, &message.encode_to_vec())),
        Err(error) => {
            Err(Refusal::invalid(format!("the body is not a valid {}: {}", input.name(), one_line(&error.to_string()))))
        }
    }
}

fn parse_enveloped_json(input: &MessageDescriptor, body: &[u8]) -> Result<Bytes, Refusal> {
    match body.split_first_chunk::<PREFIX_BYTES>() {
        Some((&[0, a, b, c, d], text)) if u32::from_be_bytes([a, b, c, d]) as usize == text.len() => {
            parse_json(input, text)
        }
        _ => Err(Refusal::invalid(
            "a stream's request must be one envelope: a zero byte, its length in four bytes, and the JSON",
        )),
    }
}

fn envelopes(mut answer: Answer) -> impl Stream<Item = Result<Frame<Bytes>, Infallible>> {
    stream! {
        let end = loop {
            match answer.next().await {
                Ok(Some(message)) => yield Ok(Frame::data(frame(0, &message))),
                Ok(None) => break json!({}),
                Err(status) => break json!({"error": error::to_json(&status)}),
            }
        };
        yield Ok(Frame::data(frame(END_OF_STREAM, end.to_string().as_bytes())));
    }
}

/// The messages of a gRPC response.
struct Answer {
    body: Body,
    /// The rest of the last HTTP frame. tonic puts whole messages in each.
    unread: Bytes,
    /// From the headers of a refusal, or from the trailers.
    status: Option<Status>,
    /// Their type, if they are wanted as JSON.
    json: Option<&'static MessageDescriptor>,
}

impl Answer {
    fn new(response: Response, json: Option<&'static MessageDescriptor>) -> Self {
        // gRPC calls a request that does not decode an internal error. Connect blames the caller.
        let blame = |status: Status| match status.code() {
            Code::Internal if status.message().starts_with("failed to decode Protobuf message") => {
                grpc::Error::from(Refusal::invalid(status.message())).into()
            }
            _ => status,
        };
        Self {
            status: Status::from_header_map(response.headers()).map(blame),
            body: response.into_body(),
            unread: Bytes::new(),
            json,
        }
    }

    async fn next(&mut self) -> Result<Option<Bytes>, Status> {
        loop {
            if let Some(&[_, a, b, c, d]) = self.unread.first_chunk::<PREFIX_BYTES>() {
                let end = PREFIX_BYTES + u32::from_be_bytes([a, b, c, d]) as usize;
                let framed =
                    (end <= self.unread.len()).then(|| self.unread.split_to(end)).ok_or(grpc::Error::INTERNAL)?;
                return encode(framed.slice(PREFIX_BYTES..), self.json).await.map(Some);
            }
            if let Some(status) = self.status.take() {
                return if status.code() == Code::Ok { Ok(None) } else { Err(status) };
            }
            match self.body.frame().await.ok_or(grpc::Error::INTERNAL)??.into_data() {
                Ok(data) => self.unread = data,
                Err(trailers) => self.status = trailers.trailers_ref().and_then(Status::from_header_map),
            }
        }
    }
}

async fn encode(message: Bytes, json: Option<&'static MessageDescriptor>) -> Result<Bytes, Status> {
    /// The message holds its part of the budget for unread answers, so it is kept for as long as its JSON is.
    struct Text {
        json: String,
        _message: Bytes,
    }

    impl AsRef<[u8]> for Text {
        fn as_ref(&self) -> &[u8] {
            self.json.as_bytes()
        }
    }

    let Some(output) = json else { return Ok(message) };
    let is_small = message.len() <= SMALL_ANSWER_BYTES;
    let transcode = move || Some(Text { json: encoded_to_json(output, &message)?.to_string(), _message: message });
    let text = if is_small { transcode() } else { tokio::task::spawn_blocking(transcode).await.ok().flatten() };
    Ok(Bytes::from_owner(text.ok_or(grpc::Error::INTERNAL)?))
}
