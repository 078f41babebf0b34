//! Faults of a formula, and of the constants that it reads.

declare! {
    PULSE_FORMULA_COMPILE_ERROR: "A formula has bad syntax, an unknown name or a wrong type, or is past a limit."
        => "Correct it at the line and column in `details.compile_error`.";
    PULSE_FORMULA_TOTAL_SITE: "`total()` stands outside `ATTR_FORMULA`."
        => "Compute the total in an `ATTR_FORMULA`.";
    PULSE_FORMULA_TOTAL_NESTED: "`total()` stands inside another `total()`."
        => "Give the inner total an attribute of its own.";
    PULSE_FORMULA_TOTAL_ARITY: "`total()` does not have exactly one argument."
        => "Write `total(x)`, or `total(1)` for the number of records.";
    PROCESSING_VECTOR_LENGTH_MISMATCH: "Two vectors differ in length."
        => "Give both the same number of elements.";
    PULSE_PARAMS_INVALID: "A request's `params` hold a bad name, a null, an object or a mixed list."
        => "Give a number, a string, a boolean, or a list of one of those kinds.";
    PULSE_PARAMS_UNDECLARED: "A formula reads a parameter that the request does not give."
        => "Add it to the request's `params`.";
    PULSE_PARAMS_FIELD_COLLISION: "A formula reads `params.name` while a column is named `params`."
        => "Write the value in the formula, or rename the column.";
}
