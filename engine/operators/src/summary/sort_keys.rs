//! Any scalar as a `u64` that orders as it does, so that ranks are written once for all types.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int32Array, Int64Array, UInt32Array, UInt64Array};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use datafusion_common::Result;

use super::fold::natives;
use crate::LabelCoder;
use crate::function::finite_floats;

const SIGN: u64 = 1 << 63;

/// Every NaN has this key, above all numbers.
pub(super) const NAN_KEY: u64 = u64::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum KeyKind {
    Unsigned,
    Signed,
    Float,
    /// Codes, which are in dictionary order.
    Label,
}

impl KeyKind {
    pub fn of(data_type: &DataType) -> Option<Self> {
        use DataType::*;
        match data_type {
            UInt8 | UInt16 | UInt32 | UInt64 => Some(Self::Unsigned),
            Int32 | Int64 | Date32 | Timestamp(..) => Some(Self::Signed),
            Float32 | Float64 => Some(Self::Float),
            _ => (*data_type == pulse_format::label_type()).then_some(Self::Label),
        }
    }

    pub fn float(self, key: u64) -> f64 {
        match self {
            Self::Unsigned | Self::Label => key as f64,
            Self::Signed => (key ^ SIGN) as i64 as f64,
            Self::Float => f64::from_bits(if key & SIGN != 0 { key ^ SIGN } else { !key }),
        }
    }

    pub fn integer(self, key: u64) -> i128 {
        if self == Self::Signed {
            ((key ^ SIGN) as i64).into()
        } else {
            key.into()
        }
    }
}

#[inline(always)]
fn float_key(value: f64) -> u64 {
    // Adding zero makes -0 and 0 one value.
    let bits = (value + 0.0).to_bits();
    if value.is_nan() {
        NAN_KEY
    } else {
        bits ^ (((bits as i64 >> 63) as u64) | SIGN)
    }
}

/// Replaces `keys` with those of `values`. A null gets some key or other.
pub fn encode(values: &dyn Array, coder: &mut LabelCoder, keys: &mut Vec<u64>) {
    use DataType::*;
    let signed = |value: i64| value as u64 ^ SIGN;
    keys.clear();
    match values.data_type() {
        UInt8 => keys.extend(natives::<u8>(values).iter().map(|&value| u64::from(value))),
        UInt16 => keys.extend(natives::<u16>(values).iter().map(|&value| u64::from(value))),
        UInt32 => keys.extend(natives::<u32>(values).iter().map(|&value| u64::from(value))),
        UInt64 => keys.extend(natives::<u64>(values).iter()),
        Int32 | Date32 => keys.extend(
            natives::<i32>(values)
                .iter()
                .map(|&value| signed(value.into())),
        ),
        Int64 | Timestamp(..) => {
            keys.extend(natives::<i64>(values).iter().map(|&value| signed(value)))
        }
        Float32 => keys.extend(
            natives::<f32>(values)
                .iter()
                .map(|&value| float_key(value.into())),
        ),
        Float64 => keys.extend(natives::<f64>(values).iter().map(|&value| float_key(value))),
        _ => keys.extend(
            coder
                .encode(values)
                .values()
                .iter()
                .map(|&code| u64::from(code)),
        ),
    }
}

pub(super) fn decode(
    keys: impl Iterator<Item = Option<u64>>,
    data_type: &DataType,
    coder: &LabelCoder,
) -> Result<ArrayRef> {
    let signed = |key: u64| (key ^ SIGN) as i64;
    let wide: ArrayRef = match data_type {
        DataType::Dictionary(..) => {
            return coder.decode(
                keys.map(|key| key.map(|code| code as u32))
                    .collect::<UInt32Array>(),
            );
        }
        DataType::Float32 | DataType::Float64 => finite_floats(
            keys.map(|key| KeyKind::Float.float(key.unwrap_or(NAN_KEY)))
                .collect(),
            None,
        ),
        DataType::Date32 => Arc::new(
            keys.map(|key| key.map(|key| signed(key) as i32))
                .collect::<Int32Array>(),
        ),
        _ if data_type.is_unsigned_integer() => Arc::new(keys.collect::<UInt64Array>()),
        _ => Arc::new(keys.map(|key| key.map(signed)).collect::<Int64Array>()),
    };
    Ok(cast(&wide, data_type)?)
}
