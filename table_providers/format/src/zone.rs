use chrono_tz::{TZ_VARIANTS, Tz};
use pulse_diagnostics::{Diagnostic, Result, codes, nearest};

/// `UTC` or an IANA `Area/Location` name. Abbreviations such as `EST` are refused, since
/// people use them for zones whose clocks change, and the database does not.
pub fn parse_zone(name: &str) -> Result<Tz> {
    let is_allowed = |name: &str| name == "UTC" || name.contains('/');
    name.parse()
        .ok()
        .filter(|_| is_allowed(name))
        .ok_or_else(|| {
            let known = TZ_VARIANTS
                .iter()
                .map(|zone| zone.name())
                .filter(|name| is_allowed(name));
            let example = nearest(name, known).unwrap_or("America/New_York");
            let message =
                format!("{name:?} is not a time zone; use UTC or an IANA name such as {example:?}");
            Diagnostic::new(codes::PULSE_TIMEZONE_UNKNOWN, message).with("tz", name)
        })
}
