//! The first pass: what values each variable really holds.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use indexmap::IndexSet;

use super::cases::Block;
use super::metadata::Variable;
use super::number_type::NumberType;

pub(super) enum Survey {
    Numbers(NumberSurvey),
    Texts(Texts),
}

pub(super) struct NumberSurvey {
    pub has_nulls: bool,
    /// The valid codes, labelled ones first, for as long as the variable may be a category.
    pub codes: Option<Codes>,
    /// A variable is a category unless its unlabelled values outnumber its labels.
    most_codes: usize,
    /// The user-missing codes, declared ones first.
    pub missing: Codes,
    /// The types that hold every value so far, the best first.
    pub types: Vec<NumberType>,
}

/// Distinct numbers, each with a slot in the order first seen.
#[derive(Default)]
pub(super) struct Codes {
    bits: IndexSet<u64, RandomState>,
    /// The slots of 0 to 255, which most codes are.
    small: Vec<Option<u32>>,
}

/// Distinct strings as they are stored, each with a slot in the order first seen.
#[derive(Default)]
pub(super) struct Texts {
    bytes: Vec<u8>,
    ends: Vec<usize>,
    slots: HashTable<u32>,
    hasher: RandomState,
}

impl Survey {
    pub fn new(variable: &Variable, named_type: Option<NumberType>) -> Self {
        if variable.is_text() {
            return Self::Texts(Texts::default());
        }
        let by_format = NumberType::of_format(variable.print_format);
        let (mut codes, mut missing) = (Codes::default(), Codes::default());
        for code in variable
            .missing
            .iter()
            .flat_map(|missing| &missing.discrete)
        {
            missing.add(code.0);
        }
        let valid = variable.categories.iter().filter(|label| !label.missing);
        for code in valid.filter_map(|label| label.stored.code) {
            codes.add(code.0);
        }
        let labels = codes.bits.len();
        Self::Numbers(NumberSurvey {
            has_nulls: false,
            codes: (labels > 0 && by_format.is_empty()).then_some(codes),
            most_codes: labels * 2,
            missing,
            types: named_type.into_iter().chain(by_format).collect(),
        })
    }

    pub fn add(&mut self, variable: &Variable, block: &Block) {
        match self {
            Self::Texts(texts) => block.for_each_text(variable, |text| texts.add(text)),
            Self::Numbers(survey) => survey.add(variable, block),
        }
    }
}

impl NumberSurvey {
    fn add(&mut self, variable: &Variable, block: &Block) {
        let missing = variable.missing.as_ref();
        if missing.is_none() && self.codes.is_none() && self.types.is_empty() {
            self.has_nulls = self.has_nulls || block.numbers(variable).any(f64::is_nan);
            return;
        }
        for number in block.numbers(variable) {
            if number.is_nan() {
                self.has_nulls = true;
            } else if missing.is_some_and(|missing| missing.contains(number)) {
                self.has_nulls = true;
                self.missing.add(number);
            } else {
                if let Some(codes) = &mut self.codes {
                    codes.add(number);
                }
                if !self.types.iter().all(|candidate| candidate.holds(number)) {
                    self.types.retain(|candidate| candidate.holds(number));
                }
            }
        }
        self.codes
            .take_if(|codes| codes.bits.len() > self.most_codes);
    }
}

impl Codes {
    #[inline(always)]
    pub fn slot(&self, code: f64) -> Option<usize> {
        let small = code as u8;
        if f64::from(small) == code {
            return Some((*self.small.get(usize::from(small))?)? as usize);
        }
        self.bits.get_index_of(&code.to_bits())
    }

    #[inline(always)]
    fn add(&mut self, code: f64) {
        if self.slot(code).is_none() {
            self.insert(code);
        }
    }

    #[cold]
    fn insert(&mut self, code: f64) {
        let (slot, _) = self.bits.insert_full((code + 0.0).to_bits());
        if f64::from(code as u8) == code {
            self.small
                .resize(self.small.len().max(code as usize + 1), None);
            self.small[code as usize] = Some(slot as u32);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = f64> {
        self.bits.iter().copied().map(f64::from_bits)
    }
}

fn text_at<'a>(bytes: &'a [u8], ends: &[usize], slot: usize) -> &'a [u8] {
    let start = slot.checked_sub(1).map_or(0, |before| ends[before]);
    &bytes[start..ends[slot]]
}

impl Texts {
    pub fn slot(&self, text: &[u8]) -> Option<usize> {
        let is_text = |slot: &u32| text_at(&self.bytes, &self.ends, *slot as usize) == text;
        let slot = self.slots.find(self.hasher.hash_one(text), is_text)?;
        Some(*slot as usize)
    }

    fn add(&mut self, text: &[u8]) {
        let stored = |slot: &u32| text_at(&self.bytes, &self.ends, *slot as usize);
        let entry = self.slots.entry(
            self.hasher.hash_one(text),
            |slot| stored(slot) == text,
            |slot| self.hasher.hash_one(stored(slot)),
        );
        if let hashbrown::hash_table::Entry::Vacant(entry) = entry {
            entry.insert(self.ends.len() as u32);
            self.bytes.extend(text);
            self.ends.push(self.bytes.len());
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.ends.len()).map(|slot| text_at(&self.bytes, &self.ends, slot))
    }
}
