//! A hash index for one integer key. It makes room for a whole batch at once, where the stock
//! one spends half its time growing.

use std::hash::BuildHasher;

use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::datatypes::ArrowNativeType;
use datafusion::common::hash_utils::QualityRandomState;

#[derive(Default)]
pub(in crate::execute) struct SparseIndex {
    /// A group plus one, or 0. A power of two long, and at most half full.
    slots: Vec<u32>,
    /// Each group's key, as its bits.
    pub keys: Vec<u64>,
    pub null_group: Option<u32>,
}

impl SparseIndex {
    pub fn size(&self) -> usize {
        self.slots.len() * size_of::<u32>() + self.keys.capacity() * size_of::<u64>()
    }

    pub fn find<T: ArrowNativeType>(
        &mut self,
        values: &[T],
        nulls: Option<&NullBuffer>,
        bits: impl Fn(T) -> u64,
    ) -> Vec<u32> {
        self.make_room(values.len());
        let group = |(row, &value): (usize, &T)| {
            let next = self.keys.len() as u32;
            let group = if nulls.is_some_and(|nulls| nulls.is_null(row)) {
                *self.null_group.get_or_insert(next)
            } else {
                self.claim(bits(value), next)
            };
            if group == next {
                self.keys.push(bits(value));
            }
            group
        };
        values.iter().enumerate().map(group).collect()
    }

    fn make_room(&mut self, rows: usize) {
        let needed = (2 * (self.keys.len() + rows)).next_power_of_two();
        if needed > self.slots.len() {
            self.slots = vec![0; needed];
            for group in 0..self.keys.len() as u32 {
                if Some(group) != self.null_group {
                    self.claim(self.keys[group as usize], group);
                }
            }
        }
    }

    /// The group of `key`, which becomes `unused` if it has none.
    #[inline]
    fn claim(&mut self, key: u64, unused: u32) -> u32 {
        let mut slot = QualityRandomState::default().hash_one(key) as usize;
        loop {
            slot &= self.slots.len() - 1;
            match self.slots[slot].checked_sub(1) {
                None => break,
                Some(group) if self.keys[group as usize] == key => return group,
                Some(_) => slot += 1,
            }
        }
        self.slots[slot] = unused + 1;
        unused
    }
}
