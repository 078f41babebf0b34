//! The calls that say what label and range tables there are.

use pulse_diagnostics::Result;
use serde_json::Value;

use super::{CallOptions, Engine};
use crate::named_tables::Tables;
use crate::{Arguments, Envelope, Limits, respond};

impl Engine {
    /// Takes [`crate::LabelTablesArguments`].
    pub async fn label_tables(&self, arguments: Value) -> Envelope {
        self.discover(arguments, respond::label_tables).await
    }

    /// Takes [`crate::LabelResolveArguments`].
    pub async fn label_resolve(&self, arguments: Value) -> Envelope {
        self.discover(arguments, respond::label_matches).await
    }

    /// Takes [`crate::RangeTablesArguments`].
    pub async fn range_tables(&self, arguments: Value) -> Envelope {
        self.discover(arguments, respond::range_tables).await
    }

    async fn discover<Asked: Arguments + 'static>(
        &self,
        arguments: Value,
        answer: fn(&Tables, Asked, &Limits) -> Result<Envelope>,
    ) -> Envelope {
        self.call(CallOptions::default(), |shared| async move {
            answer(
                &shared.tables,
                Asked::decode(arguments)?,
                &shared.options.limits,
            )
        })
        .await
    }
}
