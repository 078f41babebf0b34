"""What Pulse costs to keep around: start-up, a small request, and memory on a large cohort."""

import json
import math
import re
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import polars as pl

import answers
import report
from bench import Bench
from pulse import Json
from query import TOP, aggregate, categories
from repetition import repeat_body
from suites.groupby import H2O_QUERIES
from tables import h2o
from timing import timed

PENGUINS = Path(__file__).parents[3] / "examples" / "penguins.csv"
STARTS = 20
SMALL_REQUESTS = 200
COPIES = 10
POOL_BYTES = 512 * 2**20
GROUPED_SUM = H2O_QUERIES["q1 sum by id1"]


def start_up(bench: Bench) -> list[float]:
    def once() -> float:
        with ExitStack() as resources:
            return timed(
                lambda: resources.enter_context(bench.pulse.serve()).ask("tools/list", {})
            ).milliseconds

    return [once() for _ in range(bench.repeats or STARTS)]


def small_request(bench: Bench) -> list[float]:
    mean_mass = {
        "groups": categories("species"),
        "aggregations": [aggregate("AGG_AVERAGE", "body_mass_g")],
    }
    request = bench.pulse.on(bench.cohort(PENGUINS), mean_mass)
    means = pl.read_csv(PENGUINS, null_values="NA").group_by("species").agg(pl.mean("body_mass_g"))
    with bench.pulse.serve() as server:
        answers.check("Pulse", server.rows(request), means.sort("species").to_dicts())
        repeats = bench.repeats or SMALL_REQUESTS
        return [timed(server.rows, request).milliseconds for _ in range(repeats)]


def record_bytes(fields: list[Json]) -> int:
    """Each of the H2O table's types ends in its width in bits, and takes whole bytes."""
    cells = sum(math.ceil(int(re.findall(r"\d+$", field["type"])[0]) / 8) for field in fields)
    has_null_bitmap = any(field["nullable"] for field in fields)
    return cells + has_null_bitmap * math.ceil(len(fields) / 8)


def repeated_cohort(bench: Bench, folder: Path) -> Path:
    """A cohort stores no row count, so its records can simply be repeated."""
    cohort, large = bench.cohort(bench.csv(h2o)), folder / "large.pulse"
    facts = bench.pulse.inspect(cohort)
    header_bytes = cohort.stat().st_size - facts["record_count"] * record_bytes(facts["fields"])
    repeat_body(cohort, header_bytes, COPIES, large)
    return large


def through_mcp(bench: Bench, request: Json) -> tuple[list[Json], int]:
    with bench.pulse.serve("--limit", f"max_estimated_memory={POOL_BYTES}") as server:
        # The second request meets whatever the first left in the column cache.
        server.rows(request)
        return server.rows(request), server.peak_bytes()


def through_command_line(bench: Bench, request: Json) -> tuple[list[Json], int]:
    with bench.scratch() as folder:
        file = folder / "request.json"
        file.write_text(json.dumps(request))
        output, peak = bench.pulse.run_with_peak_bytes("api", "process", "-r", file, "--json")
    return json.loads(output)["data"]["data"], peak


def peak_memory(bench: Bench) -> None:
    with bench.scratch() as folder:
        large = cache(lambda: repeated_cohort(bench, folder))

        def measure(ask: Callable[[Bench, Json], tuple[list[Json], int]]) -> list[str]:
            rows, peak = ask(bench, bench.pulse.on(large(), GROUPED_SUM.for_pulse()))
            sums = GROUPED_SUM.for_polars(h2o(bench.rows)).head(TOP)
            GROUPED_SUM.check(sums.with_columns(pl.col("v1") * COPIES).collect(), "Pulse", rows)
            return [report.megabytes(peak)]

        cache_budget = report.megabytes(POOL_BYTES // 2)
        cases = {
            f"memory through MCP, with a cache budget of {cache_budget}": through_mcp,
            "memory through the CLI, with no cache": through_command_line,
        }
        title = f"footprint: a grouped sum over {COPIES * bench.rows:,} rows"
        report.table(title, ["Peak resident"], bench.measure(cases, measure))


def run(bench: Bench) -> None:
    cases = {"start to tools/list reply": start_up, "small request, warm": small_request}
    report.latencies("footprint: latency", bench.measure(cases, lambda case: case(bench)))
    peak_memory(bench)
