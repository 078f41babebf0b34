use std::hash::BuildHasher;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, DictionaryArray, StringArray, StringBuilder, UInt32Array,
};
use arrow::datatypes::UInt32Type;
use datafusion_common::Result;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use pulse_format::Dictionary;

/// Gives each label one code, whatever dictionaries the labels arrive in.
///
/// A scan hands every batch the same dictionary, whose codes are then used as they are. Sorts,
/// spills and joins renumber, so codes under any other dictionary are translated.
#[derive(Default)]
pub struct LabelCoder {
    adopted: Option<ArrayRef>,
    /// Built on first meeting another dictionary. Its codes extend the adopted ones.
    merged: Option<Box<Merged>>,
}

#[derive(Default)]
struct Merged {
    labels: Vec<Box<str>>,
    bytes: usize,
    codes: HashTable<u32>,
    hasher: RandomState,
    /// The last foreign dictionary, and the codes found so far for its entries.
    translation: Option<(ArrayRef, Vec<u32>)>,
}

const UNTRANSLATED: u32 = u32::MAX;

/// Whether two arrays are the same memory, which is all that can be checked cheaply.
pub fn is_same_dictionary(one: &ArrayRef, other: &ArrayRef) -> bool {
    Arc::ptr_eq(one, other) || one.to_data().ptr_eq(&other.to_data())
}

impl LabelCoder {
    /// The codes of a `Dictionary(UInt32, Utf8)` array.
    pub fn encode(&mut self, labels: &dyn Array) -> UInt32Array {
        let labels = labels.as_dictionary::<UInt32Type>();
        let dictionary = labels.values();
        // Two codes of one label would split its group, so only a dictionary known to have
        // none is adopted.
        if self.adopted.is_none() && self.merged.is_none() && Dictionary::is_distinct(dictionary) {
            self.adopted = Some(dictionary.clone());
        }
        if self
            .adopted
            .as_ref()
            .is_some_and(|adopted| is_same_dictionary(adopted, dictionary))
        {
            return labels.keys().clone();
        }
        let adopted = &self.adopted;
        let merged = self
            .merged
            .get_or_insert_with(|| Box::new(Merged::starting_with(adopted.as_ref())));
        merged.translate(labels)
    }

    /// How many codes there are.
    pub fn len(&self) -> usize {
        match &self.merged {
            Some(merged) => merged.labels.len(),
            None => self.adopted.as_ref().map_or(0, |adopted| adopted.len()),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn labels(&self) -> ArrayRef {
        match (&self.merged, &self.adopted) {
            (None, Some(adopted)) => adopted.clone(),
            _ => {
                let mut labels = StringBuilder::with_capacity(self.len(), 0);
                self.merged
                    .iter()
                    .flat_map(|merged| &merged.labels)
                    .for_each(|label| labels.append_value(label));
                Arc::new(labels.finish())
            }
        }
    }

    pub fn decode(&self, codes: UInt32Array) -> Result<ArrayRef> {
        Ok(Arc::new(DictionaryArray::try_new(codes, self.labels())?))
    }

    pub fn size(&self) -> usize {
        self.merged.as_ref().map_or(0, |merged| {
            merged.bytes + merged.labels.capacity() * 24 + merged.codes.capacity() * 5
        })
    }
}

impl Merged {
    fn starting_with(adopted: Option<&ArrayRef>) -> Self {
        let mut merged = Self::default();
        for label in adopted
            .iter()
            .flat_map(|labels| labels.as_string::<i32>().iter().flatten())
        {
            merged.code(label);
        }
        merged
    }

    fn code(&mut self, label: &str) -> u32 {
        let (labels, hasher) = (&mut self.labels, &self.hasher);
        let hash = hasher.hash_one(label);
        if let Some(&code) = self
            .codes
            .find(hash, |&code| &*labels[code as usize] == label)
        {
            return code;
        }
        let code = labels.len() as u32;
        labels.push(label.into());
        self.bytes += label.len();
        self.codes
            .insert_unique(hash, code, |&code| hasher.hash_one(&*labels[code as usize]));
        code
    }

    fn translate(&mut self, labels: &DictionaryArray<UInt32Type>) -> UInt32Array {
        let dictionary = labels.values();
        let known = self
            .translation
            .take()
            .filter(|(last, _)| is_same_dictionary(last, dictionary));
        let mut codes =
            known.map_or_else(|| vec![UNTRANSLATED; dictionary.len()], |(_, codes)| codes);
        let entries: &StringArray = dictionary.as_string();
        let nulls = labels.logical_nulls();
        let translated = labels
            .keys()
            .values()
            .iter()
            .enumerate()
            .map(|(row, &key)| {
                if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
                    return 0;
                }
                let code = &mut codes[key as usize];
                if *code == UNTRANSLATED {
                    *code = self.code(entries.value(key as usize));
                }
                *code
            });
        let translated = UInt32Array::new(translated.collect(), nulls.clone());
        self.translation = Some((dictionary.clone(), codes));
        translated
    }
}
