//! The calls that bring tables in and list them.

use pulse_diagnostics::Result;
use serde_json::Value;

use super::{CallOptions, Engine};
use crate::call::Watch;
use crate::cohorts::{Cohorts, prediction};
use crate::{
    Arguments, CohortsArguments, DropArguments, Envelope, Import, ImportArguments,
    ImportsListArguments,
};

impl Engine {
    /// Writes the cohort `target`, in place of any that is there.
    pub async fn import(&self, import: Import, target: String) -> Envelope {
        self.on_files(move |cohorts, watch| cohorts.import(&import, &target, watch))
            .await
    }

    /// Makes every check of an import, and writes nothing.
    pub async fn predict_import(&self, import: Import) -> Envelope {
        self.on_files(move |cohorts, watch| {
            let imported = cohorts.predict_import(&import, watch)?;
            prediction(imported.rows, &imported.schema, imported.notes)
        })
        .await
    }

    /// The schema that an import would infer, in the form that declares one.
    pub async fn schema_template(&self, import: Import) -> Envelope {
        self.on_files(move |cohorts, watch| {
            let imported = cohorts.predict_import(&import, watch)?;
            Envelope::new(
                &pulse_foreign::schema_template(&imported.schema),
                imported.notes,
            )
        })
        .await
    }

    /// Takes [`ImportArguments`].
    pub async fn import_managed(&self, arguments: Value) -> Envelope {
        self.on_files(|cohorts, watch| {
            cohorts.import_managed(ImportArguments::decode(arguments)?, watch)
        })
        .await
    }

    /// Takes [`ImportsListArguments`].
    pub async fn list_imports(&self, arguments: Value) -> Envelope {
        self.on_files(|cohorts, _| {
            cohorts.list_managed(ImportsListArguments::decode(arguments)?.offset)
        })
        .await
    }

    /// Takes [`DropArguments`].
    pub async fn drop_import(&self, arguments: Value) -> Envelope {
        self.on_files(|cohorts, _| cohorts.drop_managed(&DropArguments::decode(arguments)?.handle))
            .await
    }

    /// Takes [`CohortsArguments`].
    pub async fn list_cohorts(&self, arguments: Value) -> Envelope {
        self.on_files(|cohorts, watch| cohorts.list(&CohortsArguments::decode(arguments)?, watch))
            .await
    }

    /// The paths of the `.pulse` files under the data root, as a list that is never cut.
    pub async fn cohort_paths(&self) -> Envelope {
        self.on_files(Cohorts::list_paths).await
    }

    async fn on_files(
        &self,
        work: impl FnOnce(&Cohorts, &Watch) -> Result<Envelope> + Send + 'static,
    ) -> Envelope {
        self.call(CallOptions::default(), |shared| async move {
            shared.cohorts.work(work).await
        })
        .await
    }
}
