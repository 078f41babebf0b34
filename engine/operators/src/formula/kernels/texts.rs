//! Functions of text, which comes as labels or as strings and goes out as labels. Where only one
//! argument varies, each of its labels is worked on once.

use std::borrow::Cow;
use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::NullBuffer;
use arrow::compute::take;
use arrow::datatypes::{DataType, Decimal128Type, Float32Type, Float64Type, UInt32Type};
use datafusion_common::{Result, internal_datafusion_err};
use datafusion_expr::ColumnarValue;
use pulse_diagnostics::{Diagnostic, codes};
use pulse_format::label_type;
use regex::{Regex, RegexBuilder};

use crate::formula::MAX_PATTERN_SIZE;
use crate::function::labels::key_text;
use crate::function::{Arguments, Function, raise};

/// Well inside the 2 GiB that Arrow's offsets can address.
const MOST_BYTES_IN_BATCH: usize = 1 << 29;

/// Text as codes into no more strings than there are rows. A null row has a null code.
pub(super) struct Labels {
    pub codes: UInt32Array,
    pub texts: StringArray,
}

impl Labels {
    pub fn new(values: &ArrayRef) -> Result<Self> {
        if let Some(coded) = values.as_dictionary_opt::<UInt32Type>() {
            if coded.values().len() > coded.len() {
                return Self::new(&take(coded.values(), coded.keys(), None)?);
            }
            let codes = UInt32Array::new(coded.keys().values().clone(), coded.logical_nulls());
            return Ok(Self {
                codes,
                texts: coded.values().as_string().clone(),
            });
        }
        let texts = values
            .as_string_opt()
            .ok_or_else(|| internal_datafusion_err!("{} is not text", values.data_type()))?;
        Ok(Self::of_strings(texts.clone()))
    }

    pub fn of_strings(texts: StringArray) -> Self {
        let codes = UInt32Array::new((0..texts.len() as u32).collect(), texts.nulls().cloned());
        let (offsets, bytes, _) = texts.into_parts();
        Self {
            codes,
            texts: StringArray::new(offsets, bytes, None),
        }
    }

    pub fn from_argument(arguments: &Arguments, index: usize) -> Result<Self> {
        let ColumnarValue::Scalar(constant) = &arguments.values[index] else {
            return Self::new(&arguments.array(index)?);
        };
        let text = constant.try_as_str().flatten();
        let nulls = text.is_none().then(|| NullBuffer::new_null(arguments.rows));
        Ok(Self {
            codes: UInt32Array::new(vec![0; arguments.rows].into(), nulls),
            texts: vec![text.unwrap_or_default()].into(),
        })
    }

    pub fn get(&self, row: usize) -> Option<&str> {
        self.codes
            .is_valid(row)
            .then(|| self.texts.value(self.codes.value(row) as usize))
    }

    pub fn into_array(self) -> Result<ArrayRef> {
        Ok(Arc::new(DictionaryArray::try_new(
            self.codes,
            Arc::new(self.texts),
        )?))
    }
}

/// Maps the first `N` arguments, which are text, to an array. `finish` gets one item for each
/// label or row, which is none where an argument is null.
pub(super) fn map_texts<const N: usize>(
    arguments: &Arguments,
    finish: impl FnOnce(&mut dyn Iterator<Item = Option<[&str; N]>>) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    let inputs = (0..N)
        .map(|index| Labels::from_argument(arguments, index))
        .collect::<Result<Vec<_>>>()?;
    let varying: Vec<usize> = (0..N)
        .filter(|&index| matches!(arguments.values[index], ColumnarValue::Array(_)))
        .collect();
    fn gathered<'a, const N: usize>(
        text: impl Fn(usize) -> Option<&'a str>,
    ) -> Option<[&'a str; N]> {
        let texts: [_; N] = std::array::from_fn(text);
        texts
            .iter()
            .all(Option::is_some)
            .then(|| texts.map(Option::unwrap_or_default))
    }
    let (&[only], 1..) = (varying.as_slice(), arguments.rows) else {
        return finish(
            &mut (0..arguments.rows).map(|row| gathered(|index| inputs[index].get(row))),
        );
    };
    let Labels { codes, texts } = &inputs[only];
    let by_label = finish(&mut texts.iter().map(|label| {
        gathered(|index| {
            if index == only {
                label
            } else {
                inputs[index].get(0)
            }
        })
    }))?;
    if by_label.is_empty() {
        return Ok(new_null_array(by_label.data_type(), arguments.rows));
    }
    Ok(take(&by_label, codes, None)?)
}

pub(super) fn check_bytes(bytes: usize) -> Result<()> {
    if bytes > MOST_BYTES_IN_BATCH {
        let message = "a formula builds too much text from very long labels; shorten them first, as with x[:100]";
        return Err(raise(Diagnostic::new(codes::PROCESSING_RUNTIME, message)));
    }
    Ok(())
}

pub(super) fn collect_labels<T: AsRef<str>>(
    texts: impl Iterator<Item = Option<T>>,
) -> Result<ArrayRef> {
    let mut strings = StringBuilder::new();
    for text in texts {
        check_bytes(
            strings.values_slice().len() + text.as_ref().map_or(0, |text| text.as_ref().len()),
        )?;
        strings.append_option(text);
    }
    Labels::of_strings(strings.finish()).into_array()
}

fn to_text<const N: usize>(
    arguments: &Arguments,
    map: impl for<'a> Fn([&'a str; N]) -> Cow<'a, str>,
) -> Result<ArrayRef> {
    map_texts(arguments, |rows| {
        collect_labels(rows.map(|texts| texts.map(&map)))
    })
}

fn to_array<const N: usize, T, Output>(
    arguments: &Arguments,
    map: impl Fn([&str; N]) -> Option<T>,
) -> Result<ArrayRef>
where
    Output: FromIterator<Option<T>> + Array + 'static,
{
    map_texts(arguments, |rows| {
        Ok(Arc::new(rows.map(|texts| map(texts?)).collect::<Output>()))
    })
}

const fn of_labels(name: &'static str, run: fn(&Arguments) -> Result<ArrayRef>) -> Function {
    Function {
        name,
        returns: |_| label_type(),
        run,
    }
}

pub const TO_LABEL: Function = of_labels("to_label", |arguments| {
    Labels::from_argument(arguments, 0)?.into_array()
});
pub const LOWER: Function = of_labels("text_lower", |arguments| {
    to_text(arguments, |[text]| text.to_lowercase().into())
});
pub const UPPER: Function = of_labels("text_upper", |arguments| {
    to_text(arguments, |[text]| text.to_uppercase().into())
});
pub const TRIM: Function = of_labels("text_trim", |arguments| {
    to_text(arguments, |[text]| text.trim().into())
});
pub const TRIM_CHARACTERS: Function = of_labels("text_trim_characters", |arguments| {
    to_text(arguments, |[text, unwanted]| {
        text.trim_matches(|c| unwanted.contains(c)).into()
    })
});
pub const TRIM_PREFIX: Function = of_labels("text_trim_prefix", |arguments| {
    to_text(arguments, |[text, prefix]| {
        text.strip_prefix(prefix).unwrap_or(text).into()
    })
});
pub const TRIM_SUFFIX: Function = of_labels("text_trim_suffix", |arguments| {
    to_text(arguments, |[text, suffix]| {
        text.strip_suffix(suffix).unwrap_or(text).into()
    })
});
pub const CONCATENATE: Function = of_labels("text_concatenate", |arguments| {
    to_text::<2>(arguments, |texts| texts.concat().into())
});

pub const REPLACE: Function = of_labels("text_replace", |arguments| {
    map_texts(arguments, |rows| {
        let (mut bytes, mut replaced) = (0usize, Vec::new());
        for texts in rows {
            // Checked first, since one long label can be multiplied by another.
            if let Some([text, old, new]) = texts {
                bytes += text.len() + text.matches(old).count() * new.len();
                check_bytes(bytes)?;
            }
            replaced.push(texts.map(|[text, old, new]| text.replace(old, new)));
        }
        collect_labels(replaced.into_iter())
    })
});

/// The positions from one index up to another, where a negative one counts from the end.
pub fn slice_of(length: usize, from: i64, to: i64) -> Range<usize> {
    let place = |index: i64| {
        if index < 0 {
            index + length as i64
        } else {
            index
        }
        .clamp(0, length as i64) as usize
    };
    place(from).min(place(to))..place(to)
}

/// The characters in a constant [`slice_of`].
pub const SLICE: Function = of_labels("text_slice", |arguments| {
    let (from, to) = (arguments.setting(1)?, arguments.setting(2)?);
    to_text(arguments, |[text]| {
        let kept = slice_of(text.chars().count(), from, to);
        text.chars().skip(kept.start).take(kept.len()).collect()
    })
});

/// Any scalar as text: a decimal with all its places, a boolean as true or false.
pub const PRINT: Function = of_labels("to_text", |arguments| {
    let values = arguments.array(0)?;
    let printed: ArrayRef = match values.data_type() {
        DataType::Boolean => {
            return collect_labels(
                values
                    .as_boolean()
                    .iter()
                    .map(|truth| Some(if truth? { "true" } else { "false" })),
            );
        }
        DataType::Decimal128(..) => {
            let decimals = values.as_primitive::<Decimal128Type>();
            return collect_labels(
                (0..values.len())
                    .map(|row| values.is_valid(row).then(|| decimals.value_as_string(row))),
            );
        }
        // Adding zero turns -0 into 0.
        DataType::Float32 => Arc::new(
            values
                .as_primitive::<Float32Type>()
                .unary::<_, Float32Type>(|float| float + 0.0),
        ),
        DataType::Float64 => Arc::new(
            values
                .as_primitive::<Float64Type>()
                .unary::<_, Float64Type>(|float| float + 0.0),
        ),
        _ => values,
    };
    Labels::new(&key_text(&printed)?)?.into_array()
});

const fn test(name: &'static str, run: fn(&Arguments) -> Result<ArrayRef>) -> Function {
    Function {
        name,
        returns: |_| DataType::Boolean,
        run,
    }
}

pub const CONTAINS: Function = test("text_contains", |arguments| {
    to_array::<2, _, BooleanArray>(arguments, |[text, part]| Some(text.contains(part)))
});
pub const STARTS_WITH: Function = test("text_starts_with", |arguments| {
    to_array::<2, _, BooleanArray>(arguments, |[text, part]| Some(text.starts_with(part)))
});
pub const ENDS_WITH: Function = test("text_ends_with", |arguments| {
    to_array::<2, _, BooleanArray>(arguments, |[text, part]| Some(text.ends_with(part)))
});

/// Of text and a constant regular expression, which may match any part of it.
pub const MATCHES: Function = test("text_matches", |arguments| {
    let pattern =
        pattern(arguments.text(1)?).map_err(|fault| internal_datafusion_err!("{fault}"))?;
    to_array::<1, _, BooleanArray>(arguments, |[text]| Some(pattern.is_match(text)))
});

/// Compiling takes longer than matching a batch, so each thread keeps its last few.
pub fn pattern(text: &str) -> Result<Regex, regex::Error> {
    const KEPT: usize = 8;
    thread_local!(static RECENT: RefCell<Vec<Regex>> = const { RefCell::new(Vec::new()) });
    RECENT.with_borrow_mut(|recent| {
        if let Some(known) = recent.iter().find(|known| known.as_str() == text) {
            return Ok(known.clone());
        }
        let compiled = RegexBuilder::new(text)
            .size_limit(MAX_PATTERN_SIZE)
            .build()?;
        recent.truncate(KEPT - 1);
        recent.insert(0, compiled.clone());
        Ok(compiled)
    })
}

/// -1, 0 or 1 by byte order.
pub const ORDER: Function = Function {
    name: "text_order",
    returns: |_| DataType::Int8,
    run: |arguments| {
        to_array::<2, _, Int8Array>(arguments, |[left, right]| Some(left.cmp(right) as i8))
    },
};

/// In characters.
pub const LENGTH: Function = Function {
    name: "text_length",
    returns: |_| DataType::Int32,
    run: |arguments| {
        to_array::<1, _, Int32Array>(arguments, |[text]| Some(text.chars().count() as i32))
    },
};

/// How many characters come before a part; -1 if it is absent.
pub const INDEX_OF: Function = Function {
    name: "text_index_of",
    returns: |_| DataType::Int32,
    run: |arguments| {
        to_array::<2, _, Int32Array>(arguments, |[text, part]| {
            Some(
                text.find(part)
                    .map_or(-1, |start| text[..start].chars().count() as i32),
            )
        })
    },
};

/// Null for text that is not a number.
pub const READ_FLOAT: Function = Function {
    name: "text_to_float",
    returns: |_| DataType::Float64,
    run: |arguments| to_array::<1, f64, Float64Array>(arguments, |[text]| text.trim().parse().ok()),
};

/// The whole part of a number of up to 38 digits; null for other text.
pub const READ_INTEGER: Function = Function {
    name: "text_to_integer",
    returns: |_| DataType::Decimal128(38, 0),
    run: |arguments| {
        let whole = |[text]: [&str; 1]| {
            let exact = text
                .trim()
                .parse()
                .ok()
                .filter(crate::formula::value::fits_decimal)?;
            Some(exact.digits / 10i128.pow(exact.scale))
        };
        let wholes = to_array::<1, _, Decimal128Array>(arguments, whole)?;
        Ok(Arc::new(
            wholes
                .as_primitive::<Decimal128Type>()
                .clone()
                .with_precision_and_scale(38, 0)?,
        ))
    },
};
