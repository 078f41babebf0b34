//! What one engine lets a request use. No request can change a limit.

use std::str::FromStr;
use std::time::Duration;

use pulse_diagnostics::{Diagnostic, Result, codes};
use sysinfo::{MemoryRefreshKind, RefreshKind, System};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    /// In nanoseconds.
    Timeout,
    Groups,
    CrosstabCells,
    /// The size of the memory pool, in bytes.
    Memory,
    MatrixDimension,
    ComposeSlots,
    ChainStages,
    JoinBuildRows,
    DerivedColumns,
    ResponseBytes,
}

struct Declaration {
    limit: Limit,
    name: &'static str,
    /// What to do about a request that passes it.
    advice: &'static str,
}

const COUNT: usize = Limit::ResponseBytes as usize + 1;

const DECLARATIONS: [Declaration; COUNT] = {
    const fn declare(limit: Limit, name: &'static str, advice: &'static str) -> Declaration {
        Declaration {
            limit,
            name,
            advice,
        }
    }
    [
        declare(
            Limit::Timeout,
            "request_timeout",
            "filter first, or ask for fewer figures",
        ),
        declare(Limit::Groups, "max_groups", "use fewer or coarser groups"),
        declare(
            Limit::CrosstabCells,
            "max_crosstab_cells",
            "use fewer or coarser axes",
        ),
        declare(
            Limit::Memory,
            "max_estimated_memory",
            "filter first, add a `limit`, or use fewer groups, quantiles or windows",
        ),
        declare(
            Limit::MatrixDimension,
            "max_matrix_dim",
            "use fewer columns",
        ),
        declare(Limit::ComposeSlots, "max_compose_slots", "send fewer slots"),
        declare(Limit::ChainStages, "max_chain_stages", "send fewer stages"),
        declare(
            Limit::JoinBuildRows,
            "max_join_build_rows",
            "put the smaller cohort on the right",
        ),
        declare(
            Limit::DerivedColumns,
            "max_derived_columns",
            "derive fewer columns",
        ),
        declare(
            Limit::ResponseBytes,
            "max_response_bytes",
            "ask for fewer columns or figures, or leave parts out with `return`",
        ),
    ]
};

impl Limit {
    pub fn name(self) -> &'static str {
        DECLARATIONS[self as usize].name
    }
}

/// Each limit's value; `None` is unlimited.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits([Option<u64>; COUNT]);

/// For a person at a shell, who can wait and can scroll.
impl Default for Limits {
    fn default() -> Self {
        Self(DECLARATIONS.map(|declaration| match declaration.limit {
            Limit::Timeout | Limit::ResponseBytes => None,
            Limit::Groups | Limit::CrosstabCells => Some(10_000_000),
            Limit::Memory => Some(Self::default_memory()),
            Limit::MatrixDimension => Some(2048),
            Limit::ComposeSlots | Limit::ChainStages | Limit::DerivedColumns => Some(1000),
            Limit::JoinBuildRows => Some(100_000_000),
        }))
    }
}

impl Limits {
    /// A third of what the machine, or the process's control group, has.
    pub(crate) fn default_memory() -> u64 {
        let system = System::new_with_specifics(
            RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram()),
        );
        let total = system.map(|system| {
            system
                .cgroup_limits()
                .map_or(system.total_memory(), |cgroup| cgroup.total_memory)
        });
        const MODEST_MACHINE: u64 = 4 << 30;
        total.unwrap_or(MODEST_MACHINE) / 3
    }

    /// For an agent, whose client gives up after a minute and who pays for every byte.
    pub fn for_server() -> Self {
        let mut limits = Self::default();
        limits.0[Limit::Timeout as usize] = Some(Duration::from_secs(55).as_nanos() as u64);
        limits.0[Limit::ResponseBytes as usize] = Some(20_000);
        limits
    }

    pub fn get(&self, limit: Limit) -> Option<u64> {
        self.0[limit as usize]
    }

    /// These limits with `settings` applied; the last setting of a name wins.
    pub fn with(self, settings: &[LimitSetting]) -> Self {
        let mut limits = self;
        for &LimitSetting { limit, value } in settings {
            limits.0[limit as usize] = if value == Some(0) {
                self.get(limit)
            } else {
                value
            };
        }
        limits
    }

    /// `name=value` for each limit that is not as in `defaults`.
    pub fn changed_from(&self, defaults: &Self) -> Vec<String> {
        let changed = DECLARATIONS
            .iter()
            .filter(|declaration| self.get(declaration.limit) != defaults.get(declaration.limit));
        changed
            .map(|declaration| format!("{}={}", declaration.name, self.spell(declaration.limit)))
            .collect()
    }

    fn spell(&self, limit: Limit) -> String {
        match self.get(limit) {
            None => "unlimited".to_owned(),
            Some(nanoseconds) if limit == Limit::Timeout => {
                humantime::format_duration(Duration::from_nanos(nanoseconds))
                    .to_string()
                    .replace(' ', "")
            }
            Some(value) => value.to_string(),
        }
    }

    pub(crate) fn check(&self, limit: Limit, observed: u64) -> Result<()> {
        match self.get(limit) {
            Some(most) if observed > most => Err(self.exceeded(limit, Some(observed))),
            _ => Ok(()),
        }
    }

    pub(crate) fn exceeded(&self, limit: Limit, observed: Option<u64>) -> Diagnostic {
        let Declaration { name, advice, .. } = DECLARATIONS[limit as usize];
        let needed = observed
            .map(|observed| format!(" with {observed}"))
            .unwrap_or_default();
        let message = format!(
            "the request passes the limit {name}={}{needed}; {advice}, or raise it with --limit {name}=",
            self.spell(limit)
        );
        let fault = Diagnostic::new(codes::PULSE_LIMIT_EXCEEDED, message)
            .with("limit", name)
            .with("configured", self.get(limit));
        observed
            .into_iter()
            .fold(fault, |fault, observed| fault.with("observed", observed))
    }
}

/// One `name=value`: a count, a duration such as `30s`, `unlimited` or -1, or 0 for the default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LimitSetting {
    limit: Limit,
    value: Option<u64>,
}

impl FromStr for LimitSetting {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self> {
        let fault = |message: String| {
            Diagnostic::new(codes::CLI_INPUT, message)
                .with("flag", "--limit")
                .with("value", text)
        };
        let (name, value) = text
            .split_once('=')
            .ok_or_else(|| fault("write a limit as NAME=VALUE".into()))?;
        let declaration = DECLARATIONS
            .iter()
            .find(|declaration| declaration.name == name);
        let names = DECLARATIONS.map(|declaration| declaration.name);
        let limit = declaration
            .ok_or_else(|| fault(format!("there is no limit {name:?}")).suggest(name, names))?
            .limit;
        let (number, example) = match limit {
            Limit::Timeout => (
                humantime::parse_duration(value)
                    .ok()
                    .and_then(|time| time.as_nanos().try_into().ok()),
                "30s",
            ),
            _ => (value.replace('_', "").parse().ok(), "1_000_000"),
        };
        let value = match value {
            "unlimited" | "-1" => None,
            _ => Some(number.ok_or_else(|| {
                fault(format!(
                    "{name} takes a value such as {example}, or unlimited"
                ))
                .with("limit", name)
            })?),
        };
        Ok(Self { limit, value })
    }
}
