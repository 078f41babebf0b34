//! Arrays of labels, built without Arrow's row-by-row check of their keys, which takes as long as
//! reading them does.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, DictionaryArray, PrimitiveArray};
use arrow::datatypes::{
    ArrowDictionaryKeyType, ArrowNativeType, DataType, UInt8Type, UInt16Type, UInt32Type,
};

/// Nothing if an id is beyond `labels`. The ids under nulls must be 0.
pub(crate) fn checked_labels<K: ArrowDictionaryKeyType<Native: Ord>>(
    ids: PrimitiveArray<K>,
    labels: &ArrayRef,
) -> Option<ArrayRef> {
    let greatest = ids
        .values()
        .iter()
        .copied()
        .fold(K::Native::default(), Ord::max);
    let is_sound = greatest.as_usize() < labels.len() || ids.null_count() == ids.len();
    // SAFETY: the keys that we use are unsigned, and every valid one was just found to be in range.
    #[allow(unsafe_code)]
    is_sound.then(|| Arc::new(unsafe { DictionaryArray::new_unchecked(ids, labels.clone()) }) as _)
}

/// A column from [`crate::Cohort::read_narrow`] at the type of [`crate::Field::data_type`].
pub fn widened(column: &ArrayRef) -> ArrayRef {
    match column.data_type() {
        DataType::Dictionary(key, _) if **key == DataType::UInt8 => {
            widen::<UInt8Type>(column.as_dictionary())
        }
        DataType::Dictionary(key, _) if **key == DataType::UInt16 => {
            widen::<UInt16Type>(column.as_dictionary())
        }
        _ => column.clone(),
    }
}

fn widen<K: ArrowDictionaryKeyType<Native: Into<u32>>>(labels: &DictionaryArray<K>) -> ArrayRef {
    let ids = labels.keys().unary::<_, UInt32Type>(Into::into);
    // SAFETY: the keys keep their values, their nulls and their dictionary.
    #[allow(unsafe_code)]
    Arc::new(unsafe { DictionaryArray::new_unchecked(ids, labels.values().clone()) })
}
