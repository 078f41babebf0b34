//! The stages that count records before the filters, and so cannot be read off the groups.

use datafusion::error::Result;
use datafusion::logical_expr::{Case, Expr, ident, lit};
use pulse_operators::aggregate::count_where;

use super::{Planner, Roles};
use crate::plan::analysis::{Analysis, presence};
use crate::plan::pipeline::{self, Step};
use crate::plan::{Role, Stage};

impl Planner<'_> {
    fn unfiltered_steps(&self) -> Vec<Step> {
        let steps = self.analysis.record_steps.iter();
        steps
            .take_while(|step| !matches!(step, Step::Filter(_)))
            .cloned()
            .collect()
    }

    /// Always run, as they can hold a warning.
    pub(super) fn audits(&self) -> Result<(Roles, Option<Stage>)> {
        let Analysis {
            source,
            own,
            audits,
            ..
        } = self.analysis;
        if audits.is_empty() {
            return Ok((Vec::new(), None));
        }
        let (mut steps, mut figures) = (self.unfiltered_steps(), Vec::new());
        for (index, audited) in audits.iter().enumerate() {
            let outcome = own.nth("outcome", index);
            figures.push((
                Role::Audit { audit: index },
                (audited.audit.components)(ident(&outcome)),
            ));
            steps.push(Step::Derive(outcome, audited.audit.outcome.clone()));
        }
        let (roles, columns) = self.named("total", figures);
        let plan = pipeline::summarise(source, &steps, &[], columns, own)?.build()?;
        Ok((roles, Some(Stage::new("attributes", plan))))
    }

    /// How many records each filter passes, and how many nulls it meets, of those that reach it.
    pub(super) fn funnel(&self) -> Result<(Roles, Option<Stage>)> {
        let Analysis {
            source,
            own,
            filters,
            shape,
            ..
        } = self.analysis;
        if filters.is_empty() || !shape.wants_component("filterers") {
            return Ok((Vec::new(), None));
        }
        let mut steps = self.unfiltered_steps();
        // How many filters a record passes. A case tries each only on the records still in, so
        // one that an earlier filter dropped cannot fail a later one.
        let stops = filters.iter().zip(0u32..).map(|(filter, passed)| {
            (
                Box::new(filter.output.clone().is_not_true()),
                Box::new(lit(passed)),
            )
        });
        let passed = Case::new(
            None,
            stops.collect(),
            Some(Box::new(lit(filters.len() as u32))),
        );
        steps.push(Step::Derive(own.get("passed"), Expr::Case(passed)));
        let reaches = |index: usize| ident(own.get("passed")).gt_eq(lit(index as u32));
        let mut figures = Vec::new();
        for (index, filter) in filters.iter().enumerate() {
            if let Some(present) = presence(filter.column.as_ref()) {
                figures.push((
                    Role::FilterNulls { filter: index },
                    count_where(Some(reaches(index).and(!present))),
                ));
            }
            figures.push((
                Role::FilterPassed { filter: index },
                count_where(Some(reaches(index + 1))),
            ));
        }
        let (roles, columns) = self.named("total", figures);
        Ok((
            roles,
            Some(Stage::new(
                "filters",
                pipeline::summarise(source, &steps, &[], columns, own)?.build()?,
            )),
        ))
    }
}
