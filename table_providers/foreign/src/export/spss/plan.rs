//! Which variables the fields become: those of the source file where the sidecar knows them,
//! and otherwise new ones.

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;
use pulse_diagnostics::{Diagnostic, Result, codes};
use pulse_format::{Field, FieldType, Schema};

use super::cases::Slot;
use super::names::Names;
use crate::export::losses::Loss;
use crate::export::{ExportOptions, Losses};
use crate::spss::charset::Charset;
use crate::spss::metadata::*;
use crate::spss::{SEGMENT, TYPE_ATTRIBUTE, extensions};

pub(in crate::export) struct SpssPlan {
    pub notes: Vec<Diagnostic>,
    pub(super) outputs: Vec<Output>,
    /// Its variables are filled in by [`SpssPlan::complete`].
    pub(super) metadata: Metadata,
    pub(super) charset: Charset,
    names: Names,
}

/// One variable, or all the variables of a set, and where its values come from.
#[derive(Default)]
pub(super) struct Output {
    pub variable: Variable,
    /// The name that the sidecar knows the variable by.
    source_name: Option<String>,
    attributes: String,
    pub field: usize,
    /// Of a vector.
    pub element: usize,
    /// What each label is stored as, if not as itself.
    pub codes: Codes,
    /// The field that tells why a value is null, and the code of each reason.
    pub reasons: Option<(usize, Codes)>,
    /// The field with the fractions of a second.
    pub nanoseconds: Option<usize>,
    /// Of a set: every member known so far.
    pub members: Option<IndexSet<String>>,
    /// Strings written as blanks: nulls with no code, and empty labels.
    pub null_texts: u64,
    pub empty_texts: u64,
}

pub(super) type Codes = HashMap<String, Stored, foldhash::fast::RandomState>;

impl SpssPlan {
    pub fn new(schema: &Schema, options: &ExportOptions) -> Result<Self> {
        let sidecar = options.sidecar.as_ref().filter(|_| !options.ignore_sidecar);
        let mut metadata =
            sidecar.map_or_else(Metadata::default, |known| (*known.metadata).clone());
        metadata.source.compression = match options.uncompressed {
            true => Compression::None,
            false => Compression::Bytecode,
        };
        let source_charset = Some(metadata.charset.resolved_name.as_str());
        let source_charset = source_charset.filter(|name| !name.is_empty());
        let charset = options.charset.as_deref().or(source_charset);
        let charset = Charset::named(charset.unwrap_or("UTF-8"))?;

        let mut outputs = outputs(schema, &metadata);
        let mut names = Names::default();
        let single = outputs.iter_mut().filter(|output| output.members.is_none());
        let single = single.map(|output| &mut output.variable.name);
        let mut notes = Vec::from_iter(names.settle(single, options.sanitize_names)?);
        for Output { variable, .. } in &outputs {
            let labels = variable.categories.iter().map(|code| &code.label);
            for text in labels
                .chain([&variable.label])
                .flatten()
                .chain([&variable.name])
            {
                charset.encode(text)?;
            }
        }
        if options.ignore_sidecar {
            let message = "the SPSS sidecar was not used, so labels are written as strings";
            notes.push(Diagnostic::new(codes::PULSE_SPSS_SIDECAR_IGNORED, message));
        } else if sidecar.is_none() {
            let message = "there is no SPSS sidecar, so labels are written as strings, not codes";
            notes.push(Diagnostic::new(codes::PULSE_SPSS_SIDECAR_ABSENT, message));
        }
        Ok(Self {
            notes,
            outputs,
            metadata,
            charset,
            names,
        })
    }

    /// Settles the dictionary once every value has been seen, and returns the layout of a case.
    pub(super) fn complete(&mut self, records: u64, losses: &mut Losses) -> Result<Vec<Slot>> {
        self.keep_references();
        let (mut variables, mut attributes, mut slots) = (Vec::new(), Vec::new(), Vec::new());
        let sets = self.metadata.multiple_response_sets.iter();
        let mut set_names = Names::default();
        for set in sets {
            set_names.invent(set.name.trim_start_matches('$'), 1);
        }
        for mut output in std::mem::take(&mut self.outputs) {
            let start = variables.len();
            if let Some(members) = &output.members {
                let name = set_names.invent(&output.variable.name, 1);
                variables.extend(self.indicators(&name, &output.variable, members));
                slots.push(Slot::Set(variables.len() - start));
            } else if output.variable.is_text() {
                output.settle_text(&self.charset, losses)?;
                slots.push(Slot::Text(output.variable.declared_width));
                variables.push(output.variable);
            } else {
                slots.push(Slot::Number);
                variables.push(output.variable);
            }
            if !output.attributes.is_empty() {
                let made = variables[start..].iter();
                attributes.extend(made.map(|made| format!("{}:{}", made.name, output.attributes)));
            }
        }
        self.metadata.variables = variables;
        self.metadata.variable_attributes = Some(TextRecord {
            subtype: extensions::subtype::VARIABLE_ATTRIBUTES,
            text: attributes.join("/"),
        });
        self.metadata.source.case_count = records as i64;
        Ok(slots)
    }

    /// Follows renamed variables in the weight and the sets, and drops what is not exported.
    fn keep_references(&mut self) {
        let outputs = self.outputs.iter();
        let names: HashMap<&String, &String> = outputs
            .filter_map(|output| Some((output.source_name.as_ref()?, &output.variable.name)))
            .collect();
        let renamed = |name: &String| names.get(name).map(|name| name.to_string());
        let weight = self.metadata.weight_variable().map(String::from);
        self.metadata.weight = weight.as_ref().and_then(renamed).map(|name| Weight {
            index: 0,
            variable: Some(name),
        });
        self.metadata.multiple_response_sets.retain_mut(|set| {
            let fields: Option<Vec<String>> = set.fields.iter().map(renamed).collect();
            set.fields = fields.unwrap_or_default();
            !set.fields.is_empty()
        });
        for set in &mut self.metadata.variable_sets {
            set.variables = set.variables.iter().filter_map(renamed).collect();
        }
    }

    /// One variable of 0 and 1 for each member, and the dichotomy set over them.
    fn indicators(
        &mut self,
        name: &str,
        set: &Variable,
        members: &IndexSet<String>,
    ) -> Vec<Variable> {
        // SPSS has no set of fewer than two variables.
        let indicators = (0..members.len().max(2)).map(|nth| Variable {
            name: self.names.invent(&format!("{name}_{}", nth + 1), 0),
            label: members.get_index(nth).cloned(),
            ..set.clone()
        });
        let indicators: Vec<Variable> = indicators.collect();
        self.metadata.multiple_response_sets.push(ResponseSet {
            name: format!("${name}"),
            label: set.label.clone().unwrap_or_default(),
            fields: indicators.iter().map(|made| made.name.clone()).collect(),
            counted_value: "1".into(),
            ..ResponseSet::default()
        });
        indicators
    }
}

fn outputs(schema: &Schema, metadata: &Metadata) -> Vec<Output> {
    let variables = metadata.variables.iter();
    let known: HashMap<&str, &Variable> = variables.map(|known| (&*known.name, known)).collect();
    let attributes = metadata.variable_attributes.as_ref();
    let attributes = extensions::variable_attributes(attributes.map_or("", |all| &all.text));
    let attributes: HashMap<&str, &str> = attributes.collect();
    let mut restored: HashMap<&str, Output> = HashMap::new();
    for (position, field) in schema.fields.iter().enumerate() {
        if let Some(variable) = known.get(&*field.name).filter(|known| fits(field, known)) {
            let attributes = attributes.get(&*field.name).unwrap_or(&"");
            restored.insert(
                &field.name,
                Output::restored(position, variable, attributes),
            );
        }
    }

    // A derived field is folded back into its sources, if they are all there.
    let names = schema.fields.iter().map(|field| field.name.as_str());
    let positions: HashMap<&str, usize> = names.zip(0..).collect();
    let mut folded = HashSet::new();
    for derived in &metadata.derived {
        let mut sources = derived.sources.iter();
        if let Some(&position) = positions.get(&*derived.name)
            && sources.all(|source| restored.contains_key(&**source))
            && let Some(source) = derived.sources.first()
            && let Some(source) = restored.get_mut(&**source)
            && source.fold(derived, position, schema.fields[position].field_type)
        {
            folded.insert(position);
        }
    }

    let fields = schema.fields.iter().enumerate();
    let fields = fields.filter(|(position, _)| !folded.contains(position));
    fields
        .flat_map(|(position, field)| match restored.remove(&*field.name) {
            Some(output) => vec![output],
            None => Output::synthesized(position, field),
        })
        .collect()
}

/// Whether a field is still of the kind that was read from the variable of its name.
fn fits(field: &Field, variable: &Variable) -> bool {
    let read_as = FieldType::from_name(&variable.pulse_type);
    if field.field_type.is_category() {
        return read_as.is_some_and(FieldType::is_category);
    }
    let is_list = field.field_type.is_set() || field.field_type.is_vector();
    read_as == Some(field.field_type) && !is_list && !variable.is_text()
}

impl Output {
    fn restored(field: usize, variable: &Variable, attributes: &str) -> Self {
        let entries = variable.categories.iter().filter(|code| code.id.is_some());
        let mut codes = Codes::default();
        // The engine shows labels for a dictionary of codes, so either may arrive.
        for entry in entries
            .clone()
            .filter(|entry| entry.value == entry.stored.spelling())
        {
            let shown = entry
                .label
                .iter()
                .flat_map(|label| [label.clone(), format!("{label} ({})", entry.value)]);
            codes.extend(shown.map(|label| (label, entry.stored.clone())));
        }
        codes.extend(entries.map(|entry| (entry.value.clone(), entry.stored.clone())));
        Self {
            variable: variable.clone(),
            source_name: Some(variable.name.clone()),
            attributes: attributes.into(),
            field,
            codes,
            ..Self::default()
        }
    }

    fn fold(&mut self, derived: &Derived, position: usize, field_type: FieldType) -> bool {
        match derived.kind {
            DerivedKind::NumericMissing if field_type.is_category() => {
                let coded = derived.reasons.iter().filter(|reason| !reason.sysmis);
                let codes = coded.map(|reason| (reason.reason.clone(), reason.stored.clone()));
                self.reasons = Some((position, codes.collect()));
                true
            }
            DerivedKind::Nanoseconds if field_type == FieldType::U32 => {
                self.nanoseconds = Some(position);
                true
            }
            kind => kind == DerivedKind::MultipleDichotomy && field_type.is_set(),
        }
    }

    fn synthesized(position: usize, field: &Field) -> Vec<Self> {
        use FieldType::*;
        let field_type = match field.field_type {
            VectorF32 => F32,
            VectorF64 => F64,
            other => other,
        };
        let pulse_format::Decimal { precision, scale } = field.decimal;
        let (code, width, decimals) = match field_type {
            U4 | U8 | U16 => (DisplayFormat::FIXED, 5, 0),
            U32 => (DisplayFormat::FIXED, 10, 0),
            U64 => (DisplayFormat::FIXED, 20, 0),
            F32 | F64 => (DisplayFormat::FIXED, 8, 2),
            Decimal => (DisplayFormat::FIXED, precision + 2, scale.min(16)),
            Date => (DisplayFormat::SORTABLE_DATE, 10, 0),
            DateTime => (DisplayFormat::DATETIME, 20, 0),
            Category8 | Category16 | Category32 => (DisplayFormat::TEXT, 1, 0),
            _ => (DisplayFormat::FIXED, 1, 0),
        };
        let format = DisplayFormat {
            code,
            width: width.into(),
            decimals,
        };
        let attributes = match field_type {
            F64 | Date | DateTime => String::new(),
            Decimal => format!("{TYPE_ATTRIBUTE}('{field_type}({precision},{scale})'\n)"),
            _ => format!("{TYPE_ATTRIBUTE}('{field_type}'\n)"),
        };
        let is_text = field_type.is_category();
        let is_nominal = field_type == Bool || field_type.label_capacity().is_some();
        let output = |(element, name)| Self {
            variable: Variable {
                name,
                label: Some(field.description.clone()).filter(|label| !label.is_empty()),
                type_code: is_text.into(),
                declared_width: is_text.into(),
                print_format: format,
                write_format: format,
                measure: if is_nominal {
                    Measure::Nominal
                } else {
                    Measure::Scale
                },
                alignment: if is_text {
                    Alignment::Left
                } else {
                    Alignment::Right
                },
                ..Variable::default()
            },
            attributes: attributes.clone(),
            field: position,
            element,
            members: (field_type.is_set())
                .then(|| field.dictionary.iter().map(String::from).collect()),
            ..Self::default()
        };
        field
            .flat_names()
            .into_iter()
            .enumerate()
            .map(output)
            .collect()
    }

    /// Widens a string to hold its labelled and missing values, and accounts for its nulls.
    fn settle_text(&mut self, charset: &Charset, losses: &mut Losses) -> Result<()> {
        let variable = &mut self.variable;
        if self.null_texts > 0 {
            // A string has no system-missing value, so blanks are declared missing if they can be.
            let declared = &mut variable.missing.get_or_insert_default().discrete_text;
            let is_declared = declared.iter().any(String::is_empty);
            if !is_declared && (self.empty_texts > 0 || declared.len() >= 3) {
                losses.add(self.field, Loss::NullText, self.null_texts);
            } else if !is_declared {
                declared.push(String::new());
            }
        }
        let labelled = variable
            .categories
            .iter()
            .filter(|code| code.label.is_some());
        let missing = variable.missing.iter().flat_map(|all| &all.discrete_text);
        let mut width = variable.declared_width.max(variable.type_code);
        for text in labelled.flat_map(|code| &code.stored.text).chain(missing) {
            width = width.max(charset.encode(text)?.len());
        }
        variable.declared_width = width.min(super::spool::LONGEST_TEXT);
        variable.type_code = width.min(SEGMENT);
        Ok(())
    }
}
