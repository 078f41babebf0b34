"""Timing engines against each other on a noisy machine."""

import gc
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

# Long enough for the last engine's worker threads to stop spinning.
PAUSE_SECONDS = 0.05

Times = dict[str, float]
"""Milliseconds by engine."""


class Timed(NamedTuple):
    milliseconds: float
    result: Any


class Contender(NamedTuple):
    """One way for an engine to do the work. An engine may enter several."""

    engine: str
    run: Callable[[], Timed]


def timed(work: Callable[..., object], *arguments: object) -> Timed:
    """Freeing the result is not timed, and neither is Python's garbage collector."""
    gc.disable()
    try:
        start = time.perf_counter()
        result = work(*arguments)
        return Timed((time.perf_counter() - start) * 1000, result)
    finally:
        gc.enable()


def race(contenders: Sequence[Contender], check: Callable[[str, Any], None], repeats: int) -> Times:
    """Check a warm-up run of each contender, then give each engine's best median."""
    for engine, run in contenders:
        check(engine, run().result)
    samples: list[list[float]] = [[] for _ in contenders]
    for repeat in range(repeats):
        # Taking turns, from a moving start, spreads noise over all of them alike.
        for turn in range(len(contenders)):
            position = (repeat + turn) % len(contenders)
            time.sleep(PAUSE_SECONDS)
            samples[position].append(contenders[position].run().milliseconds)
    times: Times = {}
    for (engine, _), median in zip(contenders, map(statistics.median, samples), strict=True):
        times[engine] = min(median, times.get(engine, median))
    return times
