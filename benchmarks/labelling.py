"""Simulates `signoff sample` beside its peers, and rewrites the tables in docs/labels-saved.md."""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import draws
import numpy as np
import pools
from pools import POPULATIONS, Population
from timing import markdown, publish

from signoff.metrics.draw.planning import KNOWN_WITHIN, DrawPlan

BUDGETS = dict(zip(POPULATIONS, (250, 18_000, 4500, 900, 680, 250), strict=True))
POOLS_A_PLAN = 5
_WITH_PEERS = list(POPULATIONS)[3:]  # they bound one mean, on a pool that they hold whole

Hiding = Callable[[np.random.Generator, np.ndarray], np.ndarray]  # the order in which strata take errors
HIDINGS: dict[str, Hiding] = {
    "largest": lambda rng, sizes: np.argsort(-sizes),
    "any": lambda rng, sizes: rng.permutation(len(sizes)),
}


def just_broken(
    rng: np.random.Generator, population: Population, planned: DrawPlan, shares: np.ndarray, hiding: Hiding
) -> np.ndarray:
    """With errors that the validation rows did not have, until one gate is barely false."""
    gaps = pools.gaps(population, planned)[rng.integers(len(population.gates))]
    shares, slack = shares.copy(), -(shares * gaps.T).sum() * (1 + 1e-6)
    for stratum in hiding(rng, shares.sum(axis=1)):
        good, step = gaps[:, stratum].argmin(), np.ptp(gaps[:, stratum])
        moved = min(shares[stratum, good], max(slack, 0) / step) if step else 0
        shares[stratum, good] -= moved
        shares[stratum, 1 - good] += moved
        slack -= moved * step
    return shares


def pass_rate(
    population: Population, budget: int, plans: int, hiding: Hiding | None = None, looks: int = 1
) -> float:
    """Each plan has validation rows of its own, and each of its pools is new."""
    rng, results = np.random.default_rng(budget + looks), []
    for _ in range(plans):
        planned = population.plan(rng, budget, looks=looks)
        shares = pools.truth(population, planned)
        for _ in range(POOLS_A_PLAN):
            now = just_broken(rng, population, planned, shares, hiding) if hiding else shares
            results.append(pools.passes(rng, population, planned, now)[0])
    return float(np.mean(results))


def simple_rate(population: Population, labels: int, runs: int = 1000) -> float:
    """Of a simple random sample, judged as any test file is."""
    rng = np.random.default_rng(0)
    return float(np.mean([pools.simple_passes(rng, population, labels) for _ in range(runs)]))


def fewest(rate: Callable[[int], float], guess: int) -> int:
    """The labels at which 80% pass, from a probit line through three budgets."""
    from scipy.special import ndtri

    budgets = [round(guess * factor) for factor in (0.6, 0.8, 1)]
    slope, start = np.polyfit(np.sqrt(budgets), ndtri(np.clip([*map(rate, budgets)], 0.01, 0.99)), 1)
    return int(float(f"{((ndtri(0.8) - start) / slope) ** 2:.2g}"))


def labels_needed(plans: int) -> str:
    rows = []
    for (name, population), guess in zip(
        POPULATIONS.items(), (160_000, 160_000, 11_000, 1500, 1500, 8000), strict=True
    ):
        simple = fewest(lambda labels: simple_rate(population, labels, 3 * plans), guess)  # noqa: B023
        designed = fewest(lambda labels: pass_rate(population, labels, plans), BUDGETS[name])  # noqa: B023
        rows.append([name, f"{simple:,}", f"{designed:,}", f"{float(f'{simple / designed:.2g}'):g}"])
        rows[-1].append(f"{budget_for(population, designed):,}")
    return markdown(
        ["Labels for an 80% chance", "Simple sample", "`signoff sample`", "Ratio", "Budget"], rows
    )


def budget_for(population: Population, labels: int) -> int:
    """The ceiling under which so many labels are expected."""
    rng, budget = np.random.default_rng(0), labels
    for _ in range(3):
        expected = np.mean([population.plan(rng, budget, is_ceiling=True).forecast.labels for _ in range(3)])
        budget = round(budget * labels / expected)
    return int(float(f"{budget:.2g}"))


def whole_draws(good: int, broken: int) -> str:
    rows = []
    for name, scene in draws.SCENES.items():
        trials = [draws.trial(name, seed) for seed in range(good)]
        labels, passed = [each[2] for each in trials], [each[1].verdict == "pass" for each in trials]
        false = "–"
        if scene.config["policy"]:
            runs = (draws.trial(name, seed, broken=True)[1].verdict == "pass" for seed in range(broken))
            false = f"{100 * np.mean(list(runs)):.1f}"
        sizes = scene.config["sample"]["budget"], round(np.mean(labels)), max(labels)
        rows.append([name, *(f"{size:,}" for size in sizes), f"{100 * np.mean(passed):.0f}", false])
        print(rows[-1], flush=True)
    titles = f"Good model passes, % of {good}", f"Just broken passes, % of {broken}"
    return markdown(["Draw", "Budget", "Mean labels", "Most labels", *titles], rows)


def forecasts(plans: int, pools_a_plan: int) -> str:
    answers, rows = replace(POPULATIONS["Answers, with a grader"], truth_from=1_000_000), []
    scenes = {
        f"Answers; {size:,} validation rows": replace(answers, validation=size)
        for size in (100, 2000, 50_000)
    }
    for name, population in (
        scenes | {name: POPULATIONS[name] for name in ("Review band", "Against a baseline")}
    ).items():
        rng, real, stated, right = np.random.default_rng(0), [], [], []
        for _ in range(plans):
            planned = population.plan(rng, BUDGETS.get(name, 900), is_ceiling=True)
            shares, forecast = pools.truth(population, planned), planned.forecast
            real.append(
                np.mean([pools.passes(rng, population, planned, shares)[0] for _ in range(pools_a_plan)])
            )
            lowest, highest = (forecast.chance,) * 2 if forecast.is_known else forecast.between
            stated.append(forecast.is_known)
            right.append(lowest - KNOWN_WITHIN <= real[-1] <= highest + KNOWN_WITHIN)
        rows.append([name, *(f"{100 * np.mean(each):.0f}" for each in (real, stated, right))])
    return markdown(["%", "Real chance", "States one figure", "Is right"], rows)


def false_passes(plans: int) -> str:
    useless = replace(POPULATIONS["Answers, with a grader"], draw=pools.answers((0.3, 0.3)))
    rows = []
    for name, population in (POPULATIONS | {"Answers, with a useless grader": useless}).items():
        budget = BUDGETS.get(name, 900)
        rates = [pass_rate(population, budget, plans, hiding) for hiding in HIDINGS.values()]
        rates.append(pass_rate(population, 2 * budget, plans, HIDINGS["any"], looks=3))
        rows.append([name, *(f"{100 * rate:.1f}" for rate in rates)])
    return markdown(["False passes, %", "Largest stratum", "Any stratum", "Any, over three looks"], rows)


def beside_peers(python: Path, runs: int) -> str:
    rows = []
    for name in _WITH_PEERS:
        population, rng, budget = POPULATIONS[name], np.random.default_rng(1), BUDGETS[name]
        for title, hiding in (("holds", None), ("is just broken", HIDINGS["largest"])):
            ours, given = [], []
            for _ in range(runs):
                planned = population.plan(rng, budget)
                shares = pools.truth(population, planned)
                shares = just_broken(rng, population, planned, shares, hiding) if hiding else shares
                ours.append(pools.passes(rng, population, planned, shares)[0])
                given.append(
                    {
                        "gaps": pools.gaps(population, planned)[0].tolist(),
                        "counts": rng.multinomial(population.pool, shares.ravel()).reshape(-1, 2).tolist(),
                        "beliefs": planned.beliefs or [0.5] * len(shares),
                        "labels": budget,
                    }
                )
            with tempfile.TemporaryDirectory() as folder:
                (path := Path(folder) / "pools.json").write_text(json.dumps(given))
                theirs = json.loads(
                    subprocess.check_output([python, Path(__file__).with_name("label_peers.py"), path])
                )
            rates = [f"{100 * np.mean(passes):.1f}" for passes in (ours, *theirs.values())]
            rows.append([f"{name}; the gate {title}", f"{budget:,}", *rates])
    return markdown(["Passes, %", "Labels", "signoff", *theirs], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", type=Path, help="a Python that has GLIDE and ppi_py installed")
    parser.add_argument("tables", nargs="*", help="by default, all")
    given = parser.parse_args()
    tables = {
        "labels": lambda: labels_needed(plans=120),
        "false": lambda: false_passes(plans=200),
        "draws": lambda: whole_draws(good=100, broken=300),
        "forecast": lambda: forecasts(plans=30, pools_a_plan=60),
        "peers": lambda: beside_peers(given.peers, runs=400),
    }
    for name in given.tables or tables:
        publish("labels-saved.md", name, tables[name]())
