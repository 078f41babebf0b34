use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use arrow::array::{Array, ArrayRef, AsArray, StringArray};
use hashbrown::hash_table::{Entry, HashTable};

/// The dictionaries in use that were found to hold each label once.
static DISTINCT: Mutex<Vec<Weak<dyn Array>>> = Mutex::new(Vec::new());

/// The labels of a category or a set; a label's position is its id. Clones share everything.
#[derive(Clone, Debug)]
pub struct Dictionary {
    values: ArrayRef,
    first_ids: Arc<OnceLock<Option<Vec<u32>>>>,
    /// Other names of labels, such as a survey's codes, and the id of each. They are not stored.
    codes: Option<Arc<HashMap<String, u32>>>,
}

impl Dictionary {
    pub fn new(labels: StringArray) -> Self {
        Self {
            values: Arc::new(labels),
            first_ids: Arc::default(),
            codes: None,
        }
    }

    /// A code that is itself a label is left out, so that a label always means itself.
    pub fn with_codes(mut self, mut codes: HashMap<String, u32>) -> Self {
        codes.retain(|_, id| (*id as usize) < self.len());
        self.iter().for_each(|label| {
            codes.remove(label);
        });
        self.codes = Some(Arc::new(codes));
        self
    }

    /// The label that `text` is the code of, or else `text`.
    pub fn label_for<'a>(&'a self, text: &'a str) -> &'a str {
        let id = self.codes.as_ref().and_then(|codes| codes.get(text));
        id.map_or(text, |&id| {
            self.values.as_string::<i32>().value(id as usize)
        })
    }

    /// Every array read from a field holds this same `Arc`, which is how its codes are known
    /// to mean the same from batch to batch.
    pub fn values(&self) -> &ArrayRef {
        &self.values
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        let labels = self.values.as_string::<i32>();
        (0..labels.len()).map(|id| labels.value(id))
    }

    /// If a label repeats, the first id of each id's label: one label must form one group.
    pub(crate) fn first_ids(&self) -> Option<&[u32]> {
        let find = || {
            let first_ids = find_first_ids(self.values.as_string());
            if first_ids.is_none() {
                let mut distinct = DISTINCT.lock().unwrap_or_else(PoisonError::into_inner);
                distinct.retain(|labels| labels.strong_count() > 0);
                distinct.push(Arc::downgrade(&self.values));
            }
            first_ids
        };
        self.first_ids.get_or_init(find).as_deref()
    }

    /// Whether `labels` are the values of an open field that holds no label twice. Arrow
    /// promises no such thing of a dictionary, and checking it costs more than most queries.
    pub fn is_distinct(labels: &ArrayRef) -> bool {
        let distinct = DISTINCT.lock().unwrap_or_else(PoisonError::into_inner);
        let address = |labels: &dyn Array| {
            labels
                .as_string_opt::<i32>()
                .map(|labels| (labels.offsets().as_ptr(), labels.len(), labels.null_count()))
        };
        let wanted = address(labels);
        distinct
            .iter()
            .rev()
            .filter_map(Weak::upgrade)
            .any(|known| address(&known) == wanted)
    }
}

fn find_first_ids(labels: &StringArray) -> Option<Vec<u32>> {
    let hasher = foldhash::fast::RandomState::default();
    let label = |id: &u32| labels.value(*id as usize);
    let mut seen = HashTable::with_capacity(labels.len());
    let mut first_ids: Option<Vec<u32>> = None;
    let ids = 0..labels.len() as u32;
    for id in ids.clone() {
        let hash = |id: &u32| hasher.hash_one(label(id));
        match seen.entry(hash(&id), |other| label(other) == label(&id), hash) {
            Entry::Vacant(entry) => drop(entry.insert(id)),
            Entry::Occupied(first) => {
                first_ids.get_or_insert_with(|| ids.clone().collect())[id as usize] = *first.get();
            }
        }
    }
    first_ids
}

impl Default for Dictionary {
    fn default() -> Self {
        Self::new(StringArray::new_null(0))
    }
}

impl PartialEq for Dictionary {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl<Label: AsRef<str>> FromIterator<Label> for Dictionary {
    fn from_iter<Labels: IntoIterator<Item = Label>>(labels: Labels) -> Self {
        Self::new(labels.into_iter().map(Some).collect())
    }
}
