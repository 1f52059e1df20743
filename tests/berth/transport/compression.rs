use std::io::Write;

use berth::services::fleet_service_client::FleetServiceClient;
use flate2::{Compression, write::GzEncoder};
use prost::Message;
use tonic::{Code, codec::CompressionEncoding::Gzip};
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

use super::refusal_of_raw_apply;
use crate::{
    access::{applying, code},
    errors::cause,
    support::{Berth, Kind, objects::*},
};

#[tokio::test]
async fn a_request_of_any_size_may_be_gzip() {
    let berth = Berth::start().await;
    let mut fleet = FleetServiceClient::new(berth.channel()).send_compressed(Gzip);
    for count in [1, 300] {
        let clusters = Vec::from_iter((0..count).map(|index| cluster(&format!("c{count}-{index}"))));
        let answer = fleet.apply(applying(clusters)).await.unwrap().into_inner();
        assert_eq!((answer.created, answer.warnings), (count, vec![]));
    }
    HealthClient::new(berth.channel()).send_compressed(Gzip).check(HealthCheckRequest::default()).await.unwrap();
}

#[tokio::test]
async fn a_compressed_request_is_held_to_the_size_limit_and_to_the_size_that_it_states() {
    let berth = Berth::start().await;
    let message = applying(cluster("a")).encode_to_vec();
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(&message).unwrap();
    let gzip = encoder.finish().unwrap();
    let stating = |size: usize| [&gzip[..gzip.len() - 4], &u32::try_from(size).unwrap().to_le_bytes()].concat();
    let mut corrupt = gzip.clone();
    corrupt[gzip.len() - 5] ^= 1;

    for (rule, encoding, compressed, code, reason) in [
        ("past the limit", "gzip", stating((64 << 20) + 1), Code::InvalidArgument, "TOO_LARGE"),
        ("longer than it states", "gzip", stating(10), Code::InvalidArgument, "INVALID"),
        ("shorter than it states", "gzip", stating(message.len() + 1), Code::InvalidArgument, "INVALID"),
        ("a wrong checksum", "gzip", corrupt, Code::InvalidArgument, "INVALID"),
        ("nothing at all", "gzip", vec![], Code::InvalidArgument, "INVALID"),
        ("compressed, but not declared so", "identity", gzip.clone(), Code::InvalidArgument, "INVALID"),
        ("another compression", "snappy", gzip.clone(), Code::Unimplemented, "UNKNOWN_ENCODING"),
    ] {
        let length = u32::try_from(compressed.len()).unwrap().to_be_bytes();
        let framed = [&[1], &length[..], &compressed].concat();
        let status = refusal_of_raw_apply(&berth, ("grpc-encoding", encoding), framed.into()).await;
        assert_eq!(cause(&status), (code, reason.into()), "{rule}");
        if code == Code::Unimplemented {
            assert_eq!(status.metadata().get("grpc-accept-encoding").unwrap(), "identity,gzip");
        }
    }
    assert_eq!(code(berth.get(Kind::ManagedCluster, "a").await), Code::NotFound);
}
