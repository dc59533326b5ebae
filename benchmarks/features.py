"""Times each feature through the command and the API. Rewrites the table in docs/performance.md."""

import argparse
import gzip
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from timing import COSTS, MODEL, SIGNOFF, SIZES, markdown, once, publish, scored

VERDICTS = (0, 1, 3)
SCORE, ROW = pl.col("score"), pl.int_range(pl.len())
API = """
import sys, time, signoff, scipy.special
signoff.evaluate(scores=[2, 1], labels=[1, 0])
start = time.perf_counter()
signoff.evaluate(config=sys.argv[1])
print(time.perf_counter() - start)
"""


def limit(table: str, measure: str, side: str, value: float) -> str:
    return f'[[{table}]]\nmeasure = "{measure}"\n{side} = {value}\n'


def mixed(values: int) -> pl.Expr:
    return ROW.hash() % values


@dataclass(frozen=True)
class Case:
    data: str = ""
    rest: str = COSTS
    shape: Callable[[pl.DataFrame], pl.DataFrame] = lambda frame: frame
    file: str = "scores.csv"


def with_baseline(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(old=0.7 * SCORE + 0.3 * SCORE.reverse())


def in_two(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(part=pl.when(ROW % 2 == 0).then(pl.lit("test")).otherwise(pl.lit("validation")))


def with_sizes(frame: pl.DataFrame, *names: str) -> pl.DataFrame:
    rng = np.random.default_rng(2)
    sizes = {"w": 1 / rng.uniform(0.02, 1, len(frame)), "eur": rng.lognormal(4, 1, len(frame)).round(2)}
    return frame.with_columns(**{name: sizes[name] for name in names})


def dated(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(at=pl.datetime(2026, 1, 1) + pl.duration(seconds=mixed(365 * 86_400)))


BY_AMOUNT = "[costs]\nfalse_positive = 20\nfalse_negative = { each = 5, per_amount = 1 }\n"
GATES = limit("gate", "precision", "min", 0.4) + limit("gate", "recall", "min", 0.5)
BASELINE = '[baseline]\nscore = "old"\n'
CASES = {
    "plain CSV": Case(),
    "tied scores": Case(shape=lambda frame: frame.with_columns(SCORE.round(3))),
    "sorted scores": Case(shape=lambda frame: frame.sort("score")),
    "scores of both signs": Case(shape=lambda frame: frame.with_columns(SCORE.log() + 1.5)),
    "rare positives": Case(shape=lambda frame: scored(len(frame), prevalence=0.001)),
    "float32 Parquet": Case(shape=lambda frame: frame.cast({"score": pl.Float32}), file="scores.parquet"),
    "Parquet": Case(file="scores.parquet"),
    "gzipped CSV": Case(file="scores.csv.gz"),
    "JSON Lines": Case(file="scores.jsonl"),
    ".npy": Case('score = "0"\nlabel = "1"\n', file="scores.npy"),
    "selective": Case('task = "selective"\ncorrect = "label"\n', "[costs]\nabstain = 0.5\n"),
    "band with capacity": Case(
        rest=COSTS + "abstain = 0.3\n" + limit("constraint", "abstain_rate", "max", 0.1)
    ),
    "two certified gates": Case(rest=COSTS + GATES),
    "two splits, two gates": Case('split = "part"\n', COSTS + GATES, in_two),
    "ids": Case(
        'id = "id"\n', shape=lambda frame: frame.with_columns(id="r" + ROW.reverse().cast(pl.String))
    ),
    "clusters of ten": Case(
        'cluster = "c"\n', shape=lambda frame: frame.with_columns(c=mixed(len(frame) // 10))
    ),
    "20 groups": Case('groups = ["g"]\n', shape=lambda frame: frame.with_columns(g=mixed(20))),
    "prevalence": Case("prevalence = 0.003\n"),
    "weights": Case('weight = "w"\n', shape=lambda frame: with_sizes(frame, "w")),
    "amounts": Case('amount = "eur"\n', BY_AMOUNT, lambda frame: with_sizes(frame, "eur")),
    "weights, amounts, a share, two gates": Case(
        'weight = "w"\namount = "eur"\ntest_share = 0.5\n',
        BY_AMOUNT + GATES,
        lambda frame: with_sizes(frame, "w", "eur"),
    ),
    "split by time": Case('time = "at"\ntest_from = 2026-07-01\n', shape=dated),
    "baseline": Case(rest=COSTS + BASELINE, shape=with_baseline),
    "gates against the baseline, and between groups": Case(
        'groups = ["g"]\n',
        COSTS
        + "[policy]\nthreshold = 0.3\n"
        + BASELINE
        + "threshold = 0.3\n"
        + limit("gate", "cost", "max", 0)
        + 'against = "baseline"\n'
        + limit("gate", "recall", "max", 0.1)
        + 'between = "g"\n',
        lambda frame: with_baseline(frame).with_columns(g=mixed(2)),
    ),
    "calibration": Case('scale = "probability"\n'),
    "groups, baseline, calibration, prevalence": Case(
        'groups = ["g"]\nscale = "probability"\n',
        COSTS + BASELINE + "[sensitivity]\nprevalence = [0.01, 0.1]\n",
        lambda frame: with_baseline(frame).with_columns(g=mixed(20)),
    ),
}


def write(frame: pl.DataFrame, path: Path) -> None:
    if path.suffix == ".gz":
        path.write_bytes(gzip.compress(frame.write_csv().encode(), 1))
    elif path.suffix == ".npy":
        np.save(path, frame.to_numpy())
    else:
        {".csv": frame.write_csv, ".parquet": frame.write_parquet, ".jsonl": frame.write_ndjson}[path.suffix](
            path
        )


def measure(name: str, size: int) -> dict[str, tuple[str, str]]:
    """The command's time and the API's, by row of the table."""
    case, repeats = CASES[name], 3 if size < 10**7 else 1
    with tempfile.TemporaryDirectory() as temporary:
        config, out = Path(temporary, "signoff.toml"), Path(temporary, "out")
        write(case.shape(scored(size, seed=1)), config.with_name(case.file))
        config.write_text(f'{MODEL}[data]\nfile = "{case.file}"\n{case.data}{case.rest}')
        runs = []
        for _ in range(repeats):
            shutil.rmtree(out, ignore_errors=True)
            runs.append(once(SIGNOFF, "report", config, "--out", out, "--no-pdf", statuses=VERDICTS))
        command = min(runs, key=lambda run: run.seconds)
        memory = f" ({command.megabytes:,.0f} MB)" if size >= 10**7 else ""
        call = min(float(once(sys.executable, "-c", API, config).printed) for _ in range(repeats))
        found = {name: (f"{command.seconds:.2f}{memory}", f"{call:.2f}")}
        if name == "plain CSV":
            found["`verify`"] = f"{once(SIGNOFF, 'verify', out).seconds:.2f}", "–"
            found["`archive`"] = (
                f"{once(SIGNOFF, 'archive', out, '--to', Path(temporary, 'a')).seconds:.2f}",
                "–",
            )
    return found


def beyond_memory() -> str:
    with tempfile.TemporaryDirectory() as temporary:
        for part in range(20):
            scored(10**7, seed=part).write_parquet(Path(temporary, f"{part}.parquet"), compression="lz4")
        config = Path(temporary, "signoff.toml")
        config.write_text(f'{MODEL}[data]\nfile = "*.parquet"\nresolution = 1e-6\n{COSTS}')
        run = once(SIGNOFF, "report", config, "--out", Path(temporary, "out"))
    return (
        "200,000,000 rows of Parquet with `resolution = 1e-6`, to the PDF: "
        f"{run.seconds:.0f} s and {run.megabytes:,.0f} MB."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, help="some cases; the docs are then left alone")
    parser.add_argument("--rows", type=int, nargs="+", help="other sizes; likewise")
    options = parser.parse_args()
    sizes, rows = options.rows or SIZES, []
    for name in options.only or CASES:
        found = [measure(name, size) for size in sizes]
        for row in found[0]:
            rows.append([row, *(at[row][way] for way in (0, 1) for at in found)])
            print(*rows[-1], sep=" | ", file=sys.stderr)
    if not (options.only or options.rows):
        head = ["Seconds", *(f"{way}, {size:,}" for way in ("Command", "API") for size in sizes)]
        publish("performance.md", "features", f"{markdown(head, rows)}\n\n{beyond_memory()}")


if __name__ == "__main__":
    main()
