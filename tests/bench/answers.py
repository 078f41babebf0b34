"""What it means for two engines to give the same answer."""

import math
from collections.abc import Mapping, Sequence

Rows = Sequence[Mapping[str, object]]


class WrongAnswer(Exception):
    """An engine's answer is not the expected one."""


def same(actual: object, expected: object) -> bool:
    if isinstance(expected, float) and isinstance(actual, int | float):
        return math.isclose(actual, expected, rel_tol=1e-9)
    return actual == expected


def check(engine: str, actual: Rows, expected: Rows) -> None:
    if len(actual) != len(expected):
        raise WrongAnswer(f"{engine} gave {len(actual)} rows, expected {len(expected)}")
    for position, (row, wanted) in enumerate(zip(actual, expected, strict=True)):
        # Pulse leaves a null cell out of a record.
        if not all(same(row.get(column), value) for column, value in wanted.items()):
            raise WrongAnswer(f"{engine} gave {row} as row {position}, expected {wanted}")
