use std::borrow::Cow;
use std::collections::BTreeMap;
use std::{fmt, io};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Code, codes, nearest};

pub type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// An error or a warning, as it appears in the envelope.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Diagnostic {
    pub code: Code,
    pub message: String,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub details: BTreeMap<Cow<'static, str>, Value>,
}

impl Diagnostic {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            details: BTreeMap::new(),
        }
    }

    /// A failure of the file system, such as `io("read", "sales.csv", error)`.
    ///
    /// A diagnostic that travelled inside the I/O error comes out unchanged.
    pub fn io(verb: &str, path: impl fmt::Display, error: io::Error) -> Self {
        error.downcast::<Self>().unwrap_or_else(|error| {
            Self::new(codes::DATA_FILE, format!("cannot {verb} {path}: {error}"))
                .with("path", path.to_string())
        })
    }

    /// A fault of Pulse, not of its input.
    pub fn internal(cause: impl fmt::Display) -> Self {
        Self::new(codes::SERVICE_INTERNAL, format!("internal error: {cause}"))
    }

    /// The diagnostic that caused a library's error; without one, the fault is internal.
    pub fn recover(error: impl std::error::Error + 'static) -> Self {
        let first: &(dyn std::error::Error + 'static) = &error;
        std::iter::successors(Some(first), |error| error.source())
            .find_map(|error| error.downcast_ref::<Self>().cloned())
            .unwrap_or_else(|| Self::internal(&error))
    }

    pub fn with(mut self, key: &'static str, value: impl Serialize) -> Self {
        self.details
            .insert(key.into(), serde_json::to_value(value).unwrap_or_default());
        self
    }

    /// Puts the place of the fault, such as `groups[0].field`, before the message.
    /// The innermost place wins.
    pub fn at(mut self, path: impl fmt::Display) -> Self {
        if self.details.contains_key("path") {
            return self;
        }
        self.message = format!("{path}: {}", self.message);
        self.with("path", path.to_string())
    }

    /// Adds the candidate nearest to `given`, or else the first few there are.
    pub fn suggest<'a>(
        mut self,
        given: &str,
        candidates: impl IntoIterator<Item = &'a str, IntoIter: Clone>,
    ) -> Self {
        const LISTED: usize = 12;
        let mut candidates = candidates.into_iter();
        if let Some(best) = nearest(given, candidates.clone()) {
            self.message += &format!("; did you mean {best:?}?");
            return self.with("suggestions", [best]);
        }
        let listed: Vec<&str> = candidates.by_ref().take(LISTED).collect();
        if !listed.is_empty() {
            let quoted: Vec<String> = listed.iter().map(|name| format!("{name:?}")).collect();
            let more = match candidates.count() {
                0 => String::new(),
                rest => format!(" and {rest} more"),
            };
            self.message += &format!("; use one of {}{more}", quoted.join(", "));
        }
        self.with("suggestions", listed)
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} [{}]", self.message, self.code.name())
    }
}

impl std::error::Error for Diagnostic {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_near_name_is_suggested_and_a_far_one_gets_the_list() {
        let fault = || Diagnostic::new(codes::SERVICE_VALIDATION, "no such field");
        let near = fault()
            .suggest("regoin", ["age", "region"])
            .at("groups[0].field");
        assert_eq!(
            near.message,
            r#"groups[0].field: no such field; did you mean "region"?"#
        );
        let far = fault().suggest("turnover", ["age", "region"]);
        assert_eq!(far.message, r#"no such field; use one of "age", "region""#);
    }

    #[test]
    fn a_diagnostic_survives_a_trip_through_an_io_error() {
        let fault = Diagnostic::new(codes::ENCODING_INVALID, "cut short");
        assert_eq!(
            Diagnostic::io("read", "a", io::Error::other(fault.clone())),
            fault
        );
    }
}
