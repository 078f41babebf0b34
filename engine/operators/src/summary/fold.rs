//! States of a fixed size for each group.

use std::marker::PhantomData;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, FixedSizeBinaryArray};
use arrow::buffer::{BooleanBuffer, Buffer, ScalarBuffer};
use arrow::datatypes::{ArrowNativeType, DataType};
use bytemuck::Pod;
use datafusion_common::Result;

use super::Reading;
use super::accumulator::{Rows, State};
use crate::function::{pack_bits, vectorised};

/// The state of one group. It is saved as its own bytes.
pub(super) trait Fold: Pod + Send + Sync {
    fn empty() -> Self {
        Self::zeroed()
    }

    fn merge(&mut self, other: Self);
    /// `input` is the type of the first argument.
    fn read(groups: &[Self], reading: Reading, input: &DataType) -> Result<ArrayRef>;
}

pub(super) trait Adds<I>: Fold {
    fn include(&mut self, input: I);
}

/// What a fold takes from one row: nothing, a value, or two.
pub(super) trait Input: Sized + Send + Sync + 'static {
    fn for_each(inputs: &[ArrayRef], rows: Rows, visit: impl FnMut(usize, Self));
}

impl Input for () {
    #[inline(always)]
    fn for_each(_: &[ArrayRef], rows: Rows, mut visit: impl FnMut(usize, Self)) {
        rows.for_each(
            rows.groups,
            #[inline(always)]
            |group, _| visit(group, ()),
        );
    }
}

impl<T: ArrowNativeType> Input for (T,) {
    #[inline(always)]
    fn for_each(inputs: &[ArrayRef], rows: Rows, mut visit: impl FnMut(usize, Self)) {
        rows.for_each(
            &natives(&inputs[0]),
            #[inline(always)]
            |group, value| visit(group, (value,)),
        );
    }
}

impl<A: ArrowNativeType, B: ArrowNativeType> Input for (A, B) {
    #[inline(always)]
    fn for_each(inputs: &[ArrayRef], rows: Rows, visit: impl FnMut(usize, Self)) {
        rows.for_each_pair(&natives(&inputs[0]), &natives(&inputs[1]), visit);
    }
}

/// The values of any primitive array that is stored as `T`.
pub fn natives<T: ArrowNativeType>(array: &dyn Array) -> ScalarBuffer<T> {
    let data = array.to_data();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}

pub(super) fn folded<F: Adds<I>, I: Input>(input: &DataType) -> Box<dyn State> {
    Box::new(Folded::<F, I> {
        groups: Vec::new(),
        input: input.clone(),
        takes: PhantomData,
    })
}

struct Folded<F, I> {
    takes: PhantomData<I>,
    groups: Vec<F>,
    input: DataType,
}

impl<F: Adds<I>, I: Input> State for Folded<F, I> {
    fn resize(&mut self, groups: usize) {
        self.groups.resize(groups, F::empty());
    }

    fn update(&mut self, inputs: &[ArrayRef], rows: Rows) -> Result<()> {
        vectorised(
            #[inline(always)]
            || match self.groups.as_mut_slice() {
                // A local stays in registers; in memory, each row would wait for the last one's store.
                [only] => {
                    let mut local = *only;
                    I::for_each(
                        inputs,
                        rows,
                        #[inline(always)]
                        |_, input| local.include(input),
                    );
                    *only = local;
                }
                groups => I::for_each(
                    inputs,
                    rows,
                    #[inline(always)]
                    |group, input| groups[group].include(input),
                ),
            },
        );
        Ok(())
    }

    fn touched(&self) -> Option<BooleanBuffer> {
        Some(pack_bits(&self.groups, |group| {
            bytemuck::bytes_of(&group) != bytemuck::bytes_of(&F::empty())
        }))
    }

    fn merge(&mut self, saved: &[ArrayRef], groups: &[u32]) -> Result<()> {
        let saved = saved[0]
            .as_fixed_size_binary()
            .value_data()
            .chunks_exact(size_of::<F>());
        for (&group, bytes) in groups.iter().zip(saved) {
            self.groups[group as usize].merge(bytemuck::pod_read_unaligned(bytes));
        }
        Ok(())
    }

    fn save(self: Box<Self>) -> Result<Vec<ArrayRef>> {
        let bytes = Buffer::from(bytemuck::cast_slice::<F, u8>(&self.groups));
        Ok(vec![Arc::new(FixedSizeBinaryArray::new(
            size_of::<F>() as i32,
            bytes,
            None,
        ))])
    }

    fn read(self: Box<Self>, readings: &[Reading]) -> Result<Vec<ArrayRef>> {
        readings
            .iter()
            .map(|&reading| F::read(&self.groups, reading, &self.input))
            .collect()
    }

    fn size(&self) -> usize {
        (self.groups.capacity() + self.groups.len()) * size_of::<F>()
    }
}
