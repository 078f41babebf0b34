"""One question, as each of the three engines is asked it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import duckdb
import polars as pl

import answers
from pulse import Json

TOP = 10


def categories(*fields: str) -> list[Json]:
    return [{"type": "GROUP_CATEGORY", "field": name} for name in fields]


def aggregate(operator: str, field: str, label: str = "", **params: object) -> Json:
    slot: Json = {"type": operator, "field": field, "label": label or field}
    return slot | {"params": params} if params else slot


def keep(operator: str, field: str, *values: object) -> Json:
    return {"type": operator, "field": field, "values": [str(value) for value in values]}


COUNT: Json = {"type": "AGG_COUNT", "label": "records"}


@dataclass(frozen=True)
class Query:
    """The three forms leave out order and limit, which are added here to all of them alike."""

    request: Json
    sql: str
    polars: Callable[[pl.LazyFrame], pl.LazyFrame]
    largest: str
    """The column whose largest values come first."""
    spellings: Mapping[str, Callable[[Any], str]] = field(default_factory=dict)
    """How Pulse writes a peer's key, where that is not `str`."""
    record_order: tuple[str, ...] = ()
    """Without groups: a column that rises with the record number, by which Pulse breaks ties."""

    @property
    def keys(self) -> list[str]:
        return [group["field"] for group in self.request.get("groups", [])]

    @property
    def order(self) -> list[str]:
        return [self.largest, *self.keys, *self.record_order]

    def for_pulse(self, limit: int | None = TOP) -> Json:
        request = self.request | {"sort": [{"field": self.largest, "desc": True}]}
        return request | {"limit": limit} if limit else request

    def for_duckdb(self, limit: int | None = TOP) -> str:
        order = ", ".join([f"{self.largest} DESC NULLS LAST", *self.order[1:]])
        return f"FROM ({self.sql}) ORDER BY {order}" + (f" LIMIT {limit}" if limit else "")

    def for_polars(self, frame: pl.DataFrame, top_k: bool = False) -> pl.LazyFrame:
        plan = self.polars(frame.lazy())
        descending = [column == self.largest for column in self.order]
        if top_k:
            plan = plan.top_k(TOP, by=self.order, reverse=[not flag for flag in descending])
        return plan.sort(self.order, descending=descending, nulls_last=True)

    def spelled(self, rows: list[Json]) -> list[Json]:
        """A peer's rows, with their keys as the strings that Pulse gives."""
        keys = {key: self.spellings.get(key, str) for key in self.keys}
        return [row | {key: spell(row[key]) for key, spell in keys.items()} for row in rows]

    def check(
        self, expected: pl.DataFrame, engine: str, rows: list[Json], ordered: bool = True
    ) -> None:
        actual = rows if engine == "Pulse" else self.spelled(rows)
        wanted = self.spelled(expected.to_dicts())
        if not ordered:
            actual, wanted = (
                sorted(side, key=lambda row: [str(row.get(key)) for key in self.keys])
                for side in (actual, wanted)
            )
        answers.check(engine, actual, wanted)


def fetch(connection: duckdb.DuckDBPyConnection, sql: str) -> list[Json]:
    rows = connection.execute(sql).fetchall()
    columns = [column[0] for column in connection.description]
    return [dict(zip(columns, row, strict=True)) for row in rows]
