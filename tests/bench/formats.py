"""Foreign formats, with the Python libraries that write and read each one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import duckdb
import fastexcel
import polars as pl
import polars_readstat
import pyarrow
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet
import pyreadstat

Reader = Callable[[Path], object]


@dataclass(frozen=True)
class Format:
    pulse_name: str
    extension: str
    divisor: int
    """Its file holds `--rows` over this, for formats that are slow, bulky or capped."""
    write: Callable[[pl.DataFrame, Path], object]
    readers: Mapping[str, Reader]

    def rows(self, full_size: int) -> int:
        return max(full_size // self.divisor, 1)


def create_table_as(function: str, options: str = "") -> Reader:
    def read(path: Path) -> duckdb.DuckDBPyConnection:
        sql = f"CREATE TABLE loaded AS FROM {function}(?{options and ', '}{options})"
        return duckdb.connect().execute(sql, [str(path)])

    return read


def as_frame(loaded: object) -> pl.DataFrame:
    """What any of the readers returned."""
    if isinstance(loaded, duckdb.DuckDBPyConnection):
        loaded = loaded.table("loaded").pl()
    return pl.DataFrame(cast(Any, loaded))


def with_strings(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(pl.selectors.enum().cast(pl.String))


def delimited_readers(separator: str) -> dict[str, Reader]:
    options = pyarrow.csv.ParseOptions(delimiter=separator)
    return {
        "Polars": lambda path: pl.read_csv(path, separator=separator),
        "DuckDB": create_table_as("read_csv", f"delim = '{separator}'"),
        "pyarrow": lambda path: pyarrow.csv.read_csv(path, parse_options=options),
    }


CSV = Format("csv", "csv", 1, pl.DataFrame.write_csv, delimited_readers(","))
GZIP_CSV = Format(
    "csv", "csv.gz", 1, lambda frame, path: frame.write_csv(path, compression="gzip"), CSV.readers
)
OTHER_FORMATS = [
    Format(
        "tsv",
        "tsv",
        1,
        lambda frame, path: frame.write_csv(path, separator="\t"),
        delimited_readers("\t"),
    ),
    Format(
        "ndjson",
        "ndjson",
        5,
        pl.DataFrame.write_ndjson,
        {
            "Polars": pl.read_ndjson,
            "DuckDB": create_table_as("read_ndjson"),
            "pyarrow": pyarrow.json.read_json,
        },
    ),
    Format(
        "jsonarray",
        "json",
        5,
        pl.DataFrame.write_json,
        {"Polars": pl.read_json, "DuckDB": create_table_as("read_json")},
    ),
    Format(
        "parquet",
        "parquet",
        1,
        pl.DataFrame.write_parquet,
        {
            "Polars": pl.read_parquet,
            "DuckDB": create_table_as("read_parquet"),
            "pyarrow": pyarrow.parquet.read_table,
        },
    ),
    Format(
        "arrow",
        "arrow",
        1,
        pl.DataFrame.write_ipc,
        # Given a path, a reader may map the file and read none of it.
        {
            "Polars": lambda path: pl.read_ipc(path.read_bytes()),
            "pyarrow": lambda path: pyarrow.ipc.open_file(pyarrow.OSFile(str(path))).read_all(),
        },
    ),
    Format(
        "excel",
        "xlsx",
        50,
        pl.DataFrame.write_excel,
        {"fastexcel": lambda path: fastexcel.read_excel(path).load_sheet(0, eager=True)},
    ),
    Format(
        "spss",
        "sav",
        10,
        lambda frame, path: polars_readstat.write_readstat(with_strings(frame), path),
        {
            "polars-readstat": lambda path: polars_readstat.scan_readstat(path).collect(),
            "pyreadstat": lambda path: pyreadstat.read_sav(path, output_format="polars")[0],
        },
    ),
]
