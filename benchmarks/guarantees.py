"""Simulates how often each bound and certificate is wrong, and rewrites the tables in docs/guarantees.md."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import money
import numpy as np
import passing
import recognition
import sampling
import trials
from populations import BINORMAL, CLUSTERS, CURVES, SLOPED, ErrorCurve
from recognition import Sizes
from timing import markdown, publish
from trials import DELTA, Wrong

from signoff.metrics.choice.certify import Search, certified
from signoff.metrics.core.cases import Cases
from signoff.metrics.core.counts import CountTable
from signoff.metrics.core.measures import Limit

Table: TypeAlias = dict[str, dict[str, float]]  # [row][column], as shares
Thresholds: TypeAlias = list[list[float | None]]  # [sample][limit]

HERE = Path(__file__).resolve().parent
LIMITS = (0.02, 0.05, 0.1)
SAMPLES = {200: 400, 1000: 200, 5000: 60, 50_000: 12}  # rows: samples of each curve
SEARCHES: dict[str, Search] = {"Staircase": "staircase", "SGR": "sgr"}
OVERLAPPING = {
    f"{old:,} and {new:,}": Sizes(old, new)
    for old, new in (
        (50, 50),
        (250, 250),
        (2000, 2000),
        (2000, 10_000),
        (20_000, 2000),
        (1_000_000, 1_000_000),
    )
}
INDEPENDENT = {
    "250 and 250": Sizes(250, 250),
    "2,000 and 2,000": Sizes(2000, 2000),
    "2,000 drifted and 2,000": Sizes(2000, 2000, drift=2),
    "1,000 drifted and 20,000": Sizes(1000, 20_000, drift=2),
    "20,000 and 1,000": Sizes(20_000, 1000),
}


def error_rates(trial: Callable[..., Wrong], populations: dict[str, Any], runs: int) -> Table:
    """The share of claims that were wrong; of a pair of bounds, the worse side's."""
    table: Table = {}
    for seed, (column, population) in enumerate(populations.items()):
        rng = np.random.default_rng(seed)
        results = [trial(rng, population) for _ in range(runs)]
        for claim in results[0]:
            made = [result[claim] for result in results if result[claim] is not None]
            table.setdefault(claim, {})[column] = float(np.mean(made, axis=0).max())
    return table


def interval_errors(runs: int, paired_runs: int, sizes: tuple[int, ...] = (20, 100, 1000)) -> Table:
    table = {}
    for trial, count in ((trials.area_intervals, runs), (trials.paired_intervals, paired_runs)):
        for positives in sizes:
            for claim, row in error_rates(partial(trial, positives=positives), BINORMAL, count).items():
                table[f"{claim}, {positives:,} positives"] = row
    return dict(sorted(table.items(), key=lambda item: item[0].split(",")[0]))


def certified_coverage(samples: dict[int, int], mapie_python: Path | None = None) -> Table:
    """The true coverage of the deepest certified threshold, as a share of the best possible."""
    table: Table = {}
    for rows, count in samples.items():
        rng = np.random.default_rng(rows)
        curves = [curve for curve in SLOPED.values() for _ in range(count)]
        drawn = [curve.sample(rng, rows) for curve in curves]
        found = {name: [_deepest(cases, search) for cases in drawn] for name, search in SEARCHES.items()}
        if mapie_python:
            found |= _ask_mapie(mapie_python, drawn)
        for name, thresholds in found.items():
            shares = [_share_of_best(*pair) for pair in zip(curves, thresholds, strict=True)]
            table.setdefault(name, {})[f"{rows:,} rows"] = float(np.mean(shares))
    return table


def _deepest(cases: Cases, search: Search) -> list[float | None]:
    table = CountTable.of(cases.scores, cases.positive)
    marks = (certified(table, "selective", Limit("risk", "max", limit), DELTA, search) for limit in LIMITS)
    return [table.threshold(np.flatnonzero(marked).max(initial=0)) for marked in marks]


def _share_of_best(curve: ErrorCurve, thresholds: list[float | None]) -> list[float]:
    return [
        0 if threshold is None else curve.coverage(threshold) / curve.best_coverage(limit)
        for threshold, limit in zip(thresholds, LIMITS, strict=True)
    ]


def _ask_mapie(python: Path, drawn: list[Cases]) -> dict[str, Thresholds]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "samples.npz"
        scores, correct = [cases.scores for cases in drawn], [cases.positive for cases in drawn]
        np.savez(path, scores=scores, correct=correct, limits=LIMITS, delta=DELTA)
        answer = json.loads(subprocess.check_output([python, HERE / "mapie_thresholds.py", path]))
    return {f"MAPIE {answer['version']}": answer["thresholds"]}


def chances_of_passing(runs: int) -> Table:
    table: Table = {}
    for column, sizes in passing.SIZES.items():
        for name, share in passing.one_gate(*sizes, runs).items():
            table.setdefault(name, {})[column] = share
    return table


def rows_saved(runs: int) -> str:
    rows = []
    for name, mean in passing.MEANS.items():
        gaffke, apart = passing.rows_needed(mean, runs)
        rows.append([name, f"{gaffke:,}", f"{apart:,}", f"{apart / gaffke:.1f}"])
    return markdown(["Rows needed", "Gaffke", "Level by level (not used)", "Ratio"], rows)


def simulate(mapie_python: Path | None) -> Iterator[tuple[str, Table]]:
    yield "bounds", error_rates(trials.frozen_bounds, CURVES, 4000)
    yield "certificates", error_rates(trials.certificates, CURVES, 4000)
    yield "coverage", certified_coverage(SAMPLES, mapie_python)
    yield "passing", chances_of_passing(4000)
    yield (
        "forecasts",
        {name: passing.end_to_end(settings, 1000) for name, settings in passing.SET_UPS.items()},
    )
    yield "group-forecasts", {name: passing.in_groups(loss, 300) for name, loss in passing.LOSSES.items()}
    yield "clusters", error_rates(trials.clustered_bounds, CLUSTERS, 4000)
    yield "sampling", error_rates(sampling.weighed_bounds, sampling.DRAWINGS, 4000)
    yield "intervals", interval_errors(4000, 2000)
    yield "overlap", error_rates(recognition.a_tenth_found, OVERLAPPING, 200)
    yield "alarms", error_rates(recognition.false_alarms, INDEPENDENT, 500)
    yield (
        "faults",
        error_rates(recognition.row_faults, {f"{rows:,} rows": rows for rows in (200, 1000, 10_000)}, 1000),
    )


def in_percent(table: Table) -> str:
    columns = list(next(iter(table.values())))
    rows = [[name, *(f"{100 * row[column]:.1f}" for column in columns)] for name, row in table.items()]
    return markdown(["%", *columns], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mapie-python", type=Path, metavar="PATH", help="a Python that has MAPIE installed")
    mapie_python = parser.parse_args().mapie_python
    if mapie_python is None:
        print("MAPIE is left out of the comparison: give --mapie-python to run it.", file=sys.stderr)
    elif not mapie_python.is_file():
        parser.error(f"there is no interpreter at {mapie_python}")
    for name, table in simulate(mapie_python):
        publish("guarantees.md", name, in_percent(table))
    publish("guarantees.md", "rows", rows_saved(4000))
    for name, text in money.tables():
        publish("guarantees.md", name, text)


if __name__ == "__main__":
    main()
