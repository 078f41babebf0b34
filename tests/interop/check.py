"""Checks that Pulse and pyarrow, openpyxl and pyreadstat read each other's files.

Usage: check.py PULSE_BINARY
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

import openpyxl
import pandas as pd
import pyarrow as pa
import pyreadstat
from pyarrow import csv, feather, ipc, parquet
from pyarrow import json as arrow_json

Columns = dict[str, list[Any]]

DAYS = [date(2025, 7, 4), date(1969, 12, 31), None]
CLOCKS = [
    datetime.fromisoformat("2025-07-04T09:30:00"),
    datetime.fromisoformat("1969-12-31T23:59:59"),
    None,
]
INSTANTS = [clock and clock.replace(tzinfo=UTC) for clock in CLOCKS]

# One table, as Python values and as Pulse shows it.
TABLE: Columns = {
    "id": [1, 70_000, 2**40],
    "price": [1.5, -0.1, None],
    "paid": [True, False, None],
    "day": DAYS,
    "moment": INSTANTS,
    "code": ["007", 'Zoë, "Z"', "=1+1"],
}
SHOWN: Columns = TABLE | {
    "day": ["2025-07-04", "1969-12-31", None],
    "moment": ["2025-07-04T09:30:00Z", "1969-12-31T23:59:59Z", None],
}
TAGS: Columns = {"tags": [["tv", "web"], [], None]}
MONEY: Columns = {"net": [Decimal("12.50"), Decimal("-0.01"), None]}

SURVEY: Columns = {
    "satisfaction_overall": [1.0, 9.0, 3.0],
    "income": [52_000.5, -1.0, None],
    "town": ["TRD", "Tromsø sentrum", "none"],
    "essay": ["é" * 400 + "!", "short", "x" * 255],
    "day": DAYS,
    "moment": CLOCKS,
}
VALUE_LABELS: dict[str, Any] = {
    "satisfaction_overall": {1.0: "Low", 2.0: "High", 9.0: "Refused"},
    "town": {"TRD": "Trondheim"},
}
MISSING_RANGES: dict[str, Any] = {
    "satisfaction_overall": [{"lo": 9.0, "hi": 9.0}],
    "income": [{"lo": -9.0, "hi": -1.0}],
    "town": [{"lo": "none", "hi": "none"}],
}


def expect(found: object, expected: object) -> None:
    if found != expected:
        raise AssertionError(f"found {found!r}, expected {expected!r}")


def by_column(rows: list[dict[str, Any]]) -> Columns:
    """A row has no key for a null, so the names come from every row."""
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}


@dataclass
class Pulse:
    """The binary under test, at work in an empty directory."""

    binary: Path
    directory: Path

    def run(self, *arguments: str | Path) -> Any:
        command = [self.binary, *arguments, "--json"]
        done = subprocess.run(
            command, cwd=self.directory, capture_output=True, text=True, check=False
        )
        if done.returncode != 0:
            raise AssertionError(done.stdout + done.stderr)
        return json.loads(done.stdout)["data"]

    def load(self, table_format: str, source: Path) -> None:
        self.run("import", table_format, "-i", source, "-o", "cohort.pulse")

    def records(self, table_format: str, source: Path) -> Columns:
        self.load(table_format, source)
        return by_column(self.run("api", "sample", "-i", "cohort.pulse", "-n", "10"))

    def export(self, table_format: str, name: str, *flags: str) -> Path:
        self.run("export", table_format, "-i", "cohort.pulse", "-o", name, *flags)
        return self.directory / name

    def load_columns(self, columns: Columns) -> None:
        source = self.directory / "source.parquet"
        parquet.write_table(pa.table(columns), source)
        self.load("parquet", source)


def write_stream(table: Any, path: Path) -> None:
    with ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table, max_chunksize=2)


def write_survey(path: Path, **options: Any) -> None:
    pyreadstat.write_sav(
        pd.DataFrame(SURVEY),
        str(path),
        column_labels={"income": "Yearly income in €"},
        variable_value_labels=VALUE_LABELS,
        missing_ranges=MISSING_RANGES,
        **options,
    )


def read_sav(path: Path, *, user_missing: bool) -> tuple[Columns, Any]:
    frame, metadata = pyreadstat.read_sav(str(path), user_missing=user_missing)
    columns = {name: [None if pd.isna(value) else value for value in frame[name]] for name in frame}
    return columns, metadata


def imports_from_pyarrow(
    pulse: Pulse, table_format: str, write: Callable[[Any, Path], None]
) -> None:
    lists = {} if table_format == "csv" else TAGS
    source = pulse.directory / f"source.{table_format}"
    write(pa.table(TABLE | lists), source)
    expect(pulse.records(table_format, source), SHOWN | lists)


def imports_from_openpyxl(pulse: Pulse) -> None:
    workbook = openpyxl.Workbook()
    sheet = workbook.active
    sheet.append(list(TABLE))
    for row in zip(*(TABLE | {"moment": CLOCKS}).values(), strict=True):
        sheet.append(row)
    sheet["F4"].data_type = "s"
    sheet["B2"].number_format = "0%"
    source = pulse.directory / "source.xlsx"
    workbook.save(source)
    expect(pulse.records("excel", source), SHOWN)


def imports_from_pyreadstat(pulse: Pulse, **options: bool) -> None:
    source = pulse.directory / "source.sav"
    write_survey(source, **options)
    expected: Columns = {
        "satisfaction_overall": ["Low", None, "3"],
        "satisfaction_overall_missing": [None, "Refused", None],
        "income": [52_000.5, None, None],
        "income_missing": [None, "-1", "sysmis"],
        "town": ["Trondheim", "Tromsø sentrum", None],
        "town_missing": [None, None, "none"],
        "essay": SURVEY["essay"],
        "day": SHOWN["day"],
        "moment": SHOWN["moment"],
    }
    expect(pulse.records("spss", source), expected)


def pyarrow_reads_typed(pulse: Pulse, table_format: str, read: Callable[[Path], Any]) -> None:
    columns = TABLE | TAGS | MONEY
    pulse.load_columns(columns)
    table = read(pulse.export(table_format, f"out.{table_format}"))
    table.validate(full=True)
    expect(table.to_pydict(), columns)


def pyarrow_reads_csv(pulse: Pulse, name: str) -> None:
    pulse.load_columns(TABLE)
    guarded: Columns = {"code": [*TABLE["code"][:2], "'=1+1"]}
    expect(csv.read_csv(pulse.export("csv", name)).to_pydict(), TABLE | guarded)


def pyarrow_reads_ndjson(pulse: Pulse) -> None:
    pulse.load_columns(TABLE | TAGS)
    as_text = pa.schema({"day": pa.string(), "moment": pa.string()})
    options = arrow_json.ParseOptions(explicit_schema=as_text)
    path = pulse.export("ndjson", "out.ndjson")
    expect(arrow_json.read_json(path, parse_options=options).to_pydict(), SHOWN | TAGS)


def openpyxl_reads(pulse: Pulse) -> None:
    pulse.load_columns(TABLE | TAGS | MONEY)
    sheet = openpyxl.load_workbook(pulse.export("excel", "out.xlsx")).active
    columns = {name: values for name, *values in sheet.iter_cols(values_only=True)}
    in_cells: Columns = {
        "day": [day and datetime.fromisoformat(day) for day in SHOWN["day"]],
        "moment": CLOCKS,
        "tags": ["tv|web", "|", None],
        "net": [12.5, -0.01, None],
    }
    expect(columns, TABLE | in_cells)
    expect(sheet["F4"].data_type, "s")


def pyreadstat_reads_a_table(pulse: Pulse, *flags: str) -> None:
    texts: Columns = {"remark": ["é" * 400 + "!", "short", None]}
    pulse.load_columns(TABLE | TAGS | texts)
    path = pulse.export("spss", "out.sav", *flags)
    columns, metadata = read_sav(path, user_missing=False)
    in_variables: Columns = {
        "moment": CLOCKS,
        "tags_1": [1, 0, None],
        "tags_2": [1, 0, None],
    }
    expect(columns, TABLE | texts | in_variables)
    expect(metadata.column_names_to_labels["tags_2"], "web")
    expect(metadata.mr_sets["tags"]["variable_list"], ["tags_1", "tags_2"])


def pyreadstat_reads_its_survey_again(pulse: Pulse) -> None:
    source = pulse.directory / "source.sav"
    write_survey(source)
    pulse.load("spss", source)
    columns, metadata = read_sav(pulse.export("spss", "out.sav"), user_missing=True)
    expect(columns, SURVEY)
    expect(metadata.variable_value_labels, VALUE_LABELS)
    expect(metadata.missing_ranges, MISSING_RANGES)
    expect(metadata.column_names_to_labels["income"], "Yearly income in €")


CHECKS: dict[str, Callable[[Pulse], None]] = {
    "import Parquet": lambda pulse: imports_from_pyarrow(pulse, "parquet", parquet.write_table),
    "import Parquet with zstd and INT96": lambda pulse: imports_from_pyarrow(
        pulse,
        "parquet",
        partial(
            parquet.write_table,
            compression="zstd",
            use_deprecated_int96_timestamps=True,
        ),
    ),
    "import Feather": lambda pulse: imports_from_pyarrow(pulse, "arrow", feather.write_feather),
    "import an Arrow stream": lambda pulse: imports_from_pyarrow(pulse, "arrow", write_stream),
    "import CSV": lambda pulse: imports_from_pyarrow(pulse, "csv", csv.write_csv),
    "import a workbook": imports_from_openpyxl,
    "import SPSS": imports_from_pyreadstat,
    "import SPSS with bytecode": partial(imports_from_pyreadstat, row_compress=True),
    "import SPSS with zlib": partial(imports_from_pyreadstat, compress=True),
    "export Parquet": lambda pulse: pyarrow_reads_typed(pulse, "parquet", parquet.read_table),
    "export Arrow": lambda pulse: pyarrow_reads_typed(pulse, "arrow", feather.read_table),
    "export CSV": partial(pyarrow_reads_csv, name="out.csv"),
    "export CSV with gzip": partial(pyarrow_reads_csv, name="out.csv.gz"),
    "export CSV with zstd": partial(pyarrow_reads_csv, name="out.csv.zst"),
    "export NDJSON": pyarrow_reads_ndjson,
    "export a workbook": openpyxl_reads,
    "export SPSS": pyreadstat_reads_a_table,
    "export SPSS uncompressed": lambda pulse: pyreadstat_reads_a_table(pulse, "--uncompressed"),
    "export SPSS from its sidecar": pyreadstat_reads_its_survey_again,
}


def main() -> int:
    if len(sys.argv) != 2:
        print(__doc__, file=sys.stderr)
        return 2
    binary = Path(sys.argv[1]).resolve()
    failed = 0
    for name, check in CHECKS.items():
        with tempfile.TemporaryDirectory() as directory:
            try:
                check(Pulse(binary, Path(directory)))
            # Each library refuses a file with exceptions of its own.
            except Exception as fault:  # noqa: BLE001
                failed += 1
                print(f"FAILED {name}: {type(fault).__name__}: {fault}")
    print(f"{len(CHECKS) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
