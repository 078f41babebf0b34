//! A file's dictionary, decoded. The reader makes it, the sidecar stores it under these same
//! keys, and the writer turns it back into records.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Metadata {
    pub source: Source,
    pub charset: CharsetRecord,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weight: Option<Weight>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub documents: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file_attributes: Option<TextRecord>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variable_attributes: Option<TextRecord>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub multiple_response_sets: Vec<ResponseSet>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub variable_sets: Vec<VariableSet>,
    pub variables: Vec<Variable>,
    pub derived: Vec<Derived>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Source {
    pub magic: String,
    pub product_name: String,
    pub file_label: String,
    pub creation_date: String,
    pub creation_time: String,
    pub byte_order: ByteOrder,
    pub layout_code: u8,
    pub compression: Compression,
    pub compression_bias: Number,
    pub nominal_case_size: i32,
    pub element_count: usize,
    pub case_count: i64,
    /// Below 1 if the file does not say.
    pub declared_case_count: i64,
    pub sysmis: Number,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ByteOrder {
    #[default]
    Little,
    Big,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Compression {
    #[default]
    None,
    Bytecode,
    Zsav,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct CharsetRecord {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub declared_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub declared_code: Option<i32>,
    pub declared: bool,
    pub overridden: bool,
    pub resolved_name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Weight {
    pub index: usize,
    pub variable: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct TextRecord {
    pub subtype: i32,
    pub text: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ResponseSet {
    /// With its leading `$`.
    pub name: String,
    pub kind: ResponseKind,
    pub label: String,
    pub subtype: i32,
    /// Short names.
    pub variables: Vec<String>,
    /// The same members as fields; empty if one of them is not in the file.
    pub fields: Vec<String>,
    pub counted_value: String,
    pub label_from_variable_label: bool,
    /// Whether categories are labelled by the counted value's labels.
    pub extended: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ResponseKind {
    #[default]
    Dichotomy,
    Category,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct VariableSet {
    pub name: String,
    pub variables: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Variable {
    pub name: String,
    pub short_name: String,
    /// The 1-based element of a case at which the value starts.
    pub index: usize,
    /// Of its field in the cohort.
    pub position: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// 0 for a number, else the width of a string's first segment.
    pub type_code: usize,
    /// Of a whole string, in bytes.
    pub declared_width: usize,
    pub print_format: DisplayFormat,
    pub write_format: DisplayFormat,
    pub measure: Measure,
    pub alignment: Alignment,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub display_width: Option<i32>,
    pub pulse_type: String,
    pub nullable: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missing: Option<Missing>,
    /// Every labelled code, and the other codes of a numeric category.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub categories: Vec<Category>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct DisplayFormat {
    pub code: u8,
    pub width: u16,
    pub decimals: u8,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Measure {
    #[default]
    Unset = 0,
    Nominal = 1,
    Ordinal = 2,
    Scale = 3,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Alignment {
    #[default]
    Left = 0,
    Right = 1,
    Center = 2,
}

/// The codes that a variable declares user-missing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Missing {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub range: Option<MissingRange>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub discrete: Vec<Number>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub discrete_text: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct MissingRange {
    pub low: Number,
    pub high: Number,
}

/// A value as the file stores it: a number, or else text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Stored {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<Number>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Category {
    /// None for a code that is in no dictionary: it is missing, or its field is a number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<u32>,
    /// The dictionary's entry.
    pub value: String,
    #[serde(flatten)]
    pub stored: Stored,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    pub missing: bool,
}

/// A field that is no variable of the file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Derived {
    pub name: String,
    pub kind: DerivedKind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub set_name: Option<String>,
    #[serde(default)]
    pub sources: Vec<String>,
    #[serde(default)]
    pub position: usize,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reasons: Vec<Reason>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum DerivedKind {
    /// Why its source is null. Strings have one too, despite the name.
    NumericMissing,
    MultipleDichotomy,
    Nanoseconds,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Reason {
    pub id: u32,
    /// The dictionary's entry.
    pub reason: String,
    pub sysmis: bool,
    #[serde(flatten)]
    pub stored: Stored,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
}

/// A float that JSON can carry: one that is not finite is a string.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Number(pub f64);

impl Metadata {
    pub fn weight_variable(&self) -> Option<&str> {
        let weight = self.weight.as_ref()?;
        let mut variables = self.variables.iter();
        let at_index = variables.find(|variable| variable.index == weight.index);
        (at_index.map(|variable| variable.name.as_str())).or(weight.variable.as_deref())
    }
}

impl ByteOrder {
    #[inline]
    pub fn number(self, bytes: [u8; 8]) -> f64 {
        match self {
            Self::Little => f64::from_le_bytes(bytes),
            Self::Big => f64::from_be_bytes(bytes),
        }
    }

    pub fn bytes(self, number: f64) -> [u8; 8] {
        match self {
            Self::Little => number.to_le_bytes(),
            Self::Big => number.to_be_bytes(),
        }
    }
}

impl Variable {
    pub fn is_text(&self) -> bool {
        self.type_code > 0
    }

    pub fn is_missing(&self, stored: &Stored) -> bool {
        let is_declared = |missing: &Missing| match stored.code {
            Some(Number(code)) => missing.contains(code),
            None => missing.discrete_text.contains(&stored.spelling()),
        };
        self.missing.as_ref().is_some_and(is_declared)
    }
}

impl DisplayFormat {
    pub const TEXT: u8 = 1;
    pub const FIXED: u8 = 5;
    pub const DATETIME: u8 = 22;
    pub const SORTABLE_DATE: u8 = 39;

    pub fn unpack(packed: i32) -> Self {
        let [_, code, width, decimals] = packed.to_be_bytes();
        Self {
            code,
            width: width.into(),
            decimals,
        }
    }

    pub fn pack(self) -> i32 {
        i32::from_be_bytes([0, self.code, self.width.min(255) as u8, self.decimals])
    }

    /// DATE, ADATE, JDATE, MOYR, QYR, WKYR, EDATE or SDATE.
    pub fn is_date(self) -> bool {
        matches!(self.code, 20 | 23 | 24 | 28..=30 | 38 | 39)
    }

    /// DATETIME or YMDHMS.
    pub fn is_datetime(self) -> bool {
        matches!(self.code, 22 | 41)
    }
}

impl Missing {
    #[inline]
    pub fn contains(&self, code: f64) -> bool {
        let covers = |range: MissingRange| (range.low.0..=range.high.0).contains(&code);
        self.range.is_some_and(covers) || self.discrete.contains(&Number(code))
    }
}

impl Stored {
    pub fn number(code: f64) -> Self {
        Self {
            // Adding zero makes the two zeros one code.
            code: Some(Number(code + 0.0)),
            text: None,
        }
    }

    pub fn text(text: String) -> Self {
        Self {
            code: None,
            text: Some(text),
        }
    }

    pub fn spelling(&self) -> String {
        match self.code {
            Some(Number(code)) => code.to_string(),
            None => self.text.clone().unwrap_or_default(),
        }
    }
}

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            f64::INFINITY => serializer.serialize_str("Infinity"),
            f64::NEG_INFINITY => serializer.serialize_str("-Infinity"),
            number if number.is_nan() => serializer.serialize_str("NaN"),
            number => serializer.serialize_f64(number),
        }
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Spelling {
            Finite(f64),
            Word(String),
        }
        match Spelling::deserialize(deserializer)? {
            Spelling::Finite(number) => Ok(Self(number)),
            Spelling::Word(word) => word.parse().map(Self).map_err(serde::de::Error::custom),
        }
    }
}
