//! The limits of the gRPC edge. `docs/limits.md` lists them.

use std::time::Duration;

use crate::service::limits::{BUDGET_BYTES, CALL_BYTES, KIB, MIB, RESERVED_BYTES};

/// Both as sent and, if it is compressed, when decompressed.
pub const MAX_REQUEST_BYTES: usize = 64 * MIB;
/// For health and reflection, whose requests hold one name.
pub const MAX_STANDARD_REQUEST_BYTES: usize = 4 * KIB;
/// Fields, list items and map entries, at any depth. Two bytes on the wire can decode to hundreds in memory.
pub const MAX_REQUEST_VALUES: usize = 4_000_000;
/// The same directly in one message, which bounds the longest list.
pub const MAX_MESSAGE_VALUES: usize = 500_000;
pub const MAX_MESSAGE_DEPTH: usize = 64;
/// A request holds its reservation while it arrives, so it cannot take forever.
pub const MAX_UPLOAD_TIME: Duration = Duration::from_secs(60);

/// What each protobuf value adds to the weight of its call.
pub const VALUE_BYTES: usize = 32;

/// A larger answer counts against a second budget of the same size, until its caller has read it.
pub const SMALL_ANSWER_BYTES: usize = 64 * KIB;

/// As the header `grpc-accept-encoding` lists them.
pub const ACCEPTED_ENCODINGS: &str = "identity,gzip";

// An idle server takes the largest request.
const _: () =
    assert!(CALL_BYTES + MAX_REQUEST_BYTES + MAX_REQUEST_VALUES * VALUE_BYTES <= BUDGET_BYTES - RESERVED_BYTES);
