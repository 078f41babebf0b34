//! Faults and notes of an import.

declare! {
    PULSE_IMPORT_DESCRIPTION_TOO_LONG: "A field description is over 1,000 bytes."
        => "Shorten the description.";
}
