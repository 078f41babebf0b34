//! Faults and notes of an import.

declare! {
    PULSE_IMPORT_SOURCE_INVALID: "The source is not of the format named, or it is cut short or damaged."
        => "Check `format`, or save the file again.";
    PULSE_IMPORT_SOURCE_MISSING: "There is no such source file, or no managed import with that handle."
        => "List the files with `pulse_cohorts`, or the handles with `pulse_imports_list`.";
    PULSE_IMPORT_SOURCE_FORBIDDEN: "The source is outside the data directory."
        => "Move the file under the data directory.";
    PULSE_IMPORT_FORMAT_UNKNOWN: "The file's name does not tell its format, or the handle is not a plain name."
        => "Give `format`, or another `handle`.";
    PULSE_IMPORT_HANDLE_EXISTS: "A managed import already has that handle."
        => "Choose another `handle`, or set `overwrite`.";
    PULSE_IMPORT_OPTION_INVALID: "An import option has a wrong value, or no effect on this source."
        => "Correct or leave out the option in `details.option`.";
    PULSE_IMPORT_LIMIT_EXCEEDED: "The source passes a fixed limit on cells, rows, columns, nesting or unpacked size."
        => "Shorten, split or unpack the source, as the message says.";
    PULSE_IMPORT_CHARSET_INVALID: "The bytes are not text in the encoding that they were read in."
        => "Name the encoding with `charset`, or save the file as UTF-8.";
    PULSE_IMPORT_ROW_ERROR: "A row is malformed, or a cell does not fit its declared type."
        => "Correct the row at `details.line`, or declare a type that holds it.";
    PULSE_IMPORT_SCHEMA_AMBIGUOUS: "The source has no columns, or no rows to take types from."
        => "Check the source, or give a `schema`.";
    PULSE_IMPORT_DATE_ORDER_AMBIGUOUS: "Every date of a column can be read day first or month first."
        => "Set `date_order` to `dmy` or `mdy`.";
    PULSE_IMPORT_DECIMAL_MARK_AMBIGUOUS: "A column's point or comma may mark decimals or thousands."
        => "Set `decimal_mark` to `point` or `comma`.";
    PULSE_IMPORT_FLOAT_WIDTH_INVALID: "There is no float of that width."
        => "Set `float` to `f64` or `f32`.";
    PULSE_IMPORT_OVERRIDE_INVALID: "A forced type is unknown, names no column, or does not hold a value."
        => "Correct `column_type_overrides`.";
    PULSE_IMPORT_SCHEMA_INVALID: "The declared schema is malformed."
        => "Start from the output of `import schema-template`.";
    PULSE_IMPORT_SCHEMA_FIELD_MISSING: "A declared field has no column in the source."
        => "Name the field exactly as its column, or remove it.";
    PULSE_IMPORT_SCHEMA_COLUMN_UNMAPPED: "A column of the source has no declared field."
        => "Declare it, or set `ignore_extra`.";
    PULSE_IMPORT_SCHEMA_KEY_LATE: "A JSON key that the first object lacks has no declared field."
        => "Declare it, or set `ignore_extra`.";
    PULSE_IMPORT_SCHEMA_DUPLICATE: "Two declared fields have one name."
        => "Remove one of them.";
    PULSE_IMPORT_SCHEMA_TYPE_UNKNOWN: "A declared field has a type that does not exist."
        => "Use a type from `details.suggestions`.";
    PULSE_IMPORT_DESCRIPTION_TOO_LONG: "A field description is over 1,000 bytes."
        => "Shorten the description.";
    PULSE_IMPORT_CATEGORICAL_OVERFLOW: "A column has more labels than its declared type holds."
        => "Declare a wider category.";
    PULSE_IMPORT_SET_OVERFLOW: "A column has more choices than its declared set holds."
        => "Declare a wider set, up to `set_u256`, or a category.";
    PULSE_IMPORT_VECTOR_INVALID: "A vector is wrongly declared, or a list does not fit it."
        => "Correct `vectors` or `vector_kinds`; `details.reason` names the fault.";
    PULSE_IMPORT_DST_AMBIGUOUS: "A local time occurs twice, because the clocks went back."
        => "Set `dst_policy` to `earlier` or `later`.";
    PULSE_IMPORT_DST_NONEXISTENT: "A local time never occurred, because the clocks went forward."
        => "Set `dst_policy` to `earlier` or `later`.";
    PULSE_IMPORT_DST_RESOLVED: "Local times at a clock change were placed by `dst_policy`."
        => "Nothing, if that policy is the one meant.";
    PULSE_IMPORT_ROWS_SKIPPED: "Rows that hold no data, such as titles and empty rows, were skipped."
        => "Set `header_row` if the header is elsewhere.";
    PULSE_IMPORT_ROWS_PADDED: "Some rows have fewer cells than the header; the rest are null."
        => "Check that the file is whole.";
    PULSE_IMPORT_ROW_SUSPECT: "A row looks like a total, or the header looks like data."
        => "Set `header_row`, `first_row` or `last_row`.";
    PULSE_IMPORT_COLUMN_RENAMED: "A blank or repeated column name was replaced."
        => "Name the column in the source.";
    PULSE_IMPORT_SHEET_CHOSEN: "The workbook has several sheets, and one was read."
        => "Set `sheet` to read another.";
    PULSE_IMPORT_FORMULA_UNCOMPUTED: "The workbook stores formulas without their results, which are null."
        => "Open and save it in a spreadsheet program.";
    PULSE_IMPORT_NULL_MARKER: "Text such as `NA` was read as null."
        => "Set `null_values` to choose what is null.";
    PULSE_IMPORT_NUMBER_NOTATION: "Numbers were read through thousands marks, decimal commas or accounting signs, or rounded."
        => "Set `decimal_mark`, or force the column's type, if the example is misread.";
    PULSE_IMPORT_KEPT_AS_TEXT: "A column that looks like numbers, dates or lists is text, so that no value is lost."
        => "Correct the cell named, list it in `null_values`, or force the column's type.";
    PULSE_IMPORT_SIMILAR_LABELS: "Labels differ only in case, spacing or a final period, and are kept apart."
        => "Correct the source if they mean the same.";
    PULSE_IMPORT_HIDDEN_CHARACTER: "A label holds a character that cannot be seen."
        => "Remove it in the source, or copy the label from an answer.";
    PULSE_IMPORT_SERIAL_DATES: "A column of numbers looks like a spreadsheet's count of days."
        => "Format the cells as dates, and save the source again.";
    PULSE_IMPORT_FRACTIONS_KEPT: "Fractions of a second are in a companion field."
        => "Sort by the field and then its companion for exact order.";
}
