//! Faults and notes of an export.

declare! {
    PULSE_EXPORT_FIELD_UNKNOWN: "A field chosen for export is not in the cohort."
        => "Inspect the cohort to list its fields.";
    PULSE_EXPORT_COLUMN_COLLISION: "The columns of a vector would have the name of another column."
        => "Leave one of the fields out, or export to Parquet, Arrow or JSON.";
    PULSE_EXPORT_OPTION_UNSUPPORTED: "An option has no effect on the format being written."
        => "Leave the option out.";
    PULSE_EXPORT_TARGET_UNSUPPORTED: "The output's extension names a kind of file that is read but not written."
        => "Use `.xlsx` for a workbook and `.sav` for SPSS; only text takes `.gz` or `.zst`.";
    PULSE_EXPORT_LIMIT_EXCEEDED: "The table has more rows or columns, or a larger value, than the format holds."
        => "Export less, or to Arrow.";
    PULSE_EXPORT_VALUE_CHANGED: "The format cannot carry some values, so they will read back differently."
        => "Export to Parquet or Arrow.";
}
