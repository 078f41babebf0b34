"""The first request to a new server, beside a new DuckDB connection reading Parquet.

Neither side's start is timed, and the warm-up run leaves both files in the page cache.
"""

from functools import cache, partial
from pathlib import Path

import duckdb

import report
from bench import Bench
from query import TOP, Query, fetch
from suites.groupby import H2O_QUERIES
from tables import h2o
from timing import Contender, Timed, Times, race, timed
from warm import load_duckdb

REPEATS = 5


def run(bench: Bench) -> None:
    frame = cache(partial(h2o, bench.rows))

    def write_parquet(path: Path) -> None:
        # DuckDB's own writer lays the file out as its reader likes it.
        with load_duckdb("h2o", frame()) as connection:
            connection.table("h2o").write_parquet(str(path))

    def measure(query: Query) -> Times:
        request = bench.pulse.on(bench.cohort(bench.csv(h2o)), query.for_pulse())
        parquet = str(bench.file("h2o-duckdb.parquet", write_parquet)).replace("'", "''")
        sql = f"WITH h2o AS NOT MATERIALIZED (FROM '{parquet}') {query.for_duckdb()}"
        check = partial(query.check, query.for_polars(frame()).head(TOP).collect())

        def ask_pulse() -> Timed:
            with bench.pulse.serve() as server:
                return timed(server.rows, request)

        def ask_duckdb() -> Timed:
            with duckdb.connect() as connection:
                return timed(fetch, connection, sql)

        contenders = [Contender("Pulse", ask_pulse), Contender("DuckDB", ask_duckdb)]
        return race(contenders, check, bench.repeats or REPEATS)

    report.comparison("cold: first request", bench.measure(H2O_QUERIES, measure))
