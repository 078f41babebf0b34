//! The names that SPSS allows a variable.

use std::collections::HashSet;

use pulse_diagnostics::{Diagnostic, Result, codes};

const LONGEST: usize = 64;
const RESERVED: [&str; 13] = [
    "ALL", "AND", "BY", "EQ", "GE", "GT", "LE", "LT", "NE", "NOT", "OR", "TO", "WITH",
];

/// The names given out so far, in upper case, since SPSS ignores case.
#[derive(Default)]
pub(super) struct Names(HashSet<String>);

/// The nearest legal name, which for a legal one is itself.
fn legal(name: &str) -> String {
    let is_allowed = |letter: char| letter.is_alphanumeric() || "._$#@".contains(letter);
    let mut legal = name.replace(|letter| !is_allowed(letter), "_");
    if !legal.starts_with(|letter: char| letter.is_alphabetic() || letter == '@')
        || RESERVED.contains(&legal.to_uppercase().as_str())
    {
        legal.insert_str(0, "v_");
    }
    legal.truncate(legal.floor_char_boundary(LONGEST));
    if legal.ends_with('.') {
        legal.replace_range(legal.len() - 1.., "_");
    }
    legal
}

impl Names {
    /// Gives out a legal name as near to `wanted` as is free, `spare` bytes short of the limit.
    pub fn invent(&mut self, wanted: &str, spare: usize) -> String {
        let stem = legal(wanted);
        let mut suffix = String::new();
        for count in 2.. {
            let end = stem.floor_char_boundary(LONGEST - spare - suffix.len());
            suffix.insert_str(0, &stem[..end]);
            if self.0.insert(suffix.to_uppercase()) {
                break;
            }
            suffix = format!("_{count}");
        }
        suffix
    }

    /// Makes `names` legal and distinct if that is allowed, and returns a note of any change.
    /// Names that are fine are given out first, so that no other takes their place.
    pub fn settle<'a>(
        &mut self,
        names: impl Iterator<Item = &'a mut String>,
        may_rename: bool,
    ) -> Result<Option<Diagnostic>> {
        let unfit =
            names.filter(|name| legal(name) != **name || !self.0.insert(name.to_uppercase()));
        let unfit: Vec<&mut String> = unfit.collect();
        let mut renamed = Vec::new();
        for name in unfit {
            if !may_rename {
                return Err(refusal(name));
            }
            let new = self.invent(name, 0);
            renamed.push(serde_json::json!({"from": name, "to": new}));
            *name = new;
        }
        Ok(renamed.first().map(|first| {
            let message = format!(
                "{} fields were renamed for SPSS, such as {} to {}",
                renamed.len(),
                first["from"],
                first["to"]
            );
            Diagnostic::new(codes::PULSE_SPSS_NAME_SANITIZED, message).with("renamed", &renamed)
        }))
    }
}

fn refusal(name: &str) -> Diagnostic {
    let (code, fault) = if legal(name) == name {
        let fault = "differs from another name only in case, if at all";
        (codes::PULSE_SPSS_NAME_COLLISION, fault)
    } else {
        let fault = "is no SPSS name, which starts with a letter, has no spaces or signs, is no keyword and takes at most 64 bytes";
        (codes::PULSE_SPSS_NAME_INVALID, fault)
    };
    let message = format!("{name:?} {fault}; set `sanitize_names` to rename it");
    Diagnostic::new(code, message).with("field", name)
}

/// Names of eight bytes, which every variable and segment needs beside its real one.
pub(super) struct ShortNames {
    long_names: HashSet<String>,
    count: usize,
}

impl ShortNames {
    pub fn new<'a>(long_names: impl Iterator<Item = &'a str>) -> Self {
        Self {
            long_names: long_names.map(str::to_uppercase).collect(),
            count: 0,
        }
    }

    /// A reader that renames variables one by one trips on a short name that is another's long one.
    pub fn next(&mut self, long_name: Option<&str>) -> String {
        if let Some(name) = long_name.filter(|name| name.is_ascii() && name.len() <= 8) {
            return name.to_ascii_uppercase();
        }
        loop {
            self.count += 1;
            let name = format!("V{}", self.count);
            if !self.long_names.contains(&name) {
                return name;
            }
        }
    }
}
