"""Warm grouped queries: the H2O questions, and skewed keys with nulls and filters."""

import polars as pl
from polars import col

import report
from bench import Bench
from query import COUNT, Query, aggregate, categories, keep
from tables import h2o, numbered, sales
from warm import race_queries

H2O_QUERIES = {
    "q1 sum by id1": Query(
        {"groups": categories("id1"), "aggregations": [aggregate("AGG_SUM", "v1")]},
        "SELECT id1, sum(v1) AS v1 FROM h2o GROUP BY id1",
        lambda table: table.group_by("id1").agg(pl.sum("v1")),
        largest="v1",
    ),
    "q2 sum by id1, id2": Query(
        {"groups": categories("id1", "id2"), "aggregations": [aggregate("AGG_SUM", "v1")]},
        "SELECT id1, id2, sum(v1) AS v1 FROM h2o GROUP BY id1, id2",
        lambda table: table.group_by("id1", "id2").agg(pl.sum("v1")),
        largest="v1",
    ),
    "q3 sum, mean by id3": Query(
        {
            "groups": categories("id3"),
            "aggregations": [aggregate("AGG_SUM", "v1"), aggregate("AGG_AVERAGE", "v3")],
        },
        "SELECT id3, sum(v1) AS v1, avg(v3) AS v3 FROM h2o GROUP BY id3",
        lambda table: table.group_by("id3").agg(pl.sum("v1"), pl.mean("v3")),
        largest="v1",
    ),
    "q4 three means by id4": Query(
        {
            "groups": categories("id4"),
            "aggregations": [aggregate("AGG_AVERAGE", name) for name in ("v1", "v2", "v3")],
        },
        "SELECT id4, avg(v1) AS v1, avg(v2) AS v2, avg(v3) AS v3 FROM h2o GROUP BY id4",
        lambda table: table.group_by("id4").agg(pl.mean("v1", "v2", "v3")),
        largest="v3",
    ),
    "q5 three sums by id6": Query(
        {
            "groups": categories("id6"),
            "aggregations": [aggregate("AGG_SUM", name) for name in ("v1", "v2", "v3")],
        },
        "SELECT id6, sum(v1) AS v1, sum(v2) AS v2, sum(v3) AS v3 FROM h2o GROUP BY id6",
        lambda table: table.group_by("id6").agg(pl.sum("v1", "v2", "v3")),
        largest="v3",
    ),
    "q6 median, deviation by id4, id5": Query(
        {
            "groups": categories("id4", "id5"),
            "aggregations": [
                aggregate("AGG_MEDIAN", "v3", "middle"),
                aggregate("AGG_STDDEV", "v3", "deviation", ddof=1),
            ],
        },
        "SELECT id4, id5, median(v3) AS middle, stddev(v3) AS deviation FROM h2o GROUP BY id4, id5",
        lambda table: table.group_by("id4", "id5").agg(
            middle=pl.median("v3"), deviation=pl.std("v3")
        ),
        largest="middle",
    ),
    "q7 maximum, minimum by id3": Query(
        {
            "groups": categories("id3"),
            "aggregations": [aggregate("AGG_MAX", "v1"), aggregate("AGG_MIN", "v2")],
        },
        "SELECT id3, max(v1) AS v1, min(v2) AS v2 FROM h2o GROUP BY id3",
        lambda table: table.group_by("id3").agg(pl.max("v1"), pl.min("v2")),
        largest="v1",
    ),
}

SOME_REGIONS = numbered("region", 100)[:10]

# In Pulse a null key forms no group, and a sum of no values is 0.
SALES_QUERIES = {
    "s1 count, mean by region": Query(
        {
            "groups": categories("region"),
            "aggregations": [COUNT, aggregate("AGG_AVERAGE", "price")],
        },
        """SELECT region, count(*) AS records, avg(price) AS price FROM sales
        WHERE region IS NOT NULL GROUP BY region""",
        lambda table: (
            table.drop_nulls("region").group_by("region").agg(pl.mean("price"), records=pl.len())
        ),
        largest="records",
    ),
    "s2 sum, mean by customer": Query(
        {
            "groups": categories("customer"),
            "aggregations": [aggregate("AGG_SUM", "quantity"), aggregate("AGG_AVERAGE", "price")],
        },
        """SELECT customer, coalesce(sum(quantity), 0) AS quantity, avg(price) AS price FROM sales
        WHERE customer IS NOT NULL GROUP BY customer""",
        lambda table: (
            table.drop_nulls("customer")
            .group_by("customer")
            .agg(pl.sum("quantity"), pl.mean("price"))
        ),
        largest="quantity",
    ),
    "s3 ten regions, sum by product": Query(
        {
            "filterers": [keep("FILTER_INCLUDE", "region", *SOME_REGIONS)],
            "groups": categories("product"),
            "aggregations": [aggregate("AGG_SUM", "price")],
        },
        f"""SELECT product, coalesce(sum(price), 0) AS price FROM sales
        WHERE region IN ({", ".join(f"'{name}'::region_label" for name in SOME_REGIONS)})
        AND product IS NOT NULL GROUP BY product""",
        lambda table: (
            table.filter(col("region").is_in(SOME_REGIONS), col("product").is_not_null())
            .group_by("product")
            .agg(pl.sum("price"))
        ),
        largest="price",
    ),
    "s4 all but one channel, extremes by store": Query(
        {
            "filterers": [keep("FILTER_EXCLUDE", "channel", "kiosk")],
            "groups": categories("store"),
            "aggregations": [aggregate("AGG_MAX", "price"), aggregate("AGG_MIN", "quantity")],
        },
        """SELECT store, max(price) AS price, min(quantity) AS quantity FROM sales
        WHERE channel <> 'kiosk'::channel_label GROUP BY store""",
        lambda table: (
            table.filter(col("channel") != "kiosk")
            .group_by("store")
            .agg(pl.max("price"), pl.min("quantity"))
        ),
        largest="price",
    ),
    "s5 1% of prices, count by customer": Query(
        {
            "filterers": [keep("FILTER_RANGE", "price", 500, 510)],
            "groups": categories("customer"),
            "aggregations": [COUNT],
        },
        """SELECT customer, count(*) AS records FROM sales
        WHERE price BETWEEN 500 AND 510 AND customer IS NOT NULL GROUP BY customer""",
        lambda table: (
            table.filter(col("price").is_between(500, 510), col("customer").is_not_null())
            .group_by("customer")
            .agg(records=pl.len())
        ),
        largest="records",
    ),
    "s6 discounted, mean by region, channel": Query(
        {
            "filterers": [keep("FILTER_NULL", "discount", "is_not_null")],
            "groups": categories("region", "channel"),
            "aggregations": [COUNT, aggregate("AGG_AVERAGE", "discount")],
        },
        """SELECT region, channel, count(*) AS records, avg(discount) AS discount FROM sales
        WHERE discount IS NOT NULL AND region IS NOT NULL GROUP BY region, channel""",
        lambda table: (
            table.drop_nulls(["discount", "region"])
            .group_by("region", "channel")
            .agg(pl.mean("discount"), records=pl.len())
        ),
        largest="records",
    ),
    "s7 count, mean by price range": Query(
        {
            "groups": [{"type": "GROUP_RANGE", "field": "price", "interval": 10}],
            "aggregations": [COUNT, aggregate("AGG_AVERAGE", "quantity")],
        },
        """SELECT floor(price / 10) * 10 AS price, count(*) AS records, avg(quantity) AS quantity
        FROM sales WHERE sales.price IS NOT NULL GROUP BY 1""",
        lambda table: (
            table.drop_nulls("price")
            .group_by((col("price") / 10).floor() * 10)
            .agg(pl.mean("quantity"), records=pl.len())
        ),
        largest="records",
        spellings={"price": lambda low: f"{low:.0f}-{low + 10:.0f}"},
    ),
    "s8 two filters, sum by region, store": Query(
        {
            "filterers": [
                keep("FILTER_RANGE", "quantity", 5, 45),
                keep("FILTER_NULL", "discount", "is_null"),
            ],
            "groups": categories("region", "store"),
            "aggregations": [aggregate("AGG_SUM", "price")],
        },
        """SELECT region, store, coalesce(sum(price), 0) AS price FROM sales
        WHERE quantity BETWEEN 5 AND 45 AND discount IS NULL AND region IS NOT NULL
        GROUP BY region, store""",
        lambda table: (
            table.filter(
                col("quantity").is_between(5, 45),
                col("discount").is_null(),
                col("region").is_not_null(),
            )
            .group_by("region", "store")
            .agg(pl.sum("price"))
        ),
        largest="price",
    ),
}


def run(bench: Bench) -> None:
    uniform = race_queries(bench, h2o, H2O_QUERIES)
    report.comparison("groupby: H2O questions", uniform)
    skewed = race_queries(bench, sales, SALES_QUERIES)
    report.comparison("groupby: skewed keys, nulls and filters", skewed)
    if uniform and skewed:
        report.summary("Both tables", uniform | skewed)
