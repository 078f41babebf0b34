"""Benchmark Pulse beside its peers. A wrong answer fails the run; speed never does."""

import argparse
import importlib
import pkgutil
import sys
from pathlib import Path

import report
import suites
from bench import Bench
from pulse import Pulse

SUITES = [module.name.replace("_", "-") for module in pkgutil.iter_modules(suites.__path__)]
USUAL_SUITES = [suite for suite in SUITES if suite != "import-scale"]


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("tests/bench/run", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)} (all but import-scale)")
    add("--rows", type=positive, default=10_000_000, metavar="N", help="table size (%(default)s)")
    add("--pulse", type=Path, metavar="BINARY", help="use this binary instead of building one")
    add("--only", default="", metavar="QUERY", help="run the cases whose name contains this")
    add("--repeats", type=positive, metavar="N", help="timed runs of each case")
    add("--data", type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_intermixed_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no suite {', '.join(sorted(unknown))}; choose from {', '.join(SUITES)}")
    if not (options.pulse and options.pulse.is_file()):
        parser.error(f"no binary at {options.pulse}")
    return options


def main() -> None:
    options = parse_options()
    directory = options.data.resolve() / str(options.rows)
    directory.mkdir(parents=True, exist_ok=True)
    pulse = Pulse(options.pulse.resolve(), directory)
    bench = Bench(pulse, options.rows, options.only, options.repeats)
    report.conditions(pulse.run("--version").strip(), bench.rows)
    for suite in options.suites or USUAL_SUITES:
        importlib.import_module(f"suites.{suite.replace('-', '_')}").run(bench)
    if bench.failures:
        sys.exit(f"Failed: {'; '.join(bench.failures)}")
    if not bench.attempts:
        sys.exit(f"No case has {options.only!r} in its name.")


if __name__ == "__main__":
    main()
