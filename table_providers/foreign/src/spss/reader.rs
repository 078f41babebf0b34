//! Reads a file in two passes: one to settle the schema, and one for the records.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufReader, Seek};

use arrow::array::ArrayRef;
use pulse_diagnostics::{Diagnostic, Result, codes};
use pulse_format::{FieldType, Schema};
use rayon::prelude::*;

use super::cases::{Block, Cases};
use super::columns::{Rule, changed};
use super::fields::Planner;
use super::input::{Input, unreadable};
use super::metadata::{Metadata, Variable};
use super::number_type::NumberType;
use super::records::Records;
use super::survey::Survey;
use super::{SpssSidecar, TYPE_ATTRIBUTE, dictionary, entries, extensions};

/// A `datetime` field holds the file's wall-clock times as if they were UTC.
pub struct SpssReader {
    /// Final, with every dictionary complete.
    pub schema: Schema,
    pub notes: Vec<Diagnostic>,
    pub sidecar: SpssSidecar,
    pub record_count: u64,
    name: String,
    variables: Vec<Variable>,
    rules: Vec<Rule>,
    blocks: Blocks,
}

/// Expands the next block of cases while the present one is used.
struct Blocks {
    cases: Cases,
    present: Block,
    next: Block,
}

impl SpssReader {
    /// Makes the first pass, telling `progress` the bytes done and their total. `name` is for
    /// messages. A user-missing code is null, and with `keeps_reasons` also has its label in a
    /// field `<variable>_missing`. The reader moves the file's position until it is dropped.
    pub fn open(
        file: &File,
        name: &str,
        charset: Option<&str>,
        keeps_reasons: bool,
        progress: &mut dyn FnMut(u64, u64) -> Result<()>,
    ) -> Result<Self> {
        Self::survey(file, name, charset, keeps_reasons, progress).map_err(|fault| fault.at(name))
    }

    fn survey(
        mut file: &File,
        name: &str,
        charset: Option<&str>,
        keeps_reasons: bool,
        progress: &mut dyn FnMut(u64, u64) -> Result<()>,
    ) -> Result<Self> {
        let size = file.metadata().map_err(unreadable)?.len();
        file.rewind().map_err(unreadable)?;
        let mut input = Input {
            source: BufReader::new(file),
            remaining: size,
            order: Default::default(),
        };
        let mut notes = Vec::new();
        let (mut metadata, charset) =
            dictionary::assemble(&Records::read(&mut input)?, charset, &mut notes)?;
        let start = size - input.remaining;
        metadata.variables.iter_mut().for_each(entries::tidy_labels);

        let named_types = named_types(&metadata);
        let variables = metadata.variables.iter().zip(&named_types);
        let mut surveys: Vec<Survey> = variables
            .map(|(variable, named)| Survey::new(variable, number_type(variable, named.as_deref())))
            .collect();
        let cases = Cases::new(
            file.try_clone().map_err(unreadable)?,
            start,
            &metadata.source,
        )?;
        let mut blocks = Blocks::new(cases, &metadata)?;
        while let Some(()) = blocks.visit(|block| {
            let columns = surveys.par_iter_mut().zip(&metadata.variables);
            columns.for_each(|(survey, variable)| survey.add(variable, block));
        })? {
            progress(size.saturating_sub(blocks.cases.unread()), size)?;
        }
        let record_count = blocks.cases.count;
        metadata.source.case_count = record_count as i64;
        if blocks.cases.has_undeclared {
            let message = format!(
                "more data follows the {record_count} cases that the header declares, and was not read; save the file again from the program that wrote it"
            );
            notes.push(Diagnostic::new(codes::PULSE_SPSS_DATA_UNDECLARED, message));
        }

        let variables = metadata.variables.clone();
        let planner = Planner::new(&mut metadata, &charset, &named_types, keeps_reasons);
        let (fields, rules) = planner.plan(surveys, &mut notes)?.into_iter().unzip();
        notes.extend(charset.cut_note());
        Ok(Self {
            schema: Schema::new(fields),
            notes,
            record_count,
            name: name.into(),
            variables,
            rules,
            blocks: Blocks::new(blocks.cases.restart(start)?, &metadata)?,
            sidecar: SpssSidecar::new(metadata),
        })
    }

    /// The next rows, as one column for each field with the type of `Field::data_type`.
    pub fn next_batch(&mut self) -> Result<Option<Vec<ArrayRef>>> {
        let batch = self.blocks.visit(|block| {
            let fields = self.rules.par_iter().zip(&self.schema.fields);
            fields
                .map(|(rule, field)| rule.column(field, &self.variables, block))
                .collect::<Result<Vec<ArrayRef>>>()
        });
        match batch.and_then(Option::transpose) {
            Ok(None) if self.blocks.cases.count != self.record_count => Err(changed()),
            batch => batch,
        }
        .map_err(|fault| fault.at(&self.name))
    }
}

impl Blocks {
    fn new(cases: Cases, metadata: &Metadata) -> Result<Self> {
        let mut blocks = Self {
            cases,
            present: Block::new(&metadata.source),
            next: Block::new(&metadata.source),
        };
        blocks.cases.read(&mut blocks.next)?;
        Ok(blocks)
    }

    fn visit<T: Send>(&mut self, visit: impl FnOnce(&Block) -> T + Send) -> Result<Option<T>> {
        if self.next.len() == 0 {
            return Ok(None);
        }
        std::mem::swap(&mut self.present, &mut self.next);
        let (read, outcome) =
            rayon::join(|| self.cases.read(&mut self.next), || visit(&self.present));
        read.map(|()| Some(outcome))
    }
}

/// The value of each variable's type attribute.
fn named_types(metadata: &Metadata) -> Vec<Option<String>> {
    let text = metadata.variable_attributes.as_ref();
    let named = extensions::variable_attributes(text.map_or("", |record| &record.text));
    let named: HashMap<&str, &str> = named
        .filter_map(|(variable, text)| {
            let (_, value) =
                extensions::attributes(text).find(|(name, _)| *name == TYPE_ATTRIBUTE)?;
            Some((variable, value.trim_matches('\'')))
        })
        .collect();
    let variables = metadata.variables.iter();
    variables
        .map(|variable| {
            named
                .get(variable.name.as_str())
                .map(|name| name.to_string())
        })
        .collect()
}

/// The member of an exported set must still be 0 or 1, like a boolean.
fn number_type(variable: &Variable, named: Option<&str>) -> Option<NumberType> {
    if FieldType::from_name(named?).is_some_and(FieldType::is_set) {
        return Some(NumberType::plain(FieldType::Bool));
    }
    NumberType::named(named?, variable.print_format)
}
