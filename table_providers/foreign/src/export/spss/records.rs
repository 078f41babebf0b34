//! Everything before the data: the header, the variables, their labels and the extensions.

use std::collections::HashMap;

use pulse_diagnostics::{Diagnostic, Result, codes};

use super::cases::BIAS;
use super::names::ShortNames;
use crate::spss::charset::Charset;
use crate::spss::extensions::subtype;
use crate::spss::metadata::*;
use crate::spss::{ELEMENT, SYSTEM_MISSING, segment_widths};

const LONGEST_LABEL: usize = 255;

struct Encoder<'a> {
    metadata: &'a Metadata,
    charset: &'a Charset,
    out: Vec<u8>,
    /// Labels and remarks that had to be shortened.
    cut_texts: usize,
}

/// A variable with its place in the file.
struct Placed<'a> {
    variable: &'a Variable,
    /// The 1-based element at which it starts.
    index: usize,
    /// The short name and width of each segment. A number has one, of width 0.
    segments: Vec<(String, usize)>,
}

pub(super) fn encode(
    metadata: &Metadata,
    charset: &Charset,
    notes: &mut Vec<Diagnostic>,
) -> Result<Vec<u8>> {
    let mut encoder = Encoder {
        metadata,
        charset,
        out: Vec::new(),
        cut_texts: 0,
    };
    let (placed, elements) = place(&metadata.variables);
    encoder.header(&placed, elements)?;
    placed.iter().try_for_each(|each| encoder.variable(each))?;
    placed.iter().try_for_each(|each| encoder.labels(each))?;
    encoder.documents()?;
    encoder.extensions(&placed)?;
    put(&mut encoder.out, [999, 0]);
    if encoder.cut_texts > 0 {
        let count = encoder.cut_texts;
        let message = format!("{count} labels were longer than SPSS allows, and were cut short");
        notes.push(Diagnostic::new(codes::PULSE_SPSS_TEXT_CUT, message).with("count", count));
    }
    Ok(encoder.out)
}

/// Also returns the number of elements in a case.
fn place(variables: &[Variable]) -> (Vec<Placed<'_>>, usize) {
    let mut short_names = ShortNames::new(variables.iter().map(|variable| &*variable.name));
    let mut elements = 0;
    let placed = variables.iter().map(|variable| {
        let index = elements + 1;
        let width = if variable.is_text() {
            variable.declared_width
        } else {
            0
        };
        let mut long_name = Some(variable.name.as_str());
        let segments = segment_widths(width).into_iter().map(|width| {
            elements += width.div_ceil(ELEMENT).max(1);
            (short_names.next(long_name.take()), width)
        });
        Placed {
            variable,
            index,
            segments: segments.collect(),
        }
    });
    (placed.collect(), elements)
}

fn put(out: &mut Vec<u8>, integers: impl IntoIterator<Item = i32>) {
    out.extend(integers.into_iter().flat_map(i32::to_le_bytes));
}

fn put_counted(out: &mut Vec<u8>, bytes: &[u8]) {
    put(out, [bytes.len() as i32]);
    out.extend(bytes);
}

fn padded(bytes: impl Into<Vec<u8>>, width: usize) -> Vec<u8> {
    let mut bytes = bytes.into();
    bytes.resize(width, b' ');
    bytes
}

impl Placed<'_> {
    fn short_name(&self) -> &str {
        &self.segments[0].0
    }

    /// The labels and missing codes of such a string are kept in extension records.
    fn is_long_string(&self) -> bool {
        self.segments[0].1 > ELEMENT
    }

    fn labels(&self) -> Vec<(&Stored, &str)> {
        let codes = self.variable.categories.iter();
        codes
            .filter_map(|code| Some((&code.stored, code.label.as_deref()?)))
            .collect()
    }
}

impl Encoder<'_> {
    fn within(&mut self, text: &str, limit: usize) -> Result<Vec<u8>> {
        self.cut_texts += usize::from(self.charset.encode(text)?.len() > limit);
        self.charset.encode_within(text, limit)
    }

    fn fixed(&mut self, text: &str, width: usize) -> Result<Vec<u8>> {
        Ok(padded(
            self.within(text.trim_end_matches(' '), width)?,
            width,
        ))
    }

    fn header(&mut self, placed: &[Placed], elements: usize) -> Result<()> {
        let source = &self.metadata.source;
        let weight = self.metadata.weight.as_ref().and_then(|weight| {
            let is_weight = |each: &&Placed| Some(&each.variable.name) == weight.variable.as_ref();
            placed.iter().find(is_weight)
        });
        self.out.extend(b"$FL2");
        self.out.extend(padded("@(#) SPSS DATA FILE Pulse", 60));
        let integers = [
            2,
            elements as i32,
            (source.compression != Compression::None).into(),
            weight.map_or(0, |weight| weight.index as i32),
            source.case_count.try_into().unwrap_or(-1),
        ];
        put(&mut self.out, integers);
        self.out.extend(BIAS.to_le_bytes());
        // Never the present time, so that the same table gives the same bytes.
        let created = format!("{}{}", source.creation_date, source.creation_time);
        let created = if created.len() == 17 {
            &created
        } else {
            "01 Jan 0000:00:00"
        };
        self.out.extend(created.as_bytes());
        let label = self.fixed(&source.file_label, 64)?;
        self.out.extend(label);
        self.out.extend([0; 3]);
        Ok(())
    }

    /// The code that says what kind of missing values follow, and their elements.
    fn missing(&mut self, variable: &Variable) -> Result<(i32, Vec<u8>)> {
        let missing = variable.missing.clone().unwrap_or_default();
        let mut bytes = Vec::new();
        if variable.is_text() {
            for text in missing.discrete_text.iter().take(3) {
                bytes.extend(self.fixed(text, ELEMENT)?);
            }
            return Ok(((bytes.len() / ELEMENT) as i32, bytes));
        }
        let ends = missing
            .range
            .iter()
            .flat_map(|range| [range.low, range.high]);
        let numbers = ends.chain(missing.discrete).take(3);
        bytes.extend(numbers.flat_map(|number| number.0.to_le_bytes()));
        let count = (bytes.len() / ELEMENT) as i32;
        Ok((
            if missing.range.is_some() {
                -count
            } else {
                count
            },
            bytes,
        ))
    }

    fn variable(&mut self, placed: &Placed) -> Result<()> {
        let variable = placed.variable;
        let label = variable.label.as_ref();
        let mut label = label
            .map(|label| self.within(label, LONGEST_LABEL))
            .transpose()?;
        let (missing_code, missing) = match placed.is_long_string() {
            true => (0, Vec::new()),
            false => self.missing(variable)?,
        };
        for (name, width) in &placed.segments {
            let text_format = DisplayFormat {
                code: DisplayFormat::TEXT,
                width: *width as u16,
                decimals: 0,
            };
            let formats = match variable.is_text() {
                true => [text_format; 2],
                false => [variable.print_format, variable.write_format],
            };
            let out = &mut self.out;
            put(
                out,
                [2, *width as i32, label.is_some().into(), missing_code],
            );
            put(out, formats.map(DisplayFormat::pack));
            out.extend(padded(name.as_str(), 8));
            if let Some(label) = label.take() {
                put(out, [label.len() as i32]);
                out.extend(padded(&label[..], label.len().next_multiple_of(4)));
            }
            out.extend(&missing);
            for _ in 1..width.div_ceil(ELEMENT) {
                put(out, [2, -1, 0, 0, 0, 0]);
                out.extend([b' '; 8]);
            }
        }
        Ok(())
    }

    fn labels(&mut self, placed: &Placed) -> Result<()> {
        let labels = placed.labels();
        if labels.is_empty() || placed.is_long_string() {
            return Ok(());
        }
        put(&mut self.out, [3, labels.len() as i32]);
        for (stored, label) in labels {
            let value = match stored.code {
                Some(Number(code)) => code.to_le_bytes().into(),
                None => self.fixed(&stored.spelling(), ELEMENT)?,
            };
            let mut label = self.within(label, LONGEST_LABEL)?;
            label.insert(0, label.len() as u8);
            self.out.extend(value);
            self.out
                .extend(padded(&label[..], label.len().next_multiple_of(ELEMENT)));
        }
        put(&mut self.out, [4, 1, placed.index as i32]);
        Ok(())
    }

    fn documents(&mut self) -> Result<()> {
        let lines = &self.metadata.documents;
        if !lines.is_empty() {
            put(&mut self.out, [6, lines.len() as i32]);
        }
        for line in lines {
            // A line that was broken within a character was read with a stand-in for it.
            let line = self.fixed(&line.replace(char::REPLACEMENT_CHARACTER, "?"), 80)?;
            self.out.extend(line);
        }
        Ok(())
    }

    /// `size` is that of one item of `body`. An empty record is left out.
    fn extension(&mut self, subtype: i32, size: usize, body: &[u8]) {
        if !body.is_empty() {
            put(
                &mut self.out,
                [7, subtype, size as i32, (body.len() / size) as i32],
            );
            self.out.extend(body);
        }
    }

    fn text_extension(&mut self, subtype: i32, text: &str) -> Result<()> {
        self.extension(subtype, 1, &self.charset.encode(text)?);
        Ok(())
    }

    fn integer_extension(&mut self, subtype: i32, integers: impl IntoIterator<Item = i32>) {
        let mut body = Vec::new();
        put(&mut body, integers);
        self.extension(subtype, 4, &body);
    }

    /// In the order of their subtypes, as SPSS writes them.
    fn extensions(&mut self, placed: &[Placed]) -> Result<()> {
        let metadata = self.metadata;
        // A version, no machine code, IEEE floats, bytecode, little-endian.
        let machine = [20, 0, 0, -1, 1, 1, 2, self.charset.code_page()];
        self.integer_extension(subtype::INTEGERS, machine);
        let floats = [SYSTEM_MISSING, f64::MAX, f64::MIN.next_up()].map(f64::to_le_bytes);
        self.extension(subtype::FLOATS, 8, floats.as_flattened());
        let sets = metadata.variable_sets.iter();
        let sets = sets.map(|set| format!("{}= {}\n", set.name, set.variables.join(" ")));
        self.text_extension(subtype::VARIABLE_SETS, &sets.collect::<String>())?;
        self.response_sets(placed, false)?;

        let display = placed.iter().flat_map(|each| {
            let variable = each.variable;
            each.segments.iter().flat_map(|(_, width)| {
                let needed = (*width as i32).max(variable.print_format.width.into());
                let width = variable.display_width.unwrap_or(needed.clamp(8, 32));
                [variable.measure as i32, width, variable.alignment as i32]
            })
        });
        self.integer_extension(subtype::DISPLAY, display);
        let names = placed
            .iter()
            .map(|each| format!("{}={}", each.short_name(), each.variable.name));
        self.text_extension(subtype::LONG_NAMES, &names.collect::<Vec<_>>().join("\t"))?;
        let wide = placed.iter().filter(|each| each.segments.len() > 1);
        let wide = wide.map(|each| {
            format!(
                "{}={:05}\0\t",
                each.short_name(),
                each.variable.declared_width
            )
        });
        self.text_extension(subtype::VERY_LONG_STRINGS, &wide.collect::<String>())?;
        let counts = [1, metadata.source.case_count].map(i64::to_le_bytes);
        self.extension(subtype::CASE_COUNT, 8, counts.as_flattened());

        for (subtype, record) in [
            (subtype::FILE_ATTRIBUTES, &metadata.file_attributes),
            (subtype::VARIABLE_ATTRIBUTES, &metadata.variable_attributes),
        ] {
            self.text_extension(subtype, record.as_ref().map_or("", |record| &record.text))?;
        }
        self.response_sets(placed, true)?;
        self.text_extension(subtype::ENCODING, self.charset.encoding.name())?;
        self.long_strings(placed)
    }

    fn response_sets(&mut self, placed: &[Placed], extended: bool) -> Result<()> {
        let short_names: HashMap<&String, &str> = placed
            .iter()
            .map(|each| (&each.variable.name, each.short_name()))
            .collect();
        let counted = |text: &str| {
            let length = self.charset.encode(text)?.len();
            Ok::<_, Diagnostic>(format!("{length} {text}"))
        };
        let mut text = String::new();
        let sets = self.metadata.multiple_response_sets.iter();
        for set in sets.filter(|set| set.extended == extended) {
            let value = counted(&set.counted_value)?;
            let kind = match (set.kind, extended, set.label_from_variable_label) {
                (ResponseKind::Category, ..) => "C".into(),
                (_, false, _) => format!("D{value}"),
                (_, true, false) => format!("E 1 {value}"),
                (_, true, true) => format!("E 11 {value}"),
            };
            let members = set
                .fields
                .iter()
                .filter_map(|name| short_names.get(name).copied());
            let members = members.collect::<Vec<_>>().join(" ").to_ascii_lowercase();
            text += &format!("{}={kind} {} {members}\n", set.name, counted(&set.label)?);
        }
        match extended {
            true => self.text_extension(subtype::EXTENDED_RESPONSE_SETS, &text),
            false => self.text_extension(subtype::RESPONSE_SETS, &text),
        }
    }

    fn long_strings(&mut self, placed: &[Placed]) -> Result<()> {
        let (mut all_labels, mut all_missing) = (Vec::new(), Vec::new());
        for each in placed.iter().filter(|each| each.is_long_string()) {
            let name = self.charset.encode(&each.variable.name)?;
            let (labels, width) = (each.labels(), each.variable.declared_width);
            if !labels.is_empty() {
                put_counted(&mut all_labels, &name);
                put(&mut all_labels, [width as i32, labels.len() as i32]);
            }
            for (stored, label) in labels {
                put_counted(&mut all_labels, &self.fixed(&stored.spelling(), width)?);
                put_counted(&mut all_labels, &self.within(label, LONGEST_LABEL)?);
            }
            if let (count @ 1.., values) = self.missing(each.variable)? {
                put_counted(&mut all_missing, &name);
                all_missing.push(count as u8);
                put(&mut all_missing, [ELEMENT as i32]);
                all_missing.extend(values);
            }
        }
        self.extension(subtype::LONG_STRING_LABELS, 1, &all_labels);
        self.extension(subtype::LONG_STRING_MISSING, 1, &all_missing);
        Ok(())
    }
}
