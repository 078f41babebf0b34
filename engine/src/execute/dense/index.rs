//! Finds each row's group from its keys.
//!
//! Integer keys span a grid, and a row's cell in it is a sum of products. The ranges are learnt
//! from the rows, never from statistics, which a filter or a cast can make wrong.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayData, ArrayRef, make_array};
use datafusion::arrow::buffer::{Buffer, NullBuffer, ScalarBuffer};
use datafusion::arrow::datatypes::{ArrowNativeType, DataType, Field, Schema};
use datafusion::error::Result;
use datafusion::logical_expr::EmitTo;
use datafusion::physical_plan::aggregates::group_values::{GroupValues, new_group_values};
use datafusion::physical_plan::aggregates::order::GroupOrdering;
use pulse_operators::function::{bounds, for_each_set, map_values, vectorised};
use pulse_operators::summary::natives;

use super::sparse::SparseIndex;

/// Up to this many cells, a cell is a group. The states of a larger grid, which is probably
/// sparse, are kept compact behind a table of group numbers.
const MOST_DIRECT_CELLS: usize = 1 << 18;
/// A grid this small is cheap to clear even for a few rows.
const ALWAYS_AFFORDABLE_CELLS: usize = 1 << 14;

/// What one partition may spend on a grid.
#[derive(Clone, Copy)]
pub(in crate::execute) struct Room {
    pub bytes: usize,
    /// The most rows that can come.
    pub rows: usize,
}

/// Runs `$body` with `$native` as the integer type that `$data_type` is stored as.
macro_rules! with_integer {
    ($data_type:expr, $native:ident => $body:expr, _ => $otherwise:expr) => {
        with_integer!(@ $data_type, $native, $body, $otherwise; UInt8 => u8, UInt16 => u16, UInt32 => u32,
            UInt64 => u64, Int32 => i32, Date32 => i32, Int64 => i64, Timestamp => i64)
    };
    (@ $data_type:expr, $native:ident, $body:expr, $otherwise:expr; $($variant:ident => $integer:ty),*) => {
        match $data_type {
            $(DataType::$variant { .. } => {
                type $native = $integer;
                $body
            })*
            _ => $otherwise,
        }
    };
}

/// The values that a key has taken, or that a grid has room for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::execute) struct Extent {
    least: i128,
    count: i128,
    has_null: bool,
}

impl Extent {
    pub fn of_codes(codes: &dyn Array, labels: usize) -> Self {
        Self {
            least: 0,
            count: labels as i128,
            has_null: codes.null_count() > 0,
        }
    }

    /// Nothing if the key is not an integer. It may be `known` even if the values span less.
    pub fn of(key: &dyn Array, known: Self) -> Option<Self> {
        let has_null = key.null_count() > 0;
        let between = |least: i128, greatest: i128| Self {
            least,
            count: (greatest - least + 1).max(0),
            has_null,
        };
        with_integer!(key.data_type(), Native => {
            let values = natives::<Native>(key);
            let between_ends = |values: &[Native]| bounds(values).map(|(least, greatest)| between(least.into(), greatest.into()));
            let raw = between_ends(&values)?;
            // What lies under a null is arbitrary, but leaving it out is slow and seldom needed.
            Some(match key.nulls().filter(|_| known.union(raw) != Self { has_null: known.has_null | has_null, ..known }) {
                Some(nulls) => {
                    let (mut values, first) = (values.to_vec(), nulls.valid_indices().next());
                    let Some(stand_in) = first.map(|row| values[row]) else { return Some(Self { has_null, ..Self::default() }) };
                    for_each_set(&!nulls.inner(), |row| values[row] = stand_in);
                    between_ends(&values)?
                }
                None => raw,
            })
        }, _ => None)
    }

    pub fn union(self, other: Self) -> Self {
        let has_null = self.has_null | other.has_null;
        match (self.count, other.count) {
            (0, _) => Self { has_null, ..other },
            (_, 0) => Self { has_null, ..self },
            _ => {
                let least = self.least.min(other.least);
                Self {
                    least,
                    count: self.end().max(other.end()) - least,
                    has_null,
                }
            }
        }
    }

    fn end(self) -> i128 {
        self.least + self.count
    }

    fn size(self) -> i128 {
        self.count + i128::from(self.has_null)
    }

    /// Room for `needed`, doubled on each side that it has outgrown, so that keys which come
    /// in order do not force a new grid for every batch.
    fn grown(self, needed: Self) -> Self {
        let all = self.union(needed);
        // A sample of a wide range misses its very ends.
        let slack = |is_outgrown: bool| {
            if self.count == 0 {
                all.count / 1024
            } else if is_outgrown {
                all.count
            } else {
                0
            }
        };
        let (below, above) = (slack(all.least < self.least), slack(all.end() > self.end()));
        let below = if all.least >= 0 {
            below.min(all.least)
        } else {
            below
        };
        Self {
            least: all.least - below,
            count: all.count + below + above,
            ..all
        }
    }
}

pub(super) fn cells(extents: &[Extent]) -> usize {
    extents.iter().fold(1, |cells: usize, extent| {
        cells.saturating_mul(extent.size().try_into().unwrap_or(usize::MAX))
    })
}

pub(in crate::execute) enum GroupIndex {
    Direct(Vec<Extent>),
    Indirect {
        grid: Vec<Extent>,
        /// Each cell's group plus one, or 0.
        groups: Vec<u32>,
        /// Each group's cell.
        cells: Vec<u32>,
    },
    Sparse(SparseIndex),
    Hashed(Box<dyn GroupValues>),
}

impl GroupIndex {
    pub fn empty(keys: usize) -> Self {
        Self::Direct(vec![Extent::default(); keys])
    }

    /// A larger index, unless this one has room for keys of these extents.
    pub fn outgrown(
        &self,
        needed: Option<&[Extent]>,
        keys: &[ArrayRef],
        room: Room,
        group_bytes: usize,
    ) -> Result<Option<Self>> {
        let (Self::Direct(grid) | Self::Indirect { grid, .. }) = self else {
            return Ok(None);
        };
        if let Some(needed) = needed {
            if grid
                .iter()
                .zip(needed)
                .all(|(extent, needed)| extent.union(*needed) == *extent)
            {
                return Ok(None);
            }
            let grid: Vec<Extent> = grid
                .iter()
                .zip(needed)
                .map(|(extent, needed)| extent.grown(*needed))
                .collect();
            let (size, rows) = (
                cells(&grid),
                room.rows.max(keys.first().map_or(0, |key| key.len())),
            );
            if size <= MOST_DIRECT_CELLS.min(rows.max(ALWAYS_AFFORDABLE_CELLS))
                && size.saturating_mul(group_bytes) <= room.bytes
            {
                return Ok(Some(Self::Direct(grid)));
            }
            if size
                <= rows
                    .saturating_mul(8)
                    .min(room.bytes / 4)
                    .min(u32::MAX as usize)
            {
                return Ok(Some(Self::Indirect {
                    grid,
                    groups: vec![0; size],
                    cells: Vec::new(),
                }));
            }
            if keys.len() == 1 {
                return Ok(Some(Self::Sparse(SparseIndex::default())));
            }
        }
        let fields: Vec<Field> = keys
            .iter()
            .map(|key| Field::new("key", key.data_type().clone(), true))
            .collect();
        Ok(Some(Self::Hashed(new_group_values(
            Arc::new(Schema::new(fields)),
            &GroupOrdering::None,
        )?)))
    }

    /// Whether it takes any keys without being outgrown.
    pub fn is_hashed(&self) -> bool {
        matches!(self, Self::Sparse(_) | Self::Hashed(_))
    }

    pub fn groups(&self) -> usize {
        match self {
            Self::Direct(grid) => cells(grid),
            Self::Indirect { cells, .. } => cells.len(),
            Self::Sparse(index) => index.keys.len(),
            Self::Hashed(values) => values.len(),
        }
    }

    pub fn size(&self) -> usize {
        match self {
            Self::Direct(_) => 0,
            Self::Indirect { groups, cells, .. } => {
                (groups.len() + cells.capacity()) * size_of::<u32>()
            }
            Self::Sparse(index) => index.size(),
            Self::Hashed(values) => values.size(),
        }
    }

    /// The group of each of `rows` rows, whose keys must fit.
    pub fn find(&mut self, keys: &[ArrayRef], rows: usize) -> Result<ScalarBuffer<u32>> {
        match self {
            Self::Direct(grid) => Ok(find_cells(grid, keys, rows)),
            Self::Indirect {
                grid,
                groups,
                cells,
            } => {
                // No branch depends on the table, so many cache misses are in flight at once.
                let mut count = cells.len();
                cells.resize(count + rows + 1, 0);
                let (groups, new_cells) = (groups.as_mut_slice(), cells.as_mut_slice());
                let group_of = |&cell: &u32| {
                    let known = groups[cell as usize];
                    new_cells[count] = cell;
                    count += usize::from(known == 0);
                    let group = std::hint::select_unpredictable(known == 0, count as u32, known);
                    groups[cell as usize] = group;
                    group - 1
                };
                let found = find_cells(grid, keys, rows).iter().map(group_of).collect();
                cells.truncate(count);
                Ok(found)
            }
            Self::Sparse(index) => with_integer!(keys[0].data_type(), Native => {
                Ok(index.find(&natives::<Native>(&keys[0]), keys[0].nulls(), |key| i128::from(key) as u64).into())
            }, _ => unreachable!("only an integer key is given a sparse index")),
            Self::Hashed(values) => {
                let mut found = Vec::with_capacity(rows);
                values.intern(keys, &mut found)?;
                Ok(map_values(&found, |group| group as u32).into())
            }
        }
    }

    /// The keys of the groups, in order; of a direct index, those of the `occupied` cells.
    pub fn into_keys(
        self,
        types: &[DataType],
        occupied: impl Iterator<Item = usize>,
    ) -> Result<Vec<ArrayRef>> {
        let (grid, mut cells) = match self {
            Self::Direct(grid) => (grid, occupied.map(|cell| cell as u32).collect()),
            Self::Indirect { grid, cells, .. } => (grid, cells),
            Self::Sparse(SparseIndex {
                keys, null_group, ..
            }) => {
                let nulls = null_group
                    .map(|null| (0..keys.len() as u32).map(|group| group != null).collect());
                return Ok(vec![integers(&types[0], &keys, nulls)?]);
            }
            Self::Hashed(mut values) => return values.emit(EmitTo::All),
        };
        let key = |(position, (extent, data_type)): (usize, (&Extent, &DataType))| {
            let size = extent.size().max(1) as u32;
            let places: Vec<u32> = if position + 1 == grid.len() {
                std::mem::take(&mut cells)
            } else {
                cells
                    .iter_mut()
                    .map(|cell| std::mem::replace(cell, *cell / size) % size)
                    .collect()
            };
            let nulls = extent.has_null.then(|| {
                places
                    .iter()
                    .map(|&place| i128::from(place) != extent.count)
                    .collect::<NullBuffer>()
            });
            let bits = |place: u32| {
                if i128::from(place) == extent.count {
                    0
                } else {
                    (extent.least as u64).wrapping_add(place.into())
                }
            };
            integers(data_type, &map_values(&places, bits), nulls)
        };
        grid.iter().zip(types).enumerate().map(key).collect()
    }
}

/// Keys from their low bits. A key that is not an integer has had no rows.
fn integers(data_type: &DataType, bits: &[u64], nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    let values = with_integer!(data_type, Native => Buffer::from_vec(map_values(bits, |bits| bits as Native)),
        _ => return Ok(make_array(ArrayData::new_empty(data_type))));
    Ok(make_array(
        ArrayData::builder(data_type.clone())
            .len(bits.len())
            .add_buffer(values)
            .nulls(nulls)
            .build()?,
    ))
}

fn find_cells(grid: &[Extent], keys: &[ArrayRef], rows: usize) -> ScalarBuffer<u32> {
    // The codes of one category are its cells.
    if let ([Extent { least: 0, .. }], [key]) = (grid, keys)
        && key.data_type() == &DataType::UInt32
        && key.null_count() == 0
    {
        return natives(key);
    }
    let (mut cells, mut stride) = (Vec::new(), 1);
    for (extent, key) in grid.iter().zip(keys) {
        with_integer!(key.data_type(), Native => add_places(&natives::<Native>(key), key.nulls(), *extent, stride, &mut cells),
            _ => unreachable!("a grid has only integer keys"));
        stride *= extent.size() as u32;
    }
    cells.resize(rows, 0);
    cells.into()
}

/// `cells` is empty for the first key. A grid has under 2^32 cells, so the low bits of a key are
/// enough.
fn add_places<T: ArrowNativeType>(
    values: &[T],
    nulls: Option<&NullBuffer>,
    extent: Extent,
    stride: u32,
    cells: &mut Vec<u32>,
) {
    let least = extent.least as u32;
    let place = move |value: T| (value.as_usize() as u32).wrapping_sub(least);
    if cells.is_empty() {
        *cells = map_values(values, place);
    } else {
        vectorised(
            #[inline(always)]
            || {
                for (cell, &value) in cells.iter_mut().zip(values) {
                    *cell = cell.wrapping_add(place(value).wrapping_mul(stride));
                }
            },
        );
    }
    let Some(nulls) = nulls else { return };
    let cells = cells.as_mut_slice();
    for_each_set(&!nulls.inner(), |row| {
        let correction = (extent.count as u32).wrapping_sub(place(values[row]));
        cells[row] = cells[row].wrapping_add(correction.wrapping_mul(stride));
    });
}
