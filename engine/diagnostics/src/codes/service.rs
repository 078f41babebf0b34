//! Faults of the host: arguments, files and limits.

declare! {
    CLI_INPUT: "A flag or argument of the command is wrong."
        => "See the command's `--help`.";
    DATA_FILE: "A file could not be read or written."
        => "Check the path, its permissions and the free disk space.";
    SERVICE_RESOURCE: "There is no such file."
        => "Check the name; paths are relative to the data directory.";
    SERVICE_INTERNAL: "Pulse itself failed."
        => "Report it with the request that caused it.";
    PULSE_IO_FORMAT_UNSUPPORTED: "There is no table format of that name."
        => "Use csv, tsv, ndjson, jsonarray, parquet, arrow, excel or spss.";
    PULSE_PATH_FORBIDDEN: "The path leads outside the data directory."
        => "Move the file under the data directory, and name it by a relative path.";
    PULSE_LIMIT_EXCEEDED: "The request passes a resource limit."
        => "Ask for less, or raise the limit with `--limit NAME=VALUE`.";
    PULSE_CANCELLED: "The caller cancelled the work."
        => "Send the request again if it is still wanted.";
}
