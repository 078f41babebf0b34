//! Functions of sets, which are lists of labels.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, DictionaryArray, Int32Array, ListArray, ListBuilder,
    StringArray, StringBuilder, UInt32Array, UInt64Builder,
};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Float64Type, UInt32Type};
use datafusion_common::Result;
use hashbrown::HashMap;
use pulse_format::label_type;

use super::labels::positions;
use super::{Arguments, Function, wrong_argument};

/// The row of each member of a list array with these offsets.
pub fn owning_rows(offsets: &[i32]) -> Vec<u32> {
    // Marking where rows start and summing has no branch on a row's length to mispredict.
    let first = offsets[0];
    let mut rows = vec![0u32; (offsets[offsets.len() - 1] - first) as usize + 1];
    offsets[1..]
        .iter()
        .for_each(|&end| rows[(end - first) as usize] += 1);
    rows.pop();
    let mut row = 0;
    for started in &mut rows {
        row += *started;
        *started = row;
    }
    rows
}

/// A set array taken apart.
pub(crate) struct Sets {
    pub lists: ListArray,
    pub members: DictionaryArray<UInt32Type>,
}

impl Sets {
    pub fn from_argument(arguments: &Arguments, index: usize) -> Result<Self> {
        let lists = arguments
            .array(index)?
            .as_list_opt::<i32>()
            .cloned()
            .ok_or_else(|| wrong_argument(index))?;
        let members = lists
            .values()
            .as_dictionary_opt()
            .cloned()
            .ok_or_else(|| wrong_argument(index))?;
        Ok(Self { lists, members })
    }

    pub fn codes(&self, row: usize) -> &[u32] {
        let offsets = self.lists.value_offsets();
        &self.members.keys().values()[offsets[row] as usize..offsets[row + 1] as usize]
    }

    /// How many members of each set are among `labels`, as differences of one running count.
    fn matches(&self, labels: &dyn Array) -> Result<Vec<u32>> {
        let is_listed: Vec<u32> = positions(self.members.values(), labels)?
            .iter()
            .map(|position| position.is_some().into())
            .collect();
        let offsets = self.lists.value_offsets();
        let (first, last) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
        let mut running = vec![0; last - first + 1];
        let mut count = 0;
        for (total, &code) in running[1..]
            .iter_mut()
            .zip(&self.members.keys().values()[first..last])
        {
            count += is_listed[code as usize];
            *total = count;
        }
        Ok(offsets
            .windows(2)
            .map(|ends| running[ends[1] as usize - first] - running[ends[0] as usize - first])
            .collect())
    }
}

/// `test` gets a set's number of listed members, its size, and the length of the list.
#[inline]
fn test_sets(arguments: &Arguments, test: impl Fn(u32, u32, u32) -> bool) -> Result<ArrayRef> {
    let (sets, labels) = (Sets::from_argument(arguments, 0)?, arguments.list(1)?);
    let (matches, offsets, listed) = (
        sets.matches(labels)?,
        sets.lists.value_offsets(),
        labels.len() as u32,
    );
    let passes = |row: usize| {
        test(
            matches[row],
            (offsets[row + 1] - offsets[row]) as u32,
            listed,
        )
    };
    Ok(Arc::new(BooleanArray::new(
        BooleanBuffer::collect_bool(matches.len(), passes),
        sets.lists.nulls().cloned(),
    )))
}

/// These three take a set and a constant list of distinct labels.
pub const HAS_ANY: Function = Function {
    name: "has_any",
    returns: |_| DataType::Boolean,
    run: |arguments| test_sets(arguments, |matches, _, _| matches > 0),
};
pub const HAS_ALL: Function = Function {
    name: "has_all",
    returns: |_| DataType::Boolean,
    run: |arguments| test_sets(arguments, |matches, _, listed| matches == listed),
};
pub const HAS_EXACTLY: Function = Function {
    name: "has_exactly",
    returns: |_| DataType::Boolean,
    run: |arguments| {
        test_sets(arguments, |matches, size, listed| {
            (matches == listed) & (size == listed)
        })
    },
};

pub const SET_SIZE: Function = Function {
    name: "set_size",
    returns: |_| DataType::Int32,
    run: |arguments| {
        let sets = Sets::from_argument(arguments, 0)?.lists;
        let sizes = sets
            .value_offsets()
            .windows(2)
            .map(|ends| ends[1] - ends[0])
            .collect();
        Ok(Arc::new(Int32Array::new(sizes, sets.nulls().cloned())))
    },
};

/// Labels in byte order joined by `|`. A `|` or `\` in a label is escaped, so that two sets
/// never share a key.
pub(crate) fn set_key<'a>(labels: impl Iterator<Item = &'a str>) -> String {
    let mut labels: Vec<&str> = labels.collect();
    labels.sort_unstable();
    labels
        .iter()
        .map(|label| label.replace('\\', "\\\\").replace('|', "\\|"))
        .collect::<Vec<_>>()
        .join("|")
}

/// The labels that [`set_key`] joined.
pub(crate) fn split_set_key(key: &str) -> Vec<String> {
    let mut labels = if key.is_empty() {
        Vec::new()
    } else {
        vec![String::new()]
    };
    let mut characters = key.chars();
    while let Some(character) = characters.next() {
        match (character, labels.last_mut()) {
            ('\\', Some(label)) => label.extend(characters.next()),
            ('|', _) | (_, None) => labels.push(String::new()),
            (_, Some(label)) => label.push(character),
        }
    }
    labels
}

/// A whole set as one label, its [`set_key`].
pub const SET_KEY: Function = Function {
    name: "set_key",
    returns: |_| label_type(),
    run: |arguments| {
        let sets = Sets::from_argument(arguments, 0)?;
        let labels = sets.members.values().as_string::<i32>();
        let (mut known, mut keys) = (HashMap::new(), Vec::new());
        let code = |row| {
            let members = sets.codes(row);
            *known.entry(members).or_insert_with(|| {
                keys.push(set_key(
                    members.iter().map(|&member| labels.value(member as usize)),
                ));
                keys.len() as u32 - 1
            })
        };
        let codes = UInt32Array::new(
            (0..sets.lists.len()).map(code).collect(),
            sets.lists.nulls().cloned(),
        );
        Ok(Arc::new(DictionaryArray::try_new(
            codes,
            Arc::new(StringArray::from(keys)),
        )?))
    },
};

/// Of a map from `frequencies`, a least count and a constant list: the listed labels that reach it.
pub const LABELS_REACHING: Function = Function {
    name: "labels_reaching",
    returns: |_| DataType::new_list(DataType::Utf8, true),
    run: |arguments| {
        let (maps, least, order) = (
            arguments.array(0)?,
            arguments.floats(1)?,
            arguments.list(2)?,
        );
        let maps = maps.as_map();
        let (places, counts) = (
            positions(maps.keys(), order)?,
            maps.values().as_primitive::<Float64Type>(),
        );
        let mut lists = ListBuilder::new(StringBuilder::new());
        for (ends, &least) in maps.value_offsets().windows(2).zip(least.values()) {
            let reaching =
                (ends[0] as usize..ends[1] as usize).filter(|&entry| counts.value(entry) >= least);
            let mut reaching: Vec<u32> = reaching.map(|entry| places.value(entry)).collect();
            reaching.sort_unstable();
            lists.append_value(
                reaching
                    .iter()
                    .map(|&place| Some(order.as_string::<i32>().value(place as usize))),
            );
        }
        Ok(Arc::new(lists.finish()))
    },
};

/// The length of a list from [`LABELS_REACHING`].
pub const LABEL_COUNT: Function = Function {
    name: "label_count",
    returns: |_| DataType::Int32,
    run: |arguments| {
        Ok(arrow::compute::kernels::length::length(
            &arguments.array(0)?,
        )?)
    },
};

/// Four words, low one first, with a bit for each position.
pub(crate) fn mask_words(positions: impl Iterator<Item = usize>) -> [u64; 4] {
    let mut words = [0; 4];
    positions.for_each(|position| words[position / 64 % 4] |= 1 << (position % 64));
    words
}

/// The [`mask_words`] of a list from [`LABELS_REACHING`], by a constant list of all labels.
pub const LABEL_MASK: Function = Function {
    name: "label_mask",
    returns: |_| DataType::new_list(DataType::UInt64, true),
    run: |arguments| {
        let lists = arguments.array(0)?;
        let mut masks = ListBuilder::new(UInt64Builder::new());
        for labels in lists.as_list::<i32>().iter().flatten() {
            let places = positions(&labels, arguments.list(1)?)?;
            masks.append_value(
                mask_words(places.iter().flatten().map(|place| place as usize)).map(Some),
            );
        }
        Ok(Arc::new(masks.finish()))
    },
};
