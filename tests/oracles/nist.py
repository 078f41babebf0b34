"""Writes nist.json: the univariate Statistical Reference Datasets, and NumPy's error on each.

The data and certified values are from the US National Institute of Standards and Technology
(https://www.itl.nist.gov/div898/strd/univ/homepage.html) and are in the public domain. The four
observed sets are in nist_observed.json. Every set is checked here in exact arithmetic.
"""

import json
import statistics
from decimal import Decimal
from pathlib import Path

import numpy as np

# The mean and the sample standard deviation, to 15 digits.
CERTIFIED = {
    "PiDigits": ("4.5348", "2.86733906028871"),
    "Lottery": ("518.958715596330", "291.699727470969"),
    "Lew": ("-177.435", "277.332168044316"),
    "Mavro": ("2.001856", "0.000429123454003053"),
    "Michelso": ("299.8524", "0.0790105478190518"),
    "NumAcc1": ("10000002", "1"),
    "NumAcc2": ("1.2", "0.1"),
    "NumAcc3": ("1000000.2", "0.1"),
    "NumAcc4": ("10000000.2", "0.1"),
}


def pi_digits(count: int) -> str:
    """By Machin's formula, with the one digit in which NIST's set differs from pi."""
    unit: int = 10 ** (count + 10)

    def arctangent(n: int) -> int:
        return sum((-1) ** k * (unit // n ** (2 * k + 1) // (2 * k + 1)) for k in range(count))

    digits = list(str(Decimal(16 * arctangent(5) - 4 * arctangent(239)))[:count])
    digits[956] = "3"
    return " ".join(digits)


def main() -> None:
    here = Path(__file__)
    observed = json.loads(here.with_name("nist_observed.json").read_text())
    # A set is its `values`, and then 500 times its `pair`.
    generated = {"PiDigits": (pi_digits(5000), ""), "NumAcc1": ("10000001 10000003 10000002", "")}
    for number, whole in enumerate((1, 10**6, 10**7), start=2):
        generated[f"NumAcc{number}"] = (f"{whole}.2", f" {whole}.1 {whole}.3")
    lines = []
    for name, certified in CERTIFIED.items():
        values, pair = generated.get(name) or (observed[name], "")
        exact = [Decimal(value) for value in (values + pair * 500).split()]
        found = statistics.mean(exact), statistics.stdev(exact)
        assert [Decimal(f"{figure:.15g}") for figure in found] == [*map(Decimal, certified)], name
        floats = np.array(exact, dtype=float)
        entry = {
            "name": name,
            "certified": [*map(float, certified)],
            "numpy": [floats.mean(), floats.std(ddof=1)],
            "pair": pair,
            "values": values,
        }
        lines.append(json.dumps(entry))
    here.with_suffix(".json").write_text("[\n" + ",\n".join(lines) + "\n]\n")


if __name__ == "__main__":
    main()
