"""Draws page 1 of each bundled example for docs/gallery.md. It needs pdftoppm."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from timing import ROOT, SIGNOFF

EXAMPLES, PICTURES = ROOT / "inputs" / "examples", ROOT / "docs" / "gallery"
FIRST_LOOK = ["validation.csv", "--name", "fabric", "--positive", "defect", "--gate", "recall>=0.8"]


def draw(example: str, picture: str, *options: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        own = shutil.ignore_patterns("signoff-*", "to-label-*")
        shutil.copytree(EXAMPLES / example, folder, dirs_exist_ok=True, ignore=own)
        if Path(folder, "pool.csv").exists():
            subprocess.run([SIGNOFF, "sample"], cwd=folder, check=True)
        subprocess.run([SIGNOFF, "report", *options, "--out", "out"], cwd=folder, check=False)
        first_page = [
            "-png",
            "-singlefile",
            "-r",
            "80",
            Path(folder, "out", "report.pdf"),
            PICTURES / picture,
        ]
        subprocess.run(["pdftoppm", *first_page], check=True)


if __name__ == "__main__":
    PICTURES.mkdir(exist_ok=True)
    draw("fabric", "first-look", *FIRST_LOOK)
    for name in (
        "fabric",
        "card-fraud",
        "support-answers",
        "adverts",
        "heart",
        "loans",
        "verdicts",
        "tickets",
    ):
        draw(name, name)
