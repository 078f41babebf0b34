"""Racing queries on a table that Pulse, DuckDB and Polars have each loaded."""

from collections.abc import Mapping
from contextlib import ExitStack
from functools import cache, partial
from typing import Literal, get_args

import duckdb
import polars as pl

from bench import Bench
from pulse import Json
from query import TOP, Query, fetch
from tables import Table
from timing import Contender, Times, race, timed

REPEATS = 7
LARGEST_WHOLE_ANSWER = 200_000
PolarsEngine = Literal["in-memory", "streaming"]


def load_duckdb(name: str, frame: pl.DataFrame) -> duckdb.DuckDBPyConnection:
    """An in-memory copy of the frame, in which its enums are ENUMs."""
    connection = duckdb.connect()
    columns = []
    for column, kind in frame.schema.items():
        element, suffix = (kind.inner, "[]") if isinstance(kind, pl.List) else (kind, "")
        if isinstance(element, pl.Enum):
            labels = ", ".join(f"'{label}'" for label in element.categories)
            connection.execute(f"CREATE TYPE {column}_label AS ENUM ({labels})")
            columns.append(f"{column}::{column}_label{suffix} AS {column}")
        else:
            columns.append(column)
    connection.register("source", frame.to_arrow())
    connection.execute(f"CREATE TABLE {name} AS SELECT {', '.join(columns)} FROM source")
    connection.unregister("source")
    return connection


class Engines:
    def __init__(self, bench: Bench, table: Table, resources: ExitStack) -> None:
        self.on_cohort = partial(bench.pulse.on, bench.cohort(bench.csv(table)))
        self.server = resources.enter_context(bench.pulse.serve())
        self.frame = table(bench.rows)
        self.connection = resources.enter_context(load_duckdb(table.__name__, self.frame))
        self.repeats = bench.repeats or REPEATS

    def check_whole_answer(self, query: Query, expected: pl.DataFrame) -> None:
        # Among so many rows, rounding may swap two whose figures nearly tie.
        check = partial(query.check, expected, ordered=False)
        check("DuckDB", fetch(self.connection, query.for_duckdb(limit=None)))
        check("Pulse", self.server.rows(self.on_cohort(query.for_pulse(limit=None))))

    def ask_polars(self, query: Query, engine: PolarsEngine, top_k: bool) -> list[Json]:
        plan = query.for_polars(self.frame, top_k)
        return (plan if top_k else plan.head(TOP)).collect(engine=engine).to_dicts()

    def race(self, query: Query) -> Times:
        expected = query.for_polars(self.frame).head(LARGEST_WHOLE_ANSWER + 1).collect()
        if expected.height <= LARGEST_WHOLE_ANSWER:
            self.check_whole_answer(query, expected)
        contenders = [
            Contender("Pulse", partial(timed, self.server.rows, self.on_cohort(query.for_pulse()))),
            Contender("DuckDB", partial(timed, fetch, self.connection, query.for_duckdb())),
            *(
                Contender("Polars", partial(timed, self.ask_polars, query, engine, top_k))
                for engine in get_args(PolarsEngine)
                for top_k in (False, True)
            ),
        ]
        return race(contenders, partial(query.check, expected.head(TOP)), self.repeats)


def race_queries(bench: Bench, table: Table, queries: Mapping[str, Query]) -> dict[str, Times]:
    with ExitStack() as resources:
        # Loading waits for the first query, as `--only` may select none.
        engines = cache(lambda: Engines(bench, table, resources))
        return bench.measure(queries, lambda query: engines().race(query))
