use crate::{Field, Schema};

/// Bytes of a record's index into one parent group.
pub(crate) const GROUP_INDEX_WIDTH: usize = 4;

/// Where each field lies in a record: the cells in order, then the null bitmap if any is nullable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecordLayout {
    pub cells: Vec<Cell>,
    /// Bytes of one record.
    pub stride: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell {
    pub offset: usize,
    pub width: usize,
    /// Of a nullable field: the byte of the record, and the mask in it, that mean null.
    pub null_flag: Option<(usize, u8)>,
}

/// Fields whose distinct combinations are stored once, with records pointing at them.
#[derive(Clone, Debug, PartialEq)]
pub struct ParentGroup {
    /// A constant group has one entry, and records hold no index for it.
    pub is_constant: bool,
    /// Field positions, ascending.
    pub members: Vec<usize>,
    /// The members that determine the others.
    pub key: Vec<usize>,
    pub entry_width: usize,
    pub entry_count: usize,
    pub(crate) entries: Vec<u8>,
}

impl RecordLayout {
    pub fn new<'a>(fields: impl IntoIterator<Item = &'a Field, IntoIter: Clone>) -> Self {
        Self::after(0, fields.into_iter())
    }

    /// The positions of the fields in no group, and their layout after the groups' indexes.
    pub(crate) fn grouped(schema: &Schema, groups: &[ParentGroup]) -> (Vec<usize>, Self) {
        let mut is_member = vec![false; schema.fields.len()];
        for &position in groups.iter().flat_map(|group| &group.members) {
            is_member[position] = true;
        }
        let positions: Vec<usize> = (0..is_member.len())
            .filter(|&position| !is_member[position])
            .collect();
        let indexes = groups.iter().filter(|group| !group.is_constant).count();
        let fields = positions.iter().map(|&position| &schema.fields[position]);
        let layout = Self::after(indexes * GROUP_INDEX_WIDTH, fields);
        (positions, layout)
    }

    /// A layout whose first cell follows `start` other bytes.
    fn after<'a>(start: usize, fields: impl Iterator<Item = &'a Field> + Clone) -> Self {
        let bitmap = start + fields.clone().map(Field::width).sum::<usize>();
        let mut offset = start;
        let cells: Vec<Cell> = fields
            .enumerate()
            .map(|(index, field)| {
                let null_flag = field
                    .nullable
                    .then_some((bitmap + index / 8, 1 << (index % 8)));
                let cell = Cell {
                    offset,
                    width: field.width(),
                    null_flag,
                };
                offset += cell.width;
                cell
            })
            .collect();
        let has_bitmap = cells.iter().any(|cell| cell.null_flag.is_some());
        let stride = bitmap
            + if has_bitmap {
                cells.len().div_ceil(8)
            } else {
                0
            };
        Self { cells, stride }
    }
}
