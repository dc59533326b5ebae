"""Times whole processes, and makes the synthetic rows that they read."""

import compileall
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

ROOT = Path(__file__).resolve().parents[1]
SIGNOFF = Path(sys.executable).with_name("signoff")
SIZES = (10_000, 1_000_000, 10_000_000)
MODEL = '[model]\nname = "benchmark"\nversion = "1"\n'
COSTS = "[costs]\nfalse_positive = 1\nfalse_negative = 4\n"

# A forked child starts with its parent's peak memory, so a small process does the starting.
_LAUNCHER = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)
cpu = usage.ru_utime + usage.ru_stime
print(time.perf_counter() - start, usage.ru_maxrss, os.waitstatus_to_exitcode(status), cpu)
"""


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float  # of the largest process
    printed: str
    cpu: float = 0.0  # seconds


def once(*command: object, statuses: tuple[int, ...] = (0,)) -> Timing:
    # These three would hold back NumPy, or make every import compile again.
    unset = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE")
    env = {name: value for name, value in os.environ.items() if name not in unset} | {"DO_NOT_TRACK": "1"}
    launch = [sys.executable, "-c", _LAUNCHER, *map(str, command)]
    ran = subprocess.run(launch, env=env, capture_output=True, text=True, cwd=tempfile.gettempdir())
    printed, _, last = ran.stdout.rstrip().rpartition("\n")
    seconds, peak, status, cpu = last.split()
    if int(status) not in statuses:
        sys.exit(f"{command[:2]} ended with status {status}:\n{ran.stderr[-2000:]}")
    return Timing(
        float(seconds), int(peak) / (2**20 if sys.platform == "darwin" else 2**10), printed, float(cpu)
    )


def median(timings: list[Timing]) -> Timing:
    return sorted(timings, key=lambda timing: timing.seconds)[len(timings) // 2]


def scored(size: int, seed: int = 0, prevalence: float = 0.2) -> pl.DataFrame:
    """Distinct probabilities from a middling model."""
    rng = np.random.default_rng(seed)
    label = rng.random(size) < prevalence
    score = 1 / (1 + np.exp(1.5 - 1.5 * label - rng.normal(size=size)))
    return pl.DataFrame({"score": score, "label": label.astype(np.int8)})


def warm_up() -> None:
    """Write a small report, so that no timed run compiles a module or a template."""
    with tempfile.TemporaryDirectory() as folder:
        scored(1000).write_csv(Path(folder, "scores.csv"))
        once(SIGNOFF, "report", Path(folder, "scores.csv"), "--out", Path(folder, "out"))
    for package in ("inputs", "metrics", "report"):
        compileall.compile_dir(ROOT / package, quiet=1)


def markdown(head: list[str], rows: list[list[str]]) -> str:
    lines = [head, ["---", *["--:"] * (len(head) - 1)], *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def publish(page: str, name: str, text: str) -> None:
    """Print a result, and put it between its markers on a page of the manual."""
    print(f"\n{text}\n", flush=True)
    path = ROOT / "docs" / page
    between = re.compile(f"(?<=<!-- {name} -->\n).*?(?=<!-- /{name} -->)", re.DOTALL)
    content, found = between.subn(lambda _: f"\n{text}\n\n", path.read_text("utf-8"))
    if found != 1:
        sys.exit(f"{path} needs one pair of <!-- {name} --> and <!-- /{name} --> lines.")
    path.write_text(content, "utf-8")
