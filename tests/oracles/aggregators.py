"""Writes aggregators.json: the numeric aggregators, as NumPy, SciPy and pandas work them out.

A frequency weight is applied by repeating rows, so no weighted formula stands behind those cases.
"""

import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

# Shop a has ties and nulls, b invalid weights, c one row, d no value, e a constant, f no weight.
CSV = """shop:categorical_u8,x:f64,guess:f64,won:packed_bool,w:f64
a,2.5,3,0,1
b,-4,-3.5,1,2
a,7,6,1,3
a,2.5,,1,2
b,10.25,9,0,-1
c,5,5.5,1,1
a,,4,0,1
d,,1,1,2
b,0,0.5,0,1.5
a,11,14,1,0
e,0.1,0.3,0,2
b,3,2,1,
a,-1,-2,0,4
e,0.1,0.1,1,3
b,8,8.5,,5
f,6,7,1,0
a,9.5,9,0,1
b,3,1,0,2
b,12,10,1,1
"""
Parts = dict[str, Any]
Figures = Iterator[tuple[str, Parts, Any, Parts]]


def quantile(x: Any, w: Any, p: float) -> Parts:
    """R's type 7 over the rows that the weights stand for, once they add up to the row count."""
    if len(x) == 0:
        return {"value": np.nan}
    order, rank = np.argsort(x), p * (len(x) - 1)
    reached = np.round(np.cumsum(w[order]) * len(x) / w.sum(), 9)
    lower, upper = (x[order][reached >= k + 1][0] for k in (np.floor(rank), np.ceil(rank)))
    value = np.quantile(x, p) if (w == 1).all() else lower + rank % 1 * (upper - lower)
    return {"value": value, "lower": lower, "upper": upper, "position": np.floor(rank)}


def mean(x: Any, w: Any) -> Any:
    return np.average(x, weights=w) if len(x) else np.float64("nan")


def weighted(rows: Any) -> Figures:
    x, w = rows.x.to_numpy(), rows.w.to_numpy()
    centre = mean(x, w)
    m2, m3, m4 = (np.sum(w * np.round(x - centre, 15) ** power) for power in (2, 3, 4))
    size, population = w.sum() ** 2 / np.sum(w**2), m2 / w.sum()
    sample = float(np.cov(x, aweights=w)) if len(x) > 1 else np.nan
    skewness, kurtosis = m3 / w.sum() / population**1.5, m4 / w.sum() / population**2 - 3
    if (w == 1).all() and m2 > 0:
        population, skewness, kurtosis = np.var(x), stats.skew(x), stats.kurtosis(x)
    moments, tally = {"mean": centre, "m2": m2}, rows.groupby("x").w.sum()
    mode, most = (tally.idxmax(), tally.max()) if len(x) else (np.nan, 0)
    matches = w[x == 2.5].sum()
    yield "COUNT", {}, w.sum(), {}
    yield "SUM", {}, x @ w, {"sum": x @ w}
    yield "AVERAGE", {}, centre, {"sum": x @ w}
    yield "FREQUENCY", {"value": "2.5"}, matches, {"share": matches / w.sum()}
    ties = (tally == most).sum()
    yield "MODE", {}, mode, {"count": most, "distinct_count": len(tally), "tie_count": ties}
    yield "MODE_COUNT", {}, most, {"mode_value": mode, "distinct_count": len(tally)}
    ranks = {"position_low": (len(x) - 1) // 2, "position_high": len(x) // 2}
    yield "MEDIAN", {}, quantile(x, w, 0.5)["value"], ranks
    for percentile in (0, 37.5, 90, 100):
        parts = quantile(x, w, percentile / 100)
        yield "PERCENTILE", {"percentile": percentile}, parts["value"], parts
    for ddof, variance in enumerate((population, sample)):
        yield "VARIANCE", {"ddof": ddof}, variance, moments
        yield "STDDEV", {"ddof": ddof}, np.sqrt(variance), {"variance": variance}
    yield "SKEWNESS", {}, skewness, {"m3": m3}
    yield "KURTOSIS", {}, kurtosis, {"m4": m4}
    error = np.sqrt(sample / size)
    t, z = stats.t.ppf(0.975, size - 1), stats.norm.ppf(0.95)
    yield "CI_LOWER", {}, centre - t * error, {"stderr": error, "t_critical": t, "alpha": 0.05}
    yield "CI_UPPER", {}, centre + t * error, {}
    yield "CI_UPPER", {"confidence": 0.9, "method": "normal"}, centre + z * error, {"alpha": 0.1}
    yield from scores(rows)


def scores(rows: Any) -> Figures:
    both, params = rows.dropna(subset="guess"), {"prediction_field": "guess"}
    miss, sized = (both.x - both.guess).abs(), both.x != 0
    yield "MAE", params, mean(miss, both.w), {"loss_sum": miss @ both.w, "weight_sum": both.w.sum()}
    yield "RMSE", params, np.sqrt(mean(miss**2, both.w)), {"mse": mean(miss**2, both.w)}
    yield "MAPE", params, mean((miss / both.x.abs())[sized], both.w[sized]), {}
    fields = {"numerator_field": "x", "denominator_field": "guess"}
    above, below = np.float64(both.x @ both.w), both.guess @ both.w
    yield "RATIO", fields, above / below, {"numerator": above, "denominator": below}
    won, lost = (rows[rows.won == outcome] for outcome in (1, 0))
    beats = (np.sign(np.subtract.outer(won.x.to_numpy(), lost.x.to_numpy())) + 1) / 2
    area = mean(beats.ravel(), np.outer(won.w, lost.w).ravel())
    yield "AUC", {"outcome": "won"}, area, {"gini": 2 * area - 1}
    yield "AUC", {"outcome": "won", "positive": 0}, 1 - area, {}


def unweighted(rows: Any) -> Figures:
    x = rows.x
    yield "MIN", {}, x.min(), {"min": x.min()}
    yield "MAX", {}, x.max(), {"max": x.max()}
    yield "RANGE", {}, x.max() - x.min(), {"min": x.min(), "max": x.max()}
    yield "DISTINCT_COUNT", {}, x.nunique(), {"cardinality": x.nunique()}
    yield "ZSCORE", {}, 0 if x.nunique() > 1 else np.nan, {"pop_stddev": x.std(ddof=0)}
    yield "WELFORD", {}, {"mean": x.mean(), "variance": x.var(), "n": len(x)}, {"stddev": x.std()}
    won, lost = (x[rows.won == outcome].to_numpy() for outcome in (1, 0))
    beats = pd.DataFrame((np.sign(np.subtract.outer(won, lost)) + 1) / 2)
    delong = np.sqrt(beats.mean(axis=1).sem() ** 2 + beats.mean(axis=0).sem() ** 2)
    counts = {"se": delong, "n_pos": len(won), "n_neg": len(lost)}
    yield "AUC", {"outcome": "won"}, beats.mean().mean(), counts


def figures(rows: Any, kind: str | None) -> Figures:
    rows = rows.dropna(subset="x")
    if kind is None:
        yield from unweighted(rows)
    elif kind == "frequency":
        rows = rows[(rows.w >= 0) & (rows.w % 1 == 0)]
        rows = rows.loc[rows.index.repeat(rows.w)]
    yield from weighted(rows[rows.w > 0] if kind == "probability" else rows.assign(w=1.0))


def plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: plain(part) for key, part in value.items()}
    if not np.isfinite(value):
        return None
    value = round(float(f"{value:.14g}"), 20)
    return int(value) if value.is_integer() else value


def cases() -> Iterator[Parts]:
    table = pd.read_csv(io.StringIO(CSV)).rename(columns=lambda name: name.split(":")[0])
    samples = [table, table[:0], *(rows for _, rows in table.groupby("shop"))]
    for kind in (None, "frequency", "probability"):
        for whole, empty, *shops in zip(*(figures(rows, kind) for rows in samples), strict=True):
            name, params, value, parts = whole
            weight = kind and {"field": "w", "kind": kind}
            yield {
                "slot": {"type": f"AGG_{name}", "field": "x", "params": params, "weight": weight},
                "whole": plain(value),
                "empty": plain(empty[2]),
                "shops": [plain(shop[2]) for shop in shops],
                "components": plain(parts),
            }


if __name__ == "__main__":
    with np.errstate(all="ignore"):
        lines = ",\n".join(json.dumps(case, separators=(",", ":")) for case in cases())
    text = f'{{"csv":{json.dumps(CSV)},"cases":[\n{lines}\n]}}\n'
    Path(__file__).with_suffix(".json").write_text(text)
