"""signoff against its peers, side by side. Rewrites the table in docs/performance.md."""

import argparse
import os
import platform
import sys
import tempfile
from pathlib import Path

import numpy as np
import peers
from timing import COSTS, MODEL, SIGNOFF, SIZES, Timing, markdown, median, once, publish, scored, warm_up

TITLES = {"skore": "skore 0.28", "evidently": "Evidently 0.7.23"}
SWEEP = """
import sys, time, numpy as np
{imports}
scores, labels = np.load(sys.argv[1]), np.load(sys.argv[2])
def call(scores, labels):
    return {call}
call(scores[:1000], labels[:1000])
times = []
for _ in range(3):
    start = time.perf_counter()
    found = call(scores, labels)
    times.append(time.perf_counter() - start)
print(sorted(times)[1], found[0], found[1])
"""


def reports(folder: Path, size: int, names: list[str], repeats: int) -> list[str]:
    scored(size).write_csv(folder / "scores.csv")
    (folder / "signoff.toml").write_text(MODEL + '[data]\nfile = "scores.csv"\n' + COSTS)
    commands: dict[str, list[object]] = {
        name: [peers.python_of(name), "-c", peers.REPORTS[name], folder / "scores.csv", folder]
        for name in names
    }
    runs: dict[str, list[Timing]] = {name: [] for name in (*commands, "html", "pdf")}
    for _ in range(repeats):  # in turns, so that a slow minute hits all alike
        with tempfile.TemporaryDirectory(dir=folder) as out:
            commands["html"] = [
                SIGNOFF,
                "report",
                folder / "signoff.toml",
                "--out",
                f"{out}/html",
                "--no-pdf",
            ]
            commands["pdf"] = [SIGNOFF, "report", folder / "signoff.toml", "--out", f"{out}/pdf"]
            for name, command in commands.items():
                (folder / "signoff-ledger.jsonl").unlink(missing_ok=True)  # each is a first run
                runs[name].append(once(*command))
    typical = {name: median(timings) for name, timings in runs.items()}
    cells = [f"{timing.seconds:.2f} s, {timing.megabytes:,.0f} MB" for timing in typical.values()]
    fastest = min(typical[name].seconds for name in names)
    return [
        f"{size:,}",
        str(repeats),
        *cells,
        *(f"{fastest / typical[name].seconds:.1f}×" for name in ("html", "pdf")),
    ]


def sweeps(folder: Path, size: int) -> str:
    files = [folder / "scores.npy", folder / "labels.npy"]
    for file, column in zip(files, scored(size), strict=True):
        np.save(file, column.to_numpy())
    own = "import signoff", "(table := signoff.sweep(scores, labels)).average_precision, table.roc_auc"
    calls = {"signoff.sweep": (Path(sys.executable), *own)}
    calls |= {name: (peers.python_of(home), *call) for name, (home, *call) in peers.SWEEPS.items()}
    found = {
        name: [
            *map(float, once(python, "-c", SWEEP.format(imports=imports, call=call), *files).printed.split())
        ]
        for name, (python, imports, call) in calls.items()
    }
    seconds, *areas = found["signoff.sweep"]
    for name, (_, *theirs) in found.items():
        if not np.allclose(areas, theirs, rtol=1e-6):
            sys.exit(f"{name} gives AP and AUC of {theirs}, not {areas}")
    rows = [[name, f"{taken:.2f} s", f"{taken / seconds:.1f}×"] for name, (taken, *_) in found.items()]
    return markdown([f"{size:,} scores in memory", "Time", "Against signoff"], rows)


def start_up() -> str:
    commands = (["--help"], ["plan", "--max-risk", "0.02", "--true-risk", "0.01"])
    rows = [
        [
            f"`signoff {' '.join(command)}`",
            f"{median([once(SIGNOFF, *command) for _ in range(7)]).seconds:.2f} s",
        ]
        for command in commands
    ]
    return markdown(["Start-up", "Time"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", help="other sizes; the docs are then left alone")
    parser.add_argument("--peers", nargs="+", choices=TITLES, default=list(TITLES), help="only these reports")
    parser.add_argument("--repeats", type=int, help="by default 5, or 3 from ten million rows")
    options = parser.parse_args()
    sizes = options.rows
    warm_up()
    with tempfile.TemporaryDirectory() as folder:
        head = ["Rows", "Runs", *map(TITLES.get, options.peers), "signoff, HTML", "signoff, with PDF"]
        rows = [
            reports(Path(folder), size, options.peers, options.repeats or (5 if size < 10**7 else 3))
            for size in sizes or SIZES
        ]
        tables = [markdown([*head, "HTML against the faster peer", "With PDF against it"], rows)]
        tables += [sweeps(Path(folder), max(sizes or SIZES)), start_up()]
    machine = (
        f"Measured on {os.cpu_count()} {platform.machine()} cores with Python {platform.python_version()}."
    )
    text = "\n\n".join([*tables, machine])
    print(text) if sizes else publish("performance.md", "peers", text)


if __name__ == "__main__":
    main()
