//! Places local times on the UTC line.

use std::collections::HashMap;

use chrono::{DateTime, LocalResult, Offset, TimeDelta, TimeZone};
use chrono_tz::Tz;
use pulse_diagnostics::{Diagnostic, Result, codes};
use pulse_format::{FieldType, Schema, parse_zone};

use super::cells::moment::utc_offset;
use super::options::{DstPolicy, ImportOptions, option};
use super::table::{Cells, Example, Unit};

#[derive(Clone, Copy)]
pub enum Zone {
    /// Seconds east of UTC.
    Fixed(i32),
    Named(Tz),
}

impl Zone {
    pub fn parse(name: &str) -> Result<Self> {
        match utc_offset(name.as_bytes()) {
            Some(offset) => Ok(Self::Fixed(offset)),
            None => parse_zone(name).map(Self::Named),
        }
    }
}

pub struct Zones {
    default: Option<Zone>,
    by_column: HashMap<String, Zone>,
    policy: DstPolicy,
}

/// What happened to the local times of a column.
#[derive(Clone, Default)]
pub struct Placed {
    pub ambiguous: u64,
    pub nonexistent: u64,
    /// It counts only if the column turns out to be datetimes.
    pub fault: Option<Diagnostic>,
}

impl Placed {
    pub fn merge(&mut self, later: Self) {
        self.ambiguous += later.ambiguous;
        self.nonexistent += later.nonexistent;
        self.fault = self.fault.take().or(later.fault);
    }
}

/// Places the times of one column of one chunk.
pub struct Clock<'a> {
    column: &'a str,
    unit: Unit,
    policy: DstPolicy,
    zone: Option<Zone>,
    row_zones: Option<&'a Cells>,
    known: HashMap<&'a [u8], Zone, foldhash::fast::RandomState>,
    pub placed: Placed,
}

impl Zones {
    pub fn new(options: &ImportOptions) -> Result<Self> {
        let by_column = (options.column_source_tz.iter())
            .map(|(column, zone)| Ok((column.clone(), Zone::parse(zone)?)));
        Ok(Self {
            default: options.source_tz.as_deref().map(Zone::parse).transpose()?,
            by_column: by_column.collect::<Result<_>>()?,
            policy: options.dst_policy.unwrap_or(DstPolicy::Error),
        })
    }

    /// `row_zones` are the cells of `source_tz_field`, if that is set.
    pub fn clock<'a>(
        &self,
        column: &'a str,
        unit: Unit,
        row_zones: Option<&'a Cells>,
    ) -> Clock<'a> {
        let own = self.by_column.get(column).copied();
        Clock {
            column,
            unit,
            policy: self.policy,
            zone: own.or(self.default),
            row_zones: row_zones.filter(|_| own.is_none()),
            known: HashMap::default(),
            placed: Placed::default(),
        }
    }

    /// The note on the times that the policy placed, if there were any.
    pub fn note(&self, placed: &Placed) -> Option<Diagnostic> {
        let (ambiguous, nonexistent) = (placed.ambiguous, placed.nonexistent);
        let message = format!(
            "{ambiguous} local times that occur twice and {nonexistent} that are skipped were placed by {}",
            option("dst_policy")
        );
        (ambiguous + nonexistent > 0).then(|| {
            Diagnostic::new(codes::PULSE_IMPORT_DST_RESOLVED, message)
                .with("policy", self.policy)
                .with("ambiguous_n", ambiguous)
                .with("nonexistent_n", nonexistent)
        })
    }
}

impl Clock<'_> {
    /// The instant at which a wall clock showed `local`. A fault is kept in `placed`.
    #[inline]
    pub fn instant(&mut self, local: i64, row: usize, line: u64) -> i64 {
        if self.zone.is_none() && self.row_zones.is_none() || self.placed.fault.is_some() {
            return local;
        }
        match self.offset(local, row, line) {
            Ok(offset) => local.saturating_sub(offset.into()),
            Err(fault) => {
                self.placed.fault = Some(fault);
                local
            }
        }
    }

    fn offset(&mut self, local: i64, row: usize, line: u64) -> Result<i32> {
        let time = DateTime::from_timestamp(local, 0)
            .unwrap_or_default()
            .naive_utc();
        let (unit, column) = (self.unit, self.column);
        let fault = |code, fault: String| {
            let cell = Example::new(line, time.to_string().as_bytes());
            unit.cell_fault(code, column, &cell, fault)
        };
        let zone = match self.row_zone(row, line)?.or(self.zone) {
            Some(Zone::Fixed(offset)) => return Ok(offset),
            Some(Zone::Named(zone)) => zone,
            None => {
                let fix = format!("has no zone in its row; set {}", option("source_tz"));
                return Err(fault(codes::PULSE_IMPORT_ROW_ERROR, fix));
            }
        };
        let (before, after, code, what) = match zone.offset_from_local_datetime(&time) {
            LocalResult::Single(offset) => return Ok(offset.fix().local_minus_utc()),
            LocalResult::Ambiguous(before, after) => {
                self.placed.ambiguous += 1;
                (
                    before,
                    after,
                    codes::PULSE_IMPORT_DST_AMBIGUOUS,
                    "occurs twice",
                )
            }
            LocalResult::None => {
                self.placed.nonexistent += 1;
                // No offset reaches a day, so these two lie on either side of the change.
                let near = |days| zone.offset_from_utc_datetime(&(time + TimeDelta::days(days)));
                (
                    near(-1),
                    near(1),
                    codes::PULSE_IMPORT_DST_NONEXISTENT,
                    "is skipped",
                )
            }
        };
        match self.policy {
            DstPolicy::Earlier => Ok(before.fix().local_minus_utc()),
            DstPolicy::Later => Ok(after.fix().local_minus_utc()),
            DstPolicy::Error => {
                let policy = option("dst_policy");
                let fix = format!("{what} in {zone}; set {policy} to earlier or later");
                Err(fault(code, fix).with("zone", zone.name()))
            }
        }
    }

    fn row_zone(&mut self, row: usize, line: u64) -> Result<Option<Zone>> {
        let name = self.row_zones.map(|zones| zones.get(row).trim_ascii());
        let Some(name) = name.filter(|name| !name.is_empty()) else {
            return Ok(None);
        };
        if let Some(zone) = self.known.get(name) {
            return Ok(Some(*zone));
        }
        let zone = Zone::parse(&String::from_utf8_lossy(name))
            .map_err(|fault| self.unit.fault(fault.code, line, fault.message))?;
        self.known.insert(name, zone);
        Ok(Some(zone))
    }
}

/// Checks the options that name fields of a certain type, and records the zone field.
pub fn apply_zone_options(schema: &mut Schema, options: &ImportOptions) -> Result<()> {
    let find = |name: &str| {
        schema
            .position(name)
            .map(|position| &schema.fields[position])
    };
    let is_datetime =
        |name: &str| find(name).is_some_and(|field| field.field_type == FieldType::DateTime);
    let invalid = |key: &str, name: &str, fault: &str| {
        let message = format!("{} names {name:?}, which {fault}", option(key));
        Diagnostic::new(codes::SERVICE_VALIDATION, message)
            .with("option", key)
            .with("field", name)
    };
    if let Some(name) = options
        .column_source_tz
        .keys()
        .find(|name| !is_datetime(name))
    {
        return Err(invalid(
            "column_source_tz",
            name,
            "is not a datetime; leave it out",
        ));
    }
    if let Some(name) = options
        .source_tz_field
        .as_ref()
        .filter(|name| is_datetime(name))
    {
        return Err(invalid(
            "source_tz_field",
            name,
            "is a datetime; name a column of zones",
        ));
    }
    if let Some(name) = &options.zone_field {
        let categories = schema
            .fields
            .iter()
            .filter(|field| field.field_type.is_category());
        let zones = find(name)
            .filter(|field| field.field_type.is_category())
            .ok_or_else(|| {
                invalid("zone_field", name, "is not a category")
                    .suggest(name, categories.map(|field| field.name.as_str()))
            })?;
        for zone in zones.dictionary.iter() {
            parse_zone(zone).map_err(|fault| fault.at(format!("column {name:?}")))?;
        }
    }
    schema.zone_field = options.zone_field.clone();
    Ok(())
}
