//! Functions of vectors, which are vector columns or lists of numbers.

use datafusion_expr::Expr;
use pulse_diagnostics::{Diagnostic, Result, codes};

use super::{Call, Declaration};
use crate::formula::fault::invalid;
use crate::formula::kernels::vectors::{self, vector_type};
use crate::formula::value::{Type, Value};
use crate::function::Function;
use crate::function::vectors::VECTOR_OF;
use crate::misconfigured;

pub(super) const ALL: &[Declaration] = &[
    ("vsum(vector)", |call| of_one(call, vectors::SUM)),
    ("vmean(vector)", |call| of_one(call, vectors::MEAN)),
    ("vmin(vector)", |call| of_one(call, vectors::LEAST)),
    ("vmax(vector)", |call| of_one(call, vectors::GREATEST)),
    ("vcount(vector)", |call| of_one(call, vectors::COUNT)),
    ("vsd(vector)", |call| of_one(call, vectors::DEVIATION)),
    ("norm(vector)", |call| of_one(call, vectors::NORM)),
    ("argmin(vector)", |call| of_one(call, vectors::LEAST_AT)),
    ("argmax(vector)", |call| of_one(call, vectors::GREATEST_AT)),
    ("dot(a, b)", |call| of_two(call, vectors::DOT)),
    ("dist(a, b)", |call| of_two(call, vectors::DISTANCE)),
    ("cosine(a, b)", |call| of_two(call, vectors::COSINE)),
    ("vcenter(vector)", |call| {
        Ok(transform(vector(call)?, vectors::CENTER))
    }),
    ("vzscore(vector)", |call| {
        Ok(transform(vector(call)?, vectors::Z_SCORES))
    }),
    ("vnormalize(vector, mode)", |call| {
        let vector = vector(call)?;
        match call.argument().constant_text() {
            Some("l1") => Ok(transform(vector, vectors::UNIT_SUM)),
            Some("l2") => Ok(transform(vector, vectors::UNIT_NORM)),
            _ => Err(misconfigured("give vnormalize the mode \"l1\" or \"l2\"")),
        }
    }),
];

/// The next argument, and its length.
fn vector(call: &mut Call) -> Result<(Expr, usize)> {
    let value = call.argument();
    if let Type::Vector(length) = value.kind {
        return Ok((value.expr, length));
    }
    let members = call.compiler.items(value)?.into_iter().map(Value::float);
    let members = members.collect::<Result<Vec<_>>>()?;
    match members.len() {
        0 => Err(invalid("the vector is empty; list at least one number")),
        length => Ok((VECTOR_OF.of(members), length)),
    }
}

fn of_one(call: &mut Call, function: Function) -> Result<Value> {
    Ok(Value::computed(function.of([vector(call)?.0]), Type::Float))
}

fn of_two(call: &mut Call, function: Function) -> Result<Value> {
    let ((one, left), (other, right)) = (vector(call)?, vector(call)?);
    if left != right {
        let message = format!(
            "{} is given vectors of {left} and {right} elements; give both the same number",
            call.name
        );
        return Err(
            Diagnostic::new(codes::PROCESSING_VECTOR_LENGTH_MISMATCH, message)
                .with("function", call.name)
                .with("left", left)
                .with("right", right),
        );
    }
    Ok(Value::computed(function.of([one, other]), Type::Float))
}

fn transform((vector, length): (Expr, usize), function: Function) -> Value {
    Value::new(
        function.of([vector]),
        vector_type(length),
        Type::Vector(length),
    )
}
