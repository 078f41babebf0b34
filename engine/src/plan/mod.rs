//! From a request to a program of DataFusion logical plans. Predict stops here.

mod analysis;
mod bundles;
mod labelling;
mod labels;
mod pipeline;
mod process;
mod program;
mod resolve;
mod stage;
mod step;

pub(crate) use analysis::{Analysis, Style};
pub(crate) use labelling::Labelling;
pub(crate) use labels::check_bindings;
pub(crate) use process::plan_process;
pub(crate) use program::{Output, Program, Role};
pub(crate) use resolve::{Context, resolve};
pub(crate) use stage::Stage;
