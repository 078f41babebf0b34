//! The records before the data, split apart but not yet decoded: the character set comes last.

use std::io::Read;

use pulse_diagnostics::{Diagnostic, Result, codes};

use super::input::{Input, damaged, invalid};
use super::metadata::{ByteOrder, Compression, DisplayFormat, Number, Source};
use super::{ELEMENT, SEGMENT, SYSTEM_MISSING, unpadded};

pub(super) type Element = [u8; ELEMENT];

#[derive(Default)]
pub(super) struct Records {
    pub source: Source,
    pub file_label: Vec<u8>,
    /// The 1-based element of the weight, or 0.
    pub weight_index: usize,
    pub variables: Vec<VariableRecord>,
    pub label_sets: Vec<LabelSet>,
    pub documents: Vec<Vec<u8>>,
    extensions: Vec<(i32, Vec<u8>)>,
}

pub(super) struct VariableRecord {
    /// The 1-based element at which the value starts.
    pub index: usize,
    /// 0 for a number.
    pub width: usize,
    pub short_name: Vec<u8>,
    pub label: Option<Vec<u8>>,
    pub print_format: DisplayFormat,
    pub write_format: DisplayFormat,
    /// Whether the first two of `missing` are the ends of a range.
    pub has_missing_range: bool,
    pub missing: Vec<Element>,
}

pub(super) struct LabelSet {
    pub labels: Vec<(Element, Vec<u8>)>,
    pub indexes: Vec<usize>,
}

impl Records {
    pub fn read(input: &mut Input<impl Read>) -> Result<Self> {
        let mut records = Self::read_header(input)?;
        let mut continuations = 0;
        loop {
            match input.i32()? {
                2 => records.read_variable(input, &mut continuations)?,
                3 => records.label_sets.push(read_label_set(input)?),
                6 => {
                    for _ in 0..input.count()? {
                        records.documents.push(input.bytes(80)?);
                    }
                }
                7 => {
                    let (subtype, size, count) = (input.i32()?, input.count()?, input.count()?);
                    let body = input.bytes(size.saturating_mul(count))?;
                    records.extensions.push((subtype, body));
                }
                999 => break,
                other => return Err(invalid(format!("a record has the unknown type {other}"))),
            }
        }
        input.i32()?;
        if continuations > 0 || records.variables.is_empty() {
            return Err(invalid("the list of variables is incomplete"));
        }
        Ok(records)
    }

    pub fn extensions(&self, subtype: i32) -> impl Iterator<Item = &[u8]> {
        self.extensions
            .iter()
            .filter(move |(found, _)| *found == subtype)
            .map(|(_, body)| body.as_slice())
    }

    pub fn extension(&self, subtype: i32) -> Option<Input<&[u8]>> {
        let body = self.extensions(subtype).next()?;
        Some(Input::over(body, self.source.byte_order))
    }

    fn read_header(input: &mut Input<impl Read>) -> Result<Self> {
        if input.remaining == 0 {
            return Err(damaged(codes::PULSE_SPSS_FILE_EMPTY, "the file is empty"));
        }
        let magic: [u8; 4] = input.array()?;
        if !matches!(&magic, b"$FL2" | b"$FL3") {
            let message = "this is not an SPSS system file, or it is encrypted or in EBCDIC; save it from SPSS as a .sav with no password, or name its real format";
            return Err(Diagnostic::new(codes::PULSE_SPSS_DICT_INVALID, message));
        }
        let ascii = |bytes: &[u8]| String::from_utf8_lossy(unpadded(bytes)).into_owned();
        let product_name = ascii(&input.bytes(60)?);
        let layout_code;
        (input.order, layout_code) = match input.array()? {
            [code @ (2 | 3), 0, 0, 0] => (ByteOrder::Little, code),
            [0, 0, 0, code @ (2 | 3)] => (ByteOrder::Big, code),
            _ => {
                let fault = "the header shows no byte order";
                return Err(damaged(codes::PULSE_SPSS_ENDIANNESS_MISMATCH, fault));
            }
        };
        let nominal_case_size = input.i32()?;
        let compression = match input.i32()? {
            0 => Compression::None,
            1 => Compression::Bytecode,
            2 => Compression::Zsav,
            other => {
                let fault = format!("the header names the unknown compression {other}");
                return Err(damaged(codes::PULSE_SPSS_COMPRESSION_INVALID, fault));
            }
        };
        let weight_index = usize::try_from(input.i32()?).unwrap_or(0);
        let source = Source {
            magic: ascii(&magic),
            product_name,
            byte_order: input.order,
            layout_code,
            nominal_case_size,
            compression,
            declared_case_count: input.i32()?.into(),
            compression_bias: Number(input.f64()?),
            creation_date: ascii(&input.bytes(9)?),
            creation_time: ascii(&input.bytes(8)?),
            sysmis: Number(SYSTEM_MISSING),
            ..Source::default()
        };
        let file_label = input.bytes(64)?;
        input.bytes(3)?;
        Ok(Self {
            source,
            file_label,
            weight_index,
            ..Self::default()
        })
    }

    /// `continuations` counts the filler records still owed to the last string.
    fn read_variable(
        &mut self,
        input: &mut Input<impl Read>,
        continuations: &mut usize,
    ) -> Result<()> {
        let (width, has_label, missing_code) = (input.i32()?, input.i32()?, input.i32()?);
        let print_format = DisplayFormat::unpack(input.i32()?);
        let write_format = DisplayFormat::unpack(input.i32()?);
        let short_name = unpadded(&input.bytes(8)?).to_vec();
        let is_sound = (-1..=SEGMENT as i32).contains(&width)
            && (width == -1) == (*continuations > 0)
            && matches!(has_label, 0 | 1)
            && matches!((missing_code, width), (0..=3, _) | (-3 | -2, 0));
        if !is_sound {
            let name = String::from_utf8_lossy(&short_name);
            return Err(invalid(format!("the record of {name:?} is malformed")));
        }
        let label = (has_label == 1).then(|| input.counted()).transpose()?;
        if let Some(label) = &label {
            input.bytes(label.len().next_multiple_of(4) - label.len())?;
        }
        let missing = (0..missing_code.abs()).map(|_| input.array());
        let missing = missing.collect::<Result<_>>()?;
        self.source.element_count += 1;
        let Ok(width) = usize::try_from(width) else {
            *continuations -= 1;
            return Ok(());
        };
        *continuations = width.div_ceil(ELEMENT).saturating_sub(1);
        self.variables.push(VariableRecord {
            index: self.source.element_count,
            width,
            short_name,
            label,
            print_format,
            write_format,
            has_missing_range: missing_code < 0,
            missing,
        });
        Ok(())
    }
}

fn read_label_set(input: &mut Input<impl Read>) -> Result<LabelSet> {
    let mut labels = Vec::new();
    for _ in 0..input.count()? {
        let value = input.array()?;
        let length = usize::from(input.array::<1>()?[0]);
        let mut label = input.bytes((length + 1).next_multiple_of(ELEMENT) - 1)?;
        label.truncate(length);
        labels.push((value, label));
    }
    if input.i32()? != 4 {
        return Err(invalid("value labels name no variables"));
    }
    let indexes = (0..input.count()?).map(|_| input.count());
    let indexes = indexes.collect::<Result<_>>()?;
    Ok(LabelSet { labels, indexes })
}
