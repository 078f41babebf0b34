//! Which clock an operator reads a date or a time by.

use arrow::datatypes::DataType;
use chrono_tz::Tz;
use datafusion_expr::{Expr, lit};
use pulse_diagnostics::Result;
use pulse_format::parse_zone;
use serde_json::{Value, json};

use crate::function::calendar::{CALENDAR_PART, DAY_OF, HOUR_OF_DAY, LOCAL_SECONDS};
use crate::{Column, Input, Kind, Scope, Slot, misconfigured};

/// The slot keys of an operator that reads a clock.
pub(crate) const ZONE_KEYS: &[&str] = &["tz", "tz_field"];

pub struct Clock {
    zone: Zone,
    /// The setting that chose the zone.
    source: &'static str,
}

enum Zone {
    /// A date has no time to shift.
    None,
    Fixed(Tz),
    PerRecord(Box<Column>),
}

impl Clock {
    pub fn for_slot(slot: &Slot, column: &Column, scope: &Scope) -> Result<Self> {
        let per_record = |name: &str| zone_column(name, scope).map(Box::new).map(Zone::PerRecord);
        let settings = &scope.settings;
        let is_time = column.kind() == Kind::DateTime;
        let (zone, source) = match (&slot.tz, &slot.tz_field) {
            (Some(_), Some(_)) => return Err(misconfigured("give `tz` or `tz_field`, not both")),
            (None, None) if !is_time => (Zone::None, "default"),
            _ if !is_time => {
                let message = format!(
                    "{:?} is not a datetime, so a time zone cannot move it; leave the zone out",
                    column.name
                );
                return Err(misconfigured(message).with("tz", &slot.tz));
            }
            (Some(name), None) => (Zone::Fixed(parse_zone(name)?), "slot"),
            (None, Some(name)) => (per_record(name)?, "field"),
            (None, None) => match (
                &settings.time_zone_field,
                settings.time_zone,
                &scope.schema().zone_field,
            ) {
                (Some(name), ..) => (per_record(name)?, "request"),
                (None, Some(zone), _) => (Zone::Fixed(zone), "request"),
                (None, None, Some(name)) => (per_record(name)?, "default"),
                (None, None, None) => (Zone::Fixed(Tz::UTC), "default"),
            },
        };
        Ok(Self { zone, source })
    }

    pub(crate) fn of(input: &Input) -> Result<Self> {
        Self::for_slot(input.slot, input.field(), input.scope)
    }

    /// Seconds since 1970 as the local clock shows them.
    pub(crate) fn seconds(&self, time: &Column) -> Expr {
        self.local(time.number())
    }

    /// The same of `Int64` seconds.
    pub(crate) fn local(&self, seconds: Expr) -> Expr {
        match &self.zone {
            Zone::None | Zone::Fixed(Tz::UTC) => seconds,
            Zone::Fixed(zone) => LOCAL_SECONDS.of([seconds, lit(zone.name())]),
            Zone::PerRecord(zones) => LOCAL_SECONDS.of([seconds, zones.expr()]),
        }
    }

    /// The local date of a date or a time.
    pub(crate) fn date(&self, column: &Column) -> Expr {
        if column.data_type == DataType::Date32 {
            column.expr()
        } else {
            DAY_OF.of([self.seconds(column)])
        }
    }

    /// The `hour` of a time, or a part of the local date that the calendar knows by this name.
    pub(crate) fn part(&self, column: &Column, name: &str) -> Expr {
        match name {
            "hour" => HOUR_OF_DAY.of([self.seconds(column)]),
            _ => CALENDAR_PART.of([self.date(column), lit(name)]),
        }
    }

    pub(crate) fn can_be_null(&self) -> bool {
        matches!(&self.zone, Zone::PerRecord(zones) if zones.nullable)
    }

    /// As predict reports it.
    pub fn describe(&self) -> Vec<(String, Value)> {
        let (zone, field) = match &self.zone {
            Zone::None => (None, None),
            Zone::Fixed(zone) => (Some(zone.name()), None),
            Zone::PerRecord(zones) => (None, Some(("tz_field", json!(zones.name)))),
        };
        let entries = [("tz", json!(zone))]
            .into_iter()
            .chain(field)
            .chain([("source", json!(self.source))]);
        entries
            .map(|(key, value)| (key.to_owned(), value))
            .collect()
    }
}

/// A category whose every label is a time zone.
pub fn zone_column(name: &str, scope: &Scope) -> Result<Column> {
    let column = scope.column(name)?;
    let Some(labels) = column
        .labels
        .as_ref()
        .filter(|_| column.kind() == Kind::Category)
    else {
        let message = format!(
            "the zone field {name:?} is {}; name a stored category of zone names",
            column.type_name()
        );
        return Err(misconfigured(message).with("field", name));
    };
    for (index, label) in labels.iter().enumerate() {
        parse_zone(label)
            .map_err(|fault| fault.with("field", name).with("dictionary_index", index))?;
    }
    Ok(column)
}
