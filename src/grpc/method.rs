//! What the layers know of each RPC, read once from the descriptors.

use std::{collections::HashMap, sync::LazyLock};

use prost_reflect::{MessageDescriptor, MethodDescriptor};

use super::{error::Error, health, stack::Request};
use crate::{access::Rpc, proto::pool};

pub struct Method {
    /// As in `berth.v1.SchedulerService/Place`.
    pub name: String,
    /// `None` for health and reflection, which need no credentials. Reflection tells only what `proto/` does, and
    /// grpcurl cannot check health without it.
    pub rpc: Option<Rpc>,
    /// Whether it answers with a stream.
    pub streams: bool,
    /// The request's type.
    pub input: MessageDescriptor,
    pub output: MessageDescriptor,
}

static METHODS: LazyLock<HashMap<String, Method>> = LazyLock::new(|| {
    let mut all = pool().clone();
    for standard in [
        health::descriptors(),
        tonic_reflection::pb::v1::FILE_DESCRIPTOR_SET,
        tonic_reflection::pb::v1alpha::FILE_DESCRIPTOR_SET,
    ] {
        all.decode_file_descriptor_set(standard).expect("tonic ships valid descriptors");
    }
    let methods = all.services().flat_map(|service| service.methods().collect::<Vec<_>>());
    methods.filter_map(|method| Method::new(&method)).map(|method| (format!("/{}", method.name), method)).collect()
});

impl Method {
    pub fn of(request: &Request) -> Result<&'static Self, Error> {
        METHODS.get(request.uri().path()).ok_or(Error::UnknownMethod)
    }

    fn new(method: &MethodDescriptor) -> Option<Self> {
        let service = method.parent_service();
        let is_standard = service.package_name().starts_with("grpc.");
        Some(Self {
            name: format!("{}/{}", service.full_name(), method.name()),
            rpc: if is_standard { None } else { Some(Rpc::named(method.name())?) },
            streams: method.is_server_streaming(),
            input: method.input(),
            output: method.output(),
        })
    }
}
