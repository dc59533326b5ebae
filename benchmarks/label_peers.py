"""GLIDE and ppi_py on the pools in a JSON file. It runs in their environment, and prints who passed each.

Both bound a mean, so they get each row's gap from the gate's limit, and signoff's own belief as their proxy.
"""

import json
import sys
import warnings
from importlib.metadata import version
from pathlib import Path

import numpy as np
from glide.estimators import ASIMeanEstimator
from glide.samplers import ActiveSampler
from ppi_py import ppi_mean_ci

DELTA = 0.05


def passed(rng: np.random.Generator, pool: dict) -> tuple[bool, bool]:
    gaps, counts, beliefs = (np.array(pool[key]) for key in ("gaps", "counts", "beliefs"))
    strata = np.repeat(np.arange(len(counts)), counts.sum(axis=1))
    true = np.repeat(gaps.T.ravel(), counts.ravel())
    proxy = (beliefs * gaps[0] + (1 - beliefs) * gaps[1])[strata]
    doubt = (np.sqrt(beliefs * (1 - beliefs)) * np.abs(gaps[0] - gaps[1]))[strata]
    chances, drawn = ActiveSampler().sample(doubt + 1e-9, pool["labels"], int(rng.integers(2**31)))
    active = ASIMeanEstimator().estimate(
        np.where(drawn == 1, true, np.nan), proxy, chances, confidence_level=1 - 2 * DELTA
    )
    simple = rng.permutation(len(true)) < pool["labels"]
    upper = ppi_mean_ci(true[simple], proxy[simple], proxy[~simple], alpha=2 * DELTA)[1]
    return bool(active.confidence_interval.upper_bound < 0), bool(upper.item() < 0)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    generator = np.random.default_rng(0)
    results = [passed(generator, pool) for pool in json.loads(Path(sys.argv[1]).read_text())]
    names = f"GLIDE {version('glide-py')}", f"ppi_py {version('ppi-python')}"
    print(json.dumps(dict(zip(names, zip(*results, strict=True), strict=True))))
