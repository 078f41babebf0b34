use chrono_tz::Tz;
use pulse_diagnostics::{Diagnostic, Result, codes};
use pulse_format::parse_zone;

use crate::{Format, SpssSidecar};

#[derive(Clone, Debug, Default)]
pub struct ExportOptions {
    /// The zone that datetimes are shown in: `UTC`, the default, or an IANA name.
    pub tz: Option<String>,
    /// Fail where a value would otherwise be changed with a warning.
    pub strict: bool,
    /// SPSS: the encoding of text. The default is the source file's, or else UTF-8.
    pub charset: Option<String>,
    /// SPSS: write no bytecode.
    pub uncompressed: bool,
    /// SPSS: rename fields whose names are not legal.
    pub sanitize_names: bool,
    /// SPSS: do not use `sidecar`.
    pub ignore_sidecar: bool,
    /// The cohort's sidecar, already checked to be fresh. Only SPSS has a use for it.
    pub sidecar: Option<SpssSidecar>,
}

impl ExportOptions {
    /// Refuses what would have no effect on `format`, and returns the zone.
    pub(super) fn check(&self, format: Format) -> Result<Tz> {
        let for_spss = [
            ("charset", self.charset.is_some()),
            ("uncompressed", self.uncompressed),
            ("sanitize_names", self.sanitize_names),
            ("ignore_sidecar", self.ignore_sidecar),
        ];
        let unused = for_spss.iter().find(|(_, is_set)| *is_set);
        if let Some((option, _)) = unused.filter(|_| format != Format::Spss) {
            let message = format!("`{option}` is for SPSS files, not {format}; leave it out");
            let code = codes::PULSE_EXPORT_OPTION_UNSUPPORTED;
            return Err(Diagnostic::new(code, message).with("format", format));
        }
        let zone = self.tz.as_deref().map_or(Ok(Tz::UTC), parse_zone)?;
        if format == Format::Spss && zone != Tz::UTC {
            let message = "an SPSS datetime has no zone, and is written in UTC; leave out `tz`";
            let code = codes::PULSE_SPSS_EXPORT_UNSUPPORTED;
            return Err(Diagnostic::new(code, message));
        }
        Ok(zone)
    }
}
