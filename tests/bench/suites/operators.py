"""Warm queries with dates, formulas, weights, distinct counts, sets, windows and a sparse key."""

from functools import partial

import polars as pl
from polars import col

import answers
import report
from bench import Bench
from query import COUNT, Query, aggregate, categories, keep
from tables import Draw, numbered, survey, write_csv
from timing import timed
from warm import race_queries

TAGS = ["bulk", "express", "fragile", "gift", "insured", "rebate", "return", "signed"]
ZONE = "America/New_York"
WIDE_COLUMNS = 2_000
PREDICTIONS = 50


def orders(rows: int) -> pl.DataFrame:
    draw = Draw(rows, seed=6)
    masks = range(1, 2 ** len(TAGS))
    tag_sets = [[tag for bit, tag in enumerate(TAGS) if mask >> bit & 1] for mask in masks]
    return pl.DataFrame(
        {
            "number": pl.int_range(rows, dtype=pl.Int32, eager=True),
            "basket": draw.integers(1, 10 * rows),
            "region": draw.labels(numbered("region", 100)),
            "product": draw.labels(numbered("item", 1_000), skewed=True),
            "customer": draw.labels(numbered("user", 100_000)),
            "shipped": draw.instants().dt.date(),
            "placed": draw.instants(),
            "tags": pl.Series(tag_sets, dtype=pl.List(pl.Enum(TAGS))).gather(
                draw.integers(0, len(tag_sets) - 1)
            ),
            "quantity": draw.integers(1, 50),
            "price": draw.floats(1_000, decimals=2),
            "discount": draw.with_nulls(0.8, draw.floats(0.5, decimals=4)),
            "weight": draw.floats(3, decimals=4),
            "copies": draw.integers(1, 5),
        }
    )


def distinct_by_region(field: str) -> Query:
    return Query(
        {
            "groups": categories("region"),
            "aggregations": [aggregate("AGG_DISTINCT_COUNT", field, "different")],
        },
        f"SELECT region, count(DISTINCT {field}) AS different FROM orders GROUP BY region",
        lambda table: table.group_by("region").agg(different=pl.n_unique(field)),
        largest="different",
    )


QUERIES = {
    "dates: sum by month": Query(
        {
            "groups": [
                {"type": "GROUP_DATE", "field": "shipped", "params": {"component": "month"}}
            ],
            "aggregations": [aggregate("AGG_SUM", "price")],
        },
        """SELECT date_trunc('month', shipped) AS shipped, sum(price) AS price
        FROM orders GROUP BY 1""",
        lambda table: table.group_by(col("shipped").dt.truncate("1mo")).agg(pl.sum("price")),
        largest="price",
        spellings={"shipped": lambda month: f"{month:%Y-%m}"},
    ),
    "dates: count by local hour": Query(
        {
            "groups": [
                {
                    "type": "GROUP_DATE",
                    "field": "placed",
                    "params": {"component": "hour_of_day"},
                    "tz": ZONE,
                }
            ],
            "aggregations": [COUNT],
        },
        f"""SELECT hour(placed AT TIME ZONE '{ZONE}') AS placed, count(*) AS records
        FROM orders GROUP BY 1""",
        lambda table: table.group_by(col("placed").dt.convert_time_zone(ZONE).dt.hour()).agg(
            records=pl.len()
        ),
        largest="records",
        spellings={"placed": lambda hour: f"{hour:02}"},
    ),
    "formulas: net revenue by region": Query(
        {
            "attributes": [
                {
                    "type": "ATTR_FORMULA",
                    "label": "net",
                    "expression": "price * quantity * (1 - (discount ?? 0))",
                }
            ],
            "groups": categories("region"),
            "aggregations": [aggregate("AGG_SUM", "net")],
        },
        """SELECT region, sum(price * quantity * (1 - coalesce(discount, 0))) AS net
        FROM orders GROUP BY region""",
        lambda table: (
            table.with_columns(
                net=col("price") * col("quantity") * (1 - col("discount").fill_null(0))
            )
            .group_by("region")
            .agg(pl.sum("net"))
        ),
        largest="net",
    ),
    "formulas: filter, mean by product": Query(
        {
            "filterers": [
                {
                    "type": "FILTER_EXPRESSION",
                    "expression": 'price * quantity > 5000 && region != "region001"',
                }
            ],
            "groups": categories("product"),
            "aggregations": [COUNT, aggregate("AGG_AVERAGE", "price")],
        },
        """SELECT product, count(*) AS records, avg(price) AS price FROM orders
        WHERE price * quantity > 5000 AND region <> 'region001'::region_label GROUP BY product""",
        lambda table: (
            table.filter(col("price") * col("quantity") > 5000, col("region") != "region001")
            .group_by("product")
            .agg(pl.mean("price"), records=pl.len())
        ),
        largest="records",
    ),
    "weights: probability, mean by region": Query(
        {
            "weight": {"field": "weight", "kind": "probability"},
            "groups": categories("region"),
            "aggregations": [aggregate("AGG_AVERAGE", "price")],
        },
        "SELECT region, sum(price * weight) / sum(weight) AS price FROM orders GROUP BY region",
        lambda table: table.group_by("region").agg(
            (col("price") * col("weight")).sum() / pl.sum("weight")
        ),
        largest="price",
    ),
    "weights: frequency, count, sum by customer": Query(
        {
            "weight": {"field": "copies", "kind": "frequency"},
            "groups": categories("customer"),
            "aggregations": [COUNT, aggregate("AGG_SUM", "price")],
        },
        """SELECT customer, sum(copies) AS records, sum(price * copies) AS price
        FROM orders GROUP BY customer""",
        lambda table: table.group_by("customer").agg(
            (col("price") * col("copies")).sum(), records=pl.sum("copies")
        ),
        largest="records",
    ),
    "distinct: few values by region": distinct_by_region("quantity"),
    "distinct: many values by region": distinct_by_region("customer"),
    "sets: count, mean per element": Query(
        {
            "groups": [{"type": "GROUP_SET_PER_ELEMENT", "field": "tags"}],
            "aggregations": [COUNT, aggregate("AGG_AVERAGE", "price")],
        },
        """SELECT tags, count(*) AS records, avg(price) AS price
        FROM (SELECT unnest(tags) AS tags, price FROM orders) GROUP BY tags""",
        lambda table: (
            table.explode("tags").group_by("tags").agg(pl.mean("price"), records=pl.len())
        ),
        largest="price",
    ),
    "sets: contains any, sum by region": Query(
        {
            "filterers": [keep("FILTER_SET_CONTAINS_ANY", "tags", "gift", "rebate")],
            "groups": categories("region"),
            "aggregations": [aggregate("AGG_SUM", "price")],
        },
        """SELECT region, sum(price) AS price FROM orders
        WHERE list_contains(tags, 'gift'::tags_label) OR list_contains(tags, 'rebate'::tags_label)
        GROUP BY region""",
        lambda table: (
            table.filter(col("tags").list.contains("gift") | col("tags").list.contains("rebate"))
            .group_by("region")
            .agg(pl.sum("price"))
        ),
        largest="price",
    ),
    "windows: moving mean of daily sums": Query(
        {
            "groups": categories("region", "shipped"),
            "aggregations": [aggregate("AGG_SUM", "quantity", "units")],
            "windows": [
                {
                    "type": "WIN_MOVING_AVG",
                    "field": "units",
                    "label": "smooth",
                    "partition_by": ["region"],
                    "order_by": [{"field": "shipped"}],
                    "frame": {"mode": "rows", "preceding": 6, "following": 0},
                }
            ],
        },
        """SELECT region, shipped, sum(quantity) AS units,
        avg(units) OVER (PARTITION BY region ORDER BY shipped ROWS 6 PRECEDING) AS smooth
        FROM orders GROUP BY region, shipped""",
        lambda table: (
            table.group_by("region", "shipped")
            .agg(units=pl.sum("quantity"))
            .with_columns(
                smooth=col("units")
                .rolling_mean(7, min_samples=1)
                .over("region", order_by="shipped")
            )
        ),
        largest="units",
    ),
    "windows: running sum over records": Query(
        {
            "windows": [
                {
                    "type": "WIN_RUNNING_SUM",
                    "field": "quantity",
                    "label": "running",
                    "partition_by": ["customer"],
                    "order_by": [{"field": "number"}],
                    "frame": {"mode": "rows", "preceding": None, "following": 0},
                }
            ],
            "return": {"include": ["data[*].number", "data[*].customer", "data[*].running"]},
        },
        """SELECT number, customer, sum(quantity)
        OVER (PARTITION BY customer ORDER BY number ROWS UNBOUNDED PRECEDING) AS running
        FROM orders""",
        # The frame is already in the order of `number`, so Polars need not sort.
        lambda table: table.select(
            "number", "customer", running=col("quantity").cum_sum().over("customer")
        ),
        largest="running",
        record_order=("number",),
    ),
    "windows: change between records, by region": Query(
        {
            "windows": [
                {
                    "type": "WIN_DELTA",
                    "field": "price",
                    "label": "change",
                    "partition_by": ["customer"],
                    "order_by": [{"field": "placed"}, {"field": "number"}],
                }
            ],
            "groups": categories("region"),
            "aggregations": [aggregate("AGG_STDDEV", "change", "deviation", ddof=1)],
        },
        """SELECT region, stddev(change) AS deviation FROM (
            SELECT region,
            price - lag(price) OVER (PARTITION BY customer ORDER BY placed, number) AS change
            FROM orders
        ) GROUP BY region""",
        lambda table: (
            table.with_columns(
                change=col("price").diff().over("customer", order_by=["placed", "number"])
            )
            .group_by("region")
            .agg(deviation=pl.std("change"))
        ),
        largest="deviation",
    ),
    "near-unique key: count, sum by basket": Query(
        {
            "groups": categories("basket"),
            "aggregations": [COUNT, aggregate("AGG_SUM", "quantity")],
        },
        "SELECT basket, count(*) AS records, sum(quantity) AS quantity FROM orders GROUP BY basket",
        lambda table: table.group_by("basket").agg(pl.sum("quantity"), records=pl.len()),
        largest="quantity",
    ),
}


def predict(bench: Bench, columns: int) -> list[float]:
    csv = bench.file(f"survey-{columns}.csv", lambda path: write_csv(survey(1_000, columns), path))
    question = {
        "filterers": [keep("FILTER_INCLUDE", "q3", "agree")],
        "groups": categories("q1"),
        "aggregations": [COUNT, aggregate("AGG_AVERAGE", f"q{columns}")],
    }
    request = bench.pulse.on(bench.cohort(csv), question)
    with bench.pulse.serve() as server:
        ask = partial(server.call, "pulse_predict", request)
        answers.check("Pulse", [ask()], [{"valid": True}])
        return [timed(ask).milliseconds for _ in range(bench.repeats or PREDICTIONS)]


def run(bench: Bench) -> None:
    report.comparison("operators", race_queries(bench, orders, QUERIES))
    cases = {f"predict on {WIDE_COLUMNS:,} columns": WIDE_COLUMNS}
    report.latencies("operators: planning", bench.measure(cases, partial(predict, bench)))
