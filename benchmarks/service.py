"""How often a check raises a false alarm, how soon it finds a fall, and how long it takes.

    python benchmarks/service.py [--runs 1000] [--speed]

Each simulated year is judged by `signoff.check`.
"""

import argparse
import tempfile
from collections.abc import Callable
from datetime import date
from pathlib import Path
from statistics import NormalDist

import numpy as np
import polars as pl
from timing import COSTS, MODEL, SIGNOFF, median, once, scored

import signoff

PREVALENCE, SHIFT = 0.2, 2.0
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


def simulate(runs: int) -> None:
    print("| Every gate exactly at its limit | Years | With a false alarm |\n|---|--:|--:|")
    for name, rows, gates, data, years in (
        ("One gate", plain(), [RECALL], {}, runs),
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
    print("\n| True recall | Months breached, with 200 positives | With 1,000 |\n|---|--:|--:|")
    for recall in (0.77, 0.75, 0.7):
        shares = (breaches(plain(recall, size), [RECALL], {}, runs // 10).mean() for size in (1000, 5000))
        print(f"| {recall:.0%} | {' | '.join(f'{share:.0%}' for share in shares)} |", flush=True)


def time_them() -> None:
    print("| Rows | Report | Check | Report with PDF | Check with PDF | Check's memory |\n|---|" + "--:|" * 5)
    gate = '[[gate]]\nmeasure = "recall"\nmin = 0.5\n[policy]\nthreshold = 0.4\n'
    for size in (10_000, 10_000_000):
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
            timings = [
                median([once(*command, *more, statuses=(0, 1, 3)) for _ in range(3)])
                for more in (["--no-pdf"], [])
                for command in (report, check)
            ]
            seconds = " | ".join(f"{each.seconds:.1f} s" for each in timings)
            print(f"| {size:,} | {seconds} | {timings[-1].megabytes:.0f} MB |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000, help="years of the quickest kinds")
    parser.add_argument("--speed", action="store_true", help="time the command instead")
    options = parser.parse_args()
    time_them() if options.speed else simulate(options.runs)
