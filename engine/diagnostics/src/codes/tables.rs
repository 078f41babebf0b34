//! Faults of label tables and their bindings, and notes on how they were applied.

declare! {
    PULSE_TABLE_FILE_INVALID: "A file in a directory of label or range tables is not such a table."
        => "Correct the file at `details.path`, or move it out of the directory.";
    PULSE_LABEL_TABLE_UNKNOWN: "There is no label table of that name."
        => "List the tables with `pulse_label_tables`.";
    PULSE_LABEL_FIELD_UNKNOWN: "A label binding names a column that does not exist."
        => "Use a name from `details.suggestions`.";
    PULSE_LABEL_FIELD_NOT_CATEGORICAL: "A label binding names a column that is not a category."
        => "Bind a category, or import the column as one.";
    PULSE_LABEL_DUPLICATE_BINDING: "One column has two label bindings."
        => "Keep one.";
    PULSE_LABEL_FIELD_COLLISION: "The column `<field>_label` that `augment` would add exists already."
        => "Use the mode `replace`, or rename that column.";
    PULSE_LABEL_COLLISION: "Several values have one label, so each is shown as `Label (value)`."
        => "Give them distinct labels, or use the mode `augment`.";
    PULSE_LABEL_LOOKUP_MISS: "Some values in the answer are not in the label table."
        => "Add `details.values` to the table.";
    PULSE_LABEL_NOT_APPLIED: "A label binding changed nothing, as its column is not in the rows."
        => "Group by the column, or leave the binding out.";
}
