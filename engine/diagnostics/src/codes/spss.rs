//! Faults and notes of reading and writing SPSS files.

declare! {
    PULSE_SPSS_FILE_EMPTY: "The SPSS file has no bytes."
        => "Copy the file again.";
    PULSE_SPSS_DICT_TRUNCATED: "The SPSS file ends inside its list of variables."
        => "Copy the file again, or save it again from SPSS.";
    PULSE_SPSS_DICT_INVALID: "The file is not an SPSS system file, or its list of variables is damaged."
        => "Save it again from SPSS as a .sav with no password.";
    PULSE_SPSS_DATA_TRUNCATED: "The SPSS file ends before its last case does."
        => "Copy the file again, or save it again from SPSS.";
    PULSE_SPSS_DATA_UNDECLARED: "The SPSS file holds more data than the cases its header declares."
        => "Save it again from the program that wrote it.";
    PULSE_SPSS_COMPRESSION_INVALID: "The SPSS file names an unknown kind of compression."
        => "Save it again from SPSS.";
    PULSE_SPSS_ZSAV_INVALID: "The compressed part of a .zsav file is cut short or wrongly described."
        => "Copy the file again, or save it again from SPSS.";
    PULSE_SPSS_ZSAV_BLOCK_CORRUPT: "A compressed block of a .zsav file is damaged."
        => "Copy the file again, or save it again from SPSS.";
    PULSE_SPSS_ENDIANNESS_MISMATCH: "The SPSS file's header shows neither byte order."
        => "Copy the file again, or save it again from SPSS.";
    PULSE_SPSS_VERY_LONG_STRING_INVALID: "The parts of a string wider than 255 bytes do not match its width."
        => "Save the file again from SPSS.";
    PULSE_SPSS_CHARSET_INVALID: "Text in the SPSS file is not in the character set it was read with."
        => "Set `charset` to the file's real encoding, such as `windows-1252`.";
    PULSE_SPSS_CHARSET_UNSUPPORTED: "The character set is unknown, or cannot be used in an SPSS file."
        => "Set `charset` to one such as `UTF-8` or `windows-1252`.";
    PULSE_SPSS_CHARSET_MISMATCH: "The SPSS file declares two different character sets."
        => "Set `charset` if the text looks wrong.";
    PULSE_SPSS_CHARSET_UNENCODABLE: "Some text cannot be spelled in the character set being written."
        => "Set `charset` to `UTF-8`.";
    PULSE_SPSS_TEXT_CUT: "Some text in the SPSS file was cut off to fit its space."
        => "Shorten the label, or widen the variable in SPSS.";
    PULSE_SPSS_CATEGORICAL_OVERFLOW: "A string variable has more distinct text than a field can hold."
        => "Split the file, or leave the variable out.";
    PULSE_SPSS_MISSING_MODE_INVALID: "The mode for user-missing codes is unknown."
        => "Use `auto` or `null`.";
    PULSE_SPSS_DERIVED_NAME_COLLISION: "A field's name was taken, so it was given a number."
        => "Use the numbered name, or rename the variable in SPSS.";
    PULSE_SPSS_VALUE_LABELS_DROPPED: "Some value labels belong to no variable."
        => "Save the file again from SPSS.";
    PULSE_SPSS_LABELS_PARTIAL: "A variable with labels on only some of its values was read as a number."
        => "Group by it to count each value, or label the other values in SPSS.";
    PULSE_SPSS_DATE_WIDENED: "A date variable holds times of day, so it was read as a datetime."
        => "Group it by day where only the date matters.";
    PULSE_SPSS_TEMPORAL_PRECISION: "A date or time variable has values beyond any calendar, so it was read as seconds."
        => "Declare those values missing in SPSS.";
    PULSE_SPSS_TYPE_NOT_RESTORED: "An exported variable no longer fits the type it was exported from."
        => "Use the wider type it was read as, or correct the values.";
    PULSE_SPSS_MR_SET_NOT_DERIVED: "A multiple-response set could not be made a set field."
        => "Use its member variables.";
    PULSE_SPSS_SIDECAR_ABSENT: "There is no SPSS sidecar, so labels are written as strings and not as codes."
        => "Keep `<cohort>.spss.json` beside a cohort imported from SPSS.";
    PULSE_SPSS_SIDECAR_IGNORED: "The SPSS sidecar was not used, as asked."
        => "Leave out `ignore_sidecar` to write the original codes.";
    PULSE_SPSS_SIDECAR_STALE: "The cohort has changed since its SPSS sidecar was written."
        => "Import the .sav again, or set `ignore_sidecar`.";
    PULSE_SPSS_SIDECAR_INVALID: "The SPSS sidecar is damaged, or of another kind or version."
        => "Import the .sav again, or set `ignore_sidecar`.";
    PULSE_SPSS_COLUMN_UNMAPPED: "The SPSS sidecar has no code for one of a field's labels."
        => "Set `ignore_sidecar` to write the labels as strings.";
    PULSE_SPSS_EXPORT_UNSUPPORTED: "An SPSS file cannot be written with that option."
        => "Leave out `tz`; datetimes are written in UTC.";
    PULSE_SPSS_NAME_INVALID: "A field's name is not a legal SPSS name."
        => "Set `sanitize_names`.";
    PULSE_SPSS_NAME_COLLISION: "Two variables would have names that SPSS takes for the same."
        => "Set `sanitize_names`.";
    PULSE_SPSS_NAME_SANITIZED: "Some fields were renamed to be legal in SPSS."
        => "Use the new names, which the details list.";
    PULSE_SPSS_INTEGER_INEXACT: "A number has more digits than SPSS keeps, and was rounded."
        => "Export to Parquet, Arrow or text to keep every digit.";
}
