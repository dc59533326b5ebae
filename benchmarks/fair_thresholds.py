"""Thresholds for each group under an equal-recall gate, beside fairlearn's ThresholdOptimizer.

`python benchmarks/fair_thresholds.py` chooses both on the same synthetic rows, and measures both on the
same test rows. fairlearn runs in an environment of its own.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from peers import python_of

import signoff

GAP = 0.05
FAIRLEARN = """
import sys, numpy as np, pandas as pd
from fairlearn.postprocessing import ThresholdOptimizer
from sklearn.base import BaseEstimator

class PassThrough(BaseEstimator):
    def fit(self, X, y):
        self.fitted_ = True
        return self
    def predict(self, X):
        return np.asarray(X)[:, 0]

for stem in sys.argv[1:]:
    first, test = (pd.read_csv(f"{stem}-{split}.csv") for split in ("validation", "test"))
    chosen = ThresholdOptimizer(
        estimator=PassThrough(), constraints="true_positive_rate_parity", predict_method="predict"
    ).fit(first[["score"]], first["label"], sensitive_features=first["group"])
    flags = chosen.predict(test[["score"]], sensitive_features=test["group"], random_state=0)
    np.save(f"{stem}.npy", flags)
"""


def rows(rng: np.random.Generator, size: int, groups: int) -> pl.DataFrame:
    """Return rows whose groups differ in their base rates, their scores and how well those rank."""
    group = rng.integers(0, groups, size)
    place = group / (groups - 1)
    label = rng.random(size) < 0.2 + 0.2 * place
    score = rng.normal(size=size) + (2.4 - 0.8 * place) * label - 0.5 * place
    return pl.DataFrame({"score": score, "label": label.astype(int), "group": group})


def measured(test: pl.DataFrame, flags: np.ndarray) -> tuple[float, float]:
    """Return the error rate and the largest gap in recall."""
    recalls = test.with_columns(flag=flags).filter(label=1).group_by("group").agg(pl.col("flag").mean())
    return float(np.mean(flags != test["label"].to_numpy())), float(np.ptp(recalls["flag"].to_numpy()))


def compare(size: int, groups: int, folder: Path, trials: int = 8) -> str:
    config = {"policy": {"by": "group"}, "gate": [{"measure": "recall", "between": "group", "max": GAP}]}
    tests, own, passes = {}, [], 0
    for seed in range(trials):
        rng, stem = np.random.default_rng(seed), folder / str(seed)
        splits = {split: rows(rng, size, groups) for split in ("validation", "test")}
        for split, frame in splits.items():
            frame.write_csv(f"{stem}-{split}.csv")
        result = signoff.evaluate(splits, config)
        tests[stem], passes = splits["test"], passes + (result.verdict == "pass")
        recalls = [part.measures["recall"].value for part in result.groups["group"].values()]
        own.append((result.measures["risk"].value, max(recalls) - min(recalls)))
    subprocess.run([python_of("fairlearn"), "-c", FAIRLEARN, *tests], check=True)
    theirs = [measured(test, np.load(f"{stem}.npy")) for stem, test in tests.items()]
    (errors, gap), (their_errors, their_gap) = np.mean(own, axis=0), np.mean(theirs, axis=0)
    return (
        f"| {size:,} | {groups} | {errors:.1%} | {their_errors:.1%} | {errors / their_errors:.2f} "
        f"| {gap:.1%} | {their_gap:.1%} | {passes} of {trials} |"
    )


if __name__ == "__main__":
    print("| Rows in each split | Groups | Errors | fairlearn's | Ratio | Gap | fairlearn's | Passes |")
    print("|---|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for size, groups in ((10_000, 2), (40_000, 2), (60_000, 4)):
            print(compare(size, groups, Path(scratch)), flush=True)
