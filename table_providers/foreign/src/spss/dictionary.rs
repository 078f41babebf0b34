//! Joins the records before the data into one description of each variable.

use std::collections::HashMap;

use pulse_diagnostics::{Diagnostic, Result, codes};

use super::charset::{self, Charset};
use super::extensions::{self, subtype};
use super::input::{Input, damaged, invalid};
use super::metadata::*;
use super::records::{Records, VariableRecord};
use super::{ELEMENT, segment_widths, unpadded};

/// One list of labels may serve many variables, so a small file could ask for a vast number.
const MOST_LABELS: usize = 5_000_000;

struct Assembly<'a> {
    records: &'a Records,
    charset: &'a Charset,
    variables: Vec<Variable>,
    /// Positions in `variables` by short and long name, in upper case.
    positions: HashMap<String, usize>,
    notes: &'a mut Vec<Diagnostic>,
}

pub(super) fn assemble(
    records: &Records,
    charset: Option<&str>,
    notes: &mut Vec<Diagnostic>,
) -> Result<(Metadata, Charset)> {
    let (charset, charset_record) = choose_charset(records, charset, notes)?;
    let mut assembly = Assembly {
        records,
        charset: &charset,
        variables: Vec::new(),
        positions: HashMap::new(),
        notes,
    };
    assembly.add_variables()?;
    assembly.add_labels()?;
    assembly.add_long_string_labels()?;
    assembly.add_long_string_missing()?;
    let metadata = assembly.finish(charset_record)?;
    Ok((metadata, charset))
}

fn choose_charset(
    records: &Records,
    chosen: Option<&str>,
    notes: &mut Vec<Diagnostic>,
) -> Result<(Charset, CharsetRecord)> {
    let declared_name = records.extensions(subtype::ENCODING).next();
    let declared_name = declared_name
        .map(|name| String::from_utf8_lossy(unpadded(name)).into_owned())
        .filter(|name| !name.is_empty());
    let declared_code = records.extension(subtype::INTEGERS).and_then(|mut input| {
        input.bytes(7 * 4).ok()?;
        input.i32().ok()
    });
    let by_code = declared_code.and_then(charset::of_code_page);
    let mut charset = match chosen.or(declared_name.as_deref()) {
        Some(name) => Charset::named(name)?,
        None => Charset::new(by_code.unwrap_or(encoding_rs::UTF_8)),
    };
    let declared = declared_name.is_some() || by_code.is_some();
    charset.is_declared = declared && chosen.is_none();
    let resolved_name = charset.encoding.name().to_string();
    if let Some(other) = by_code.filter(|other| chosen.is_none() && *other != charset.encoding) {
        let message = format!(
            "the file declares both {resolved_name} and {}, and was read as the first; set `charset` if its text looks wrong",
            other.name()
        );
        notes.push(Diagnostic::new(codes::PULSE_SPSS_CHARSET_MISMATCH, message));
    }
    let record = CharsetRecord {
        declared_name,
        declared_code,
        declared,
        overridden: chosen.is_some(),
        resolved_name,
    };
    Ok((charset, record))
}

impl Assembly<'_> {
    fn lossy(&self, name: &[u8]) -> String {
        let encoding = self.charset.encoding;
        encoding.decode_without_bom_handling(name).0.into_owned()
    }

    fn position(&self, name: &[u8]) -> Option<usize> {
        let name = self.lossy(name).to_uppercase();
        self.positions.get(&name).copied()
    }

    fn by_short_name(&self, subtype: i32) -> HashMap<Vec<u8>, Vec<u8>> {
        let pairs = self.records.extensions(subtype).flat_map(extensions::pairs);
        pairs
            .map(|(name, value)| (unpadded(name).to_ascii_uppercase(), value.to_vec()))
            .collect()
    }

    fn add_variables(&mut self) -> Result<()> {
        let long_names = self.by_short_name(subtype::LONG_NAMES);
        let long_widths = self.by_short_name(subtype::VERY_LONG_STRINGS);
        let all = &self.records.variables;
        let display = self.display_settings();
        let mut next = 0;
        while let Some(record) = all.get(next) {
            let key = record.short_name.to_ascii_uppercase();
            let mut variable = self.variable(record, long_names.get(&key))?;
            if let Some(settings) = display.chunks((display.len() / all.len()).max(1)).nth(next) {
                apply_display(&mut variable, settings);
            }
            if let Some(digits) = long_widths.get(&key) {
                variable.declared_width = joined_width(digits, &all[next..]).ok_or_else(|| {
                    let fault =
                        format!("the parts of the string {:?} do not add up", variable.name);
                    damaged(codes::PULSE_SPSS_VERY_LONG_STRING_INVALID, fault)
                })?;
            }
            next += segment_widths(variable.declared_width).len();
            let position = self.variables.len();
            self.positions
                .insert(variable.name.to_uppercase(), position);
            self.variables.push(variable);
        }
        Ok(())
    }

    /// Two or three integers for each variable record, or none if the record is unusable.
    fn display_settings(&self) -> Vec<i32> {
        let Some(mut input) = self.records.extension(subtype::DISPLAY) else {
            return Vec::new();
        };
        let settings: Vec<i32> = std::iter::from_fn(|| input.i32().ok()).collect();
        let count = self.records.variables.len();
        let is_usable = [2 * count, 3 * count].contains(&settings.len());
        if is_usable { settings } else { Vec::new() }
    }

    fn variable(&self, record: &VariableRecord, long_name: Option<&Vec<u8>>) -> Result<Variable> {
        let name = long_name.filter(|name| !name.is_empty());
        let label = record.label.as_ref();
        let mut missing = Missing::default();
        for element in &record.missing {
            let stored = self.stored(record.width, element)?;
            missing.discrete.extend(stored.code);
            missing.discrete_text.extend(stored.text);
        }
        if record.has_missing_range {
            let (low, high) = (missing.discrete.remove(0), missing.discrete.remove(0));
            missing.range = Some(MissingRange { low, high });
        }
        Ok(Variable {
            name: self.charset.label(name.unwrap_or(&record.short_name))?,
            short_name: self.lossy(&record.short_name),
            index: record.index,
            label: label.map(|label| self.charset.label(label)).transpose()?,
            type_code: record.width,
            declared_width: record.width,
            print_format: record.print_format,
            write_format: record.write_format,
            missing: (!record.missing.is_empty()).then_some(missing),
            ..Variable::default()
        })
    }

    fn stored(&self, width: usize, value: &[u8]) -> Result<Stored> {
        Ok(match <[u8; ELEMENT]>::try_from(value) {
            Ok(bytes) if width == 0 => Stored::number(self.records.source.byte_order.number(bytes)),
            _ => {
                let full = width.min(value.len());
                Stored::text(self.charset.decode(&value[..full], full)?.into())
            }
        })
    }

    fn add_label(&mut self, position: usize, value: &[u8], label: &[u8]) -> Result<()> {
        let category = Category {
            stored: self.stored(self.variables[position].declared_width, value)?,
            label: Some(self.charset.label(label)?),
            ..Category::default()
        };
        self.variables[position].categories.push(category);
        Ok(())
    }

    fn note_dropped_labels(&mut self) {
        let code = codes::PULSE_SPSS_VALUE_LABELS_DROPPED;
        if self.notes.iter().all(|note| note.code != code) {
            let message = "some value labels belong to no variable of the file, and were left out";
            self.notes.push(Diagnostic::new(code, message));
        }
    }

    fn add_labels(&mut self) -> Result<()> {
        let sets = &self.records.label_sets;
        let sizes = sets.iter().map(|set| set.labels.len() * set.indexes.len());
        if sizes.sum::<usize>() > MOST_LABELS {
            let message = "the variables have over 5,000,000 value labels between them; save fewer variables in each file";
            return Err(Diagnostic::new(codes::PULSE_SPSS_DICT_INVALID, message));
        }
        for set in sets {
            for index in &set.indexes {
                let variables = &self.variables;
                match variables.binary_search_by_key(index, |variable| variable.index) {
                    Ok(position) => (set.labels.iter())
                        .try_for_each(|(value, label)| self.add_label(position, value, label))?,
                    Err(_) => self.note_dropped_labels(),
                }
            }
        }
        Ok(())
    }

    /// The string variable whose long name, or failing that short name, comes next.
    fn named_string(&self, input: &mut Input<&[u8]>) -> Result<Option<usize>> {
        let name = input.counted()?;
        let position = self.position(&name).or_else(|| self.short_position(&name));
        Ok(position.filter(|&position| self.variables[position].is_text()))
    }

    fn short_position(&self, name: &[u8]) -> Option<usize> {
        let name = self.lossy(name).to_uppercase();
        let is_named = |variable: &Variable| match name.is_ascii() {
            true => variable.short_name.eq_ignore_ascii_case(&name),
            false => variable.short_name.to_uppercase() == name,
        };
        self.variables.iter().position(is_named)
    }

    fn add_long_string_labels(&mut self) -> Result<()> {
        for body in self.records.extensions(subtype::LONG_STRING_LABELS) {
            let mut input = Input::over(body, self.records.source.byte_order);
            while input.remaining > 0 {
                let position = self.named_string(&mut input)?;
                let _width = input.i32()?;
                for _ in 0..input.count()? {
                    let (value, label) = (input.counted()?, input.counted()?);
                    match position {
                        Some(position) => self.add_label(position, &value, &label)?,
                        None => self.note_dropped_labels(),
                    }
                }
            }
        }
        Ok(())
    }

    fn add_long_string_missing(&mut self) -> Result<()> {
        for body in self.records.extensions(subtype::LONG_STRING_MISSING) {
            let mut input = Input::over(body, self.records.source.byte_order);
            while input.remaining > 0 {
                let position = self.named_string(&mut input)?;
                let position =
                    position.ok_or_else(|| invalid("missing codes name no string variable"))?;
                let [count] = input.array()?;
                let spelled_length = input.source.get(..4).unwrap_or_default();
                let length = input.count()?;
                for nth in 0..count {
                    // Some programs repeat the length before every value.
                    if nth > 0 && input.source.starts_with(spelled_length) {
                        input.i32()?;
                    }
                    let stored = self.stored(length.max(1), &input.bytes(length)?)?;
                    let missing = self.variables[position].missing.get_or_insert_default();
                    missing.discrete_text.extend(stored.text);
                }
            }
        }
        Ok(())
    }

    fn text_record(&self, subtype: i32, separator: u8) -> Result<Option<TextRecord>> {
        let bodies: Vec<&[u8]> = self.records.extensions(subtype).collect();
        let text = self.charset.label(&bodies.join(&separator))?;
        Ok((!text.is_empty()).then_some(TextRecord { subtype, text }))
    }

    fn finish(self, charset: CharsetRecord) -> Result<Metadata> {
        let records = self.records;
        let mut source = records.source.clone();
        source.file_label = self.charset.label(&records.file_label)?;
        if let Some(mut floats) = records.extension(subtype::FLOATS) {
            source.sysmis = Number(floats.f64()?);
        }
        if let Some(mut counts) = records.extension(subtype::CASE_COUNT)
            && source.declared_case_count < 1
        {
            counts.u64()?;
            source.declared_case_count = counts.u64()? as i64;
        }
        let field_of = |name: &[u8]| {
            let position = self.short_position(name).or_else(|| self.position(name))?;
            Some(self.variables[position].name.clone())
        };
        let mut sets = Vec::new();
        for subtype in [subtype::RESPONSE_SETS, subtype::EXTENDED_RESPONSE_SETS] {
            for body in records.extensions(subtype) {
                let found = extensions::response_sets(body, subtype, self.charset, field_of)?;
                sets.extend(found);
            }
        }
        let mut variables = self.variables.iter();
        let weight = variables.find(|variable| variable.index == records.weight_index);
        let documents = records.documents.iter();
        let variable_sets = self.text_record(subtype::VARIABLE_SETS, b'\n')?;
        Ok(Metadata {
            source,
            charset,
            weight: weight.map(|variable| Weight {
                index: variable.index,
                variable: Some(variable.name.clone()),
            }),
            // A line may be broken within a character, and is only a remark.
            documents: documents.map(|line| self.lossy(line)).collect(),
            file_attributes: self.text_record(subtype::FILE_ATTRIBUTES, b'\n')?,
            variable_attributes: self.text_record(subtype::VARIABLE_ATTRIBUTES, b'/')?,
            multiple_response_sets: sets,
            variable_sets: extensions::variable_sets(&variable_sets.unwrap_or_default().text)
                .collect(),
            variables: self.variables,
            derived: Vec::new(),
        })
    }
}

/// The width that `digits` spell, if the records that follow are its segments.
fn joined_width(digits: &[u8], records: &[VariableRecord]) -> Option<usize> {
    let width: u16 = str::from_utf8(digits).ok()?.trim().parse().ok()?;
    let widths = segment_widths(width.into());
    let segments = records.get(..widths.len())?;
    let fits = |(width, record): (&usize, &VariableRecord)| {
        width.div_ceil(ELEMENT) == record.width.div_ceil(ELEMENT)
    };
    widths
        .iter()
        .zip(segments)
        .all(fits)
        .then_some(width.into())
}

fn apply_display(variable: &mut Variable, settings: &[i32]) {
    variable.measure = match settings[0] {
        1 => Measure::Nominal,
        2 => Measure::Ordinal,
        3 => Measure::Scale,
        _ => Measure::Unset,
    };
    variable.display_width = (settings.len() == 3).then(|| settings[1]);
    variable.alignment = match settings[settings.len() - 1] {
        1 => Alignment::Right,
        2 => Alignment::Center,
        _ => Alignment::Left,
    };
}
