//! Faults and notes of an export.

declare! {
    PULSE_EXPORT_FIELD_UNKNOWN: "A field chosen for export is not in the cohort."
        => "Inspect the cohort to list its fields.";
}
