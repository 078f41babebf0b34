//! Faults of `.pulse` files and shard archives.

declare! {
    ENCODING_INVALID: "The file is not a cohort, or it is cut short or damaged."
        => "Copy the file again, or import it again from its source.";
    PULSE_COHORT_COMPRESSED: "The file is a zstd transfer file, which cannot be queried."
        => "Unpack it with `zstd -d`.";
    PULSE_ARCHIVE_MAGIC_INVALID: "A shard was named in a file that is not a shard archive."
        => "Leave out the `#` and what follows it.";
    PULSE_ARCHIVE_CORRUPT: "The archive's directory is unreadable, or a shard fails its checksum."
        => "Copy the archive again, or build it again from its shards.";
    PULSE_SHARD_MISSING: "The archive has no entry of that name."
        => "Inspect the archive to list its shards.";
    PULSE_SHARD_RESERVED_NAME: "`_schema.pulse` is an archive's schema, not a shard."
        => "Name a shard, or the archive alone.";
    PULSE_SHARD_HEADER_INVALID: "A shard's own schema is damaged or disagrees with the archive's."
        => "Build the archive again from its shards.";
    PULSE_SHARD_APPEND_INCOMPLETE: "A journal shows that an append to the archive did not finish."
        => "Repair the archive with the program that was appending, or restore it.";
    PULSE_TIMEZONE_UNKNOWN: "The name is not a time zone."
        => "Use `UTC` or an IANA name such as `Europe/Oslo`.";
}
