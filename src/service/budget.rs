//! Bounds the memory of the calls in flight, so that overload is shed instead of queued.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::{
    error::Error,
    limits::{BUDGET_BYTES, LIGHT_CALL_BYTES, RESERVED_BYTES},
};

#[derive(Clone, Default)]
pub struct ByteBudget {
    used: Arc<AtomicUsize>,
}

/// One call's part of the budget, given back on drop.
pub struct Reservation {
    budget: ByteBudget,
    bytes: usize,
}

impl ByteBudget {
    pub fn reserve(&self, bytes: usize) -> Result<Reservation, Error> {
        let mut reservation = Reservation { budget: self.clone(), bytes: 0 };
        reservation.grow(bytes)?;
        Ok(reservation)
    }
}

impl Reservation {
    pub fn grow(&mut self, more: usize) -> Result<(), Error> {
        let bytes = self.bytes.saturating_add(more);
        let ceiling = if bytes > LIGHT_CALL_BYTES { BUDGET_BYTES - RESERVED_BYTES } else { BUDGET_BYTES };
        let fit = |used: usize| used.checked_add(more).filter(|&used| used <= ceiling);
        self.budget.used.fetch_update(Relaxed, Relaxed, fit).map_err(|_| Error::Overloaded)?;
        self.bytes = bytes;
        Ok(())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.budget.used.fetch_sub(self.bytes, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use std::iter;

    use super::*;

    #[test]
    fn heavy_calls_leave_room_for_light_ones_and_all_is_given_back() {
        let budget = ByteBudget::default();
        let fill = |bytes| iter::from_fn(|| budget.reserve(bytes).ok()).collect::<Vec<_>>();

        let heavy = fill(2 * LIGHT_CALL_BYTES);
        let light = fill(LIGHT_CALL_BYTES);
        assert_eq!(heavy.len() * 2 * LIGHT_CALL_BYTES, BUDGET_BYTES - RESERVED_BYTES);
        assert_eq!(light.len() * LIGHT_CALL_BYTES, RESERVED_BYTES);

        drop((heavy, light));
        assert_eq!(fill(LIGHT_CALL_BYTES).len() * LIGHT_CALL_BYTES, BUDGET_BYTES);
    }
}
