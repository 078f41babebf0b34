"""Whole `pulse import` and `pulse export` processes, beside Python readers and writers."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

import answers
import report
from bench import Bench
from formats import CSV, GZIP_CSV, OTHER_FORMATS, Format, as_frame, create_table_as, with_strings
from pulse import Json
from query import COUNT, aggregate
from tables import Draw, Table, h2o, numbered, write_csv
from timing import Contender, Timed, Times, race, timed

REPEATS = 3
SUMMED = "v3"


def mixed(rows: int) -> pl.DataFrame:
    """Cells that need quotes, missing values, dates and datetimes."""
    draw = Draw(rows, seed=4)
    return pl.DataFrame(
        {
            "number": pl.int_range(rows, eager=True),
            "name": draw.labels(numbered("Smith, Jo ", 10_000)),
            "note": draw.with_nulls(0.3, draw.labels(numbered('a 12" pipe, lot ', 500))),
            "day": draw.with_nulls(0.05, draw.instants().dt.date()),
            "instant": draw.instants(),
            "paid": draw.integers(0, 1).cast(pl.Boolean),
            "change": draw.with_nulls(0.1, draw.integers(-500, 500)),
            SUMMED: draw.with_nulls(0.1, draw.floats(1_000, decimals=2)),
        }
    )


def totals(frame: pl.DataFrame) -> list[Json]:
    return frame.select(pl.sum(SUMMED), records=pl.len()).to_dicts()


def source_file(bench: Bench, table: Table, form: Format) -> tuple[Path, list[Json]]:
    """The table in that format, and the totals that a reader of it must arrive at."""
    frame = table(form.rows(bench.rows))
    name = f"{table.__name__}-{frame.height}.{form.extension}"
    return bench.file(name, lambda path: form.write(with_strings(frame), path)), totals(frame)


def timed_write(target: Path, write: Callable[..., object], *arguments: object) -> Timed:
    """Dropping the last run's file is not part of the work."""
    target.unlink(missing_ok=True)
    return timed(write, *arguments, target)


def race_import(bench: Bench, case: tuple[Table, Format]) -> Times:
    table, form = case
    source, expected = source_file(bench, table, form)
    with bench.scratch() as folder:
        cohort = folder / "imported.pulse"

        def check(engine: str, loaded: object) -> None:
            if engine == "Pulse":
                request = {"aggregations": [COUNT, aggregate("AGG_SUM", SUMMED)]}
                with bench.pulse.serve() as server:
                    actual = server.rows(bench.pulse.on(cohort, request))
            else:
                actual = totals(as_frame(loaded))
            answers.check(engine, actual, expected)

        pulse = partial(timed_write, cohort, bench.pulse.import_, form.pulse_name, source)
        peers = [
            Contender(name, partial(timed, read, source)) for name, read in form.readers.items()
        ]
        return race([Contender("Pulse", pulse), *peers], check, bench.repeats or REPEATS)


def race_export(bench: Bench, form: Format) -> Times:
    frame = h2o(form.rows(bench.rows))
    cohort = bench.cohort(bench.csv(h2o, frame.height))
    with bench.scratch() as folder:
        target = folder / f"exported.{form.extension}"

        def check(engine: str, _: object) -> None:
            read = next(iter(form.readers.values()))
            answers.check(engine, totals(as_frame(read(target))), totals(frame))

        pulse = partial(timed_write, target, bench.pulse.export, form.pulse_name, cohort)
        # Some of Polars' writers are faster from enums, and some from strings.
        peers = [
            Contender("Polars", partial(timed_write, target, form.write, variant))
            for variant in (frame, with_strings(frame))
        ]
        return race([Contender("Pulse", pulse), *peers], check, bench.repeats or REPEATS)


def run(bench: Bench) -> None:
    def name(action: str, form: Format) -> str:
        return f"{action} {form.extension}, {form.rows(bench.rows):,} rows"

    plain = replace(CSV, write=write_csv, readers={"DuckDB": create_table_as("read_csv")})
    awkward = replace(
        CSV,
        divisor=2,
        write=partial(write_csv, null="NA"),
        readers={"DuckDB": create_table_as("read_csv", "nullstr = 'NA'")},
    )
    csv: dict[str, tuple[Table, Format]] = {
        name("import", plain): (h2o, plain),
        name("import mixed", awkward): (mixed, awkward),
    }
    others = {name("import", form): (h2o, form) for form in [GZIP_CSV, *OTHER_FORMATS]}
    exports = {name("export", form): form for form in [CSV, *OTHER_FORMATS]}
    measure = partial(race_import, bench)
    report.comparison("imports: CSV beside CREATE TABLE AS", bench.measure(csv, measure))
    report.comparison("imports: other formats", bench.measure(others, measure))
    report.comparison("imports: exports", bench.measure(exports, partial(race_export, bench)))
