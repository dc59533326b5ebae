"""How often a check raises a false alarm, how soon it finds a fall, and how long it takes.

    python benchmarks/service.py [--runs 1000] [--part falls|designs|speed] [--mapie 100]

Falls are judged by the windows of a check, from each month's counts. Designs go through `signoff.check`.
"""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Callable
from datetime import date
from functools import cache
from pathlib import Path
from statistics import NormalDist

import numpy as np
import polars as pl
from peers import python_of
from scipy.stats import binom
from timing import COSTS, MODEL, SIGNOFF, once, scored

import signoff
from signoff.metrics.bounds.design import IndependentRows
from signoff.metrics.bounds.estimator import Estimator
from signoff.metrics.bounds.sample import CountedSample
from signoff.metrics.core.costs import Prices
from signoff.metrics.core.estimate import Estimate
from signoff.metrics.core.measures import Limit
from signoff.metrics.gates.runs import Scope, Step, Windows, rhythm_of
from signoff.metrics.gates.samples import Samples

PREVALENCE, SHIFT, POSITIVES, DELTA = 0.2, 2.0, 200, 0.05
SCOPE, PRICES = (Limit("recall", "min", 0.8), None), Prices.of("threshold")
THRESHOLD = SHIFT - NormalDist().inv_cdf(0.8)  # so that recall is 80%
FALSE_FLAGS = 1 - NormalDist().cdf(THRESHOLD)
RECALL = {"measure": "recall", "min": 0.8}
BOTH = [RECALL, {"measure": "false_positive_rate", "max": round(FALSE_FLAGS, 12)}]
Month = dict[str, np.ndarray]
Rows = Callable[[np.random.Generator], Month]


def plain(recall: float = 0.8, size: int = 1000) -> Rows:
    def rows(rng: np.random.Generator) -> Month:
        label = rng.random(size) < PREVALENCE
        return {
            "score": rng.normal(size=size) + label * (THRESHOLD + NormalDist().inv_cdf(recall)),
            "label": label,
        }

    return rows


def grouped(rng: np.random.Generator) -> Month:
    return plain()(rng) | {"site": rng.integers(3, size=1000)}


def weighted(rng: np.random.Generator) -> Month:
    """Cleared cases are drawn one time in four."""
    rows = plain(size=2500)(rng)
    weight = np.where(rows["score"] >= THRESHOLD, 1.0, 4.0)
    drawn = rng.random(len(weight)) * weight < 1
    return {name: column[drawn] for name, column in (rows | {"w": weight}).items()}


def clustered(rng: np.random.Generator) -> Month:
    """Five rows share a label, and half of their noise."""
    who = np.arange(1000, dtype=np.int32) // 5
    label, common = (rng.random(200) < PREVALENCE)[who], rng.normal(size=200)[who]
    return {"score": (common + rng.normal(size=1000)) / 2**0.5 + label * SHIFT, "label": label, "who": who}


def breaches(rows: Rows, gates: list[dict[str, object]], data: dict[str, object], years: int) -> np.ndarray:
    """Return whether each month of each year is breached."""
    rng, found = np.random.default_rng(0), []
    config = {"policy": {"threshold": THRESHOLD}, "gate": gates, "data": data}
    with tempfile.TemporaryDirectory() as folder:
        policy = signoff.evaluate(rows(rng), config).write(folder, pdf=False)["policy.json"]
        for _ in range(years):
            months = (pl.DataFrame(rows(rng)).with_columns(day=date(2027, at, 1)) for at in range(1, 13))
            checked = signoff.check(pl.concat(months), config, policy=policy, time="day")
            found.append([period.status == "breached" for period in checked.periods])
    return np.array(found)


def bounded(samples: Samples, scope: Scope, delta: float) -> Estimate:
    estimator = Estimator(design=IndependentRows(), prices=PRICES, delta=delta, supported=frozenset())
    return samples.measured(*scope, estimator).estimate


@cache
def step(caught: int) -> Step:
    samples = Samples(design="independent", whole=CountedSample((caught, 0, 0, 0, POSITIVES - caught, 0)))
    holds = SCOPE[0].met_by(bounded(samples, SCOPE, DELTA).lower)
    return Step("", samples, {SCOPE: "holds" if holds else "open"})


def first_breach(months: list[int]) -> int | None:
    """Return which of the last twelve months is the first to be breached."""
    for end in range(len(months) - 11, len(months) + 1):
        if months[end - 1] < 0.8 * POSITIVES:
            windows = Windows([step(caught) for caught in months[:end]], rhythm_of("month"), bounded)
            alone = bounded(windows.steps[-1].samples, SCOPE, windows.own_level(SCOPE, DELTA / 12))
            if not SCOPE[0].met_by(alone.upper) or windows.breach(SCOPE, DELTA / 12):
                return end - len(months) + 12
    return None


def by_mapie(years: np.ndarray) -> np.ndarray:
    program = python_of("mapie"), Path(__file__).with_name("mapie_monitoring.py")
    ran = subprocess.run(
        program, input=json.dumps(years.tolist()), text=True, stdout=subprocess.PIPE, check=True
    )
    return np.array(json.loads(ran.stdout))[:, -12:]


def falls(runs: int, with_mapie: int) -> None:
    """Print how often a breach is found within a year, and in brackets in its first month."""
    print("| The year before | True recall | signoff | Each month alone | MAPIE |\n|---|" + "--:|" * 4)
    rng = np.random.default_rng(0)
    for before, recall in (
        (0, 0.8),
        (0.8, 0.8),
        (0, 0.77),
        (0.8, 0.77),
        (0.88, 0.77),
        (0, 0.7),
        (0.88, 0.7),
        (0.88, 0.65),
    ):
        years = rng.binomial(
            POSITIVES, [before] * 12 * bool(before) + [recall] * 12, (runs, 24 if before else 12)
        )
        firsts = np.array([first_breach(year) or 13 for year in years.tolist()])
        found = [firsts[:, None] <= np.arange(1, 13), binom.cdf(years[:, -12:], POSITIVES, 0.8) <= DELTA / 12]
        found += [by_mapie(years[:with_mapie])] if with_mapie else []
        shares = " | ".join(f"{each.any(axis=1).mean():.1%} ({each[:, 0].mean():.0%})" for each in found)
        print(f"| {f'{before:.0%}' if before else 'None'} | {recall:.0%} | {shares} |", flush=True)


def designs(runs: int) -> None:
    print("| Every gate exactly at its limit | Years | With a false alarm |\n|---|--:|--:|")
    for name, rows, gates, data, years in (
        ("Two gates", plain(), BOTH, {}, runs),
        (
            "One gate for each of three groups",
            grouped,
            [RECALL | {"by": "site"}],
            {"groups": ["site"]},
            runs // 2,
        ),
        ("Weighted rows", weighted, [RECALL], {"weight": "w", "max_weight": 4}, runs // 5),
        ("Clusters of five", clustered, [RECALL], {"cluster": "who", "max_cluster": 5}, runs // 5),
    ):
        share = breaches(rows, gates, data, years).any(axis=1).mean()
        print(f"| {name} | {years:,} | {share:.1%} |", flush=True)


def time_them() -> None:
    print("| Rows | Report, CPU | Check, CPU | Report, memory | Check, memory |\n|---|" + "--:|" * 4)
    gate = '[[gate]]\nmeasure = "recall"\nmin = 0.5\n[policy]\nthreshold = 0.4\n'
    for size in (10_000_000,):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            days = pl.date(2027, 1, 1) + pl.duration(days=pl.int_range(size) * 365 // size)
            scored(size).with_columns(day=days).write_csv(folder / "service.csv")
            scored(10_000, seed=1).write_csv(folder / "test.csv")
            for stem in ("test", "service"):
                (folder / f"{stem}.toml").write_text(f'{MODEL}[data]\nfile = "{stem}.csv"\n{COSTS}{gate}')
            once(
                SIGNOFF,
                "report",
                folder / "test.toml",
                "--out",
                folder / "signed",
                "--no-pdf",
                statuses=(0, 1, 3),
            )
            report = SIGNOFF, "report", folder / "service.toml", "--out", folder / "report"
            check = (
                SIGNOFF,
                "check",
                folder / "service.csv",
                "--config",
                folder / "test.toml",
                "--time",
                "day",
            )
            check += "--policy", folder / "signed", "--out", folder / "check"
            timings = [once(*command, statuses=(0, 1, 3)) for command in (report, check)]
            seconds = " | ".join(f"{each.cpu:.1f} s" for each in timings)
            memory = " | ".join(f"{each.megabytes:.0f} MB" for each in timings)
            print(f"| {size:,} | {seconds} | {memory} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000, help="years of the quickest kinds")
    parser.add_argument("--part", choices=("falls", "designs", "speed"), default="falls")
    parser.add_argument("--mapie", type=int, default=0, help="how many of the years MAPIE is given too")
    options = parser.parse_args()
    if options.part == "falls":
        falls(options.runs, options.mapie)
    elif options.part == "designs":
        designs(options.runs)
    else:
        time_them()
