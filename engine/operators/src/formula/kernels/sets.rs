//! Functions of two sets, and of lists of labels in order.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, Field};
use datafusion_common::Result;
use pulse_format::label_type;

use super::texts::{Labels, check_bytes, collect_labels};
use crate::function::sets::Sets;
use crate::function::{Arguments, Function};

pub fn set_type() -> DataType {
    DataType::new_list(label_type(), true)
}

fn lists(members: Labels, ends: Vec<i32>, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    let item = Arc::new(Field::new_list_field(label_type(), true));
    Ok(Arc::new(ListArray::try_new(
        item,
        OffsetBuffer::new(ends.into()),
        members.into_array()?,
        nulls,
    )?))
}

fn labels(sets: &Sets) -> &StringArray {
    sets.members.values().as_string()
}

fn members(sets: &Sets, row: usize) -> impl Iterator<Item = &str> {
    sets.codes(row)
        .iter()
        .map(|&code| labels(sets).value(code as usize))
}

/// Two arrays of sets, with their labels ranked together in byte order.
struct Pair {
    sides: [Sets; 2],
    ranks: [Vec<u32>; 2],
    labels: StringArray,
    /// For each rank, bit 0 if the first side's current set holds it and bit 1 for the second's.
    holders: Vec<u8>,
    held: Vec<u32>,
}

impl Pair {
    fn new(arguments: &Arguments) -> Result<Self> {
        let sides = [
            Sets::from_argument(arguments, 0)?,
            Sets::from_argument(arguments, arguments.values.len() - 1)?,
        ];
        let mut all: Vec<&str> = sides
            .iter()
            .flat_map(|side| labels(side).iter().flatten())
            .collect();
        all.sort_unstable();
        all.dedup();
        let rank =
            |label: Option<&str>| all.binary_search(&label.unwrap_or_default()).unwrap_or(0) as u32;
        let ranks = sides
            .each_ref()
            .map(|side| labels(side).iter().map(rank).collect());
        let (holders, labels) = (vec![0; all.len()], StringArray::from(all));
        Ok(Self {
            sides,
            ranks,
            labels,
            holders,
            held: Vec::new(),
        })
    }

    /// Each label that either side holds in a row, as its rank and its holders.
    fn row(&mut self, row: usize) -> impl Iterator<Item = (u32, u8)> {
        self.held
            .drain(..)
            .for_each(|rank| self.holders[rank as usize] = 0);
        for (side, (sets, ranks)) in self.sides.iter().zip(&self.ranks).enumerate() {
            for &code in sets.codes(row).iter().filter(|_| sets.lists.is_valid(row)) {
                let rank = ranks[code as usize];
                if self.holders[rank as usize] == 0 {
                    self.held.push(rank);
                }
                self.holders[rank as usize] |= 1 << side;
            }
        }
        self.held
            .iter()
            .map(|&rank| (rank, self.holders[rank as usize]))
    }
}

const FIRST: u8 = 1;
const BOTH: u8 = 3;

/// A null set counts as empty, unless both are null.
fn combine(arguments: &Arguments, keeps: impl Fn(u8) -> bool) -> Result<ArrayRef> {
    let (mut pair, mut ranks, mut ends) = (Pair::new(arguments)?, Vec::new(), vec![0]);
    for row in 0..arguments.rows {
        let start = ranks.len();
        ranks.extend(
            pair.row(row)
                .filter(|&(_, holders)| keeps(holders))
                .map(|(rank, _)| rank),
        );
        ranks[start..].sort_unstable();
        ends.push(ranks.len() as i32);
    }
    let nulls = pair.sides[0].lists.nulls().zip(pair.sides[1].lists.nulls());
    let nulls = nulls.map(|(one, other)| NullBuffer::new(one.inner() | other.inner()));
    lists(
        Labels {
            codes: ranks.into(),
            texts: pair.labels,
        },
        ends,
        nulls,
    )
}

const fn of_sets(name: &'static str, run: fn(&Arguments) -> Result<ArrayRef>) -> Function {
    Function {
        name,
        returns: |_| set_type(),
        run,
    }
}

/// The distinct labels of one list, in byte order.
pub const SORTED: Function = of_sets("set_sorted", |arguments| combine(arguments, |_| true));
pub const UNION: Function = of_sets("set_union", |arguments| combine(arguments, |_| true));
pub const INTERSECTION: Function = of_sets("set_intersect", |arguments| {
    combine(arguments, |holders| holders == BOTH)
});
pub const DIFFERENCE: Function = of_sets("set_diff", |arguments| {
    combine(arguments, |holders| holders == FIRST)
});
pub const EXCLUSIVE: Function = of_sets("set_xor", |arguments| {
    combine(arguments, |holders| holders != BOTH)
});

/// `measure` gets the number of labels shared, and the two sizes.
fn compare(arguments: &Arguments, measure: impl Fn(f64, f64, f64) -> f64) -> Result<ArrayRef> {
    let mut pair = Pair::new(arguments)?;
    let nulls = NullBuffer::union(pair.sides[0].lists.nulls(), pair.sides[1].lists.nulls());
    let figure = |row| {
        let mut counts = [0u32; 4];
        pair.row(row)
            .for_each(|(_, holders)| counts[usize::from(holders)] += 1);
        let [_, first, second, shared] = counts.map(f64::from);
        measure(shared, first + shared, second + shared)
    };
    Ok(Arc::new(Float64Array::new(
        (0..arguments.rows).map(figure).collect(),
        nulls,
    )))
}

const fn measure(name: &'static str, run: fn(&Arguments) -> Result<ArrayRef>) -> Function {
    Function {
        name,
        returns: |_| DataType::Float64,
        run,
    }
}

pub const JACCARD: Function = measure("set_jaccard", |arguments| {
    compare(arguments, |shared, one, other| {
        shared / (one + other - shared)
    })
});
pub const DICE: Function = measure("set_dice", |arguments| {
    compare(arguments, |shared, one, other| 2.0 * shared / (one + other))
});
pub const OVERLAP: Function = measure("set_overlap", |arguments| {
    compare(arguments, |shared, one, other| shared / one.min(other))
});
pub const HAMMING: Function = measure("set_hamming", |arguments| {
    compare(arguments, |shared, one, other| one + other - 2.0 * shared)
});

/// Whether a list holds a label that varies by row.
pub const HOLDS: Function = Function {
    name: "set_holds",
    returns: |_| DataType::Boolean,
    run: |arguments| {
        let (sets, wanted) = (
            Sets::from_argument(arguments, 0)?,
            Labels::from_argument(arguments, 1)?,
        );
        let holds = |row| {
            let wanted = wanted.get(row).filter(|_| sets.lists.is_valid(row))?;
            Some(members(&sets, row).any(|label| label == wanted))
        };
        Ok(Arc::new(
            (0..arguments.rows).map(holds).collect::<BooleanArray>(),
        ))
    },
};

/// The label at a `Float64` index, where -1 is the last; null if there is none.
pub const MEMBER_AT: Function = Function {
    name: "member_at",
    returns: |_| label_type(),
    run: |arguments| {
        let (sets, indexes) = (Sets::from_argument(arguments, 0)?, arguments.floats(1)?);
        let code = |(row, index): (usize, Option<f64>)| {
            let (codes, index) = (sets.codes(row), index.filter(|index| index.fract() == 0.0)?);
            let place = if index < 0.0 {
                index + codes.len() as f64
            } else {
                index
            };
            codes
                .get(place as usize)
                .copied()
                .filter(|_| place >= 0.0 && sets.lists.is_valid(row))
        };
        let codes = indexes.iter().enumerate().map(code).collect();
        Labels {
            codes,
            texts: labels(&sets).clone(),
        }
        .into_array()
    },
};

/// The labels of a list, with constant text between them.
pub const JOIN: Function = Function {
    name: "join_labels",
    returns: |_| label_type(),
    run: |arguments| {
        let (sets, separator) = (Sets::from_argument(arguments, 0)?, arguments.text(1)?);
        check_bytes(sets.members.len().saturating_mul(separator.len()))?;
        let joined = |row| {
            sets.lists
                .is_valid(row)
                .then(|| members(&sets, row).collect::<Vec<_>>().join(separator))
        };
        collect_labels((0..arguments.rows).map(joined))
    },
};

/// The pieces of text between separators; with an empty separator, its characters.
pub const SPLIT: Function = of_sets("text_split", |arguments| {
    let (texts, separators) = (
        Labels::from_argument(arguments, 0)?,
        Labels::from_argument(arguments, 1)?,
    );
    let (mut pieces, mut ends) = (StringBuilder::new(), vec![0]);
    for row in 0..arguments.rows {
        if let Some((text, separator)) = texts.get(row).zip(separators.get(row)) {
            check_bytes(pieces.values_slice().len() + pieces.len() + text.len())?;
            let is_piece = |piece: &&str| !separator.is_empty() || !piece.is_empty();
            pieces.extend(text.split(separator).filter(is_piece).map(Some));
        }
        ends.push(pieces.len() as i32);
    }
    let nulls = NullBuffer::union(texts.codes.nulls(), separators.codes.nulls());
    lists(Labels::of_strings(pieces.finish()), ends, nulls)
});
