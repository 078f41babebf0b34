//! The flags that say how a table is read or written.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;

use clap::Args;
use pulse_engine::decode::{decode, schema_of};
use pulse_engine::{
    Diagnostic, Export, ExportOptions, FieldSpec, Format, Import, ImportOptions, LabelBinding,
    codes,
};

use crate::api::read_json;

#[derive(Args)]
#[command(next_help_heading = "Reading")]
pub struct ReadFlags {
    /// A JSON file that declares every field; `import schema-template` prints one
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
    /// Leave out the columns that the schema does not name
    #[arg(long)]
    ignore_extra: bool,
    /// Force a column's type, such as zip=categorical_u16
    #[arg(long = "type", value_name = "COL=TYPE")]
    types: Vec<String>,
    /// The width of inferred floats [default: f64]
    #[arg(long, value_name = "f64|f32")]
    float: Option<String>,
    /// A text that means null, in place of NA, N/A, null and NaN
    #[arg(long = "null", value_name = "TEXT", allow_hyphen_values = true)]
    nulls: Vec<String>,
    /// What comes first in a date such as 03/04/2025
    #[arg(long, value_name = "dmy|mdy")]
    date_order: Option<String>,
    /// What marks the decimals in a number such as 1,234
    #[arg(long, value_name = "point|comma")]
    decimal_mark: Option<String>,
    /// The one character between cells, or tab [default: found]
    #[arg(long, value_name = "CHAR")]
    delimiter: Option<String>,
    /// The line of the column names, or 0 if there are none [default: found]
    #[arg(long, value_name = "N")]
    header_row: Option<u64>,
    /// The first line of data
    #[arg(long, value_name = "N")]
    first_row: Option<u64>,
    /// The last line of data
    #[arg(long, value_name = "N")]
    last_row: Option<u64>,
    /// The sheet of a workbook [default: the first with data]
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// The source's encoding, such as windows-1252 [default: UTF-8]
    #[arg(long, value_name = "NAME")]
    charset: Option<String>,
    /// The zone of times with no offset, for every column or for one [default: UTC]
    #[arg(long, value_name = "[COL=]ZONE", allow_hyphen_values = true)]
    source_tz: Vec<String>,
    /// The column that holds each row's source zone
    #[arg(long, value_name = "COL")]
    source_tz_field: Option<String>,
    /// What to do with a time at a clock change [default: error]
    #[arg(long, value_name = "error|earlier|later")]
    dst_policy: Option<String>,
    /// The category to record as each record's default zone
    #[arg(long, value_name = "COL")]
    zone_field: Option<String>,
    /// Fold columns into a vector
    #[arg(long, value_name = "NAME[:f32]:COL,COL")]
    vector: Vec<String>,
    /// What a vector holds: measure, scale, composition or binary
    #[arg(long, value_name = "NAME:KIND[:MIN:MAX]")]
    vector_kind: Vec<String>,
    /// With null, an SPSS file gets no _missing fields [default: auto]
    #[arg(long, value_name = "auto|null")]
    spss_missing: Option<String>,
    /// Fail rather than lose a value; an import always does
    #[arg(long)]
    pub strict: bool,
    /// Types are decided from every row, which covers any sample.
    #[arg(long, hide = true)]
    sample_rows: Option<u64>,
    #[arg(long, hide = true)]
    group: Vec<String>,
    #[arg(long, hide = true)]
    dedup_ratio_floor: Option<String>,
    #[arg(long, hide = true)]
    elide_constants: bool,
    #[arg(long, hide = true)]
    suggest_groups: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Writing")]
pub struct WriteFlags {
    /// The IANA zone that datetimes are shown in [default: UTC]
    #[arg(long, value_name = "ZONE")]
    tz: Option<String>,
    /// SPSS: write as if there were no sidecar
    #[arg(long)]
    ignore_sidecar: bool,
    /// SPSS: write no bytecode
    #[arg(long)]
    uncompressed: bool,
    /// SPSS: rename the fields whose names it does not allow
    #[arg(long)]
    sanitize_names: bool,
    /// Show a category through a label table
    #[arg(long, value_name = "FIELD=TABLE[:replace|augment]")]
    labels: Vec<LabelBinding>,
    #[arg(long, hide = true)]
    overlays: Option<PathBuf>,
}

/// Parsed here and not by clap, so that a wrong value is a coded error.
pub fn choice<T: FromStr<Err = Diagnostic>>(text: Option<String>) -> Result<Option<T>, Diagnostic> {
    text.map(|text| text.parse()).transpose()
}

fn refuse_unsupported<const COUNT: usize>(flags: [(&str, bool); COUNT]) -> Result<(), Diagnostic> {
    match flags.into_iter().find(|(_, is_given)| *is_given) {
        None => Ok(()),
        Some((flag, _)) => {
            let message = format!("{flag} is not supported; leave it out");
            Err(Diagnostic::new(codes::PULSE_NOT_SUPPORTED, message).with("flag", flag))
        }
    }
}

/// Each `COL=VALUE` of a flag. A column's name may itself hold `=`.
fn by_column(flag: &str, settings: &[String]) -> Result<BTreeMap<String, String>, Diagnostic> {
    let mut columns = BTreeMap::new();
    for setting in settings {
        let pair = setting
            .rsplit_once('=')
            .filter(|(column, _)| !columns.contains_key(*column));
        let (column, value) =
            pair.ok_or_else(|| wrong(flag, setting, "give COL=VALUE, once for each column"))?;
        columns.insert(column.to_owned(), value.to_owned());
    }
    Ok(columns)
}

fn wrong(flag: &str, value: &str, fix: &str) -> Diagnostic {
    Diagnostic::new(codes::CLI_INPUT, format!("{flag} {value}: {fix}"))
        .with("flag", flag)
        .with("value", value)
}

fn read_schema(path: PathBuf) -> Result<Vec<FieldSpec>, Diagnostic> {
    decode(read_json(&path)?, &schema_of::<Vec<FieldSpec>>(), "schema").map_err(|fault| {
        Diagnostic {
            code: codes::PULSE_IMPORT_SCHEMA_INVALID,
            ..fault
        }
    })
}

impl ReadFlags {
    pub fn import(self, source: String, format: Option<Format>) -> Result<Import, Diagnostic> {
        Ok(Import {
            source,
            format,
            options: self.options()?,
        })
    }

    pub fn options(self) -> Result<ImportOptions, Diagnostic> {
        refuse_unsupported([
            ("--group", !self.group.is_empty()),
            ("--dedup-ratio-floor", self.dedup_ratio_floor.is_some()),
            ("--elide-constants", self.elide_constants),
            ("--suggest-groups", self.suggest_groups),
        ])?;
        let (column_zones, mut zones): (Vec<_>, Vec<_>) = self
            .source_tz
            .into_iter()
            .partition(|zone| zone.contains('='));
        if let [_, second, ..] = zones.as_slice() {
            return Err(wrong(
                "--source-tz",
                second,
                "give one zone for the table, and COL=ZONE for any other",
            ));
        }
        Ok(ImportOptions {
            schema: self.schema.map(read_schema).transpose()?,
            ignore_extra: self.ignore_extra,
            column_type_overrides: by_column("--type", &self.types)?,
            float: choice(self.float)?,
            sheet: self.sheet,
            charset: self.charset,
            delimiter: self.delimiter,
            header_row: self.header_row,
            first_row: self.first_row,
            last_row: self.last_row,
            null_values: self.nulls,
            date_order: choice(self.date_order)?,
            decimal_mark: choice(self.decimal_mark)?,
            source_tz: zones.pop(),
            column_source_tz: by_column("--source-tz", &column_zones)?,
            source_tz_field: self.source_tz_field,
            dst_policy: choice(self.dst_policy)?,
            zone_field: self.zone_field,
            vectors: self.vector,
            vector_kinds: self.vector_kind,
            spss_missing: choice(self.spss_missing)?,
        })
    }
}

impl WriteFlags {
    pub fn export(
        self,
        out: String,
        format: Format,
        charset: Option<String>,
        strict: bool,
    ) -> Result<Export, Diagnostic> {
        refuse_unsupported([("--overlays", self.overlays.is_some())])?;
        let options = ExportOptions {
            tz: self.tz,
            strict,
            charset,
            uncompressed: self.uncompressed,
            sanitize_names: self.sanitize_names,
            ignore_sidecar: self.ignore_sidecar,
            sidecar: None,
        };
        Ok(Export {
            out,
            format,
            options,
            labels: self.labels,
        })
    }
}

/// One command for each format.
#[derive(clap::Subcommand)]
pub enum ByFormat<Flags: Args> {
    /// Comma-separated text
    Csv(Flags),
    /// Tab-separated text
    Tsv(Flags),
    /// One JSON object on each line
    Ndjson(Flags),
    /// A JSON array of objects
    Jsonarray(Flags),
    /// Apache Parquet
    Parquet(Flags),
    /// Arrow IPC, or Feather
    Arrow(Flags),
    /// A workbook
    Excel(Flags),
    /// An SPSS system file
    Spss(Flags),
}

impl<Flags: Args> ByFormat<Flags> {
    pub fn split(self) -> (Format, Flags) {
        match self {
            Self::Csv(flags) => (Format::Csv, flags),
            Self::Tsv(flags) => (Format::Tsv, flags),
            Self::Ndjson(flags) => (Format::Ndjson, flags),
            Self::Jsonarray(flags) => (Format::JsonArray, flags),
            Self::Parquet(flags) => (Format::Parquet, flags),
            Self::Arrow(flags) => (Format::Arrow, flags),
            Self::Excel(flags) => (Format::Excel, flags),
            Self::Spss(flags) => (Format::Spss, flags),
        }
    }
}
