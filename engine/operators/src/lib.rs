//! The operator catalogue. Each operator is declared once, with how it lowers to DataFusion
//! expressions; validation, tool schemas and the reference page are all read from that.

pub mod aggregate;
pub mod attribute;
mod catalogue;
mod column;
mod decimal;
pub mod decode;
mod derivation;
pub mod feature;
pub mod filter;
pub mod formula;
pub mod function;
pub mod group;
mod label_coder;
mod literal;
pub mod ordered;
mod params;
mod ranges;
mod scope;
mod slot;
pub mod summary;
mod weight;
pub mod window;
mod zone;

pub use catalogue::{Family, FieldUse, Info, Input, Intent, Lowered, Operator};
pub use column::{Column, Kind, Kinds};
pub use decimal::Exact;
pub use derivation::{Audit, Derivation};
pub use label_coder::{LabelCoder, is_same_dictionary};
pub use literal::balanced;
pub use params::Param;
pub use ranges::{LabelledRange, RangeTable};
pub use scope::{Scope, Settings};
pub use slot::{Frame, Nulls, Slot, SortKey};
pub use weight::{Weight, WeightKind, WeightSpec, Weights};
pub use zone::{Clock, zone_column};

use pulse_diagnostics::{Diagnostic, codes};

/// A wrong setting of an operator.
fn misconfigured(message: impl Into<String>) -> Diagnostic {
    Diagnostic::new(codes::PROCESSING_CONFIG, message)
}
