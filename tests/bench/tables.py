"""Seeded tables, typed as a careful user of the peers would: enums and narrow integers."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl

Table = Callable[[int], pl.DataFrame]
"""Makes a table of so many rows. The function's name is the table's name in files and SQL."""


class Draw:
    """Random columns of one length."""

    def __init__(self, rows: int, seed: int) -> None:
        self.rows = rows
        self.random = np.random.default_rng(seed)

    def integers(self, low: int, high: int) -> pl.Series:
        return pl.Series(self.random.integers(low, high + 1, self.rows)).shrink_dtype()

    def floats(self, high: float, decimals: int) -> pl.Series:
        return pl.Series(self.random.uniform(0, high, self.rows).round(decimals))

    def instants(self) -> pl.Series:
        start, end = (int(datetime(year, 1, 1, tzinfo=UTC).timestamp()) for year in (2020, 2025))
        seconds = self.integers(start, end - 1).cast(pl.Int64)
        return (seconds * 1_000_000).cast(pl.Datetime("us", "UTC"))

    def zipf(self, count: int) -> pl.Series:
        """Numbers below `count`, of which the k-th commonest has a share proportional to 1/k."""
        shares = 1 / (1 + self.random.permutation(count))
        drawn = self.random.choice(count, self.rows, p=shares / shares.sum())
        return pl.Series(drawn).shrink_dtype()

    def labels(self, labels: Sequence[str], skewed: bool = False) -> pl.Series:
        codes = self.zipf(len(labels)) if skewed else self.integers(0, len(labels) - 1)
        # A sorted enum orders as Pulse orders labels, so ties break alike.
        return pl.Series(labels, dtype=pl.Enum(sorted(labels))).gather(codes.cast(pl.UInt32))

    def with_nulls(self, share: float, column: pl.Series) -> pl.Series:
        return column.set(pl.Series(self.random.random(self.rows) < share), None)


def numbered(prefix: str, count: int, digits: int = 0) -> list[str]:
    return [f"{prefix}{number:0{digits or len(str(count))}}" for number in range(1, count + 1)]


def h2o(rows: int) -> pl.DataFrame:
    """The group-by table of the H2O db-benchmark."""
    draw = Draw(rows, seed=1)
    return pl.DataFrame(
        {
            "id1": draw.labels(numbered("id", 100)),
            "id2": draw.labels(numbered("id", 100)),
            "id3": draw.labels(numbered("id", 100_000, digits=10)),
            "id4": draw.integers(1, 100),
            "id5": draw.integers(1, 100),
            "id6": draw.integers(1, 100_000),
            "v1": draw.integers(1, 5),
            "v2": draw.integers(1, 15),
            "v3": draw.floats(100, decimals=6),
        }
    )


def sales(rows: int) -> pl.DataFrame:
    """Skewed keys, with nulls in keys and values."""
    draw = Draw(rows, seed=2)
    return pl.DataFrame(
        {
            "channel": draw.labels(["app", "kiosk", "phone", "shop", "web"]),
            "region": draw.with_nulls(0.02, draw.labels(numbered("region", 100), skewed=True)),
            "store": draw.zipf(1_000),
            "product": draw.with_nulls(0.05, draw.labels(numbered("item", 10_000), skewed=True)),
            "customer": draw.with_nulls(0.1, draw.labels(numbered("user", 100_000), skewed=True)),
            "quantity": draw.with_nulls(0.05, draw.integers(1, 50)),
            "price": draw.with_nulls(0.1, draw.floats(1_000, decimals=2)),
            "discount": draw.with_nulls(0.8, draw.floats(0.5, decimals=4)),
        }
    )


def survey(rows: int, columns: int) -> pl.DataFrame:
    """A wide table: questions answered in turn with a label and with a rating."""
    draw = Draw(rows, seed=3)
    answers = ["agree", "disagree", "neutral"]
    return pl.DataFrame(
        {
            f"q{number}": draw.labels(answers) if number % 2 else draw.integers(1, 10)
            for number in range(1, columns + 1)
        }
    )


def write_csv(frame: pl.DataFrame, path: Path, null: str = "") -> None:
    sets = pl.selectors.list().cast(pl.List(pl.String)).list.join("|")
    frame.with_columns(sets).write_csv(path, null_value=null, datetime_format="%Y-%m-%dT%H:%M:%SZ")
