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
from timing import COSTS, MODEL, SIGNOFF, SIZES, Timing, markdown, once, publish, scored, warm_up

VERDICTS = (0, 1, 3)
SCORE, ROW = pl.col("score"), pl.int_range(pl.len())
# The call is timed after a small one, which pays for the imports.
API = """
import sys, tempfile, time, scipy.special, signoff
config, out = sys.argv[1:]
with tempfile.TemporaryDirectory() as small:
    signoff.evaluate(scores=[2, 1], labels=[1, 0]).write(small + "/report", pdf=False)
start = time.perf_counter()
{call}
print(time.perf_counter() - start)
"""
CALLS = {
    "report": "signoff.evaluate(config=config).write(out, pdf=False)",
    "sample": "signoff.sample(config=config)",
    "check": 'signoff.check(config.replace("signoff.toml", "scores.csv"), config, time="at", '
    'policy=config.replace("signoff.toml", "signed")).write(out, pdf=False)',
}
PLAIN = "plain CSV"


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
    source: str = ""  # the line of [data] that names the files, if there is more than that one
    others: Callable[[pl.DataFrame], dict[str, pl.DataFrame]] = lambda frame: {}  # files, by name
    command: str = "report"
    most_rows: int = max(SIZES)


def with_baseline(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(old=0.7 * SCORE + 0.3 * SCORE.reverse())


def in_two(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(part=pl.when(ROW % 2 == 0).then(pl.lit("test")).otherwise(pl.lit("validation")))


def with_sizes(frame: pl.DataFrame, *names: str) -> pl.DataFrame:
    rng = np.random.default_rng(2)
    sizes = {"w": 1 / rng.uniform(0.02, 1, len(frame)), "eur": rng.lognormal(4, 1, len(frame)).round(2)}
    return frame.with_columns(**{name: sizes[name] for name in names})


def payments(frame: pl.DataFrame) -> pl.DataFrame:
    return with_sizes(with_baseline(frame), "eur").with_columns(c=mixed(len(frame) // 10))


def dated(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(at=pl.datetime(2026, 1, 1) + pl.duration(seconds=mixed(365 * 86_400)))


def with_ids(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(id="r" + ROW.reverse().cast(pl.String))


def few_labelled(_: pl.DataFrame) -> dict[str, pl.DataFrame]:
    return {"validation.csv": scored(5000, seed=3).with_columns(id="v" + ROW.cast(pl.String))}


def with_rules(frame: pl.DataFrame) -> pl.DataFrame:
    rule = mixed(100)
    return frame.with_columns(
        rule=pl.when(rule < 2).then(pl.lit("flag")).when(rule < 5).then(pl.lit("clear"))
    )


def with_classes(frame: pl.DataFrame) -> pl.DataFrame:
    rng = np.random.default_rng(4)
    truth = rng.integers(len(CLASSES), size=len(frame))
    odds = np.exp(rng.normal(size=(len(CLASSES), len(frame))) + 2 * (truth == np.c_[: len(CLASSES)]))
    chances = dict(zip(CLASSES, (odds / odds.sum(axis=0)).round(6), strict=True))
    return pl.DataFrame({"label": pl.Series(CLASSES).gather(truth), **chances})


def with_targets(frame: pl.DataFrame, count: int) -> pl.DataFrame:
    each = [scored(len(frame), n).rename({"score": f"p{n}", "label": f"y{n}"}) for n in range(count)]
    return pl.concat(each, how="horizontal")


def targets(count: int) -> str:
    return "".join(f'[[target]]\nname = "t{n}"\nscore = "p{n}"\nlabel = "y{n}"\n' for n in range(count))


CLASSES = ["a", "b", "c", "d"]
BY_AMOUNT = "[costs]\nfalse_positive = 20\nfalse_negative = { each = 5, per_amount = 1 }\n"
GATES = limit("gate", "precision", "min", 0.4) + limit("gate", "recall", "min", 0.5)
BASELINE = '[baseline]\nscore = "old"\n'
STATED = "[policy]\nthreshold = 0.3\n"
BY_SEGMENT = '[policy]\nby = "g"\n'
AGAINST = 'against = "baseline"\n' + BASELINE + "threshold = 0.3\n"
CAPPED = 'cluster = "c"\namount = "eur"\nmax_amount = 1500\n'
CASES = {
    PLAIN: Case(),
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
    "ids": Case('id = "id"\n', shape=with_ids),
    "two files joined on `id`": Case(
        'id = "id"\n',
        shape=lambda frame: with_ids(frame).drop("label"),
        source='file = { scores = "scores.csv", labels = "labels.csv" }',
        others=lambda frame: {
            "labels.csv": with_ids(frame).drop("score").sample(fraction=1, shuffle=True, seed=1)
        },
    ),
    "clusters of ten": Case(
        'cluster = "c"\n', shape=lambda frame: frame.with_columns(c=mixed(len(frame) // 10))
    ),
    "20 groups": Case('groups = ["g"]\n', shape=lambda frame: frame.with_columns(g=mixed(20))),
    "prevalence": Case("prevalence = 0.003\n"),
    "weights": Case('weight = "w"\n', shape=lambda frame: with_sizes(frame, "w")),
    "amounts": Case('amount = "eur"\n', BY_AMOUNT, lambda frame: with_sizes(frame, "eur")),
    "weights, amounts, a share, two gates": Case(
        'weight = "w"\nmax_weight = 50\namount = "eur"\nmax_amount = 500\ntest_share = 0.5\n',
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
    "missed money, with clusters and a cap": Case(
        CAPPED, COSTS + STATED + limit("gate", "recall", "min", 0.5) + "by_amount = true\n", payments
    ),
    "cost against the baseline, with clusters and a cap": Case(
        CAPPED, BY_AMOUNT + STATED + limit("gate", "cost", "max", 0) + AGAINST, payments
    ),
    "precision against the baseline, with clusters": Case(
        'cluster = "c"\n', COSTS + STATED + limit("gate", "precision", "min", -0.02) + AGAINST, payments
    ),
    "calibration": Case('scale = "probability"\n'),
    "groups, baseline, calibration, prevalence": Case(
        'groups = ["g"]\nscale = "probability"\n',
        COSTS + BASELINE + "[sensitivity]\nprevalence = [0.01, 0.1]\n",
        lambda frame: with_baseline(frame).with_columns(g=mixed(20)),
    ),
    "a gate on observed over expected": Case(
        'scale = "probability"\n',
        COSTS + STATED + limit("gate", "observed_to_expected", "min", 0.5) + "max = 1.25\n",
    ),
    "a gate on each combination of two groups": Case(
        'groups = ["g", "h"]\n',
        COSTS + STATED + limit("gate", "recall", "min", 0.5) + 'by = ["g", "h"]\n',
        lambda frame: frame.with_columns(g=mixed(20) % 4, h=mixed(20) // 4),
    ),
    "20 segments": Case(rest=COSTS + BY_SEGMENT, shape=lambda frame: frame.with_columns(g=mixed(20))),
    "20 segments, two splits, two gates": Case(
        'split = "part"\n', COSTS + BY_SEGMENT + GATES, lambda frame: in_two(frame).with_columns(g=mixed(20))
    ),
    "rules that overrule the score": Case('action = "rule"\n', shape=with_rules),
    "four classes, with priced confusions": Case(
        'task = "multiclass"\nprobabilities = { a = "a", b = "b", c = "c", d = "d" }\n',
        "[costs.confusion]\na = { c = 5, d = 10 }\nd = { a = 3 }\n",
        with_classes,
    ),
    "20 targets": Case(
        rest=COSTS + targets(20), shape=lambda frame: with_targets(frame, 20), most_rows=10**6
    ),
    "a joint gate on five targets": Case(
        rest=COSTS + STATED + targets(5) + limit("gate", "recall", "min", 0.5) + "joint = true\n",
        shape=lambda frame: with_targets(frame, 5),
        most_rows=10**6,
    ),
    "`sample` from a pool": Case(
        'id = "id"\n',
        COSTS + '[sample]\npool = "scores.csv"\nbudget = 500\n' + GATES,
        lambda frame: with_ids(frame).drop("label"),
        source='validation = "validation.csv"',
        others=few_labelled,
        command="sample",
    ),
    "`check` of twelve months": Case(
        rest=COSTS + "[policy]\nthreshold = 0.3\n" + GATES,
        shape=dated,
        source='file = "validation.csv"',
        others=few_labelled,
        command="check",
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


def prepare(case: Case, size: int, config: Path) -> list[object]:
    """Writes the files, and returns the command."""
    rows, folder = scored(size, seed=1), config.parent
    for name, frame in ({case.file: case.shape(rows)} | case.others(rows)).items():
        write(frame, folder / name)
    source = case.source or f'file = "{case.file}"'
    config.write_text(f"{MODEL}[data]\n{source}\n{case.data}{case.rest}")
    if case.command == "sample":
        return [SIGNOFF, "sample", config]
    given: list[object] = [config]
    if case.command == "check":
        once(SIGNOFF, "report", config, "--out", folder / "signed", "--no-pdf", statuses=VERDICTS)
        given = [folder / case.file, "--config", config, "--time", "at", "--policy", folder / "signed"]
    return [SIGNOFF, case.command, *given, "--out", folder / "out", "--no-pdf"]


def measure(
    name: str, size: int, repeats: int | None, with_api: bool
) -> dict[str, tuple[Timing, float | None]]:
    """The command's timing and the API's seconds, by row of the table."""
    case, repeats = CASES[name], repeats or (3 if size < 10**7 else 2)
    if size > case.most_rows:
        return {}
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        config, out = folder / "signoff.toml", folder / "out"
        command, given = prepare(case, size, config), set(folder.iterdir())

        def afresh(*command: object) -> Timing:
            for path in set(folder.iterdir()) - given:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
            return once(*command, statuses=VERDICTS)

        program = API.format(call=CALLS[case.command])
        calls = max(repeats - 1, 1) if with_api else 0
        call = min(
            (float(afresh(sys.executable, "-c", program, config, out).printed) for _ in range(calls)),
            default=None,
        )
        found: dict[str, tuple[Timing, float | None]] = {
            name: (min((afresh(*command) for _ in range(repeats)), key=lambda run: run.seconds), call)
        }
        if name == PLAIN:
            found["`verify`"] = once(SIGNOFF, "verify", out), None
            found["`archive`"] = once(SIGNOFF, "archive", out, "--to", folder / "archive"), None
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
    parser.add_argument(
        "--repeats", type=int, help="of the command; by default 3, or 2 from ten million rows"
    )
    parser.add_argument("--no-api", action="store_true", help="time only the command")
    options = parser.parse_args()
    sizes, rows = options.rows or SIZES, []
    ways = ["Command"] if options.no_api else ["Command", "API"]
    warm_up()
    for name in options.only or CASES:
        found = [measure(name, size, options.repeats, "API" in ways) for size in sizes]
        for row in found[0]:
            runs, calls = zip(*(at.get(row, (None, None)) for at in found), strict=True)
            taken = [*(run and run.seconds for run in runs), *(calls if "API" in ways else ())]
            peak = next(run.megabytes for run in reversed(runs) if run)
            rows.append([row, *(f"{each:.2f}" if each else "–" for each in taken), f"{peak:,.0f}"])
            print(*rows[-1], sep=" | ", file=sys.stderr)
    if not (options.only or options.rows):
        head = ["Seconds", *(f"{way}, {size:,}" for way in ways for size in sizes), "Peak MB"]
        best_of = f"{options.repeats} runs" if options.repeats else "3 runs, or of 2 at ten million rows"
        method = f"The command's time is the best of {best_of}."
        if options.repeats == 1:
            method = "Each time is that of a single run."
        publish("performance.md", "features", f"{markdown(head, rows)}\n\n{method}\n\n{beyond_memory()}")


if __name__ == "__main__":
    main()
