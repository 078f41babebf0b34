//! Every code, declared once with what it means and how to fix it.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Declares codes as `NAME: "what it means" => "how to fix it";`.
macro_rules! declare {
    ($($name:ident: $meaning:literal => $fixup:literal;)*) => {
        $(
            #[doc = $meaning]
            pub const $name: super::Code = super::Code(&super::Entry {
                name: stringify!($name),
                meaning: $meaning,
                fixup: $fixup,
            });
        )*
        pub(super) const DECLARED: &[super::Code] = &[$($name),*];
    };
}

mod cohort;
mod expansion;
mod export;
mod formula;
mod import;
mod request;
mod service;
mod spss;
mod tables;

pub use cohort::*;
pub use expansion::*;
pub use export::*;
pub use formula::*;
pub use import::*;
pub use request::*;
pub use service::*;
pub use spss::*;
pub use tables::*;

pub fn all() -> impl Iterator<Item = Code> {
    [
        cohort::DECLARED,
        expansion::DECLARED,
        export::DECLARED,
        formula::DECLARED,
        import::DECLARED,
        request::DECLARED,
        service::DECLARED,
        spss::DECLARED,
        tables::DECLARED,
    ]
    .into_iter()
    .flatten()
    .copied()
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Code(&'static Entry);

#[derive(PartialEq, Eq)]
struct Entry {
    name: &'static str,
    meaning: &'static str,
    fixup: &'static str,
}

impl Code {
    pub fn name(self) -> &'static str {
        self.0.name
    }

    pub fn meaning(self) -> &'static str {
        self.0.meaning
    }

    pub fn fixup(self) -> &'static str {
        self.0.fixup
    }
}

impl fmt::Debug for Code {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl Serialize for Code {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Code {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        let code = all().find(|code| code.name() == name);
        code.ok_or_else(|| de::Error::custom(format!("there is no code {name}")))
    }
}
