//! Functions to and from vectors, which are fixed-size lists of floats.

use std::sync::Arc;

use arrow::array::{Array, AsArray, FixedSizeListArray, Float64Array};
use arrow::compute::{cast, interleave};
use arrow::datatypes::{DataType, Field, Float64Type};
use datafusion_common::Result;

use super::{Function, keep_where, wrong_argument};

/// The element at a constant `UInt16` position. NaN is a missing element, so it becomes null.
pub const ELEMENT: Function = Function {
    name: "element",
    returns: |_| DataType::Float64,
    run: |arguments| {
        let (vectors, index) = (
            arguments.array(0)?,
            usize::from(arguments.setting::<u16>(1)?),
        );
        let vectors = vectors
            .as_fixed_size_list_opt()
            .ok_or_else(|| wrong_argument(0))?;
        let elements = cast(vectors.values(), &DataType::Float64)?;
        let elements = elements
            .as_primitive::<Float64Type>()
            .values()
            .iter()
            .skip(index)
            .step_by(vectors.value_length() as usize);
        Ok(Arc::new(keep_where(
            Float64Array::new(elements.copied().collect(), vectors.nulls().cloned()),
            |element| !element.is_nan(),
        )))
    },
};

/// A vector of its arguments, which are `Float64`.
pub const VECTOR_OF: Function = Function {
    name: "vector_of",
    returns: |types| DataType::new_fixed_size_list(DataType::Float64, types.len() as i32, true),
    run: |arguments| {
        let members = (0..arguments.values.len())
            .map(|index| arguments.array(index))
            .collect::<Result<Vec<_>>>()?;
        let order: Vec<(usize, usize)> = (0..arguments.rows)
            .flat_map(|row| (0..members.len()).map(move |member| (member, row)))
            .collect();
        let elements = interleave(
            &members.iter().map(AsRef::as_ref).collect::<Vec<_>>(),
            &order,
        )?;
        let item = Arc::new(Field::new_list_field(DataType::Float64, true));
        Ok(Arc::new(FixedSizeListArray::try_new(
            item,
            members.len() as i32,
            elements,
            None,
        )?))
    },
};
