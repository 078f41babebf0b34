//! Decides the fields of the cohort, once the first pass has seen every value.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use pulse_diagnostics::{Code, Diagnostic, Result, codes};
use pulse_format::{Dictionary, Field, FieldType};

use super::charset::Charset;
use super::columns::{Counted, Member, NULL, Rule};
use super::entries;
use super::metadata::*;
use super::number_type::NumberType;
use super::survey::{NumberSurvey, Survey, Texts};

const LONGEST_DESCRIPTION: usize = 1000;

pub(super) struct Planner<'a> {
    metadata: &'a mut Metadata,
    charset: &'a Charset,
    /// Each variable's type attribute.
    named_types: &'a [Option<String>],
    keeps_reasons: bool,
    names: HashSet<String>,
    fields: Vec<(Field, Rule)>,
    /// One note for each code, however many fields it is about.
    remarks: Vec<(Code, &'static str, Vec<String>)>,
}

/// A dichotomy set that can become a field.
struct SetPlan {
    set: ResponseSet,
    members: Vec<Member>,
    /// The type of the field that an export made these variables from. It takes their place.
    restored: Option<FieldType>,
}

impl<'a> Planner<'a> {
    pub fn new(
        metadata: &'a mut Metadata,
        charset: &'a Charset,
        named_types: &'a [Option<String>],
        keeps_reasons: bool,
    ) -> Self {
        Self {
            metadata,
            charset,
            named_types,
            keeps_reasons,
            names: HashSet::new(),
            fields: Vec::new(),
            remarks: Vec::new(),
        }
    }

    /// Also completes the metadata with what became of each variable.
    pub fn plan(
        mut self,
        surveys: Vec<Survey>,
        notes: &mut Vec<Diagnostic>,
    ) -> Result<Vec<(Field, Rule)>> {
        let mut sets = self.plan_sets(&surveys);
        let restored = sets.iter().filter(|plan| plan.restored.is_some());
        let replaced: HashSet<usize> = restored
            .flat_map(|plan| plan.members.iter().map(|member| member.variable))
            .collect();
        for position in (0..surveys.len()).filter(|position| !replaced.contains(position)) {
            let name = self.metadata.variables[position].name.clone();
            self.metadata.variables[position].name = self.claim(name);
        }
        for (position, survey) in surveys.into_iter().enumerate() {
            let name = self.metadata.variables[position].name.clone();
            match survey {
                _ if replaced.contains(&position) => {}
                Survey::Numbers(survey) => self.add_number(position, survey),
                Survey::Texts(texts) => self
                    .add_text(position, texts)
                    .map_err(|fault| fault.with("field", name))?,
            }
            let is_complete = |plan: &mut SetPlan| {
                let mut members = plan.members.iter();
                members.all(|member| member.variable <= position)
            };
            for plan in sets.extract_if(.., is_complete).collect::<Vec<_>>() {
                self.add_set(plan);
            }
        }
        let mut positions = 0..;
        let is_kept = |_: &Variable| positions.next().is_some_and(|at| !replaced.contains(&at));
        self.metadata.variables.retain(is_kept);
        for (code, remark, fields) in self.remarks {
            let listed = fields[..fields.len().min(10)].join(", ");
            let more = if fields.len() > 10 { " and others" } else { "" };
            let note = Diagnostic::new(code, format!("{listed}{more}: {remark}"));
            notes.push(note.with("fields", fields));
        }
        Ok(self.fields)
    }

    fn remark(&mut self, code: Code, field: &str, remark: &'static str) {
        match self.remarks.iter_mut().find(|(known, ..)| *known == code) {
            Some((_, _, fields)) => fields.push(field.into()),
            None => self.remarks.push((code, remark, vec![field.into()])),
        }
    }

    /// Reserves a field name, numbering it if it is taken.
    fn claim(&mut self, wanted: String) -> String {
        let (mut name, mut count) = (wanted.clone(), 1);
        while !self.names.insert(name.clone()) {
            count += 1;
            name = format!("{wanted}_{count}");
        }
        if count > 1 {
            let remark = "numbered, since the plain name is taken";
            self.remark(codes::PULSE_SPSS_DERIVED_NAME_COLLISION, &name, remark);
        }
        name
    }

    fn push(&mut self, mut field: Field, variable: usize, rule: Rule) {
        let description = &mut field.description;
        description.truncate(description.floor_char_boundary(LONGEST_DESCRIPTION));
        field.source_column = variable.try_into().unwrap_or(u16::MAX);
        self.fields.push((field, rule));
    }

    fn push_variable(&mut self, position: usize, mut field: Field, rule: Rule) {
        let variable = &mut self.metadata.variables[position];
        variable.position = self.fields.len();
        variable.pulse_type = field.field_type.name().into();
        variable.nullable = field.nullable;
        let label = variable.label.as_deref().unwrap_or_default();
        field.description = format!("{label}{}", field.description).trim().into();
        let named = self.named_types[position].as_deref();
        if named.is_some_and(|named| named.split('(').next() != Some(field.field_type.name())) {
            let remark = "the values no longer fit the type they were exported from";
            self.remark(codes::PULSE_SPSS_TYPE_NOT_RESTORED, &field.name, remark);
        }
        self.push(field, position, rule);
    }

    fn derive(&mut self, name: String, kind: DerivedKind, sources: Vec<String>) -> &mut Derived {
        let derived = Derived {
            name: self.claim(name),
            kind,
            set_name: None,
            sources,
            position: self.fields.len(),
            reasons: Vec::new(),
        };
        self.metadata.derived.push_mut(derived)
    }

    fn add_number(&mut self, position: usize, survey: NumberSurvey) {
        let variable = &mut self.metadata.variables[position];
        let (name, has_missing) = (variable.name.clone(), variable.missing.is_some());
        if let Some(codes) = survey.codes {
            let (dictionary, ids) = entries::of_codes(variable, &codes);
            let field = labelled_field(&name, dictionary, survey.has_nulls, None);
            let rule = Rule::Codes {
                variable: position,
                codes,
                ids,
                system_missing: NULL,
            };
            self.push_variable(position, field, rule);
        } else {
            let best = survey.types.first().copied();
            let best = best.unwrap_or(NumberType::plain(FieldType::F64));
            self.add_quantity(position, best, survey.has_nulls);
        }
        if has_missing && self.keeps_reasons {
            let stored: Vec<Stored> = survey.missing.iter().map(Stored::number).collect();
            let rule = Rule::Codes {
                variable: position,
                codes: survey.missing,
                ids: (1..=stored.len() as u32).collect(),
                system_missing: 0,
            };
            self.add_reasons(position, stored, rule);
        }
    }

    fn add_quantity(&mut self, position: usize, number_type: NumberType, nullable: bool) {
        let variable = &self.metadata.variables[position];
        let (name, format) = (variable.name.clone(), variable.print_format);
        let mut field = Field::new(&name, number_type.field_type, nullable);
        field.decimal = number_type.decimal;
        let valid = variable.categories.iter().filter(|label| !label.missing);
        let legend =
            valid.filter_map(|code| Some(format!("{} = {}", code.value, code.label.as_ref()?)));
        let legend = legend.collect::<Vec<_>>().join("; ");
        if !legend.is_empty() {
            field.description = format!(" ({legend})");
            let remark = "only some values are labelled, so they stay numbers, and the labels are in the description";
            self.remark(codes::PULSE_SPSS_LABELS_PARTIAL, &name, remark);
        }
        if format.is_date() && field.field_type == FieldType::DateTime {
            let remark = "shown as dates in SPSS but holding times of day, so read as datetimes";
            self.remark(codes::PULSE_SPSS_DATE_WIDENED, &name, remark);
        }
        if (format.is_date() || format.is_datetime()) && field.field_type == FieldType::F64 {
            let remark =
                "some values are beyond any calendar, so all are kept as seconds since 1582-10-14";
            self.remark(codes::PULSE_SPSS_TEMPORAL_PRECISION, &name, remark);
        }
        self.push_variable(position, field, Rule::Number(position));
        if number_type.has_fractions {
            let sources = vec![name.clone()];
            let derived = self.derive(format!("{name}_nanos"), DerivedKind::Nanoseconds, sources);
            let mut field = Field::new(&derived.name, FieldType::U32, nullable);
            field.description = format!("Nanoseconds past the second of {name}");
            self.push(field, position, Rule::Nanoseconds(position));
        }
    }

    fn add_text(&mut self, position: usize, texts: Texts) -> Result<()> {
        let variable = &mut self.metadata.variables[position];
        let found = entries::of_texts(variable, &texts, self.charset)?;
        let named = self.named_types[position].as_deref();
        let named = named.and_then(FieldType::from_name);
        let nullable = !found.missing_slots.is_empty();
        let field = labelled_field(&variable.name, found.dictionary, nullable, named);
        let declared = variable.missing.clone().unwrap_or_default().discrete_text;
        let texts = Arc::new(texts);
        let rule = |ids| Rule::Texts {
            variable: position,
            texts: texts.clone(),
            ids,
        };
        let slots = found.ids.len();
        self.push_variable(position, field, rule(found.ids));
        // An export declares blanks missing only to say which strings were null.
        let is_plain_null = named.is_some() && declared == [""];
        if self.keeps_reasons && !declared.is_empty() && !is_plain_null {
            let mut ids = vec![NULL; slots];
            for (slot, place) in found.missing_slots {
                ids[slot] = place as u32 + 1;
            }
            let stored = declared.into_iter().map(Stored::text).collect();
            self.add_reasons(position, stored, rule(ids));
        }
        Ok(())
    }

    fn add_reasons(&mut self, position: usize, codes: Vec<Stored>, rule: Rule) {
        let variable = &self.metadata.variables[position];
        let (source, reasons) = (variable.name.clone(), entries::reasons(variable, codes));
        let dictionary = reasons.iter().map(|reason| &reason.reason).collect();
        let name = format!("{source}_missing");
        let derived = self.derive(name, DerivedKind::NumericMissing, vec![source.clone()]);
        derived.reasons = reasons;
        let mut field = labelled_field(&derived.name, dictionary, true, None);
        field.description = format!("Why {source} is missing");
        self.push(field, position, rule);
    }

    fn plan_sets(&mut self, surveys: &[Survey]) -> Vec<SetPlan> {
        let names = self.metadata.variables.iter();
        let positions: HashMap<_, _> = names
            .map(|variable| variable.name.clone())
            .zip(0..)
            .collect();
        let mut plans = Vec::new();
        for set in self.metadata.multiple_response_sets.clone() {
            if set.kind == ResponseKind::Category {
                continue;
            }
            let mut seen = HashSet::new();
            let members = set.fields.iter().filter(|name| seen.insert(*name));
            let members =
                members.map(|name| self.member(*positions.get(name)?, &set.counted_value));
            match members.collect::<Option<Vec<Member>>>() {
                Some(members) if (1..=256).contains(&members.len()) => plans.push(SetPlan {
                    restored: self.restored_type(&members, surveys),
                    members,
                    set,
                }),
                _ => self.remark(
                    codes::PULSE_SPSS_MR_SET_NOT_DERIVED,
                    &set.name,
                    "no set field was made, as that takes 1 to 256 known members that can hold the counted value; use the members",
                ),
            }
        }
        plans
    }

    fn member(&self, position: usize, counted: &str) -> Option<Member> {
        let variable = &self.metadata.variables[position];
        let stored = |text: &str| Some(self.charset.encode(text).ok()?.into_owned());
        let counted = if variable.is_text() {
            let missing = variable.missing.iter().flat_map(|all| &all.discrete_text);
            Counted::Text(
                stored(counted)?,
                missing.filter_map(|code| stored(code)).collect(),
            )
        } else {
            Counted::Number(counted.trim().parse().ok()?)
        };
        Some(Member {
            variable: position,
            counted,
        })
    }

    /// The set type that every member names, if they still hold nothing but 0 and 1.
    fn restored_type(&self, members: &[Member], surveys: &[Survey]) -> Option<FieldType> {
        let named =
            |member: &Member| FieldType::from_name(self.named_types[member.variable].as_ref()?);
        let is_indicator = |member: &Member| {
            let variable = &self.metadata.variables[member.variable];
            matches!(&surveys[member.variable], Survey::Numbers(survey) if !survey.types.is_empty())
                && named(member).is_some_and(FieldType::is_set)
                && variable.missing.is_none()
        };
        named(&members[0]).filter(|_| members.iter().all(is_indicator))
    }

    fn add_set(&mut self, plan: SetPlan) {
        let SetPlan {
            set,
            mut members,
            restored,
        } = plan;
        let variables = &self.metadata.variables;
        let name = set.name.trim_start_matches('$').to_string();
        let (name, entries) = if restored.is_some() {
            // Members with no label only fill the set up to the two that SPSS asks for.
            let label = |member: &Member| variables[member.variable].label.clone();
            members.sort_by_key(|member| label(member).is_none());
            let entries = members.iter().filter_map(label).collect();
            let sets = &mut self.metadata.multiple_response_sets;
            sets.retain(|other| other.name != set.name);
            (self.claim(name), entries)
        } else {
            let entries = members
                .iter()
                .map(|member| &variables[member.variable].name);
            let entries: Vec<String> = entries.cloned().collect();
            let derived = self.derive(name, DerivedKind::MultipleDichotomy, entries.clone());
            derived.set_name = Some(set.name);
            (derived.name.clone(), entries)
        };
        let field_type = narrowest(FieldType::is_set, entries.len(), restored);
        let mut field = Field::new(name, field_type, true);
        (field.dictionary, field.description) = (entries.into_iter().collect(), set.label);
        self.push(field, members[0].variable, Rule::Set(members));
    }
}

/// The type of a kind that holds `labels`: the one preferred, or else the narrowest.
fn narrowest(
    is_kind: fn(FieldType) -> bool,
    labels: usize,
    preferred: Option<FieldType>,
) -> FieldType {
    let mut candidates = preferred.into_iter().chain(FieldType::ALL.iter().copied());
    candidates
        .find(|&candidate| is_kind(candidate) && candidate.label_capacity() >= Some(labels))
        .unwrap_or(FieldType::Category32)
}

fn labelled_field(
    name: &str,
    dictionary: Dictionary,
    nullable: bool,
    preferred: Option<FieldType>,
) -> Field {
    let field_type = narrowest(FieldType::is_category, dictionary.len(), preferred);
    Field {
        dictionary,
        ..Field::new(name, field_type, nullable)
    }
}
