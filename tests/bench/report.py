"""Results as Markdown on standard output."""

import os
import platform
import re
import statistics
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

from timing import Times

PEERS = ("duckdb", "polars", "pyarrow", "fastexcel", "pyreadstat", "polars-readstat")


def conditions(pulse_version: str, rows: int) -> None:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = models[0] if models else platform.machine()
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    peers = ", ".join(f"{peer} {version(peer)}" for peer in PEERS)
    print(f"# Benchmark at {rows:,} rows\n")
    print(f"- {pulse_version}; {peers}; Python {platform.python_version()}")
    print(f"- {processor}, {len(os.sched_getaffinity(0))} cores, {memory:.0f} GiB, Linux")
    print("- A ratio is the fastest peer's time over Pulse's: above 1, Pulse is faster.\n")


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.0f} MB"


def table(title: str, columns: Sequence[str], rows: Mapping[str, Sequence[str]]) -> None:
    if rows:
        print(f"## {title}\n\n| Case | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
        for name, cells in rows.items():
            print(f"| {name} | {' | '.join(cells)} |")
        print(flush=True)


def latencies(title: str, results: Mapping[str, Sequence[float]]) -> None:
    rows = {
        name: [str(len(samples)), f"{statistics.median(samples):.2f}", f"{max(samples):.2f}"]
        for name, samples in results.items()
    }
    table(title, ["Runs", "Median ms", "Worst ms"], rows)


def ratio(times: Times) -> float:
    return min(time for engine, time in times.items() if engine != "Pulse") / times["Pulse"]


def summary(subject: str, results: Mapping[str, Times]) -> None:
    if ratios := {name: ratio(times) for name, times in results.items()}:
        mean = statistics.geometric_mean(ratios.values())
        worst = min(ratios, key=ratios.__getitem__)
        print(f"{subject}: geometric mean **{mean:.2f}**, worst {ratios[worst]:.2f} ({worst}).")
        print(flush=True)


def comparison(title: str, results: Mapping[str, Times]) -> None:
    engines = list(dict.fromkeys(engine for times in results.values() for engine in times))
    rows = {
        name: [f"{times[engine]:,.1f}" if engine in times else "" for engine in engines]
        + [f"{ratio(times):.2f}"]
        for name, times in results.items()
    }
    table(f"{title} (median ms)", [*engines, "Ratio"], rows)
    summary("Ratios", results)
