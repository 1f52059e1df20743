//! An array by slot that is cheap to clone: a write copies only the chunk that it lands in.

use std::{
    ops::{Index, IndexMut},
    sync::Arc,
};

use super::Slot;

#[derive(Clone, Default)]
pub struct Column<T, const CHUNK: usize = 128>(Arc<Vec<Arc<[T; CHUNK]>>>);

impl<T: Clone + Default, const CHUNK: usize> Column<T, CHUNK> {
    /// Makes room for the slot, and gives it the default value.
    pub fn reset(&mut self, slot: Slot) {
        while self.0.len() * CHUNK <= slot as usize {
            Arc::make_mut(&mut self.0).push(Arc::new(std::array::from_fn(|_| T::default())));
        }
        self[slot] = T::default();
    }

    pub fn to_vec(&self) -> Vec<T> {
        self.0.iter().map(|chunk| chunk.as_slice()).collect::<Vec<_>>().concat()
    }
}

impl<T, const CHUNK: usize> Column<T, CHUNK> {
    /// What `read` makes of the value at each of the slots.
    pub fn gather<U>(&self, slots: &[Slot], read: impl Fn(&T) -> U) -> Vec<U> {
        let chunks = self.0.as_slice();
        slots.iter().map(move |slot| read(&chunks[*slot as usize / CHUNK][*slot as usize % CHUNK])).collect()
    }
}

impl<T, const CHUNK: usize> Index<Slot> for Column<T, CHUNK> {
    type Output = T;

    fn index(&self, slot: Slot) -> &T {
        &self.0[slot as usize / CHUNK][slot as usize % CHUNK]
    }
}

impl<T: Clone, const CHUNK: usize> IndexMut<Slot> for Column<T, CHUNK> {
    fn index_mut(&mut self, slot: Slot) -> &mut T {
        let chunk = &mut Arc::make_mut(&mut self.0)[slot as usize / CHUNK];
        &mut Arc::make_mut(chunk)[slot as usize % CHUNK]
    }
}
