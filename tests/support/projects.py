"""Synthetic rows, configurations and a folder to run the command in."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pypdf import PdfReader

from signoff.report.cli import commands as cli

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "inputs" / "examples"
COMMAND = str(Path(sys.executable).with_name("signoff"))
EIGHT = "score,label\n0.9,1\n0.8,0\n0.8,1\n0.6,1\n0.4,0\n0.3,1\n0.2,0\n0.1,0\n"
ONE_FILE = '[data]\nfile = "scores.csv"\n'
TWO_FILES = '[data]\nvalidation = "validation.csv"\ntest = "test.csv"\n'
COSTS = "[costs]\nfalse_positive = 1\nfalse_negative = 4\n"


def gate(measure, side, limit, table="gate"):
    return f'[[{table}]]\nmeasure = "{measure}"\n{side} = {limit}\n'


def rows(seed, size=600, gap=2.5, prevalence=0.3, digits=3):
    """Synthetic scores from a fairly good model."""
    rng = np.random.default_rng(seed)
    label = rng.random(size) < prevalence
    score = 1 / (1 + np.exp(-(rng.normal(size=size) + gap * (label - 0.5))))
    return pl.DataFrame({"score": score.round(digits), "label": label.astype(int)})


def with_ids(frame, first=0):
    return frame.with_columns(id=pl.int_range(first, first + pl.len()))


def needs(program):
    """A program's path. Its absence skips the test, except in CI."""
    path = shutil.which(program)
    if path is None and os.environ.get("CI") == "true":
        pytest.fail(f"{program} must be installed in CI")
    return path or pytest.skip(f"{program} is not installed; .ci/run installs it")


def process(*arguments, cwd=None, env=None, **options):
    """Runs the installed command as a process of its own."""
    return subprocess.run(
        [COMMAND, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        **options,
    )


def pdf_pages(path):
    return [" ".join(page.extract_text().split()) for page in PdfReader(path).pages]


def snapshot(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@dataclass
class Ran:
    status: int
    out: str
    err: str
    folder: Path

    @property
    def result(self):
        return json.loads((self.folder / "result.json").read_text("utf-8"))

    @property
    def warnings(self):
        return {warning["code"]: warning["message"] for warning in self.result["warnings"]}

    @property
    def assumptions(self):
        return {each["code"]: (each["status"], each["reason"]) for each in self.result["assumptions"]}

    @property
    def html(self):
        return (self.folder / "report.html").read_text("utf-8")


class Project:
    """A user's folder, with the command run inside it."""

    def __init__(self, path, capsys):
        self.path, self.capsys = path, capsys

    def data(self, **files):
        for stem, content in files.items():
            text = content if isinstance(content, str) else content.write_csv()
            (self.path / f"{stem}.csv").write_text(text, "utf-8")
        return self

    def configure(self, text, name="m", version="1"):
        model = f"[model]\nname = {json.dumps(name)}\nversion = {json.dumps(version)}\n"
        (self.path / "signoff.toml").write_text(model + text, "utf-8")

    def run(self, *arguments, folder="out"):
        status = cli.run([str(argument) for argument in arguments])
        return Ran(status, *self.capsys.readouterr(), self.path / folder)

    def report(self, text=None, *options, out="out", pdf=False, **model):
        if text is not None:
            self.configure(text, **model)
        return self.run("report", "--out", out, *options, *([] if pdf else ["--no-pdf"]), folder=out)


RECALL = gate("recall", "min", 0.7)


def state(ran):
    return ran.status, ran.result["evidence"], ran.result["verdict"]


def fixed(threshold):
    return f"[policy]\nthreshold = {threshold}\n"


def divided(seed):
    return rows(3).with_columns(part=pl.Series(["validation", "test"] * 300).shuffle(seed))


def sized(frame, seed=0):
    """With uneven weights, and amounts in cents."""
    rng = np.random.default_rng(seed)
    return frame.with_columns(w=rng.uniform(0.5, 5, len(frame)), eur=rng.lognormal(3, 1, len(frame)).round(2))
