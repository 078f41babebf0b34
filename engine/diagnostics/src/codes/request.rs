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
    PULSE_NULL_KEYS_EXCLUDED: "Records whose group key is null are in no row."
        => "Add `\"nulls\": \"keep\"` to the group to give them a row.";
    PULSE_RESULT_TRUNCATED: "The answer was cut to fit `max_response_bytes`."
        => "Send `offset` = `details.next_offset` for the next rows, or add `sort` and `limit`.";
}
