//! The gRPC clients and server traits of the `berth.v1` API, generated from `proto/`.

include!(concat!(env!("OUT_DIR"), "/services/berth.v1.rs"));
