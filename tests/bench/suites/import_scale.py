"""CSV imports at the extremes: ten times the rows, all-distinct strings, thousands of columns."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import polars as pl

import answers
import report
from bench import Bench
from pulse import Json
from repetition import repeat_body
from tables import h2o, survey, write_csv
from timing import timed

WIDE_COLUMNS = 5_000


def repeated(copies: int, bench: Bench, target: Path) -> Json:
    source = bench.csv(h2o)
    with source.open("rb") as reader:
        repeat_body(source, len(reader.readline()), copies, target)
    return {"record_count": copies * bench.rows}


def distinct_strings(bench: Bench, target: Path) -> Json:
    numbers = pl.int_range(bench.rows).shuffle(seed=5)
    write_csv(pl.select(name=pl.format("customer-{}", numbers), number=numbers), target)
    return {"record_count": bench.rows, "first_field_labels": bench.rows}


def wide(bench: Bench, target: Path) -> Json:
    frame = survey(max(bench.rows // 1_000, 1), WIDE_COLUMNS)
    write_csv(frame, target)
    return {"record_count": frame.height, "field_count": WIDE_COLUMNS}


def run(bench: Bench) -> None:
    def measure(write: Callable[[Bench, Path], Json]) -> list[str]:
        with bench.scratch() as folder:
            source, cohort = folder / "source.csv", folder / "imported.pulse"
            expected = write(bench, source)
            command = ("import", "csv", "-i", source, "-o", cohort)
            milliseconds, (_, peak) = timed(bench.pulse.run_with_peak_bytes, *command)
            facts = bench.pulse.inspect(cohort)
            facts["first_field_labels"] = facts["fields"][0]["dictionary"]["total_entries"]
            answers.check("Pulse", [{key: facts[key] for key in expected}], [expected])
            size = report.megabytes(source.stat().st_size)
        return [f"{facts['record_count']:,}", size, f"{milliseconds:,.0f}", report.megabytes(peak)]

    cases: dict[str, Callable[[Bench, Path], Json]] = {
        "1x the H2O table": partial(repeated, 1),
        "10x the H2O table": partial(repeated, 10),
        "distinct strings": distinct_strings,
        f"{WIDE_COLUMNS:,} columns": wide,
    }
    columns = ["Rows", "CSV size", "One run, ms", "Peak resident"]
    report.table("import-scale", columns, bench.measure(cases, measure))
