//! The limits on load that every front end shares. `docs/limits.md` lists them.

pub const KIB: usize = 1 << 10;
pub const MIB: usize = 1 << 20;

/// What the calls in flight may weigh together.
pub const BUDGET_BYTES: usize = 256 * MIB;
/// The part of the budget that is kept for light calls, so that uploads never crowd out a `Place`.
pub const RESERVED_BYTES: usize = 64 * MIB;
pub const LIGHT_CALL_BYTES: usize = MIB;
/// A call weighs this much for its buffers and its task, plus its request.
pub const CALL_BYTES: usize = 32 * KIB;
/// What one caller's questions may weigh in one CPU pool. They hold their part of the budget while they wait, and
/// without this they could take all of it.
pub const QUEUED_QUESTION_BYTES: usize = 32 * MIB;
