//! Faults of a request, and notes on its answer.

declare! {
    SERVICE_VALIDATION: "The request is malformed, or names a column that does not exist or twice."
        => "Correct the key at `details.path`; `details.suggestions` holds the nearest names.";
    PROCESSING_CONFIG: "An operator's type, settings or values are wrong."
        => "Correct the slot at `details.path`.";
    PROCESSING_RUNTIME: "A value in the data cannot be processed as asked."
        => "Filter the value out, or change the operator's settings.";
    PULSE_REQUEST_UNKNOWN_FIELD: "The request holds a key that does not exist."
        => "Use one of `details.valid_keys`.";
    PULSE_NOT_SUPPORTED: "The request uses a feature that this version does not have."
        => "Leave it out.";
    PULSE_FIELD_TYPE_UNSUPPORTED: "The operator does not take a field of this type."
        => "Choose another field, or an operator from `details.suggestions`.";
    PULSE_AGG_NOT_MEANINGFUL_FOR_DECIMAL: "The aggregator has no exact form for decimals."
        => "Choose an aggregator from `details.suggestions`.";
    PULSE_VECTOR_FIELD_NOT_SCALAR: "A vector field stands where one value is needed."
        => "Choose a field that is not a vector.";
    PULSE_DECIMAL_OVERFLOW: "A decimal needs more digits than its type has."
        => "Use a wider decimal, up to 38 digits, or a float.";
    PULSE_VECTOR_MEMBER_TYPE: "A vector's member is not an integer or a float."
        => "List only numeric columns.";
    PULSE_VECTOR_LABELS_MISMATCH: "A vector's members do not each have one name of their own."
        => "Give one distinct label for each member.";
    PROCESSING_AUC_OUTCOME_NOT_BINARY: "The outcome of `AGG_AUC` holds a value other than 0 and 1."
        => "Recode the outcome with a formula.";
    PULSE_WEIGHT_UNSUPPORTED: "The operator has no form for this kind of weight."
        => "Add `\"weight\": null` to the slot, or use a frequency weight where that is allowed.";
    PULSE_WEIGHT_INVALID_ROWS: "Records with a null, negative, infinite or (as a frequency) fractional weight were left out."
        => "Correct the weights, or filter those records out.";
    PULSE_RANGE_SOURCE_AMBIGUOUS: "A slot gives both `ranges` and `table`, or neither."
        => "Give exactly one.";
    PULSE_RANGE_TABLE_UNKNOWN: "There is no range table of that name."
        => "List the tables with `pulse_range_tables`.";
    PULSE_RANGE_TABLE_KIND_MISMATCH: "The table's bounds are dates where numbers are needed, or the reverse."
        => "Choose a table of the other kind.";
    PULSE_RANGE_EMPTY: "The list of ranges is empty."
        => "Give at least one range.";
    PULSE_RANGE_INVALID: "A range has an unreadable bound, or ends before it starts."
        => "Use numbers or ISO dates, the start first.";
    PULSE_RANGE_DUPLICATE_LABEL: "Two ranges have one label."
        => "Rename one.";
    PULSE_RANGE_OVERLAP: "Two ranges overlap."
        => "End one before the other starts.";
    PULSE_WINDOW_INVALID: "A window's order, frame or params are wrong, or it reads a column that comes after it."
        => "Correct the window at `details.path`.";
    PULSE_ATTRIBUTE_WINDOW_ORDER: "An attribute that needs all rows reads a window, which runs after it."
        => "Read the window with an `ATTR_FORMULA` without `total()`, or with another window.";
    PULSE_PREVIOUS_STATE_AMBIGUOUS_TIE: "A subject has records that disagree at one time, so the state before its next time is null."
        => "Order by a finer time, or remove the conflicting records.";
    PULSE_FEAT_TARGET_LEAKAGE_RISK: "A target encoding is fitted on every record, test records included."
        => "Set `params.fit_on` to the training records.";
    PULSE_RETURN_INVALID: "The `return` block has an unknown preset, a bad precision or a malformed path."
        => "Correct the key at `details.key`.";
    PULSE_RETURN_PATH_UNKNOWN: "A `return` path names something that the response cannot hold."
        => "Use one of `details.valid`.";
    PULSE_RETURN_PATH_UNMATCHED: "A `return` path matched nothing in this response."
        => "Check its spelling against a full response.";
    PULSE_NULL_KEYS_EXCLUDED: "Records whose group key is null are in no row."
        => "Add `\"nulls\": \"keep\"` to the group to give them a row.";
    PULSE_RESULT_TRUNCATED: "The answer was cut to fit `max_response_bytes`."
        => "Send `offset` = `details.next_offset` for the next rows, or add `sort` and `limit`.";
}
