"""Simulates `signoff sample` beside its peers, and rewrites the tables in docs/labelling.md."""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pools
from pools import POPULATIONS, Population
from timing import markdown, publish

from signoff.metrics.draw.planning import Plan

BUDGETS = dict(zip(POPULATIONS, (250, 18_000, 4500, 900, 680, 250), strict=True))
POOLS_A_PLAN = 5
_WITH_PEERS = list(POPULATIONS)[3:]  # they bound one mean, on a pool that they hold whole

Hiding = Callable[[np.random.Generator, np.ndarray], np.ndarray]  # the order in which strata take errors
HIDINGS: dict[str, Hiding] = {
    "largest": lambda rng, sizes: np.argsort(-sizes),
    "any": lambda rng, sizes: rng.permutation(len(sizes)),
}


def just_broken(
    rng: np.random.Generator, population: Population, planned: Plan, shares: np.ndarray, hiding: Hiding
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
    return markdown(["Labels for an 80% chance", "Simple sample", "`signoff sample`", "Ratio"], rows)


def false_passes(plans: int) -> str:
    useless = replace(POPULATIONS["Answers, with a judge"], draw=pools.answers((0.3, 0.3)))
    rows = []
    for name, population in (POPULATIONS | {"Answers, with a useless judge": useless}).items():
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
    peers = parser.parse_args().peers
    publish("labelling.md", "peers", beside_peers(peers, runs=400))
    publish("labelling.md", "labels", labels_needed(plans=120))
    publish("labelling.md", "false", false_passes(plans=200))
