//! Errors and warnings: a stable code, a sentence that names the fix, and details.

pub mod codes;
mod diagnostic;
mod nearest;

pub use codes::Code;
pub use diagnostic::{Diagnostic, Result};
pub use nearest::nearest;
