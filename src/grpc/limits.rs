//! The limits of the gRPC edge. `docs/limits.md` lists them.

use std::time::Duration;

pub const KIB: usize = 1 << 10;
pub const MIB: usize = 1 << 20;

pub const MAX_REQUEST_BYTES: usize = 64 * MIB;
/// For health and reflection, whose requests hold one name.
pub const MAX_STANDARD_REQUEST_BYTES: usize = 4 * KIB;
/// Fields, list items and map entries, at any depth. Two bytes on the wire can decode to hundreds in memory.
pub const MAX_REQUEST_VALUES: usize = 4_000_000;
/// The same directly in one message, which bounds the longest list.
pub const MAX_MESSAGE_VALUES: usize = 500_000;
pub const MAX_MESSAGE_DEPTH: usize = 64;
/// A request holds its share of the budget while it arrives, so it cannot take forever.
pub const MAX_UPLOAD_TIME: Duration = Duration::from_secs(60);

/// What the calls in flight may weigh together.
pub const BUDGET_BYTES: usize = 256 * MIB;
/// The part of the budget that is kept for light calls, so that uploads never crowd out a `Place`.
pub const RESERVED_BYTES: usize = 64 * MIB;
pub const LIGHT_CALL_BYTES: usize = MIB;
/// A call weighs this much for its buffers and its task, plus its bytes, plus `VALUE_BYTES` for each value.
pub const CALL_BYTES: usize = 32 * KIB;
pub const VALUE_BYTES: usize = 32;

/// A larger answer counts against a second budget of the same size, until its caller has read it.
pub const SMALL_ANSWER_BYTES: usize = 64 * KIB;

pub const MAX_STREAMS_PER_CONNECTION: u32 = 16_384;

// An idle server takes the largest request.
const _: () =
    assert!(CALL_BYTES + MAX_REQUEST_BYTES + MAX_REQUEST_VALUES * VALUE_BYTES <= BUDGET_BYTES - RESERVED_BYTES);
